//! Reads and writes the files that users keep.

mod built_in;
mod call_secrets;
mod case_reader;
mod case_writer;
mod conversation;
mod expected;
mod file;
mod kind;
mod limits;
mod options;
mod placeholders;
mod servers;
#[cfg(test)]
mod tests;
pub mod values;

pub use built_in::built_in_cases;
pub use call_secrets::{fill_in_secrets, without_secrets};
pub use case_reader::{load_case, load_cases, parse_case};
pub use case_writer::case_to_toml;
pub use conversation::{MOST_CALLS, conversation_header, fill_in_conversation, is_a_recording, load_conversation};
pub use expected::ExpectedFailures;
pub use file::{FileError, check_writable, read_head, read_text, read_whole, replace};
pub use kind::Kind;
pub use limits::traffic_problem;
pub use options::Options;
pub use placeholders::check_placeholders;
pub use servers::{
    CONFIG_NAME, Environment, FirstConfig, Hold, HostSpec, Installed, Listed, State, Written, first_config, installed,
    is_opaque, parse_servers, verbatim,
};

/// The `version` of the case format.
const CASE_VERSION: i64 = 1;

/// What is wrong with a file's version, where `known` is the one that this halfclose reads.
fn version_problem(key: &str, found: Option<i64>, known: i64) -> Option<String> {
    match found {
        Some(found) if found == known => None,
        Some(newer) if newer > known => {
            Some(format!("this file is version {newer}, and this halfclose reads version {known}; upgrade halfclose"))
        }
        _ => Some(format!("`{key}` must be the number {known}")),
    }
}
