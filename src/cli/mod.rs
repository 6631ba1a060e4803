//! The command line.

pub fn main() -> std::process::ExitCode {
    crate::specimen::main(&std::env::args().skip(2).collect::<Vec<_>>())
}
