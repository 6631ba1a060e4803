//! What this back end sees. `docs/platforms.md` has the details.

const VARIABLE: &str = "HALFCLOSE_BACKEND";

/// Says what is wrong with the user's choice, if anything.
pub fn validate() -> Result<(), String> {
    match std::env::var_os(VARIABLE).is_none_or(|words| words.is_empty()) {
        true => Ok(()),
        false => Err(format!("{VARIABLE} is set, but Windows has only one back end")),
    }
}

/// No process can leave its job.
pub fn adopts_orphans() -> bool {
    true
}

pub fn shrinks_pipes() -> bool {
    true
}

pub fn sees_reads() -> bool {
    true
}

/// What the reader of a report has to know about the way it was made.
pub fn note() -> Option<&'static str> {
    Some(match super::threads::are_states_told() {
        true => "On Windows, SIGINT stands for Ctrl-C, and SIGKILL for TerminateProcess.",
        false => {
            "On Windows, SIGINT stands for Ctrl-C, and SIGKILL for TerminateProcess. This system does not tell \
             whether a thread sleeps, so a long wait for a CPU may have been charged to the server."
        }
    })
}
