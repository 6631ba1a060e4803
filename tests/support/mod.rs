//! What the tests of the real binary share.

#![allow(dead_code, reason = "each test target uses a part")]

pub mod leftovers;
pub mod place;
pub mod store;

use assert_cmd::assert::{Assert, OutputAssertExt};
use serde_json::Value;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

pub const HALFCLOSE: &str = env!("CARGO_BIN_EXE_halfclose");
pub const BACKEND: &str = "HALFCLOSE_BACKEND";
pub const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples");

/// An empty folder to work in, with `halfclose` on the `PATH`.
pub struct Desk(tempfile::TempDir, Option<OsString>);

impl Desk {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap(), env::var_os(BACKEND))
    }

    /// For what the portable back end refuses to do.
    pub fn on_the_full_back_end() -> Self {
        Self(tempfile::tempdir().unwrap(), None)
    }

    pub fn command(&self, script: &str) -> Command {
        let path = format!("{}:{}", Path::new(HALFCLOSE).parent().unwrap().display(), env::var("PATH").unwrap());
        let mut command = Command::new("env");
        // A job in the background inherits an ignored SIGINT, which no shell can take back.
        command.args(cfg!(target_os = "linux").then_some("--default-signal")).arg("sh");
        // Little else is inherited: colour settings would change the output, and git's the repository.
        command.env_clear().env("PATH", path).env("HOME", self.0.path()).env("SAMPLES", SAMPLES);
        // Where no private copy can be made, this gives the whole check.
        command.env("CI", "true");
        command.envs(self.1.iter().map(|backend| (BACKEND, backend)));
        command.args(["-c", script]).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    pub fn sh(&self, script: &str) -> Assert {
        self.command(script).output().unwrap().assert().append_context("script", script.to_owned())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The one server in a saved JSON report.
    pub fn server_in(&self, name: &str) -> Value {
        self.json(name)["servers"][0].take()
    }
}

pub fn stdout(run: &Assert) -> String {
    String::from_utf8(run.get_output().stdout.clone()).unwrap()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// How many processes have the tag in their command line.
pub fn processes_with(tag: &str) -> usize {
    let commands = fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    commands.filter(|command| String::from_utf8_lossy(command).contains(tag)).count()
}
