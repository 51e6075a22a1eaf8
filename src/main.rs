fn main() -> std::process::ExitCode {
    smlint::run()
}
