fn main() -> std::process::ExitCode {
    furrow_worker::dispatch(furrow_shared::model::Phase::Apply)
}
