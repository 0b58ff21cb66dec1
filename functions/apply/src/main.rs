fn main() -> std::process::ExitCode {
    furrow_worker::main(furrow_shared::run::Phase::Apply, furrow_apply::apply)
}
