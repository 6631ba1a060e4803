//! A job object that holds every process of a trial. None can leave it, and all end when this process does.

use super::handles::{self, check, owned};
use super::process::Process;
use super::spawn::{Prepared, Setting};
use super::{ChildEnd, Pid, Waitable, console, host, pipes, procs, statuses, threads, wait};
use crate::model::{SignalName, Status, Target};
use crate::sys::private_copy::CopyId;
use crate::sys::tree::{Member, Reaped, Spawned, State, Thread, TreeControl, Wakeup, WorkerEnd};
use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};
use windows_sys::Win32::Foundation::{ERROR_MORE_DATA, HANDLE};
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::{PROCESS_QUERY_INFORMATION, PROCESS_SUSPEND_RESUME, PROCESS_TERMINATE};

/// A process with I/O that cannot be cancelled outlasts its termination.
const SWEEP_LIMIT: Duration = Duration::from_secs(10);
/// A pipe that was inherited cannot be waited for, so it is looked at this often.
const LIFELINE_POLL: Duration = Duration::from_millis(50);
/// Where the states of threads are not told, a process counts as busy for this long after its CPU time has grown.
const BUSY_FOR: Duration = Duration::from_millis(100);
/// One Ctrl-C reaches every process, so signals to several in a row are one.
const ONE_ROUND: Duration = Duration::from_millis(100);
/// The system starts one of these for each new console, and ends it a little after the console's last process.
const CONSOLE_HOSTS: [&str; 2] = ["conhost", "openconsole"];

pub struct Job {
    pub(super) handle: OwnedHandle,
    /// Oldest first.
    tracked: RefCell<Vec<Tracked>>,
    is_excused: RefCell<Box<dyn Fn(Pid) -> bool + Send>>,
    last_round: Cell<Option<Instant>>,
    has_asked_to_stop: Cell<bool>,
}

struct Tracked {
    process: Process,
    role: Role,
    parent: Pid,
    started: u64,
    is_reaped: bool,
    is_suspended: bool,
    was_killed: bool,
    /// Its CPU time, and when that was last seen to grow.
    ran: (Duration, Instant),
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Host,
    Leader,
    Descendant,
    ConsoleHost,
}

impl Tracked {
    fn new(process: Process, role: Role) -> Self {
        let (parent, started, ran) = (process.parent_pid(), process.started(), (Duration::ZERO, Instant::now()));
        Self { process, role, parent, started, is_reaped: false, is_suspended: false, was_killed: false, ran }
    }

    fn is_a_member(&self) -> bool {
        !self.is_reaped && self.role != Role::ConsoleHost
    }

    fn kill(&mut self) {
        self.was_killed |= self.process.terminate().is_ok();
    }

    fn status(&self) -> Status {
        match self.process.exit_code() {
            Some(statuses::KILLED) if self.was_killed => Status::Signal(SignalName::Kill),
            code => code.map_or(Status::Unknown, statuses::status_of),
        }
    }

    /// Adds what the list of threads does not tell. One that is missing from it is starting or ending.
    fn refine(&mut self, mut threads: Vec<Thread>) -> Vec<Thread> {
        if threads.iter().all(|thread| thread.state == State::Dead) {
            let state = if self.process.has_ended() { State::Dead } else { State::Busy };
            let [ran, waited, reaped] = [Duration::ZERO; 3];
            return vec![Thread { id: self.process.pid, state, ran, waited, reaped }];
        }
        let ran = threads.iter().map(|thread| thread.ran).sum();
        self.ran = (ran, if ran > self.ran.0 { Instant::now() } else { self.ran.1 });
        for thread in threads.iter_mut().filter(|thread| thread.state == State::Asleep) {
            if self.is_suspended {
                thread.state = State::Stopped;
            } else if !threads::are_states_told() && self.ran.1.elapsed() < BUSY_FOR {
                thread.state = State::Busy;
            }
        }
        threads
    }
}

impl TreeControl for Job {
    /// Only for a process that was started on a console of its own.
    fn install() -> io::Result<Self> {
        console::on_ctrl_c(|| ())?;
        console::stop_ignoring_ctrl_c();
        Self::new()
    }

    /// There is no second process. If this one is killed, the job ends with it.
    fn run_worker(
        &self,
        _: Option<CopyId>,
        worker: impl FnOnce(io::Result<&Self>) -> WorkerEnd,
    ) -> io::Result<WorkerEnd> {
        let job = Self::new()?;
        let end = catch_unwind(AssertUnwindSafe(|| worker(Ok(&job))));
        end.or_else(|_| job.sweep().map(|()| WorkerEnd::Panicked))
    }

    fn spawn(
        &self,
        command: impl FnOnce(Pid) -> Command,
        stdio: [ChildEnd; 3],
        with_host: bool,
    ) -> io::Result<Spawned> {
        if with_host {
            let [host, server] = host::start(&self.handle, command, stdio)?;
            return Ok(Spawned { host: Some(self.track(host, Role::Host)), pid: self.track(server, Role::Leader) });
        }
        let stdio = stdio.each_ref().map(ChildEnd::raw);
        let setting = Setting { stdio, other_handles: &[], job: Some(&self.handle), flags: 0 };
        let server = Prepared::of(&command(procs::own_pid()))?.start(setting)?;
        Ok(Spawned { pid: self.track(server, Role::Leader), host: None })
    }

    fn excuse(&self, is_excused: impl Fn(Pid) -> bool + Send + 'static) {
        *self.is_excused.borrow_mut() = Box::new(is_excused);
    }

    fn members(&self) -> Vec<Member> {
        let parents = self.parents();
        let mut threads = threads::of(|pid| parents.iter().any(|(member, _)| *member == pid));
        let member = |(pid, parent)| {
            let threads = self.with(pid, |tracked| tracked.refine(threads.remove(&pid).unwrap_or_default()))?;
            Some(Member { pid, parent, threads })
        };
        parents.into_iter().filter_map(member).collect()
    }

    /// A process that lives and dies between two samples is not charged.
    fn reaped_time(&self) -> Duration {
        Duration::ZERO
    }

    fn reap(&self) -> Reaped {
        let has_unopened = self.refresh();
        let mut tracked = self.tracked.borrow_mut();
        let has_others = has_unopened || tracked.iter().any(Tracked::is_a_member);
        match tracked.iter_mut().find(|it| it.is_a_member() && it.process.has_ended()) {
            Some(ended) => {
                ended.is_reaped = true;
                Reaped::Child(ended.process.pid, ended.status())
            }
            None if has_others => Reaped::OthersAlive,
            None => Reaped::NoneLeft,
        }
    }

    /// Ctrl-C is the nearest that Windows has to SIGTERM. It cannot go to one process alone.
    fn signal(&self, pid: Pid, target: Target, signal: SignalName) {
        match (signal, target) {
            (SignalName::Int | SignalName::Term, _) => drop(console::send_ctrl_c()),
            (SignalName::Kill, Target::Pid) => drop(self.with(pid, Tracked::kill)),
            (SignalName::Kill, Target::Group) => self.kill_the_group(),
            _ => {}
        }
    }

    fn signal_descendant(&self, pid: Pid, signal: SignalName) -> io::Result<()> {
        self.refresh();
        self.with(pid, |_| ()).ok_or(io::ErrorKind::NotFound)?;
        let is_a_repeat = match signal {
            SignalName::Kill => return self.with(pid, Tracked::kill).ok_or(io::ErrorKind::NotFound.into()),
            SignalName::Term => self.has_asked_to_stop.replace(true),
            SignalName::Int => self.last_round.replace(Some(Instant::now())).is_some_and(|at| at.elapsed() < ONE_ROUND),
            _ => return Err(io::ErrorKind::Unsupported.into()),
        };
        if is_a_repeat { Ok(()) } else { console::send_ctrl_c() }
    }

    fn set_frozen(&self, _: Pid, frozen: bool) {
        let group = self.group();
        for tracked in self.tracked.borrow_mut().iter_mut().filter(|it| it.is_suspended != frozen) {
            if !frozen || group.contains(&tracked.process.pid) {
                tracked.is_suspended = tracked.process.set_suspended(frozen) && frozen;
            }
        }
    }

    fn has_group(&self, _: Pid) -> bool {
        !self.group().is_empty()
    }

    fn kill_roots(&self, doomed: impl Fn(Pid) -> bool) -> bool {
        let mut roots = self.parents();
        roots.retain(|(pid, parent)| *parent == procs::own_pid() && doomed(*pid));
        roots.iter().for_each(|(root, _)| self.signal(*root, Target::Pid, SignalName::Kill));
        !roots.is_empty()
    }

    fn sweep(&self) -> io::Result<()> {
        let began = Instant::now();
        loop {
            match self.reap() {
                Reaped::NoneLeft => return Ok(()),
                Reaped::Child(..) => continue,
                Reaped::OthersAlive => {}
            }
            self.terminate()?;
            if began.elapsed() > SWEEP_LIMIT {
                return Err(io::Error::other(format!("processes {:?} could not be killed", self.pids()?)));
            }
            self.wait(&[], false, Duration::from_millis(10))?;
        }
    }

    fn wait(&self, streams: &[Option<Waitable>], lifeline: bool, timeout: Duration) -> io::Result<Wakeup> {
        let (sources, began) = ([streams, &[Some(Waitable::exits(self))]].concat(), Instant::now());
        loop {
            if lifeline && pipes::unread_bytes(handles::standard()[0]) != Some(0) {
                return Ok(Wakeup::Lifeline);
            }
            let left = timeout.saturating_sub(began.elapsed());
            if wait::for_one(&sources, left.min(LIFELINE_POLL))? || left <= LIFELINE_POLL {
                return Ok(Wakeup::Other);
            }
        }
    }
}

impl Job {
    pub(super) fn new() -> io::Result<Self> {
        let job = Self {
            // SAFETY: it has no name and no attributes.
            handle: unsafe { owned(CreateJobObjectW(null(), null())) }?,
            tracked: RefCell::default(),
            is_excused: RefCell::new(Box::new(|_| false)),
            last_round: Cell::new(None),
            has_asked_to_stop: Cell::new(false),
        };
        // The second limit keeps a crash from opening a dialog and waiting there.
        job.limit(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION)?;
        Ok(job)
    }

    pub(super) fn raw(&self) -> HANDLE {
        self.handle.as_raw_handle()
    }

    pub(super) fn terminate(&self) -> io::Result<()> {
        // SAFETY: the handle is open.
        check(unsafe { TerminateJobObject(self.raw(), statuses::KILLED) })
    }

    /// Lets the processes that are left outlive this one.
    pub(super) fn release(&self) -> io::Result<()> {
        self.limit(0)
    }

    /// Like [`Self::release`], and a process that asks to leave the job may, as it could without one.
    pub(super) fn only_watch(&self) -> io::Result<()> {
        self.limit(JOB_OBJECT_LIMIT_BREAKAWAY_OK)
    }

    pub(super) fn unreaped_handles(&self, most: usize) -> Vec<HANDLE> {
        self.tracked.borrow().iter().filter(|it| it.is_a_member()).map(|it| it.process.raw()).take(most).collect()
    }

    fn limit(&self, flags: JOB_OBJECT_LIMIT) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        let (job, size) = (self.raw(), size_of_val(&limits) as u32);
        // SAFETY: the structure belongs to the class.
        check(unsafe {
            SetInformationJobObject(job, JobObjectExtendedLimitInformation, (&raw const limits).cast(), size)
        })
    }

    fn track(&self, process: Process, role: Role) -> Pid {
        let pid = process.pid;
        self.tracked.borrow_mut().push(Tracked::new(process, role));
        pid
    }

    fn with<T>(&self, pid: Pid, work: impl FnOnce(&mut Tracked) -> T) -> Option<T> {
        self.tracked.borrow_mut().iter_mut().find(|it| it.process.pid == pid && it.is_a_member()).map(work)
    }

    fn pids(&self) -> io::Result<HashSet<Pid>> {
        let mut words = vec![0_usize; 64];
        loop {
            let (job, size) = (self.raw(), size_of_val(words.as_slice()) as u32);
            let into = words.as_mut_ptr().cast();
            // SAFETY: the size is the buffer's. Its first word holds two counts, and the pids follow.
            match check(unsafe { QueryInformationJobObject(job, JobObjectBasicProcessIdList, into, size, null_mut()) })
            {
                Ok(()) => return Ok(words[1..].iter().take(words[0] >> 32).map(|pid| *pid as Pid).collect()),
                Err(error) if error.raw_os_error() == Some(ERROR_MORE_DATA as i32) => words.resize(words.len() * 4, 0),
                Err(error) => return Err(error),
            }
        }
    }

    /// Opens the newcomers. Says whether the job may have one that could not be opened.
    fn refresh(&self) -> bool {
        let Ok(mut pids) = self.pids() else { return true };
        let mut tracked = self.tracked.borrow_mut();
        tracked.retain(|it| pids.remove(&it.process.pid) || it.is_a_member());
        let newcomers: Vec<Tracked> = pids.iter().filter_map(|pid| self.open(*pid)).collect();
        let has_others = newcomers.len() < pids.len();
        tracked.extend(newcomers);
        tracked.sort_by_key(|it| it.started);
        has_others
    }

    /// It may have ended since the listing, and its pid may be a stranger's.
    fn open(&self, pid: Pid) -> Option<Tracked> {
        // Wine tells a process's job only with the full right to ask.
        let rights = PROCESS_TERMINATE | PROCESS_SUSPEND_RESUME | PROCESS_QUERY_INFORMATION;
        let (process, mut is_ours) = (Process::open(pid, rights).ok()?, 0);
        // SAFETY: both handles are open, and `is_ours` outlives the call.
        unsafe { IsProcessInJob(process.raw(), self.raw(), &mut is_ours) };
        let hosts_a_console = process.name().is_some_and(|name| CONSOLE_HOSTS.contains(&&*name));
        (is_ours != 0)
            .then(|| Tracked::new(process, if hosts_a_console { Role::ConsoleHost } else { Role::Descendant }))
    }

    /// Each member with its parent, parents first. An orphan counts as this process's child, as under a subreaper.
    fn parents(&self) -> Vec<(Pid, Pid)> {
        self.refresh();
        let mut elders = HashSet::new();
        let with_its_parent = |it: &Tracked| {
            let parent = if elders.contains(&it.parent) { it.parent } else { procs::own_pid() };
            elders.extend((!it.process.has_ended()).then_some(it.process.pid));
            (it.process.pid, parent)
        };
        self.tracked.borrow().iter().filter(|it| it.is_a_member()).map(with_its_parent).collect()
    }

    /// All but the host, and the excused daemons that have left the console, with their descendants.
    fn group(&self) -> Vec<Pid> {
        let (mut group, mut apart) = (Vec::new(), HashSet::new());
        for (pid, parent) in self.parents() {
            let is_a_daemon = || (self.is_excused.borrow())(pid) && !console::attached().contains(&pid);
            match self.with(pid, |tracked| tracked.role) {
                Some(Role::Descendant) if apart.contains(&parent) || is_a_daemon() => drop(apart.insert(pid)),
                Some(Role::Descendant | Role::Leader) => group.push(pid),
                _ => {}
            }
        }
        group
    }

    /// All are stopped first, so that none sees another end, or starts one that would be missed.
    fn kill_the_group(&self) {
        self.set_frozen(0, true);
        self.group().into_iter().for_each(|pid| self.signal(pid, Target::Pid, SignalName::Kill));
    }
}
