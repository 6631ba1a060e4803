//! One life of a server: its processes and streams, and the loop that writes, reads, reaps and samples.

use super::conversation::Conversation;
use super::diagnosis::Examiner;
use super::folders::{Folders, Snapshot};
use super::outbox::Outbox;
use super::phase::Phase;
use super::survey::ReadCounts;
use super::swallowed::StdinWatch;
use crate::driver::Progress;
use crate::driver::deadline::Deadlines;
use crate::driver::output::{Flow, Mode, Stderr, Stdout};
use crate::driver::plan::{Notice, Plan, Purpose};
use crate::driver::process_tree::ProcessTree;
use crate::driver::recorder::Recorder;
use crate::driver::supervisor::Lifeline;
use crate::model::{Abandoned, Endpoint, EventKind, Fault, History, SignalName, Step, Stream};
use crate::protocol::Client;
use crate::sys::procs;
use crate::sys::streams::{ChildEnd, ReadEnd, Reader, WriteEnd, Writer};
use crate::wire::frames::Frames;
use std::io;
use std::mem::take;
use std::time::{Duration, Instant};

const SAMPLE_PERIOD: Duration = Duration::from_millis(10);
const LONGEST_SAMPLE_PERIOD: Duration = Duration::from_millis(100);
const IDLE_AFTER: Duration = Duration::from_millis(30);
/// Above the highest pid that any system gives out.
pub const NO_SUCH_PID: i32 = 1 << 30;

pub struct Session<'a, 'os> {
    pub plan: &'a Plan,
    pub phase: Phase,
    pub tree: &'a mut ProcessTree<'os>,
    pub stdin: Outbox,
    pub stdout: Stdout,
    pub stderr: Stderr,
    pub conversation: Conversation,
    pub recorder: Recorder<'a>,
    pub lifeline: Lifeline,
    pub read_counts: ReadCounts,
    pub stdin_watch: StdinWatch,
    pub folders: &'a Folders,
    /// The scratch folder just before the first fault, if the plan watches it.
    pub before_the_fault: Option<Snapshot>,
    pub examiner: Examiner,
    /// The charged time at which the server last had a reason or a chance to exit, or did exit.
    pub anchor: Duration,
    /// Added to the grace where only a watchdog that polls can notice the fault.
    pub leeway: Duration,
    /// The server's ends of its stdio, until it starts.
    child_ends: Option<[ChildEnd; 3]>,
}

impl<'a, 'os> Session<'a, 'os> {
    pub fn new(plan: &'a Plan, tree: &'a mut ProcessTree<'os>, folders: &'a Folders) -> io::Result<Self> {
        let scenario = &plan.scenario;
        let stalls = |stream| scenario.steps.contains(&Step::Stall { stream });
        let (writer, stdin) = Writer::open(scenario.stdio, scenario.stdin)?;
        let (out_reader, stdout) = Reader::open(scenario.stdio, scenario.stdout, stalls(Stream::Stdout))?;
        let (err_reader, stderr) = Reader::open(scenario.stdio, Endpoint::Host, stalls(Stream::Stderr))?;
        let frames = Frames::new(plan.catalog.dialect.framing, plan.catalog.adapter().allows_batches());
        let examiner = Examiner::new(plan, folders.preload.as_deref())?;
        let workspace = folders.workspace.clone();
        let client = Client { capabilities: scenario.capabilities, pid: procs::own_pid(), workspace };
        Ok(Self {
            plan,
            phase: Phase::Serving,
            tree,
            stdin: Outbox::new(writer),
            stdout: Stdout::new(out_reader, frames),
            stderr: Stderr::new(err_reader),
            conversation: Conversation::new(plan.catalog.clone(), client, plan.purpose != Purpose::Trial),
            recorder: Recorder::new(&plan.redactor),
            lifeline: Lifeline::default(),
            read_counts: ReadCounts::default(),
            stdin_watch: StdinWatch::default(),
            folders,
            before_the_fault: None,
            examiner,
            anchor: Duration::ZERO,
            leeway: Duration::ZERO,
            child_ends: Some([stdin, stdout, stderr]),
        })
    }

    pub fn start(&mut self) -> Progress {
        if self.plan.scenario.stdin != Endpoint::Host {
            self.close_stdin_now()?;
        }
        let Some(stdio) = self.child_ends.take() else { return Ok(()) };
        // In a pid namespace the worker may be pid 1, and a server that it started would look adopted.
        let scenario = &self.plan.scenario;
        let with_host = scenario.pid_namespace.is_some() || scenario.faults().contains(&Fault::HostDeath);
        self.tree.excuse(&self.plan.allow_process);
        let pid = self.tree.start(&self.examiner.prepare(&self.plan.launch), stdio, with_host)?;
        if let Some(host) = self.plan.scenario.hidden_host.then_some(NO_SUCH_PID).or(self.tree.host) {
            self.conversation.client.pid = host;
        }
        self.recorder.record(EventKind::Started { pid });
        Ok(())
    }

    /// Sweeps, and only then closes the streams, because closing them would tell an orphan to exit.
    pub fn finish(mut self) -> History {
        // A server that hangs behind its launcher is no daemon, even if a pattern matches it.
        if self.phase == Phase::Overdue {
            self.tree.signal_group(SignalName::Kill);
        }
        if let Err(error) = self.tree.sweep(&self.plan.allow_process) {
            self.recorder.record(EventKind::Abandoned(error.into()));
        }
        self.stdout.close(&mut self.recorder);
        self.stderr.close(&mut self.recorder);
        let [stdout, stderr] =
            [self.stdout.output, self.stderr.output].map(|output| self.plan.redactor.redact(&output.into_text()));
        let changes = self.before_the_fault.and_then(|before| Some(before.changes_to(&self.folders.snapshot()?)));
        let strays = std::mem::take(&mut self.recorder.strays);
        let (events, acknowledged) = (self.recorder.into_events(), self.conversation.acknowledged);
        History { events, stdout, stderr, acknowledged, strays, changes, ..History::default() }
    }

    pub fn is_control_run(&self) -> bool {
        self.plan.purpose != Purpose::Trial
    }

    pub fn has_exited(&self) -> bool {
        self.tree.leader.is_none()
    }

    /// Whether nothing is left to talk to, or the server has exited before any fault.
    pub fn is_over(&self) -> bool {
        self.tree.is_empty() || (self.tree.has_started() && self.has_exited() && self.phase == Phase::Serving)
    }

    /// The charged time as of the last sample.
    pub fn charged(&self) -> Duration {
        self.tree.clock.charged
    }

    /// The most that the charged time can be by now. A wait counts from this, so that the clock's lag costs it nothing.
    pub fn charged_at_most(&self) -> Duration {
        self.charged() + self.tree.since_the_last_sample().min(LONGEST_SAMPLE_PERIOD)
    }

    pub fn deadlines(&self) -> Deadlines<'_> {
        let conversation = &self.conversation;
        Deadlines {
            baseline: &self.plan.baseline,
            grace: self.plan.grace,
            startup_timeout: self.plan.startup_timeout,
            leeway: self.leeway,
            since: self.anchor.max(conversation.last_answer),
            greeted: conversation.greeting.is_some(),
            warm: conversation.warm,
            open: &conversation.open,
            sees_answers: matches!(self.stdout.output.mode, Mode::Read | Mode::Held),
            signalled: self.phase >= Phase::Signalled,
            spins: self.phase == Phase::Disturbed && !self.is_control_run() && self.tree.clock.is_spinning(),
        }
    }

    pub fn exit_deadline(&self) -> Duration {
        self.deadlines().exit()
    }

    /// Pumps until `done`, or until the charged time passes `deadline`. Says whether it was done.
    pub fn wait(
        &mut self,
        deadline: impl Fn(&Self) -> Duration,
        mut done: impl FnMut(&mut Self) -> bool,
    ) -> Progress<bool> {
        let (began, charged_before) = (Instant::now(), self.charged());
        while !done(self) {
            let deadline = deadline(self);
            if self.charged() >= deadline {
                self.catch_up()?;
                return Ok(done(self));
            }
            if began.elapsed() > wall_clock_cap(deadline.saturating_sub(charged_before)) {
                return Err(Abandoned::Starved);
            }
            // Some orderings wake no descriptor. Most come about at once, so look often at first.
            self.pump((began.elapsed() / 8).max(Duration::from_micros(100)))?;
        }
        Ok(true)
    }

    /// Pumps until `done`, or for `limit` on the wall clock.
    pub fn pump_for(&mut self, limit: Duration, mut done: impl FnMut(&mut Self) -> bool) -> Progress {
        let began = Instant::now();
        while let Some(left) = limit.checked_sub(began.elapsed()).filter(|_| !done(self)) {
            self.pump(left)?;
        }
        Ok(())
    }

    /// Waits for at most `timeout`, then deals with whatever has happened.
    pub fn pump(&mut self, timeout: Duration) -> Progress {
        let period = self.sample_period();
        let streams = [self.stdin.waitable(), self.stdout.output.waitable(), self.stderr.output.waitable()];
        let timeout = timeout.min(period.saturating_sub(self.tree.since_the_last_sample()));
        self.lifeline.wait(self.tree, &streams, timeout)?;
        if self.tree.since_the_last_sample() >= period {
            self.sample();
        }
        self.catch_up()
    }

    /// Writes, reads and reaps all that is ready, without waiting.
    pub fn catch_up(&mut self) -> Progress {
        // Reaping first means that all the server ever wrote is read before its exit is recorded.
        let (was_empty, exited) = (self.tree.is_empty(), self.tree.reap());
        while self.read_outputs()? && self.tree.is_empty() {}
        if let Some(status) = exited {
            self.sample();
            let after = self.deadlines().exit_time(self.charged(), self.phase == Phase::Overdue);
            self.recorder.record(EventKind::Exited { status, after });
            self.anchor = self.charged();
        }
        if self.tree.is_empty() && !was_empty {
            self.recorder.record(EventKind::Emptied);
        }
        self.flush()?;
        if self.stdin.is_closing() && self.stdin.is_flushed() {
            self.close_stdin_now()?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.stdin.flush(&mut self.recorder)
    }

    /// Says whether anything came.
    pub fn read_outputs(&mut self) -> io::Result<bool> {
        let charged = self.charged();
        let stdout = self.stdout.read(self.tree.is_empty(), &mut self.recorder, |message, recorder| {
            self.conversation.hear(message, charged, &mut self.stdin, recorder);
        })?;
        let stderr = self.stderr.read(&mut self.recorder)?;
        Ok(stdout == Flow::Flowing || stderr == Flow::Flowing)
    }

    /// Sampling costs time for each thread, and it matters most just after something has happened.
    fn sample_period(&self) -> Duration {
        let is_starting = self.conversation.greeting.is_none() && self.phase == Phase::Serving;
        let uneventful = self.recorder.since_the_last_event() / if is_starting { 1 } else { 6 };
        let for_threads = SAMPLE_PERIOD * self.tree.thread_count() as u32 / 10;
        (SAMPLE_PERIOD + for_threads + uneventful.max(self.tree.clock.quiet / 2)).min(LONGEST_SAMPLE_PERIOD)
    }

    pub fn sample(&mut self) {
        let new_bytes = take(&mut self.stdout.output.new_bytes) + take(&mut self.stderr.output.new_bytes);
        self.tree.clock.output_bytes = new_bytes;
        // Only a stop of our own making is free.
        self.tree.sample(!self.tree.is_frozen());
        // A CPU slot that is held for longer than a whole start takes is better spent on the next trial.
        if self.tree.clock.quiet > IDLE_AFTER.min(self.plan.baseline.startup) {
            self.lifeline.tell_once(Notice::Idle);
        }
    }
}

fn wall_clock_cap(charged_limit: Duration) -> Duration {
    charged_limit * 10 + Duration::from_secs(10)
}
