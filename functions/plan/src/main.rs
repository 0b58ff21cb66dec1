fn main() -> std::process::ExitCode {
    furrow_worker::main(furrow_shared::model::Phase::Plan, furrow_plan::plan)
}
