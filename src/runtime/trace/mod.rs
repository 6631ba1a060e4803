//! The scanner for stack traces, and the parts that every runtime's reader shares.

pub(super) mod log_record;
pub(super) mod reader;
pub(super) mod recent;
mod scanner;
pub(super) mod summary;
#[cfg(test)]
mod tests;

pub use scanner::TraceScanner;
