//! `halfclose record`: runs a server for a real host, and saves what the host says as work for a check.
//!
//! It starts the server as [the guard](crate::guard) does, so the server keeps the pid that the host started, and its
//! signals, stderr and status. Only stdin and stdout go through the [`relay`], byte for byte, and nothing is ever ended.
//! The [`transcript`] gets a copy of both. It saves none of the server's results, which are the user's data.

mod relay;
mod transcript;

use crate::sys::guard::{self, Unstarted};
use crate::sys::machine;
use crate::wire::redact::Redactor;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::process::Command;
use transcript::Transcript;

/// Returns only if the server could not be started. `file` is open for appending.
pub fn run(file: File, words: &[OsString]) -> io::Error {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    let started = match guard::start(command) {
        Ok(started) => started,
        Err(Unstarted::Server(error) | Unstarted::Guard(error)) => return error,
    };
    let words = Vec::from_iter(words.iter().map(|word| word.to_string_lossy().into_owned()));
    let transcript = Transcript::new(file, Redactor::new(machine::environment(), &words));
    std::process::exit(relay::run(started, transcript).is_err().into())
}
