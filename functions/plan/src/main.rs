fn main() -> std::process::ExitCode {
    furrow_worker::main(furrow_shared::run::Phase::Plan, furrow_plan::plan)
}
