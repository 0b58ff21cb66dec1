fn main() -> std::process::ExitCode {
    furrow_worker::main(furrow_shared::model::Phase::Apply, furrow_apply::apply)
}
