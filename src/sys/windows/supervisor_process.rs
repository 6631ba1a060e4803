//! A supervisor, as the checker holds it.

use super::handles::is_signalled_within;
use super::machine;
use super::process::Process;
use super::spawn::Prepared;
use super::wait::FOR_EVER;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use tokio::process::{ChildStdin, ChildStdout};

pub struct SupervisorProcess(Process);

impl SupervisorProcess {
    /// Runs this executable with `flag`.
    pub fn start(flag: &str) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let ((its_stdin, stdin), (stdout, its_stdout)) = (io::pipe()?, io::pipe()?);
        // A copy, so that our own stays out of other children.
        let its_stderr = io::stderr().as_handle().try_clone_to_owned()?;
        let stdio = [its_stdin.as_raw_handle(), its_stdout.as_raw_handle(), its_stderr.as_raw_handle()];
        let process = Prepared::of(machine::this_executable().arg(flag))?.start_apart(stdio, &[])?;
        let stdin = ChildStdin::from_std(OwnedHandle::from(stdin).into())?;
        Ok((Self(process), stdin, ChildStdout::from_std(OwnedHandle::from(stdout).into())?))
    }

    pub fn is_running(&mut self) -> bool {
        !self.0.has_ended()
    }

    pub async fn wait(self) {
        let _ = tokio::task::spawn_blocking(move || is_signalled_within(&self.0.handle, FOR_EVER)).await;
    }
}
