//! What checking a client needs: who spawned whom, and a way for the played processes to be heard.

use super::job::Job;
use super::process::Process;
use super::{Pid, machine, procs};
use crate::model::SignalName;
use std::fs::{self, File};
use std::io;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use windows_sys::Win32::System::JobObjects::AssignProcessToJobObject;
use windows_sys::Win32::System::Threading::{
    CREATE_NO_WINDOW, CREATE_SUSPENDED, PROCESS_SUSPEND_RESUME, PROCESS_TERMINATE,
};

/// A copy of this executable plays what the file with its name and this extension says.
const SCRIPT_EXTENSION: &str = "halfclose-script";

pub struct Lineage {
    /// The client proper, below any launchers of its own.
    pub client: Option<Pid>,
    /// The client's child: this process, or one above it.
    pub spawn: Pid,
}

/// The client gave its child the stdout that this process has, and has another itself.
pub fn own_lineage(worker: Pid) -> Lineage {
    let mut spawn = procs::own_pid();
    let ancestors = std::iter::successors(Process::own().ok(), Process::parent).skip(1);
    for ancestor in ancestors.take_while(|ancestor| ancestor.pid != worker) {
        if !ancestor.shares_our(1) {
            return Lineage { client: Some(ancestor.pid), spawn };
        }
        spawn = ancestor.pid;
    }
    Lineage { client: None, spawn }
}

pub fn is_running(pid: Pid) -> bool {
    Process::open(pid, 0).is_ok_and(|process| !process.has_ended())
}

/// Makes a program that runs this executable with the flag and the path of a file whose second line is `text`.
/// Windows has no `#!`, so the program is a copy that finds the file beside itself.
pub fn install_played(folder: &Path, _flag: &str, text: &str) -> io::Result<PathBuf> {
    let program = folder.join("server.exe");
    fs::write(program.with_extension(SCRIPT_EXTENSION), format!("\n{text}\n"))?;
    // A hard link could not be removed while this process runs.
    fs::copy(&*machine::THIS_EXECUTABLE, &program).map(|_| program)
}

/// The file, if this process is such a copy.
pub fn own_script() -> Option<String> {
    let script = Path::new(&*machine::THIS_EXECUTABLE).with_extension(SCRIPT_EXTENSION);
    script.is_file().then(|| script.to_string_lossy().into_owned())
}

/// Makes a script for the system's shell that runs a program beside it.
pub fn install_wrapper(program: &Path) -> io::Result<PathBuf> {
    let (wrapper, name) = (program.with_file_name("shell.cmd"), program.file_name().unwrap_or_default());
    fs::write(&wrapper, format!("@\"%~dp0{}\"\r\n", name.display())).map(|()| wrapper)
}

/// Windows has no `noexec`.
pub fn runs_programs(_: &Path) -> bool {
    true
}

/// Each append is one write, which is never mixed with another.
pub fn open_pipe(path: &Path) -> io::Result<File> {
    File::options().append(true).open(path)
}

/// A pipe cannot be asked while a read of it is blocked.
pub fn stdin_has_ended() -> bool {
    false
}

/// A child of the specimen client, with what it takes to end it.
pub struct Group(Option<Job>);

impl Group {
    /// With `is_apart`, the child gets a console and a job of its own.
    pub fn spawn(command: &mut Command, is_apart: bool) -> io::Result<(Child, Self)> {
        if !is_apart {
            return Ok((command.spawn()?, Self(None)));
        }
        let job = Job::new()?;
        // As on Unix, nothing ends it when the client is killed.
        job.release()?;
        let child = command.creation_flags(CREATE_NO_WINDOW | CREATE_SUSPENDED).spawn()?;
        // SAFETY: both handles are open.
        super::handles::check(unsafe { AssignProcessToJobObject(job.raw(), child.as_raw_handle()) })?;
        Process::open(child.id() as Pid, PROCESS_SUSPEND_RESUME)?.set_suspended(false);
        Ok((child, Self(Some(job))))
    }

    /// Every signal ends a process at once, as Node's `kill` does here.
    pub fn signal(&self, child: &Child, _: SignalName) {
        let _ = match &self.0 {
            Some(job) => job.terminate(),
            None => Process::open(child.id() as Pid, PROCESS_TERMINATE).and_then(|child| child.terminate()),
        };
    }
}
