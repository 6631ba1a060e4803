//! Takes the steps of a scenario, one after another, and then sees the server's life to its end.

use super::decisions::{Exit, HostEscalation, Patience};
use super::diagnosis::Examiner;
use super::ending::Ending;
use super::folders::Folders;
use super::messages::{self, Manner, Next};
use super::orderings::{self, Observers};
use super::session::Session;
use super::swallowed::StdinWatch;
use super::system::{Streams, System};
use super::{calls, container, faults, helpers, repetition, rest, time_skip};
use crate::driver::process_tree::ProcessTree;
use crate::driver::progress::Progress;
use crate::driver::spec::{Notice, Spec};
use crate::model::{
    Abandoned, DEFAULT_IDLE, EventKind, Fault, HandshakeMode, History, IdStyle, Pause, Platform, RequestKind, Step,
    Stream, When,
};
use crate::protocol;
use crate::sys::{Pid, backend};
use std::io;
use std::ops::ControlFlow::Continue;
use std::time::Duration;

/// Stands in for the exit time of a server that did not exit in its control run.
const USUAL_EXIT: Duration = Duration::from_millis(100);
/// What a second copy gets for its calls, beyond twice their usual time, while the first is held. It is well under the
/// time after which a library takes a lock for stale.
const SECOND_COPYS_TURN: Duration = Duration::from_secs(1);

/// One life of the server, from its start to the sweep.
pub fn run<S: System>(
    spec: &Spec,
    tree: &mut ProcessTree<S::Control>,
    folders: &Folders,
    system: (S, Streams),
) -> io::Result<History> {
    let examiner = Examiner::new(spec, folders.preload.as_deref())?;
    let mut observers = Observers { examiner, stdin_watch: StdinWatch::default() };
    let mut session = Session::new(spec, tree, folders, system);
    let (sent_shutdown, has_timed_out, keeps_a_second_copy, before_the_call) = Default::default();
    let interpreter = Interpreter {
        session: &mut session,
        observers: &mut observers,
        sent_shutdown,
        has_timed_out,
        keeps_a_second_copy,
        before_the_call,
    };
    let took_the_steps = interpreter.run(&spec.scenario.steps);

    let mut ending = Ending::new(&mut session, &mut observers);
    let ran = took_the_steps.and_then(|()| ending.follow(Exit::new(spec)));
    let container = container::of(&spec.launch);
    let ran = ran.and_then(|()| container.iter().try_for_each(|it| container::judge(&mut session, it)));
    let mut ending = Ending::new(&mut session, &mut observers);
    let patience = Patience::of(spec, ran.is_err());
    if let Err(why) = ran {
        ending.abandon(why);
    }
    if let Some(patience) = patience {
        ending.follow_despite_errors(patience);
    }
    let mut history = session.finish();
    // A client that never got an answer may have found no engine to ask.
    if let Some(Err(why)) = container.map(|it| container::remove(&it, spec.signals_after)).filter(|_| history.spoke()) {
        history.abandon(why);
    }
    Ok(history)
}

struct Interpreter<'s, 'a, 'os, S: System> {
    session: &'s mut Session<'a, 'os, S>,
    observers: &'s mut Observers,
    sent_shutdown: bool,
    /// A `time-out` has run out, and the next `escalate` has not come yet.
    has_timed_out: bool,
    /// A second copy waits for `second-copy-ends`.
    keeps_a_second_copy: bool,
    /// The processes that were there before the last of the user's calls, in a scenario that cancels it.
    before_the_call: Vec<Pid>,
}

impl<S: System> Interpreter<'_, '_, '_, S> {
    fn run(mut self, steps: &[Step]) -> Progress {
        if !self.may_signal() && steps.iter().any(needs_a_signal) {
            return Err(Abandoned::Unsupported("needs a signal, which a trial on the real files does not send".into()));
        }
        if !steps.contains(&Step::Start {}) {
            self.start()?;
        }
        for (index, step) in steps.iter().enumerate() {
            if self.session.is_over() {
                break;
            }
            self.has_timed_out &= !matches!(step, Step::Escalate { .. });
            // A change can come sooner than the steps before its fault expect.
            if self.has_timed_out || (self.session.is_held() && step.when() != When::Writing) {
                continue;
            }
            if self.session.spec().pauses_at == Some(index) {
                self.session.pause_for_the_checker(Duration::ZERO)?;
            }
            self.session.set_frozen(self.may_signal() && is_queued(&steps[index..]))?;
            orderings::reach(self.session, self.observers, step.when())?;
            step.stage().into_iter().for_each(|stage| self.session.enter_stage(stage));
            let next = self.take(Platform::CURRENT.fit(*step), index)?;
            if step.when() == When::Writing {
                orderings::release_at_rest(self.session)?;
            }
            if step.writes() {
                self.session.flush()?;
                self.session.reset_quiet();
            }
            if next.is_break() {
                break;
            }
        }
        self.session.release_the_change();
        self.session.set_frozen(false)?;
        self.end_the_second_copy()
    }

    /// Gives a second copy that waits its last turn. Nothing of this copy's is swept before that, since the two may
    /// share a daemon.
    fn end_the_second_copy(&mut self) -> Progress {
        if !std::mem::take(&mut self.keeps_a_second_copy) {
            return Ok(());
        }
        if self.session.phase().is_ending() {
            self.session.wait(Session::exit_deadline, |session| session.has_exited())?;
        }
        let Spec { baseline, catalog, .. } = self.session.spec();
        let work = baseline.service_time(RequestKind::Slow) * catalog.calls(RequestKind::Slow).len() as u32;
        self.session.pause_for_the_checker(SECOND_COPYS_TURN + work * 2)
    }

    fn shake_hands(&mut self, mode: HandshakeMode) -> Progress<Next> {
        let next = messages::shake_hands(self.session, self.observers, mode)?;
        let is_ready = next.is_continue() && mode == HandshakeMode::Full && !self.session.is_held();
        if let Some(wanted) = self.session.spec().catalog.late_tools.as_ref().filter(|_| is_ready) {
            calls::await_tools(self.session, self.observers, wanted)?;
        }
        Ok(next)
    }

    /// False on the user's real files, where the server is not frozen and a host's escalation is left out.
    fn may_signal(&self) -> bool {
        self.session.spec().signals_after.is_none()
    }

    fn start(&mut self) -> Progress {
        self.session.start(&self.observers.examiner.prepare(&self.session.spec().launch))
    }

    fn take(&mut self, step: Step, place: usize) -> Progress<Next> {
        match step {
            Step::Start {} => self.start()?,
            Step::Handshake { mode } => return self.shake_hands(mode),
            Step::Request { kind, .. } if self.session.is_control_run() => {
                return messages::send_one_at_a_time(self.session, self.observers, kind);
            }
            Step::Request { kind, count, id, write } => {
                let (spec, manner) = (self.session.spec(), Manner { count, id, write });
                match spec.catalog.stand_in(kind) {
                    Some(RequestKind::Slow) => {
                        if spec.scenario.steps.iter().any(|step| matches!(step, Step::Cancel { .. })) {
                            self.before_the_call = helpers::everyone(self.session);
                        }
                        calls::send(self.session, self.observers, spec.scenario.finishes_the_calls_at(place), &manner)?;
                    }
                    Some(RequestKind::Read) => self.session.send_call(kind, 0, id),
                    _ => messages::send_requests(self.session, self.observers, kind, &manner)?,
                }
            }
            Step::Overlap {} => calls::overlap(self.session, self.observers)?,
            Step::Exercise {} => drop(calls::exercise(self.session, self.observers)?),
            Step::Repeat {} => repetition::repeat(self.session, self.observers)?,
            Step::Rest {} => rest::watch(self.session, self.observers)?,
            Step::KillHelper {} => helpers::kill(self.session)?,
            Step::SkipADay {} => time_skip::skip_a_day(self.session, self.observers)?,
            Step::Notify {} => self.session.sender().harmless_notification(),
            Step::BadFrame {} => messages::send_a_bad_frame(self.session)?,
            Step::Cancel { .. } => self.session.sender().cancel_from(0),
            Step::CancelNothing {} => self.session.sender().cancel_nothing(),
            Step::OutOfTurn {} => {
                self.session.sender().request(protocol::out_of_turn(), Some(RequestKind::Cheap), IdStyle::Number);
            }
            Step::Shutdown {} => {
                self.sent_shutdown = true;
                self.session.sender().request(protocol::shutdown(), None, IdStyle::Number);
            }
            Step::Exit {} => messages::send_exit(self.session, self.observers, self.sent_shutdown)?,
            Step::Close { stream: Stream::Stdin, .. } => faults::close_stdin(self.session)?,
            Step::Close { stream, when } => {
                if self.prepare_fault(when)? {
                    self.session.close_output(stream);
                    self.session.record_fault(EventKind::Closed(stream));
                }
            }
            Step::Stall { stream } => self.session.set_stalled(stream, true),
            Step::Resume { stream } => self.session.set_stalled(stream, false),
            Step::Signal { signal, to, when } => {
                orderings::await_delivery(self.session, signal)?;
                if self.prepare_fault(when)? && self.session.tree().signal(to, signal.name()) {
                    self.session.record_fault(EventKind::Signalled { signal, to });
                }
            }
            Step::KillHost { first, keep_stderr, when } => {
                if self.prepare_fault(when)? {
                    faults::kill_host(self.session, first, keep_stderr)?;
                }
            }
            Step::KillParent {} => {
                if self.session.prepare_fault()? {
                    faults::kill_parent(self.session)?;
                }
            }
            Step::Escalate { after, signal, to, watch } if self.may_signal() => {
                let policy = HostEscalation::new(self.session.spec().grace, self.length_of(after), signal, to, watch);
                Ending::new(self.session, self.observers).follow(policy)?;
            }
            Step::TimeOut { after } => self.has_timed_out = !self.is_answered_within(self.length_of(after))?,
            Step::SecondCopy {} => {
                if self.session.prepare_fault()? {
                    self.session.record_fault(EventKind::SecondCopyStarted);
                    self.keeps_a_second_copy = self.session.spec().scenario.keeps_the_second_copy();
                    self.session.pause_for_the_checker(Duration::ZERO)?;
                }
            }
            Step::SecondCopyEnds { .. } => self.end_the_second_copy()?,
            Step::Wait { pause } => {
                self.pause(self.length_of(pause))?;
                helpers::look_for_cancelled_work(self.session, &self.before_the_call);
            }
            Step::Await { .. } | Step::Restart {} | Step::Escalate { .. } => {}
        }
        Ok(Continue(()))
    }

    fn prepare_fault(&mut self, when: When) -> Progress<bool> {
        match when {
            When::Replying => self.session.holding(Stream::Stdout, Session::prepare_fault),
            _ => self.session.prepare_fault(),
        }
    }

    fn length_of(&self, pause: Pause) -> Duration {
        let baseline = &self.session.spec().baseline;
        match pause {
            Pause::Fixed(length) => length,
            Pause::Idle => DEFAULT_IDLE,
            Pause::PercentOfExit(percent) => baseline.exit.unwrap_or(USUAL_EXIT) * percent.into() / 100,
            Pause::PercentOfService(percent) => {
                let kinds = self.session.conversation().open.iter().filter_map(|open| open.kind);
                // A call that this life has made before takes less than the first one of the control run.
                let results = self.session.conversation().work.results.iter();
                let own = results.map(|result| result.answered_at - result.sent_at).max().unwrap_or(Duration::MAX);
                let service =
                    |kind| baseline.service_time(kind).min(if kind == RequestKind::Slow { own } else { Duration::MAX });
                kinds.map(service).max().unwrap_or_default() * percent.into() / 100
            }
        }
    }

    fn pause(&mut self, length: Duration) -> Progress {
        if length > self.session.spec().baseline.startup {
            self.session.tell_once(Notice::Idle);
        }
        self.session.pump_for(length, |session| {
            let is_late = session.phase().is_ending() && session.charged() >= session.exit_deadline();
            (is_late && !session.is_stalled()) || session.is_over()
        })
    }

    fn is_answered_within(&mut self, limit: Duration) -> Progress<bool> {
        let deadline = self.session.charged_at_most() + limit;
        self.session.wait(|_| deadline, |session| session.is_over() || !session.conversation().awaits_answers())
    }
}

fn needs_a_signal(step: &Step) -> bool {
    matches!(step, Step::Signal { .. } | Step::KillHost { .. } | Step::KillParent {} | Step::KillHelper {})
}

/// Whether the server has to be frozen for these steps, so that it finds the writes and the step after them at once.
fn is_queued(steps: &[Step]) -> bool {
    // The kernel sends SIGHUP to a stopped group whose parent dies, unless its session adopts it.
    let may_freeze = |step: &Step| backend::adopts_orphans() || step.fault() != Some(Fault::HostDeath);
    steps.iter().find(|step| !step.only_writes()).is_some_and(|step| step.when() == When::Queued && may_freeze(step))
}
