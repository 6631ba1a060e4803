//! Starts a guard's keeper, and carries Ctrl-C one way and the status the other.
//!
//! The keeper is this program with the same arguments, on a hidden console that only it and the server share. It
//! outlives a host that terminates its direct child, so that the server still gets EOF and its time.

use crate::model::{SignalName, Status};
use crate::sys::guard::{Half, News, Outcome};
use crate::sys::tree::TreeControl;
use crate::sys::windows::handles::{self, Event, is_signalled_within, owned};
use crate::sys::windows::job::Job;
use crate::sys::windows::process::Process;
use crate::sys::windows::spawn::Prepared;
use crate::sys::windows::{Waitable, console, machine, statuses};
use itertools::Itertools;
use std::cell::Cell;
use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, Read, Write};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use windows_sys::Win32::Foundation::HANDLE;

/// Set for the keeper: the handles of the front, of the event for Ctrl-C, and of the pipe for the status.
pub const KEEPER_HANDLES: &str = "HALFCLOSE_KEEPER";
/// How long the front stays for the last output to reach a terminal.
const LAST_COPY: Duration = Duration::from_millis(500);

pub struct Front {
    /// It stays empty. The server's processes end with the keeper.
    pub tree: Job,
    keeper: Process,
    link: PipeReader,
    copiers: Vec<JoinHandle<()>>,
}

pub struct Keeper {
    pub tree: Job,
    front: OwnedHandle,
    ctrl_c: Event,
    link: File,
    is_front_gone: Cell<bool>,
}

pub fn ends_a_process(_: SignalName) -> bool {
    true
}

/// It returns in both halves.
pub fn split() -> io::Result<Half> {
    match std::env::var(KEEPER_HANDLES) {
        Ok(handles) => Keeper::take_over(&handles).map(Half::Keeper),
        Err(_) => Front::start_the_keeper().map(Half::Front),
    }
}

impl Front {
    fn start_the_keeper() -> io::Result<Self> {
        let (own, ctrl_c, (mut link, its_link)) = (Process::own()?, Event::new()?, io::pipe()?);
        let shared = [own.raw(), ctrl_c.0.as_raw_handle(), its_link.as_raw_handle()];
        console::on_ctrl_c(move || ctrl_c.set(true))?;
        let (stand_ins, copiers) = pipes_for_terminals()?;
        let stream =
            |index: usize| stand_ins[index].as_ref().map_or(handles::standard()[index], |it| it.as_raw_handle());
        let mut command = machine::this_executable();
        command.args(std::env::args_os().skip(1)).env(KEEPER_HANDLES, shared.iter().map(|it| *it as usize).join(" "));
        let keeper = Prepared::of(&command)?.start_apart([0, 1, 2].map(stream), &shared)?;
        drop(its_link);
        // Until then it looks for the host, and knows this process for a launcher by its streams.
        link.read_exact(&mut [0])?;
        Ok(Self { tree: Job::new()?, keeper, link, copiers })
    }

    /// Waits until the keeper has a status, or has died.
    pub fn attend(&self) -> io::Result<Outcome> {
        let mut word = [0; 5];
        if (&self.link).read_exact(&mut word).is_err() {
            return Ok(Outcome::KeeperDied);
        }
        let [is_last, code @ ..] = word;
        if is_last != 0 {
            is_signalled_within(&self.keeper.handle, super::FOR_EVER);
        }
        for copier in &self.copiers {
            is_signalled_within(copier, LAST_COPY);
        }
        Ok(Outcome::EndAs(Status::Code(i32::from_le_bytes(code))))
    }
}

/// A terminal's handle means nothing on another console, so the keeper gets a pipe for each, which a thread serves.
/// Returns the keeper's ends, and the threads that copy output.
#[expect(clippy::type_complexity, reason = "it has one caller")]
fn pipes_for_terminals() -> io::Result<([Option<OwnedHandle>; 3], Vec<JoinHandle<()>>)> {
    let (mut ends, mut copiers) = ([None, None, None], Vec::new());
    if io::stdin().is_terminal() {
        let (theirs, mut ours) = io::pipe()?;
        thread::spawn(move || io::copy(&mut io::stdin(), &mut ours));
        ends[0] = Some(theirs.into());
    }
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

impl Keeper {
    fn take_over(handles: &str) -> io::Result<Self> {
        // SAFETY: the front has passed each of them down, for this alone.
        let inherited =
            handles.split(' ').filter_map(|number| unsafe { owned(number.parse::<usize>().ok()? as HANDLE) }.ok());
        let [front, ctrl_c, link] =
            inherited.collect_array().ok_or_else(|| io::Error::other(format!("{KEEPER_HANDLES} must not be set")))?;
        let (tree, mut link) = (Job::install()?, File::from(link));
        // A front that was killed shows in the news.
        let _ = link.write_all(&[0]);
        Ok(Self { tree, front, ctrl_c: Event(ctrl_c), link, is_front_gone: Cell::new(false) })
    }

    /// Ready when there may be news, or a process has ended.
    pub fn waitables(&self) -> [Option<Waitable<'_>>; 2] {
        let from_the_front = (!self.is_front_gone.get()).then(|| Waitable::either(&self.front, &self.ctrl_c.0));
        [from_the_front, Some(Waitable::exits(&self.tree))]
    }

    pub fn news(&self) -> io::Result<Vec<News>> {
        let mut news = Vec::new();
        if self.ctrl_c.is_set_within(Duration::ZERO) {
            self.ctrl_c.set(false);
            news.push(News::Signal(SignalName::Int));
        }
        if is_signalled_within(&self.front, Duration::ZERO) && !self.is_front_gone.replace(true) {
            news.push(News::FrontKilled);
        }
        Ok(news)
    }

    /// Ctrl-C has no order with EOF here, so there is nothing to catch up with.
    pub fn all_news(&self) -> io::Result<Vec<News>> {
        self.news()
    }

    /// Lets the front end with this status. With `is_last`, only excused daemons are left, and this process must exit.
    pub fn release_the_front(&self, status: Status, is_last: bool) {
        if is_last {
            let _ = self.tree.release();
        }
        // A front that was killed needs no status.
        let _ = (&self.link).write_all(&[&[is_last.into()], &statuses::code_of(status).to_le_bytes()[..]].concat());
    }
}

/// Ends this process as the server ended.
pub fn end_as(status: Status) -> ! {
    std::process::exit(statuses::code_of(status) as i32)
}
