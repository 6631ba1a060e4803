fn main() -> std::process::ExitCode {
    halfclose::run()
}
