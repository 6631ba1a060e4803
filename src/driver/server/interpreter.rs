//! Takes the steps of a scenario, one after another.

use super::phase::Phase;
use super::session::Session;
use crate::driver::Progress;
use crate::driver::plan::Notice;
use crate::model::{
    DEFAULT_IDLE, EscalationStep, EventKind, Fault, Force, Pause, Platform, Scope, SignalName, Step, Stream, Target,
    When,
};
use crate::sys::backend;
use crate::sys::tree::TreeControl;
use std::ops::ControlFlow::{self, Continue};
use std::time::{Duration, Instant};

/// Stands in for the exit time of a server that did not exit in its control run.
const USUAL_EXIT: Duration = Duration::from_millis(100);

/// Whether to take the next step. The scenario stops where the server has left unanswered what it needs to go on.
pub type Next = ControlFlow<()>;

pub struct Interpreter<'s, 'a, 'os> {
    pub session: &'s mut Session<'a, 'os>,
    pub sent_shutdown: bool,
    /// A `time-out` has run out, and the next `escalate` has not come yet.
    has_timed_out: bool,
}

impl<'s, 'a, 'os> Interpreter<'s, 'a, 'os> {
    pub fn new(session: &'s mut Session<'a, 'os>) -> Self {
        Self { session, sent_shutdown: false, has_timed_out: false }
    }

    pub fn run(mut self, steps: &[Step]) -> Progress {
        if !steps.contains(&Step::Start {}) {
            self.session.start()?;
        }
        for (index, step) in steps.iter().enumerate() {
            if self.session.is_over() {
                break;
            }
            self.has_timed_out &= !matches!(step, Step::Escalate { .. });
            if self.has_timed_out {
                continue;
            }
            self.session.set_frozen(is_queued(&steps[index..]))?;
            self.session.reach(step.when())?;
            let next = self.take(Platform::CURRENT.fit(*step))?;
            if step.writes() {
                self.session.flush()?;
                self.session.tree.clock.quiet = Duration::ZERO;
            }
            if next.is_break() {
                break;
            }
        }
        self.session.set_frozen(false)
    }

    fn take(&mut self, step: Step) -> Progress<Next> {
        match step {
            Step::Start {} => self.session.start()?,
            Step::Handshake { mode } => return self.shake_hands(mode),
            Step::Request { kind, .. } if self.session.is_control_run() => return self.send_one_at_a_time(kind),
            Step::Request { kind, count, id, write } => self.send_requests(kind, count, id, write)?,
            Step::Notify {} => self.send_a_notification(),
            Step::BadFrame {} => self.send_a_bad_frame()?,
            Step::Cancel { .. } => self.cancel_from(0),
            Step::Shutdown {} => self.send_shutdown(),
            Step::Exit {} => self.send_exit()?,
            Step::Close { stream: Stream::Stdin, .. } => self.session.close_stdin()?,
            Step::Close { stream, when } => {
                if self.prepare_fault(when)? {
                    self.session.close_output(stream);
                    self.session.record_fault(EventKind::Closed(stream));
                }
            }
            Step::Stall { stream } => self.session.set_stalled(stream, true),
            Step::Resume { stream } => self.session.set_stalled(stream, false),
            Step::Signal { signal, to, when } => {
                self.session.await_delivery(signal)?;
                if self.prepare_fault(when)? && self.session.tree.signal(to, signal.name()) {
                    self.session.record_fault(EventKind::Signalled { signal, to });
                }
            }
            Step::KillHost { first, keep_stderr, when } => {
                if self.prepare_fault(when)? {
                    self.session.kill_host(first, keep_stderr)?;
                }
            }
            Step::KillParent {} => {
                if self.session.prepare_fault()? {
                    self.session.kill_parent()?;
                }
            }
            Step::Escalate { after, signal, to, watch } => self.escalate(self.length_of(after), signal, to, watch)?,
            Step::TimeOut { after } => self.has_timed_out = !self.is_answered_within(self.length_of(after))?,
            Step::SecondCopy {} => {
                if self.session.prepare_fault()? {
                    self.session.await_second_copy()?;
                }
            }
            Step::Await { .. } | Step::Restart {} => {}
            Step::Wait { pause } => self.pause(self.length_of(pause))?,
        }
        Ok(Continue(()))
    }

    fn prepare_fault(&mut self, when: When) -> Progress<bool> {
        match when {
            When::Replying => self.session.holding_stdout(Session::prepare_fault),
            _ => self.session.prepare_fault(),
        }
    }

    fn length_of(&self, pause: Pause) -> Duration {
        let baseline = &self.session.plan.baseline;
        match pause {
            Pause::Fixed(length) => length,
            Pause::Idle => DEFAULT_IDLE,
            Pause::PercentOfExit(percent) => baseline.exit.unwrap_or(USUAL_EXIT) * percent.into() / 100,
            Pause::PercentOfService(percent) => {
                let kinds = self.session.conversation.open.iter().filter_map(|open| open.kind);
                kinds.map(|kind| baseline.service_time(kind)).max().unwrap_or_default() * percent.into() / 100
            }
        }
    }

    fn pause(&mut self, length: Duration) -> Progress {
        let session = &mut *self.session;
        if length > session.plan.baseline.startup {
            session.lifeline.tell_once(Notice::Idle);
        }
        session.pump_for(length, |session| {
            let is_late = session.phase.is_ending() && session.charged() >= session.exit_deadline();
            (is_late && !session.is_stalled()) || session.is_over()
        })
    }

    fn is_answered_within(&mut self, limit: Duration) -> Progress<bool> {
        let deadline = self.session.charged_at_most() + limit;
        let is_done = |session: &mut Session| {
            session.is_over() || !session.conversation.open.iter().any(|open| open.is_awaited())
        };
        self.session.wait(|_| deadline, is_done)
    }

    /// One step of a real host's escalation: it waits for a time, then signals what is still there.
    fn escalate(&mut self, after: Duration, force: Force, to: Scope, watch: Scope) -> Progress {
        let session = &mut *self.session;
        if session.phase == Phase::HostSatisfied {
            return Ok(());
        }
        let began = Instant::now();
        if !session.phase.is_ending() {
            session.restart_the_grace();
        } else if after >= session.plan.grace
            && !session.wait(Session::exit_deadline, |session| session.has_exited())?
        {
            session.record_overdue(began)?;
        }
        let limit = if after.is_zero() { after } else { session.deadlines().work_done() + after };
        if session
            .wait(|_| limit, |session| session.has_exited() && (watch == Scope::Pid || !session.tree.has_its_group()))?
        {
            if session.phase.is_ending() {
                session.phase.advance(Phase::HostSatisfied);
            }
            return Ok(());
        }
        if to == Scope::Descendants {
            self.terminate_descendants();
            return Ok(());
        }
        let signal = session.record_escalation(force);
        session.enter(Phase::Signalled);
        match to {
            Scope::Group => session.tree.signal_group(signal),
            Scope::Tree => self.kill_tree()?,
            _ => drop(session.tree.signal(Target::Pid, signal)),
        }
        Ok(())
    }

    /// A server without descendants notices nothing, so its trial is still judged.
    fn terminate_descendants(&mut self) {
        let session = &mut *self.session;
        // Other trials may be using an excused daemon.
        let mut descendants = session.tree.leader_and_descendants(&session.plan.allow_process);
        descendants.retain(|pid| Some(*pid) != session.tree.leader);
        if descendants.is_empty() {
            return;
        }
        session.recorder.record(EventKind::Escalated(EscalationStep::TerminateDescendants));
        session.recorder.ignore_output();
        session.enter(Phase::Signalled);
        for pid in descendants {
            // It may have exited by now.
            let _ = session.tree.control.signal_descendant(pid, SignalName::Term);
        }
    }

    /// Only a root can be signalled safely, and each generation becomes one as its parents die.
    fn kill_tree(&mut self) -> Progress {
        let doomed = self.session.tree.leader_and_descendants(&[]);
        let all_dead = |session: &mut Session| !session.tree.control.kill_roots(|pid| doomed.contains(&pid));
        self.session.wait(Session::exit_deadline, all_dead).map(drop)
    }
}

/// Whether the server has to be frozen for these steps, so that it finds the writes and the step after them at once.
fn is_queued(steps: &[Step]) -> bool {
    // The kernel sends SIGHUP to a stopped group whose parent dies, unless its session adopts it.
    let may_freeze = |step: &Step| backend::adopts_orphans() || step.fault() != Some(Fault::HostDeath);
    steps.iter().find(|step| !step.only_writes()).is_some_and(|step| step.when() == When::Queued && may_freeze(step))
}
