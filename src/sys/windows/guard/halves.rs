//! Starts a guard's keeper, and makes the front stand in for the server's leader.
//!
//! The keeper is this program with the same arguments, on a hidden console that only it and the server share. Ctrl-C
//! and a kill pass from the front to the leader, and the status passes back. The keeper outlives a host that
//! terminates its direct child, so that it can still end what the leader leaves.

use super::{Family, Inlet, Outlet};
use crate::model::{Endpoint, Stdio};
use crate::sys::guard::{Started, Unstarted};
use crate::sys::streams::{ReadEnd, Reader, WriteEnd, Writer};
use crate::sys::tree::TreeControl;
use crate::sys::windows::handles::{self, Event, is_signalled_within, owned};
use crate::sys::windows::job::Job;
use crate::sys::windows::process::Process;
use crate::sys::windows::spawn::{Prepared, Setting};
use crate::sys::windows::{Pid, Waitable, console, machine};
use itertools::Itertools;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::process::Command;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::JobObjects::IsProcessInJob;

/// Set for the keeper: the handles of the front, of the event for Ctrl-C, and of the pipe for the status.
pub const KEEPER_HANDLES: &str = "HALFCLOSE_KEEPER";
/// How long the front stays for the last output to reach a terminal.
const LAST_COPY: Duration = Duration::from_millis(500);
/// As for every command that cannot do its work.
const KEEPER_DIED: i32 = 3;
/// As in a shell.
const CANNOT_START: i32 = 127;

/// What the keeper tells the front first. The four bytes of the leader's status follow.
const IS_READY: u8 = 1;

/// Runs the command with no guard, and exits as it does. It returns only if that cannot be started.
pub fn step_aside(command: Command) -> io::Error {
    // The server shares this console, and decides for itself what Ctrl-C means.
    let _ = console::on_ctrl_c(|| ());
    let setting = Setting { stdio: handles::standard(), other_handles: &[], job: None, flags: 0 };
    match Prepared::of(&command).and_then(|prepared| prepared.start(setting)) {
        Ok(server) => {
            is_signalled_within(&server.handle, super::FOR_EVER);
            std::process::exit(server.exit_code().unwrap_or(0) as i32)
        }
        Err(error) => error,
    }
}

/// It succeeds in the keeper alone.
pub fn start(command: Command) -> Result<Started, Unstarted> {
    match std::env::var(KEEPER_HANDLES) {
        Ok(handles) => be_the_keeper(&handles, &command),
        Err(_) => std::process::exit(be_the_front()?),
    }
}

/// Returns the leader's status.
fn be_the_front() -> io::Result<i32> {
    let (own, ctrl_c, (mut link, its_link)) = (Process::own()?, Event::new()?, io::pipe()?);
    let shared = [own.raw(), ctrl_c.0.as_raw_handle(), its_link.as_raw_handle()];
    console::on_ctrl_c(move || ctrl_c.set(true))?;
    let (stand_ins, copiers) = pipes_for_terminals()?;
    let stream = |index: usize| stand_ins[index].as_ref().map_or(handles::standard()[index], |it| it.as_raw_handle());
    let mut command = machine::this_executable();
    command.args(std::env::args_os().skip(1)).env(KEEPER_HANDLES, shared.iter().map(|it| *it as usize).join(" "));
    Prepared::of(&command)?.start_apart([0, 1, 2].map(stream), &shared)?;
    drop((its_link, stand_ins));
    // Until then it looks for the starter, and knows this process for a launcher by its streams.
    let mut word = [0];
    if link.read_exact(&mut word).is_err() || word != [IS_READY] {
        return Err(io::Error::other("its process could not be started"));
    }
    drop((Inlet::stdin(), Outlet::stdout()));
    let mut status = [0; 4];
    let status = link.read_exact(&mut status).map_or(KEEPER_DIED, |()| i32::from_le_bytes(status));
    for copier in &copiers {
        is_signalled_within(copier, LAST_COPY);
    }
    Ok(status)
}

/// A terminal's handle means nothing on another console, so the keeper gets a pipe for each output, which a thread
/// serves. Returns the keeper's ends, and the threads.
#[expect(clippy::type_complexity, reason = "it has one caller")]
fn pipes_for_terminals() -> io::Result<([Option<OwnedHandle>; 3], Vec<JoinHandle<()>>)> {
    let (mut ends, mut copiers) = ([None, None, None], Vec::new());
    let outputs: [(bool, Box<dyn Write + Send>); 2] =
        [(io::stdout().is_terminal(), Box::new(io::stdout())), (io::stderr().is_terminal(), Box::new(io::stderr()))];
    for (end, (_, mut terminal)) in ends[1..].iter_mut().zip(outputs).filter(|(_, (is_terminal, _))| *is_terminal) {
        let (mut ours, theirs) = io::pipe()?;
        // A terminal refuses what is not UTF-8. That much is dropped, and the rest still shown.
        copiers.push(thread::spawn(move || while io::copy(&mut ours, &mut terminal).is_err() {}));
        *end = Some(theirs.into());
    }
    Ok((ends, copiers))
}

fn be_the_keeper(handles: &str, command: &Command) -> Result<Started, Unstarted> {
    // SAFETY: the front has passed each of them down, for this alone.
    let inherited =
        handles.split(' ').filter_map(|number| unsafe { owned(number.parse::<usize>().ok()? as HANDLE) }.ok());
    let [front, ctrl_c, link] =
        inherited.collect_array().ok_or_else(|| io::Error::other(format!("{KEEPER_HANDLES} must not be set")))?;
    let prepare = || {
        let job = Job::install()?;
        job.only_watch()?;
        let stdin = Writer::open(Stdio::Pipe, Endpoint::Host)?;
        io::Result::Ok((job, stdin, Reader::open(Stdio::Pipe, Endpoint::Host, false)?))
    };
    // The front then runs the server by itself.
    let Ok((job, (stdin, its_stdin), (stdout, its_stdout))) = prepare() else { std::process::exit(KEEPER_DIED) };
    // A front that was killed shows once the leader runs.
    let mut link = File::from(link);
    let _ = link.write_all(&[IS_READY]);
    let stdio = [its_stdin.raw(), its_stdout.raw(), handles::standard()[2]];
    let setting = Setting { stdio, other_handles: &[], job: Some(&job.handle), flags: 0 };
    let process = Prepared::of(command).and_then(|prepared| prepared.start(setting)).map_err(|error| {
        let _ = link.write_all(&CANNOT_START.to_le_bytes());
        Unstarted::Server(error)
    })?;
    let leader = Leader { process, front, ctrl_c: Event(ctrl_c), link: Some(link) };
    Ok(Started { leader, family: Family(job), stdin, stdout: Some(stdout), heeds_hangups: false })
}

pub struct Leader {
    process: Process,
    front: OwnedHandle,
    ctrl_c: Event,
    /// `None` once the front has the status.
    link: Option<File>,
}

impl Leader {
    pub fn pid(&self) -> Pid {
        self.process.pid
    }

    /// Ready once [`Self::is_dead`] is worth asking.
    pub fn waitable(&self) -> Option<Waitable<'_>> {
        Some(Waitable::any([&self.process.handle, &self.front, &self.ctrl_c.0]))
    }

    /// It first does to the leader whatever was done to the front.
    pub fn is_dead(&mut self) -> bool {
        if self.ctrl_c.is_set_within(Duration::ZERO) {
            self.ctrl_c.set(false);
            let _ = console::send_ctrl_c();
        }
        if is_signalled_within(&self.front, Duration::ZERO) {
            let _ = self.process.terminate();
            return true;
        }
        self.process.has_ended()
    }

    /// Lets the front exit. A host may end its whole job then, so the last output has to have been written.
    pub fn report_its_status(&mut self) {
        if let Some(mut link) = self.link.take() {
            // A front that was killed needs no status.
            let _ = link.write_all(&self.process.exit_code().unwrap_or(0).to_le_bytes());
        }
    }

    /// Whether the front is in a job, with which its host may end the keeper and the server at one blow.
    pub fn takes_the_keeper_with_it(&self) -> bool {
        let mut is_in_a_job = 1;
        // SAFETY: the handle is open, and `is_in_a_job` outlives the call.
        unsafe { IsProcessInJob(self.front.as_raw_handle(), std::ptr::null_mut(), &mut is_in_a_job) };
        is_in_a_job != 0
    }
}
