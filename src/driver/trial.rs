//! The state of a running trial, and the one loop that moves it: wait, write, read, reap, sample.

use super::clock::Clock;
use super::conversation::Conversation;
use super::deadline::Deadlines;
use super::family::Family;
use super::listener::{Flow, Stderr, Stdout};
use super::outbox::Outbox;
use super::plan::{Notice, Plan};
use super::recorder::Recorder;
use super::survey::ReadCounts;
use super::warden::tell;
use crate::model::{Abandoned, Endpoint, EscalationStep, EventKind, History, Step, Stream};
use crate::protocol::Client;
use crate::sys::procs::{State, Thread};
use crate::sys::reaper::Reaper;
use crate::sys::wait::{self, Interest};
use crate::sys::{procs, stdio};
use crate::wire::frames::Frames;
use std::io;
use std::mem::take;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// Why a trial stops short.
pub type Progress<T = ()> = Result<T, Abandoned>;

const SAMPLE_PERIOD: Duration = Duration::from_millis(10);
const LONGEST_SAMPLE_PERIOD: Duration = Duration::from_millis(100);
const IDLE_AFTER: Duration = Duration::from_millis(30);

pub struct Trial<'a> {
    pub plan: &'a Plan,
    pub recorder: Recorder<'a>,
    pub clock: Clock,
    pub family: Family<'a>,
    pub conversation: Conversation,
    pub outbox: Outbox,
    pub stdout: Stdout,
    pub stderr: Stderr,
    /// The server's ends of its stdio, until it starts.
    pub server_ends: Option<[OwnedFd; 3]>,
    pub read_counts: ReadCounts,
    /// The charged time at which the host last gave the server a reason or a chance to exit.
    pub anchor: Duration,
    /// Added to the grace where only a watchdog that polls can notice the fault.
    pub leeway: Duration,
    /// A real host has seen the server go, and escalates no further.
    pub host_content: bool,
    /// The handshake got no reply, so nothing more may be written.
    pub silenced: bool,
    pub faulted: bool,
    /// A fault has told the server to exit.
    pub ended: bool,
    pub frozen: bool,
    /// Stdin closes as soon as what is queued has been written.
    pub closing: bool,
    pub sent_shutdown: bool,
    /// The trial is in its last half second, which nothing cuts short.
    pub hurrying: bool,
    pub woken: bool,
    pub told_silent: bool,
    told_idle: bool,
    sampled: Instant,
    _workspace: Option<TempDir>,
}

impl From<io::Error> for Abandoned {
    fn from(error: io::Error) -> Self {
        Self::Harness(error.to_string())
    }
}

impl<'a> Trial<'a> {
    pub fn new(plan: &'a Plan, reaper: &'a Reaper) -> io::Result<Self> {
        let scenario = &plan.scenario;
        let stalls = |stream| scenario.steps.contains(&Step::Stall { stream });
        let (writer, stdin) = stdio::input(scenario.stdio, scenario.stdin)?;
        let (out_reader, stdout) = stdio::output(scenario.stdio, scenario.stdout, stalls(Stream::Stdout))?;
        let (err_reader, stderr) = stdio::output(scenario.stdio, Endpoint::Host, stalls(Stream::Stderr))?;
        let adapter = plan.catalog.adapter();
        let frames = Frames::new(plan.catalog.dialect.framing, adapter.allows_batches());
        let workspace = adapter.needs_a_workspace().then(|| TempDir::with_prefix("halfclose-")).transpose()?;
        let client = Client {
            capabilities: scenario.capabilities,
            pid: procs::own_pid(),
            workspace: workspace.as_ref().map(|folder| folder.path().to_owned()),
        };
        Ok(Self {
            plan,
            recorder: Recorder::new(&plan.redactor),
            clock: Clock::default(),
            family: Family::new(reaper),
            conversation: Conversation::new(plan, adapter, client),
            outbox: Outbox::new(writer),
            stdout: Stdout::new(out_reader, frames),
            stderr: Stderr::new(err_reader),
            server_ends: Some([stdin, stdout, stderr]),
            read_counts: ReadCounts::default(),
            anchor: Duration::ZERO,
            leeway: Duration::ZERO,
            host_content: false,
            silenced: false,
            faulted: false,
            ended: false,
            frozen: false,
            closing: false,
            sent_shutdown: false,
            hurrying: false,
            woken: false,
            told_silent: false,
            told_idle: false,
            sampled: Instant::now(),
            _workspace: workspace,
        })
    }

    pub fn run(mut self) -> History {
        if let Err(why) = self.take_steps().and_then(|()| self.see_it_out()) {
            let _ = self.read_outputs();
            let is_ours = matches!(why, Abandoned::Interrupted | Abandoned::ParentSignalled | Abandoned::Harness(_));
            self.recorder.record(EventKind::Abandoned(why));
            if !is_ours {
                let _ = self.dismiss();
            }
            let _ = self.hurry_out();
        }
        // The streams stay open until now, because closing them would tell an orphan to leave.
        if let Err(error) = self.family.reaper.sweep() {
            self.recorder.record(EventKind::Abandoned(error.into()));
        }
        self.stdout.close(&mut self.recorder);
        self.stderr.close(&mut self.recorder);
        let [stdout, stderr] =
            [self.stdout.output, self.stderr.output].map(|output| self.plan.redactor.redact(&output.into_text()));
        History { events: self.recorder.into_events(), stdout, stderr }
    }

    /// Waits for at most `timeout`, then deals with whatever has happened.
    pub fn pump(&mut self, timeout: Duration) -> Progress {
        let period = self.sample_period();
        let lifeline = io::stdin();
        let interests = [
            (!self.hurrying).then(|| Interest::Read(lifeline.as_fd())),
            Some(Interest::Read(self.family.reaper.fd())),
            self.outbox.pollable().map(Interest::Write),
            self.stdout.output.pollable().map(Interest::Read),
            self.stderr.output.pollable().map(Interest::Read),
        ];
        let [checker, signalled, ..] =
            wait::for_any(interests, timeout.min(period.saturating_sub(self.sampled.elapsed())))?;
        if checker {
            self.woken = lifeline.read_line(&mut String::new())? > 0;
        }
        if checker && !self.woken {
            return Err(Abandoned::Interrupted);
        }
        if signalled && self.family.reaper.take_stop_request()? {
            return Err(Abandoned::ParentSignalled);
        }
        if self.sampled.elapsed() >= period {
            self.sample();
        }
        self.catch_up()
    }

    /// Writes, reads and reaps all that is ready, without waiting.
    pub fn catch_up(&mut self) -> Progress {
        // Reaping first means that all the server ever wrote is read before its exit is recorded.
        let (was_empty, exited) = (self.family.empty, self.family.reap());
        while self.read_outputs()? && self.family.empty {}
        if let Some(status) = exited {
            self.sample();
            let was_overdue = self.recorder.has(|event| matches!(event, EventKind::Overdue(_)));
            let after = self.deadlines().exit_time(self.clock.charged, was_overdue);
            self.recorder.record(EventKind::Exited { status, after });
            self.anchor = self.clock.charged;
        }
        if self.family.empty && !was_empty {
            self.recorder.record(EventKind::Emptied);
        }
        self.outbox.flush(&mut self.recorder)?;
        if self.closing && self.outbox.is_flushed() {
            self.close_stdin_now()?;
        }
        Ok(())
    }

    /// Says whether anything came.
    fn read_outputs(&mut self) -> io::Result<bool> {
        let stdout = self.stdout.read(self.family.empty, &mut self.recorder, |message, recorder| {
            self.conversation.hear(message, self.clock.charged, &mut self.outbox, recorder);
        })?;
        let stderr = self.stderr.read(&mut self.recorder)?;
        Ok(stdout == Flow::Flowing || stderr == Flow::Flowing)
    }

    /// Sampling costs time for each thread, and it matters most just after something has happened.
    fn sample_period(&self) -> Duration {
        let is_starting = self.conversation.greeting.is_none() && !self.faulted;
        let uneventful = self.recorder.since_the_last_event() / if is_starting { 1 } else { 6 };
        let period = SAMPLE_PERIOD
            + SAMPLE_PERIOD * self.family.thread_count() as u32 / 10
            + uneventful.max(self.clock.quiet / 2);
        period.min(LONGEST_SAMPLE_PERIOD)
    }

    pub fn release_the_cpu(&mut self) {
        if !std::mem::replace(&mut self.told_idle, true) {
            tell(&Notice::Idle);
        }
    }

    pub fn sample(&mut self) {
        self.family.look();
        let interval = std::mem::replace(&mut self.sampled, Instant::now()).elapsed();
        // Only a stop of our own making is free.
        let stopped = if self.frozen { State::Stopped } else { State::Asleep };
        let seen =
            |thread: Thread| if thread.state == State::Stopped { Thread { state: stopped, ..thread } } else { thread };
        self.clock.output_bytes = take(&mut self.stdout.output.new_bytes) + take(&mut self.stderr.output.new_bytes);
        self.clock.advance(interval, self.family.threads().map(seen));
        // A slot that is held for longer than a whole start takes is better spent on the next trial.
        if self.clock.quiet > IDLE_AFTER.min(self.plan.baseline.startup) {
            self.release_the_cpu();
        }
    }

    /// The most that the next sample can charge.
    pub fn unsampled(&self) -> Duration {
        self.sampled.elapsed().min(LONGEST_SAMPLE_PERIOD)
    }

    pub fn deadline(&self) -> Duration {
        self.deadlines().exit()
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
            sees_answers: !self.stdout.output.stalled
                && !self
                    .recorder
                    .has(|event| matches!(event, EventKind::Closed(Stream::Stdout) | EventKind::HostKilled { .. })),
            signalled: self.recorder.has(|event| {
                matches!(
                    event,
                    EventKind::Signalled { .. }
                        | EventKind::Escalated(EscalationStep::Terminate | EscalationStep::Kill)
                )
            }),
        }
    }

    /// Pumps until `done`, or until the charged time passes `deadline`. Says whether it was done.
    pub fn wait(
        &mut self,
        deadline: impl Fn(&Self) -> Duration,
        mut done: impl FnMut(&mut Self) -> bool,
    ) -> Progress<bool> {
        let (began, charged_before) = (Instant::now(), self.clock.charged);
        while !done(self) {
            let deadline = deadline(self);
            if self.clock.charged >= deadline {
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
}

fn wall_clock_cap(charged_limit: Duration) -> Duration {
    charged_limit * 10 + Duration::from_secs(10)
}
