//! A pid namespace for one trial, in which pid 1 is ours and the next pid can be chosen. Only Linux has them.

#[cfg(target_os = "linux")]
pub use super::platform::namespace::{enter, reuse_pid, start_as_init};

#[cfg(not(target_os = "linux"))]
pub fn enter(_: crate::model::PidNamespace) -> std::io::Result<()> {
    Err(std::io::Error::other("only Linux has them"))
}

#[cfg(not(target_os = "linux"))]
pub fn reuse_pid(_: super::Pid) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}

#[cfg(not(target_os = "linux"))]
pub fn start_as_init<T>(_: impl FnOnce() -> T) -> std::io::Result<T> {
    Err(std::io::ErrorKind::Unsupported.into())
}
