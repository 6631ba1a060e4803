//! The interface to the processes of one trial.

use super::Pid;
use super::private_copy::CopyId;
use super::streams::{ChildEnd, Waitable};
use crate::model::{Process, SignalName, Status, Target};
use std::io;
use std::process::Command;
use std::time::{Duration, Instant};

pub use super::platform::NativeTree;

/// Control of every descendant of this process, which must have a single thread.
///
/// Unix has a subreaper for this, and Windows a job object.
pub trait TreeControl: Sized {
    /// Takes charge of all processes that this one starts from now on.
    fn install() -> io::Result<Self>;

    /// Runs `worker` with a tree of its own, in such a way that this process outlives its panic or its death.
    /// It runs in the private copy, if one is given. Returns once no process of that tree is left.
    fn run_worker(
        &self,
        copy: Option<CopyId>,
        worker: impl FnOnce(io::Result<&Self>) -> WorkerEnd,
    ) -> io::Result<WorkerEnd>;

    /// Starts the leader of a new group. `with_host` puts a parent in between, to be killed later.
    /// `command` is given the pid of the parent.
    fn spawn(&self, command: impl FnOnce(Pid) -> Command, stdio: [ChildEnd; 3], with_host: bool)
    -> io::Result<Spawned>;

    /// Names the daemons that other trials may be using. Where a process cannot leave its group, these count as
    /// having left it.
    fn excuse(&self, _is_excused: impl Fn(Pid) -> bool + Send + 'static) {}

    /// A snapshot of the tree, parents first. It races with fork and exit.
    fn members(&self) -> Vec<Member>;

    /// The name and command line of a process.
    fn describe(&self, pid: Pid) -> Process {
        super::procs::describe(pid)
    }

    /// How many calls to write a process has made, if the system tells.
    fn write_calls(&self, pid: Pid) -> Option<u64> {
        super::activity::write_calls(pid)
    }

    /// The wall clock, which a fake tree replaces together with its processes.
    fn now(&self) -> Instant {
        Instant::now()
    }

    /// The CPU time of all the processes that [`Self::reap`] has returned.
    fn reaped_time(&self) -> Duration;

    /// Collects one process that has ended, without waiting.
    fn reap(&self) -> Reaped;

    /// `pid` must not have been reaped yet: only then can it not belong to a stranger.
    fn signal(&self, pid: Pid, target: Target, signal: SignalName);

    /// Signals a process anywhere in the tree, and never a stranger that has taken over its pid.
    fn signal_descendant(&self, pid: Pid, signal: SignalName) -> io::Result<()>;

    /// Stops or resumes a group whose leader has not been reaped. It can take effect after the call returns.
    fn set_frozen(&self, leader: Pid, frozen: bool);

    /// Whether a group still has a member that keeps its id from passing to a stranger.
    fn has_group(&self, leader: Pid) -> bool;

    /// Kills each `doomed` process that has no parent in the tree. Says whether there was one.
    fn kill_roots(&self, doomed: impl Fn(Pid) -> bool) -> bool;

    /// Kills and reaps until no process is left.
    fn sweep(&self) -> io::Result<()>;

    /// Waits until a stream is ready, a process ends or `timeout` passes. `lifeline` adds this process's stdin.
    fn wait(&self, streams: &[Option<Waitable>], lifeline: bool, timeout: Duration) -> io::Result<Wakeup>;
}

pub struct Spawned {
    pub pid: Pid,
    pub host: Option<Pid>,
}

pub enum Reaped {
    Child(Pid, Status),
    OthersAlive,
    NoneLeft,
}

/// What ended a wait.
#[derive(PartialEq)]
pub enum Wakeup {
    /// This process's stdin has a line, or has ended.
    Lifeline,
    /// This process was asked to stop, as by SIGTERM.
    #[cfg_attr(windows, expect(dead_code, reason = "a process is ended there without being asked"))]
    StopRequest,
    Other,
}

#[derive(Clone, Copy, PartialEq)]
pub enum WorkerEnd {
    /// It has reported its trial, and another may follow.
    Finished,
    /// It has reported its trial, and none will follow.
    Retired,
    Panicked,
    #[cfg_attr(windows, expect(dead_code, reason = "nothing outlives a worker there"))]
    Killed,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub pid: Pid,
    pub parent: Pid,
    pub threads: Vec<Thread>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thread {
    pub id: Pid,
    pub state: State,
    pub ran: Duration,
    /// Time spent runnable without a CPU. The kernel books it only when the thread next runs.
    pub waited: Duration,
    /// In a process's main thread, the CPU time of the children that it has waited for.
    pub reaped: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// Running, waiting for a CPU, or waiting for the disk.
    Busy,
    Asleep,
    Stopped,
    Dead,
}
