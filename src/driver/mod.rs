//! Runs one scenario against one fresh process, and only records.

pub fn serve_if_warden() -> Option<std::process::ExitCode> {
    None
}
