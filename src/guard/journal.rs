//! The small log in which guards note what they have had to end. By then a host has seldom kept their stderr open.
//!
//! It has one JSON object on each line. Arguments can hold secrets, so it has only the names of programs and a hash.

pub use super::ending::Cause;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const VERSION: u32 = 1;
/// A longer file becomes the older of two.
const LONGEST: u64 = 32 << 10;
const MOST_NAMES: usize = 8;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    version: u32,
    /// In RFC 3339.
    pub time: String,
    /// The name of the command's program.
    pub program: String,
    /// The command's [`fingerprint`].
    pub command: String,
    pub cause: Cause,
    pub sent: Sent,
    /// The names of the processes that got the signal, or the start of the container's id.
    pub to: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sent {
    #[serde(rename = "EOF")]
    Eof,
    /// The engine's `stop`, after which the container no longer ran.
    Stop,
    /// The engine failed, so the container may still run.
    FailedStop,
    /// With its name.
    #[serde(untagged)]
    Signal(String),
}

impl Note {
    pub fn new(command: &[impl AsRef<OsStr>], cause: Cause, sent: Sent, to: Vec<String>) -> Self {
        Self {
            version: VERSION,
            time: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            program: Path::new(&command[0]).file_name().unwrap_or_default().to_string_lossy().into(),
            command: fingerprint(command),
            cause,
            sent,
            to: to.into_iter().unique().take(MOST_NAMES).collect(),
        }
    }

    pub fn sentence(&self) -> String {
        let cause = match self.cause {
            Cause::Eof => "stdin had closed",
            Cause::StarterGone => "the host had gone",
            Cause::LeaderGone => "the server's first process had gone",
        };
        let to = self.to.join(", ");
        match &self.sent {
            Sent::Eof => format!("closed stdin, because {cause} and no message came"),
            Sent::Stop => format!("stopped the container {to}, which kept running after {cause}"),
            Sent::FailedStop => format!("could not stop the container after {cause}, so it may still be running"),
            Sent::Signal(signal) => format!("sent {signal} to {to}, which kept running after {cause}"),
        }
    }

    /// One write to a file that is opened for appending, so that the lines of several guards do not mix.
    pub fn append(&self) -> io::Result<()> {
        let [older, newer] = files().ok_or(io::ErrorKind::NotFound)?;
        newer.parent().map(fs::create_dir_all).transpose()?;
        if fs::metadata(&newer).is_ok_and(|file| file.len() > LONGEST) {
            fs::rename(&newer, older)?;
        }
        let line = serde_json::to_string(self)? + "\n";
        File::options().append(true).create(true).open(newer)?.write_all(line.as_bytes())
    }
}

/// Oldest first. A line that cannot be read, such as one that a full disk cut short, is left out.
pub fn read() -> Vec<Note> {
    files().into_iter().flatten().flat_map(|file| notes_in(&fs::read(file).unwrap_or_default())).collect()
}

fn notes_in(file: &[u8]) -> Vec<Note> {
    file.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
}

/// Tells a user's commands apart, and is too short to give one back. It is FNV-1a, which no release changes.
pub fn fingerprint(command: &[impl AsRef<OsStr>]) -> String {
    let bytes = command.iter().flat_map(|word| word.as_ref().as_encoded_bytes().iter().chain(&[0]));
    format!("{:08x}", bytes.fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193)))
}

fn files() -> Option<[PathBuf; 2]> {
    let folder = |variable| std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    let state =
        folder("XDG_STATE_HOME").or(folder("LOCALAPPDATA")).or(folder("HOME").map(|it| it.join(".local/state")))?;
    Some(["guard.old.jsonl", "guard.jsonl"].map(|name| state.join("halfclose").join(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_of_version_1_is_read_past_a_broken_line() {
        let sample = include_bytes!("../../tests/samples/guard-v1.jsonl");
        let notes = notes_in(&[b"{\"version\":1,\"ti\n", &sample[..]].concat());
        let sentences = [
            "closed stdin, because the host had gone and no message came",
            "sent SIGTERM to node, which kept running after stdin had closed",
            "sent SIGKILL to node, sleep, which kept running after the server's first process had gone",
            "stopped the container 3f9c0a1b2d4e, which kept running after stdin had closed",
            "could not stop the container after stdin had closed, so it may still be running",
        ];
        assert_eq!(notes.iter().map(Note::sentence).collect_vec(), sentences);
        assert_eq!(notes[0].command, fingerprint(&["npx", "-y", "notes-server"]));
    }
}
