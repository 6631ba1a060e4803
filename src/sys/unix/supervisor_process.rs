//! A supervisor, as the checker holds it.

use super::machine;
use std::io;
use std::process::Stdio;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

pub struct SupervisorProcess(Child);

impl SupervisorProcess {
    /// Runs this executable with `flag`. It leaves the terminal's session by itself.
    pub fn start(flag: &str) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let mut command = Command::from(machine::this_executable());
        let mut child = command.arg(flag).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        Ok((Self(child), stdin, stdout))
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.0.try_wait(), Ok(None))
    }

    pub async fn wait(mut self) {
        let _ = self.0.wait().await;
    }
}
