//! A machine in memory: processes that follow a script, pipes, a checker, and a clock that moves only in a wait.

use crate::driver::process_tree::ProcessTree;
use crate::driver::progress::Progress;
use crate::driver::server::system::{Streams, System};
use crate::driver::spec::{Launch, Notice};
use crate::driver::streams::{Sink, Source};
use crate::model::{Abandoned, Process, SignalName, Status, Target};
use crate::sys::Pid;
use crate::sys::activity::ChannelId;
use crate::sys::private_copy::CopyId;
use crate::sys::streams::{ChildEnd, Waitable};
use crate::sys::tree::{Member, Reaped, Spawned, State, Thread, TreeControl, Wakeup, WorkerEnd};
use serde_json::{Value, json};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, Read};
use std::process::Command;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// Above every real pid, so that a look at the real system finds no such process.
const SERVER: Pid = 1 << 29;

/// How one process behaves. The first is the one that the command starts: it answers, and the others are its children.
#[derive(Clone)]
pub struct Script {
    pub name: &'static str,
    /// How many requests it answers.
    pub answers: usize,
    /// How long after EOF it exits, if it does.
    pub leaves_after_eof: Option<Duration>,
    pub ignores_sigterm: bool,
    pub has_left_the_group: bool,
    /// Until this time it waits for a CPU.
    pub starved_until: Duration,
    /// Until this time it keeps writing to a file. `None` if the system does not count its writes.
    pub writes_until: Option<Duration>,
    /// Until this time it sleeps, and reads nothing.
    pub starts_at: Duration,
    /// It uses a third of a CPU all the time.
    pub polls: bool,
}

struct Running {
    script: Script,
    status: Option<Status>,
    is_stopped: bool,
    is_reaped: bool,
}

#[derive(Default)]
pub struct World {
    pub now: Duration,
    pub eof_at: Option<Duration>,
    /// Each signal that reached a living process, with the time and that process's name.
    pub signals: Vec<(Duration, &'static str, SignalName)>,
    pub notices: Vec<(Duration, Notice)>,
    /// From this time on the checker is gone.
    pub interrupted_at: Option<Duration>,
    /// At this time the worker is asked to stop, once.
    pub stop_request_at: Option<Duration>,
    ignores_the_checker: bool,
    scripts: Vec<Script>,
    /// A process's pid is `SERVER` plus its position.
    processes: Vec<Running>,
    stdin: Vec<u8>,
    stdout: VecDeque<u8>,
}

impl World {
    pub fn of(scripts: &[Script]) -> Self {
        Self { scripts: scripts.into(), ..Self::default() }
    }

    pub fn survivors(&self) -> Vec<&'static str> {
        self.processes.iter().filter(|it| it.status.is_none()).map(|it| it.script.name).collect()
    }

    /// Lets time pass, and each process do what it then would.
    fn run_for(&mut self, time: Duration) {
        self.now += time.max(Duration::from_micros(10));
        for (position, process) in self.processes.iter_mut().enumerate() {
            if process.status.is_some()
                || process.is_stopped
                || self.now < process.script.starved_until.max(process.script.starts_at)
            {
                continue;
            }
            while let Some(end) = self.stdin.iter().position(|byte| *byte == b'\n').filter(|_| position == 0) {
                let message: Value = serde_json::from_slice(self.stdin.drain(..=end).as_slice()).unwrap_or_default();
                if message.get("id").is_some() && process.script.answers > 0 {
                    process.script.answers -= 1;
                    let result = json!({ "protocolVersion": message["params"]["protocolVersion"], "capabilities": {} });
                    let response = json!({ "jsonrpc": "2.0", "id": message["id"], "result": result });
                    self.stdout.extend(format!("{response}\n").bytes());
                }
            }
            if self.eof_at.zip(process.script.leaves_after_eof).is_some_and(|(eof, after)| self.now >= eof + after) {
                process.status = Some(Status::Code(0));
            }
        }
    }

    fn deliver(&mut self, pid: Pid, signal: SignalName) {
        let process = &mut self.processes[(pid - SERVER) as usize];
        if process.status.is_none() {
            self.signals.push((self.now, process.script.name, signal));
            match signal {
                SignalName::Stop | SignalName::Cont => process.is_stopped = signal == SignalName::Stop,
                SignalName::Term if process.script.ignores_sigterm => {}
                _ => process.status = Some(Status::Signal(signal)),
            }
        }
    }

    fn pids(&self, wanted: impl Fn(&Running) -> bool) -> Vec<Pid> {
        (SERVER..).zip(&self.processes).filter(|(_, it)| !it.is_reaped && wanted(it)).map(|(pid, _)| pid).collect()
    }

    fn parent_of(&self, pid: Pid) -> Pid {
        if pid != SERVER && self.processes[0].status.is_none() { SERVER } else { 0 }
    }
}

/// A handle on the world, which serves as the system, as the control of the tree, and as stdin.
#[derive(Clone)]
pub struct Fake {
    pub world: Rc<RefCell<World>>,
    began: Instant,
}

impl Fake {
    pub fn new(world: World) -> Self {
        Self { world: Rc::new(RefCell::new(world)), began: Instant::now() }
    }

    pub fn open(&self) -> (Self, Streams) {
        let output = |is_stdout| Box::new(Output { fake: self.clone(), is_stdout });
        (self.clone(), Streams { stdin: Box::new(self.clone()), stdout: output(true), stderr: output(false) })
    }
}

impl System for Fake {
    type Control = Self;

    fn start(&mut self, tree: &mut ProcessTree<Self>, _: &Launch, with_host: bool) -> Progress<Pid> {
        assert!(!with_host, "the fake has no host process");
        let world = &mut *self.world.borrow_mut();
        let run = |script| Running { script, status: None, is_stopped: false, is_reaped: false };
        world.processes = world.scripts.drain(..).map(run).collect();
        tree.take_charge_of(&Spawned { pid: SERVER, host: None });
        Ok(SERVER)
    }

    fn wait(&mut self, _: &ProcessTree<Self>, _: &[Option<Waitable>], timeout: Duration) -> Progress {
        let world = &mut *self.world.borrow_mut();
        world.run_for(timeout);
        if !world.ignores_the_checker && world.interrupted_at.is_some_and(|at| world.now >= at) {
            return Err(Abandoned::Interrupted);
        }
        world.stop_request_at.take_if(|at| world.now >= *at).map_or(Ok(()), |_| Err(Abandoned::ParentSignalled))
    }

    fn tell(&mut self, notice: Notice) {
        let world = &mut *self.world.borrow_mut();
        world.notices.push((world.now, notice));
    }

    fn take_wakeup(&mut self) -> Option<usize> {
        Some(0)
    }

    fn ignore_the_checker(&mut self) {
        self.world.borrow_mut().ignores_the_checker = true;
    }
}

impl TreeControl for Fake {
    fn install() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn run_worker(&self, _: Option<CopyId>, _: impl FnOnce(io::Result<&Self>) -> WorkerEnd) -> io::Result<WorkerEnd> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn spawn(&self, _: impl FnOnce(Pid) -> Command, _: [ChildEnd; 3], _: bool) -> io::Result<Spawned> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn members(&self) -> Vec<Member> {
        let world = self.world.borrow();
        let member = |pid: Pid| {
            let state = match &world.processes[(pid - SERVER) as usize] {
                Running { status: Some(_), .. } => State::Dead,
                Running { is_stopped: true, .. } => State::Stopped,
                Running { script, .. } if world.now < script.starved_until => State::Busy,
                _ => State::Asleep,
            };
            let (waited, reaped) = Default::default();
            let ran =
                if world.processes[(pid - SERVER) as usize].script.polls { world.now / 3 } else { Duration::ZERO };
            Member { pid, parent: world.parent_of(pid), threads: vec![Thread { id: pid, state, ran, waited, reaped }] }
        };
        world.pids(|_| true).into_iter().map(member).collect()
    }

    fn describe(&self, pid: Pid) -> Process {
        let name = self.world.borrow().processes[(pid - SERVER) as usize].script.name;
        Process { pid, name: name.into(), command: name.into() }
    }

    fn write_calls(&self, pid: Pid) -> Option<u64> {
        let world = self.world.borrow();
        Some(world.processes[(pid - SERVER) as usize].script.writes_until?.min(world.now).as_millis() as u64)
    }

    fn now(&self) -> Instant {
        self.began + self.world.borrow().now
    }

    fn reaped_time(&self) -> Duration {
        Duration::ZERO
    }

    fn reap(&self) -> Reaped {
        let world = &mut *self.world.borrow_mut();
        for (pid, process) in (SERVER..).zip(&mut world.processes).filter(|(_, it)| !it.is_reaped) {
            if let Some(status) = process.status {
                process.is_reaped = true;
                return Reaped::Child(pid, status);
            }
        }
        if world.survivors().is_empty() { Reaped::NoneLeft } else { Reaped::OthersAlive }
    }

    fn signal(&self, pid: Pid, target: Target, signal: SignalName) {
        let world = &mut *self.world.borrow_mut();
        let pids = if target == Target::Group { world.pids(|it| !it.script.has_left_the_group) } else { vec![pid] };
        pids.into_iter().for_each(|pid| world.deliver(pid, signal));
    }

    fn signal_descendant(&self, pid: Pid, signal: SignalName) -> io::Result<()> {
        self.signal(pid, Target::Pid, signal);
        Ok(())
    }

    fn set_frozen(&self, leader: Pid, frozen: bool) {
        self.signal(leader, Target::Group, if frozen { SignalName::Stop } else { SignalName::Cont });
    }

    fn has_group(&self, _: Pid) -> bool {
        !self.world.borrow().pids(|it| !it.script.has_left_the_group).is_empty()
    }

    fn kill_roots(&self, doomed: impl Fn(Pid) -> bool) -> bool {
        let mut roots = self.members();
        roots.retain(|member| member.parent == 0 && doomed(member.pid));
        roots.iter().for_each(|root| self.signal(root.pid, Target::Pid, SignalName::Kill));
        !roots.is_empty()
    }

    fn sweep(&self) -> io::Result<()> {
        self.members().iter().for_each(|member| self.signal(member.pid, Target::Pid, SignalName::Kill));
        Ok(())
    }

    fn wait(&self, _: &[Option<Waitable>], _: bool, timeout: Duration) -> io::Result<Wakeup> {
        self.world.borrow_mut().run_for(timeout);
        Ok(Wakeup::Other)
    }
}

impl Sink for Fake {
    fn channel(&self) -> ChannelId {
        ChannelId::default()
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<Option<usize>> {
        self.world.borrow_mut().stdin.extend(bytes);
        Ok(Some(bytes.len()))
    }

    fn is_consumed(&self) -> bool {
        self.world.borrow().stdin.is_empty()
    }

    fn end(self: Box<Self>) -> io::Result<Option<Box<dyn Sink>>> {
        let world = &mut *self.world.borrow_mut();
        world.eof_at = Some(world.now);
        Ok(None)
    }

    fn waitable(&self) -> Option<Waitable<'_>> {
        None
    }
}

/// Stdout, or a stderr to which nothing is written.
struct Output {
    fake: Fake,
    is_stdout: bool,
}

impl Source for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        if self.is_stdout { self.fake.world.borrow_mut().stdout.read(buffer).map(Some) } else { Ok(Some(0)) }
    }

    fn unread_bytes(&self) -> usize {
        if self.is_stdout { self.fake.world.borrow().stdout.len() } else { 0 }
    }

    fn waitable(&self) -> Option<Waitable<'_>> {
        None
    }
}
