//! One life of a server: its processes and streams, and the loop that writes, reads, reaps and samples.
//!
//! A session decides nothing about what to do next. It offers the smallest things that a host can do, keeps the phase
//! and the grace in step with them, and records what it sees. Every wait goes through [`Session::pump`], so whoever
//! waits for one thing still answers the server's requests, drains its output and notices its exit.

use super::conversation::Conversation;
use super::decisions::Phase;
use super::file_watch::FileWatch;
use super::folders::{Folders, Snapshot};
use super::outbox::Outbox;
use super::sender::Sender;
use super::survey::ReadCounts;
use super::system::{Streams, System};
use super::writes::WriteWatch;
use crate::driver::clock::is_starved;
use crate::driver::deadline::{Answer, Deadlines, OpenRequest};
use crate::driver::output::{Flow, Mode, Output, Stderr, Stdout};
use crate::driver::process_tree::ProcessTree;
use crate::driver::progress::Progress;
use crate::driver::recorder::Recorder;
use crate::driver::spec::{Launch, Notice, Purpose, Spec};
use crate::driver::streams::Source;
use crate::model::{
    Abandoned, Call, Endpoint, EventKind, Fault, HeldChange, History, IdStyle, PidNamespace, RequestKind, SignalName,
    Stage, Stream,
};
use crate::protocol::Client;
use crate::sys::procs;
use crate::sys::tree::TreeControl;
use crate::sys::write_filter::WriteFilter;
use crate::wire::frames::Frames;
use std::io;
use std::mem::{Discriminant, discriminant, take};
use std::time::{Duration, Instant};

const SAMPLE_PERIOD: Duration = Duration::from_millis(10);
const LONGEST_SAMPLE_PERIOD: Duration = Duration::from_millis(100);
const IDLE_AFTER: Duration = Duration::from_millis(30);
const FREEZE_LIMIT: Duration = Duration::from_secs(2);
/// A server that has slept for this long has done what it can.
pub const AT_REST: Duration = Duration::from_millis(50);
/// What a server that never sleeps gets for that.
const IN_PLACE_OF_REST: Duration = Duration::from_millis(200);
/// Processes that have written nothing for this long are taken to have finished with their files.
const SETTLED_AFTER: Duration = Duration::from_secs(1);
/// Above the highest pid that any system gives out.
pub const NO_SUCH_PID: i32 = 1 << 30;

pub struct Session<'a, 'os, S: System> {
    spec: &'a Spec,
    folders: &'a Folders,
    system: S,
    tree: &'a mut ProcessTree<'os, S::Control>,
    stdin: Outbox,
    stdout: Stdout,
    stderr: Stderr,
    conversation: Conversation,
    recorder: Recorder<'a>,
    phase: Phase,
    /// The charged time at which the server last had a reason or a chance to exit, or did exit.
    grace_began: Duration,
    /// The charged time at which something last happened that should wake the server.
    woken_at: Duration,
    /// Added to the grace where only a watchdog that polls can notice the fault.
    leeway: Duration,
    /// In charged time.
    stdin_closed_at: Option<Duration>,
    /// The charged time at which the handshake was answered.
    charged_start: Duration,
    records_exits: bool,
    reports_settling: bool,
    writes: WriteWatch,
    files: FileWatch,
    acknowledged_beside: usize,
    read_counts: ReadCounts,
    /// The scratch folder just before the first fault, if the spec watches it.
    before_the_fault: Option<Snapshot>,
    /// The kinds of notice that `tell_once` has sent.
    told: Vec<Discriminant<Notice>>,
}

impl<'a, 'os, S: System> Session<'a, 'os, S> {
    pub fn new(
        spec: &'a Spec,
        tree: &'a mut ProcessTree<'os, S::Control>,
        folders: &'a Folders,
        (system, streams): (S, Streams),
    ) -> Self {
        let frames = Frames::new(spec.catalog.dialect.framing, spec.catalog.adapter().allows_batches());
        let (workspace, recorded) = (folders.workspace.clone(), spec.catalog.recorded.clone());
        let client = Client { capabilities: spec.scenario.capabilities, pid: procs::own_pid(), workspace, recorded };
        let control: &'a S::Control = tree.control;
        Self {
            spec,
            folders,
            system,
            tree,
            stdin: Outbox::new(streams.stdin),
            stdout: Stdout::new(streams.stdout, frames),
            stderr: Stderr::of(streams.stderr),
            conversation: Conversation::new(spec.catalog.clone(), client, spec.purpose != Purpose::Trial),
            recorder: Recorder::with_clock(&spec.redactor, move || control.now()),
            phase: Phase::Serving,
            grace_began: Duration::ZERO,
            woken_at: Duration::ZERO,
            leeway: Duration::ZERO,
            stdin_closed_at: None,
            charged_start: Duration::ZERO,
            records_exits: true,
            reports_settling: false,
            writes: WriteWatch::default(),
            files: FileWatch::new(spec, folders.scratch.as_deref()),
            acknowledged_beside: 0,
            read_counts: ReadCounts::default(),
            before_the_fault: None,
            told: Vec::new(),
        }
    }

    /// Starts the server, unless it has been started.
    pub fn start(&mut self, launch: &Launch) -> Progress {
        let scenario = &self.spec.scenario;
        if scenario.stdin != Endpoint::Host {
            self.close_stdin_now()?;
        }
        if self.tree.has_started() {
            return Ok(());
        }
        // In a pid namespace the worker may be pid 1, and a server that it started would look adopted.
        let with_host = scenario.pid_namespace.is_some() || scenario.faults().contains(&Fault::HostDeath);
        self.tree.excuse(&self.spec.allow_process);
        let cannot_hold = |error| Abandoned::Unsupported(format!("has to hold the server before a write, and {error}"));
        self.tree.filter = self.spec.watches_writes().then(WriteFilter::new).transpose().map_err(cannot_hold)?;
        let pid = self.system.start(self.tree, launch, with_host)?;
        self.tree.filter.iter_mut().try_for_each(WriteFilter::connect).map_err(cannot_hold)?;
        // Pid 1 can see no host, and would leave over a pid that it cannot see.
        let itself = (scenario.pid_namespace == Some(PidNamespace::ServerIsInit)).then_some(1);
        if let Some(host) = scenario.hidden_host.then_some(NO_SUCH_PID).or(itself).or(self.tree.host) {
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
        if let Err(error) = self.tree.sweep(&self.spec.allow_process) {
            self.recorder.record(EventKind::Abandoned(error.into()));
        }
        self.stdout.close(&mut self.recorder);
        self.stderr.close(&mut self.recorder);
        let [stdout, stderr] =
            [self.stdout.output, self.stderr.output].map(|output| self.spec.redactor.redact(&output.into_text()));
        let changes = self.before_the_fault.and_then(|before| Some(before.changes_to(&self.folders.snapshot()?)));
        let looks_at_state = self.spec.verify.is_some() || self.spec.scenario.restarts();
        let torn = self.folders.scratch.as_deref().filter(|_| looks_at_state).and_then(super::torn::torn_file);
        let held_torn = self.files.torn.as_ref().map(|path| self.spec.redactor.redact(&path.to_string_lossy()).into());
        History {
            strays: take(&mut self.recorder.strays),
            events: self.recorder.into_events(),
            stdout,
            stderr,
            results: self.conversation.work.results,
            acknowledged_beside: self.acknowledged_beside,
            read_back: self.conversation.work.read_back,
            writes: self.files.list(),
            charged_start: self.charged_start,
            changes,
            torn: torn.or(held_torn),
            ..History::default()
        }
    }

    // What can be looked at.

    pub fn spec(&self) -> &'a Spec {
        self.spec
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn tree(&self) -> &ProcessTree<'os, S::Control> {
        self.tree
    }

    pub fn stdin(&self) -> &Outbox {
        &self.stdin
    }

    pub fn output(&self, stream: Stream) -> &Output {
        if stream == Stream::Stderr { &self.stderr.output } else { &self.stdout.output }
    }

    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    pub fn recorder(&self) -> &Recorder<'a> {
        &self.recorder
    }

    pub fn is_control_run(&self) -> bool {
        self.spec.purpose != Purpose::Trial
    }

    pub fn has_exited(&self) -> bool {
        self.tree.leader.is_none()
    }

    /// Whether nothing is left to talk to, or the server has exited before any fault.
    pub fn is_over(&self) -> bool {
        self.tree.is_empty() || (self.tree.has_started() && self.has_exited() && self.phase == Phase::Serving)
    }

    pub fn is_down_to_excused(&self) -> bool {
        self.tree.is_down_to(&self.spec.allow_process)
    }

    pub fn is_stalled(&self) -> bool {
        self.stdout.output.mode == Mode::Stalled || self.stderr.output.mode == Mode::Stalled
    }

    /// Whether the server sleeps behind output that the host does not take.
    pub fn is_stuck(&self) -> bool {
        let backed_up = [&self.stdout.output, &self.stderr.output]
            .iter()
            .any(|output| output.mode == Mode::Stalled && output.unread_bytes() > 0);
        backed_up && self.has_done_what_it_can()
    }

    // Time. It is charged time, but for `now` and `since`.

    pub fn now(&self) -> Instant {
        self.tree.control.now()
    }

    pub fn since(&self, earlier: Instant) -> Duration {
        self.now() - earlier
    }

    /// The charged time as of the last sample.
    pub fn charged(&self) -> Duration {
        self.tree.clock.charged
    }

    /// The most that the charged time can be by now. A wait counts from this, so that the clock's lag costs it nothing.
    pub fn charged_at_most(&self) -> Duration {
        self.charged() + self.tree.since_the_last_sample().min(LONGEST_SAMPLE_PERIOD)
    }

    /// For how long the server has been asleep.
    pub fn quiet(&self) -> Duration {
        self.tree.clock.quiet
    }

    /// Counts the server's sleep from now, after something that should wake it.
    pub fn reset_quiet(&mut self) {
        self.tree.clock.quiet = Duration::ZERO;
        self.woken_at = self.charged();
    }

    /// Whether the server sleeps, or is one that never does and has had its moment.
    pub fn has_done_what_it_can(&self) -> bool {
        self.quiet() >= AT_REST || self.has_polled_for(IN_PLACE_OF_REST)
    }

    /// Whether a server that never rests has had this long, beyond the usual time for its start and its requests.
    fn has_polled_for(&self, length: Duration) -> bool {
        self.spec.baseline.never_rests
            && self.charged() >= self.deadlines().starting_at(self.woken_at).work_done() + length
    }

    pub fn grace_began(&self) -> Duration {
        self.grace_began
    }

    pub fn stdin_closed_at(&self) -> Option<Duration> {
        self.stdin_closed_at
    }

    pub fn restart_the_grace(&mut self) {
        self.grace_began = self.charged_at_most();
        self.tree.clock.forget_the_load();
    }

    pub fn set_leeway(&mut self, leeway: Duration) {
        self.leeway = leeway;
    }

    pub fn deadlines(&self) -> Deadlines<'_> {
        let conversation = &self.conversation;
        Deadlines {
            baseline: &self.spec.baseline,
            grace: self.spec.grace,
            startup_timeout: self.spec.startup_timeout,
            leeway: self.leeway + self.spec.extra_time,
            since: self.grace_began.max(conversation.last_answer),
            greeted: conversation.greeting.is_some(),
            has_served: conversation.has_served,
            open: &conversation.open,
            sees_answers: matches!(self.stdout.output.mode, Mode::Read | Mode::Held),
            signalled: self.phase >= Phase::Signalled,
            spins: self.phase == Phase::Disturbed && !self.is_control_run() && self.tree.clock.is_spinning(),
        }
    }

    pub fn exit_deadline(&self) -> Duration {
        self.deadlines().exit()
    }

    // The loop.

    /// Pumps until `done`, or until the charged time passes `deadline`. Says whether it was done.
    pub fn wait(
        &mut self,
        deadline: impl Fn(&Self) -> Duration,
        mut done: impl FnMut(&mut Self) -> bool,
    ) -> Progress<bool> {
        let (began, charged_before) = (self.now(), self.charged());
        while !done(self) {
            let deadline = deadline(self);
            if self.charged() >= deadline {
                self.catch_up()?;
                return Ok(done(self));
            }
            if is_starved(deadline.saturating_sub(charged_before), self.since(began), self.charged() - charged_before) {
                return Err(Abandoned::Starved);
            }
            // Some orderings wake no descriptor. Most come about at once, so look often at first.
            self.pump((self.since(began) / 8).max(Duration::from_micros(100)))?;
        }
        Ok(true)
    }

    /// Pumps until `done`, or for `limit` on the wall clock.
    pub fn pump_for(&mut self, limit: Duration, mut done: impl FnMut(&mut Self) -> bool) -> Progress {
        let began = self.now();
        while let Some(left) = limit.checked_sub(self.since(began)).filter(|_| !done(self)) {
            self.pump(left)?;
        }
        Ok(())
    }

    /// Waits for at most `timeout`, then deals with whatever has happened.
    fn pump(&mut self, timeout: Duration) -> Progress {
        let period = self.sample_period();
        let filter = self.tree.filter.as_ref().filter(|_| !self.tree.is_empty()).and_then(WriteFilter::waitable);
        let streams = [self.stdin.waitable(), self.stdout.output.waitable(), self.stderr.output.waitable(), filter];
        let timeout = timeout.min(period.saturating_sub(self.tree.since_the_last_sample()));
        self.system.wait(self.tree, &streams, timeout)?;
        if self.tree.since_the_last_sample() >= period {
            self.sample();
        }
        self.catch_up()
    }

    /// Writes, reads and reaps all that is ready, without waiting.
    pub fn catch_up(&mut self) -> Progress {
        // Reaping first means that all the server ever wrote is read before its exit is recorded.
        let (was_empty, exited) = (self.tree.is_empty(), self.tree.reap());
        let was_greeted = self.conversation.greeting.is_some();
        while self.read_outputs()? && self.tree.is_empty() {}
        if !was_greeted && self.conversation.greeting.is_some() {
            self.sample();
            self.charged_start = self.charged();
        }
        if let Some(status) = exited {
            self.sample();
            let after = self.deadlines().exit_time(self.charged(), self.phase == Phase::Overdue);
            if self.records_exits {
                self.recorder.record(EventKind::Exited { status, after });
            }
            self.grace_began = self.charged();
        }
        if self.tree.is_empty() && !was_empty && self.records_exits {
            self.recorder.record(EventKind::Emptied);
        }
        if let Some((operation, path)) = self.tree.filter.as_ref().and_then(|filter| self.files.serve(filter)) {
            // The answers that it wrote before this change have to come before it in the record.
            self.read_outputs()?;
            let file = self.recorder.quote(&super::file_watch::with_wildcards(&path));
            self.recorder.record(EventKind::Held(HeldChange { operation, file }));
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
        (SAMPLE_PERIOD + for_threads + uneventful.max(self.quiet() / 2)).min(LONGEST_SAMPLE_PERIOD)
    }

    /// Lists the processes anew, and advances the charged clock.
    pub fn sample(&mut self) {
        let new_bytes = take(&mut self.stdout.output.new_bytes) + take(&mut self.stderr.output.new_bytes);
        self.tree.clock.output_bytes = new_bytes;
        // Only a stop of our own making is free.
        self.tree.sample_with(!self.tree.is_frozen(), self.files.held_thread());
        // A CPU slot that is held for longer than a whole start takes is better spent on the next trial.
        let only_polls = self.has_polled_for(IN_PLACE_OF_REST) && !self.tree.clock.is_spinning();
        if self.quiet() > IDLE_AFTER.min(self.spec.baseline.startup) || only_polls {
            self.tell_once(Notice::Idle);
        }
        if let Some(eof) = self.stdin_closed_at.filter(|_| self.spec.signals_after.is_some()) {
            let is_quiet = self.writes.quiet_for(self.tree) >= SETTLED_AFTER;
            if is_quiet && self.reports_settling && self.charged() >= eof + self.spec.grace {
                self.tell_once(Notice::Settled);
            }
        }
    }

    /// Lists the processes anew, and leaves the clock alone.
    pub fn look(&mut self) {
        self.tree.look();
    }

    // The record.

    pub fn record(&mut self, event: EventKind) {
        self.recorder.record(event);
    }

    pub fn ignore_output(&mut self) {
        self.recorder.ignore_output();
    }

    pub fn set_records_exits(&mut self, records_exits: bool) {
        self.records_exits = records_exits;
    }

    /// Stops awaiting the `wanted` requests. If their silence is evidence, `waited` is for how long it has lasted.
    pub fn give_up_on(&mut self, wanted: impl Fn(&OpenRequest) -> bool, waited: Option<Duration>) {
        for open in self.conversation.open.iter_mut().filter(|open| open.is_awaited() && wanted(open)) {
            open.answer = Answer::GivenUp;
            if let Some(waited) = waited.filter(|_| self.recorder.has_room_for("unanswered")) {
                self.recorder.record(EventKind::Unanswered { id: open.id.clone(), waited });
            }
        }
    }

    /// Notes how much each process has read, so that a control run's survey can tell which one reads the requests.
    pub fn start_counting_reads(&mut self) {
        self.tree.look();
        self.read_counts = ReadCounts::take(&self.tree.members, self.stdin.written);
    }

    // Faults and phases.

    /// Records all that has happened so far. Says whether there is still a server to apply a fault to.
    pub fn prepare_fault(&mut self) -> Progress<bool> {
        if self.spec.watches_scratch && self.phase == Phase::Serving {
            self.before_the_fault = self.folders.snapshot();
        }
        self.catch_up().map(|()| !self.is_over())
    }

    pub fn record_fault(&mut self, event: EventKind) {
        let phase = event.fault().map_or(self.phase, Phase::after);
        self.enter(phase);
        self.recorder.record(event);
        self.recorder.make_room();
    }

    /// Moves to the phase that a fault brings about. A control run surveys the tree just before its first.
    pub fn enter(&mut self, phase: Phase) {
        if self.phase == Phase::Serving && self.is_control_run() {
            self.sample();
            let (survey, speaker) =
                self.read_counts.survey(self.tree, self.stdin.written, &self.spec.launch, &self.recorder);
            if let Some(launch) = speaker {
                self.system.tell(Notice::Speaker(self.folders.with_the_placeholder(launch).into()));
            }
            self.recorder.record(EventKind::Surveyed(survey));
        }
        self.phase.advance(phase);
        self.reset_quiet();
        if phase.is_ending() {
            self.restart_the_grace();
        }
    }

    /// Moves to a phase that no fault has brought about, so the grace stays as it is.
    pub fn advance(&mut self, phase: Phase) {
        self.phase.advance(phase);
    }

    pub fn set_frozen(&mut self, frozen: bool) -> Progress {
        if frozen != self.tree.is_frozen() {
            self.tree.set_frozen(frozen);
            let began = self.now();
            while self.tree.is_frozen() && !self.tree.is_still() && self.since(began) < FREEZE_LIMIT {
                self.pump(self.since(began) / 4)?;
            }
        }
        Ok(())
    }

    // Stdin.

    pub fn sender(&mut self) -> Sender<'_> {
        Sender::new(&mut self.conversation, &mut self.stdin)
    }

    /// The user's call or read at this place, filled in for the next request. `None` if it is not to be sent.
    pub fn prepare_call(&mut self, kind: RequestKind, place: usize, style: IdStyle) -> Option<Call> {
        let id = self.conversation.next_id(style);
        self.conversation.work.prepare(&self.spec.catalog, (kind, place), id, self.recorder.now())
    }

    pub fn send_call(&mut self, kind: RequestKind, place: usize, style: IdStyle) {
        match self.prepare_call(kind, place, style) {
            Some(call) if !call.is_notification => drop(self.sender().request(call, Some(kind), style)),
            notification => self.sender().notify(notification),
        }
    }

    /// Gives up what is not written yet.
    pub fn discard_unwritten(&mut self) {
        self.stdin.discard(&mut self.recorder);
    }

    pub fn close_stdin_when_flushed(&mut self) {
        self.stdin.close_when_flushed();
    }

    /// Sends EOF as a fault.
    pub fn close_stdin_now(&mut self) -> Progress {
        if self.stdin.is_open() {
            self.discard_unwritten();
            self.record_fault(EventKind::Closed(Stream::Stdin));
            self.end_stdin()?;
        }
        Ok(())
    }

    /// Sends EOF, as a living host does, and records no fault.
    pub fn end_stdin(&mut self) -> io::Result<()> {
        self.stdin_closed_at = self.stdin_closed_at.or(Some(self.charged_at_most()));
        self.stdin.end(&mut self.recorder)
    }

    /// Closes stdin outright, as the kernel does for a dead host.
    pub fn sever_stdin(&mut self) {
        self.stdin_closed_at = self.stdin_closed_at.or(Some(self.charged_at_most()));
        self.stdin.sever(&mut self.recorder);
    }

    // The outputs.

    fn output_mut(&mut self, stream: Stream) -> &mut Output {
        if stream == Stream::Stderr { &mut self.stderr.output } else { &mut self.stdout.output }
    }

    /// Does `work` without reading an output, so that what arrives meanwhile stays unread.
    pub fn holding<T>(&mut self, stream: Stream, work: impl FnOnce(&mut Self) -> T) -> T {
        let mode = self.output(stream).mode;
        self.output_mut(stream).mode = if mode == Mode::Read { Mode::Held } else { mode };
        let result = work(self);
        self.output_mut(stream).mode = mode;
        result
    }

    /// For bytes that are to be neither kept nor scanned.
    pub fn raw_reader(&mut self, stream: Stream) -> Option<&mut dyn Source> {
        self.output_mut(stream).reader()
    }

    pub fn close_output(&mut self, stream: Stream) {
        // The time in which the host did not read is not the server's.
        if self.output(stream).mode == Mode::Stalled {
            self.restart_the_grace();
        }
        match stream {
            Stream::Stderr => self.stderr.close(&mut self.recorder),
            _ => self.stdout.close(&mut self.recorder),
        }
        self.output_mut(stream).mode = Mode::Closed;
    }

    pub fn set_stalled(&mut self, stream: Stream, stalled: bool) {
        let (from, to, event) = match stalled {
            true => (Mode::Read, Mode::Stalled, EventKind::Stalled(stream)),
            false => (Mode::Stalled, Mode::Read, EventKind::Resumed(stream)),
        };
        if self.output(stream).mode == from {
            self.output_mut(stream).mode = to;
            self.recorder.record(event);
            self.restart_the_grace();
            self.reset_quiet();
        }
    }

    // The server's files.

    pub fn enter_stage(&mut self, stage: Stage) {
        self.files.enter(stage);
    }

    /// Whether a thread of the server waits just before the change that the scenario names.
    pub fn is_held(&self) -> bool {
        self.files.held_thread().is_some()
    }

    pub fn release_the_change(&mut self) {
        self.tree.filter.iter().for_each(|filter| self.files.release(filter));
    }

    // The checker.

    pub fn tell_once(&mut self, notice: Notice) {
        if !self.told.contains(&discriminant(&notice)) {
            self.told.push(discriminant(&notice));
            self.system.tell(notice);
        }
    }

    /// Keeps serving while the checker runs another copy, which may use this one's scratch folder. A held change goes on
    /// after `longest_hold`, since that copy may be waiting for a lock which this one has.
    pub fn pause_for_the_checker(&mut self, longest_hold: Duration) -> Progress {
        self.system.tell(Notice::Paused { scratch: self.folders.scratch.clone() });
        let (due, mut wakeup) = (self.charged() + longest_hold, None);
        self.pump_for(Duration::MAX, |session| {
            if session.is_held() && session.charged() >= due {
                session.release_the_change();
            }
            wakeup = session.system.take_wakeup();
            wakeup.is_some()
        })?;
        self.acknowledged_beside += wakeup.unwrap_or_default();
        Ok(())
    }

    /// Lets a later sample send [`Notice::Settled`].
    pub fn report_when_settled(&mut self) {
        self.reports_settling = true;
    }

    pub fn ignore_the_checker(&mut self) {
        self.system.ignore_the_checker();
    }
}
