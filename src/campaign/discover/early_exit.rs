//! The likely cause of an exit before the handshake's answer.

use crate::model::{History, SignalName, Status};

/// Words of a server's output in lower case, and what they point to. The first that fits is taken.
const HINTS: &[(&[&str], &str)] = &[
    (
        &["cannot find module", "cannot find package", "no module named", "importerror", "does not provide an export"],
        "a dependency is missing, or has a version that the server does not work with",
    ),
    (
        &["syntaxerror", "unsupportedclassversion", "err_require_esm", "err_unknown_file_extension"],
        "its runtime is too old for its code, or the file needs building first",
    ),
    (&["eaddrinuse", "address already in use"], "another program, perhaps a copy of it, holds its port"),
    (&["eacces", "permission denied"], "it may not use a file or a folder that it needs"),
    (&["api_key", "api key", "environment variable", "_token"], "it needs a variable, which --env NAME=VALUE gives it"),
    (&["usage:"], "it printed its usage, so it needs another argument, such as --stdio"),
];

/// Completes "The likely cause is that". `None` where the server's own output has to speak.
pub fn likely_cause(history: &History, status: Status) -> Option<&'static str> {
    let output = [history.stderr.to_lowercase(), history.stdout.to_lowercase()].concat();
    let hint = HINTS.iter().find(|(words, _)| words.iter().any(|word| output.contains(word)));
    hint.map(|(_, cause)| *cause).or(match status {
        Status::Code(126 | 127) => Some("a launcher could not find or run the program"),
        Status::Signal(SignalName::Kill) => Some("the system ended it, as for want of memory"),
        Status::SUCCESS => Some(
            "it does not wait for input: its main function returns or calls exit once it is set up, or never runs because \
             a test for being the main script fails behind a link",
        ),
        _ => None,
    })
}
