//! Uses the real binary as a person or a CI job would.

mod bisect;
mod client;
mod config;
mod expected;
mod hostile;
mod hosts;
mod merge;
mod output;
mod places;
mod portable;
mod released;
mod replay;
mod reports;
mod runs;
mod secrets;
mod shards;
mod shell;
mod unjudged;
mod unusual;
mod usage;

use assert_cmd::assert::{Assert, OutputAssertExt};
use serde_json::Value;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

const HALFCLOSE: &str = env!("CARGO_BIN_EXE_halfclose");
const BACKEND: &str = "HALFCLOSE_BACKEND";
const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples");

/// An empty folder to work in, with `halfclose` on the `PATH`.
struct Desk(tempfile::TempDir, Option<OsString>);

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap(), env::var_os(BACKEND))
    }

    /// For what the portable back end refuses to do.
    fn on_the_full_back_end() -> Self {
        Self(tempfile::tempdir().unwrap(), None)
    }

    fn command(&self, script: &str) -> Command {
        let path = format!("{}:{}", Path::new(HALFCLOSE).parent().unwrap().display(), env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        // Little else is inherited: colour settings would change the output, and git's the repository.
        command.env_clear().env("PATH", path).env("HOME", self.0.path()).env("SAMPLES", SAMPLES);
        command.envs(self.1.iter().map(|backend| (BACKEND, backend)));
        command.args(["-c", script]).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    fn sh(&self, script: &str) -> Assert {
        self.command(script).output().unwrap().assert().append_context("script", script.to_owned())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The one server in a saved JSON report.
    fn server_in(&self, name: &str) -> Value {
        self.json(name)["servers"][0].take()
    }
}

fn stdout(run: &Assert) -> String {
    String::from_utf8(run.get_output().stdout.clone()).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}
