//! Performs the actions that the state machines in `decisions` ask for.

use super::decisions::{Abandonment, Action, Limit, Outcome, Phase, Policy, Seen, Until};
use super::orderings::{self, Observers};
use super::session::Session;
use super::system::System;
use super::{faults, survey};
use crate::driver::progress::Progress;
use crate::model::{
    Abandoned, EscalationStep, EventKind, Force, Lingering, Process, Scope, SignalName, Stream, Symptom, Target,
};
use crate::sys::tree::TreeControl;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

pub struct Ending<'s, 'a, 'os, S: System> {
    session: &'s mut Session<'a, 'os, S>,
    observers: &'s mut Observers,
    /// When the last `Action::Await` began.
    wait_began: Instant,
}

impl<'s, 'a, 'os, S: System> Ending<'s, 'a, 'os, S> {
    pub fn new(session: &'s mut Session<'a, 'os, S>, observers: &'s mut Observers) -> Self {
        Self { wait_began: session.now(), session, observers }
    }

    /// Follows a policy to its end, or to the first error.
    pub fn follow(&mut self, mut policy: impl Policy) -> Progress {
        let mut outcome = Outcome::Done;
        while let Some(action) = policy.next(&self.seen(outcome)) {
            outcome = self.perform(action)?;
        }
        Ok(())
    }

    /// Follows a policy to its end. Errors are only shown to it, because the sweep follows in any case.
    pub fn follow_despite_errors(&mut self, mut policy: impl Policy) {
        let mut outcome = Outcome::Done;
        while let Some(action) = policy.next(&self.seen(outcome)) {
            outcome = self.perform(action).unwrap_or(Outcome::Failed);
        }
    }

    /// Ends a trial that cannot be judged.
    pub fn abandon(&mut self, why: Abandoned) {
        let policy = Abandonment::new(self.session.spec(), &why);
        let _ = self.session.read_outputs();
        self.session.record(EventKind::Abandoned(why));
        self.follow_despite_errors(policy);
    }

    fn seen(&self, last_action: Outcome) -> Seen {
        let (session, tree) = (&*self.session, self.session.tree());
        let has_processes = tree.has_started() && !tree.is_empty();
        Seen {
            last_action,
            phase: session.phase(),
            charged: session.charged(),
            charged_at_most: session.charged_at_most(),
            work_done: session.deadlines().work_done(),
            stdin_closed_at: session.stdin_closed_at(),
            is_stdin_closing: session.stdin().is_closing(),
            is_over: session.is_over(),
            has_processes,
            has_exited: session.has_exited(),
            has_its_group: has_processes && tree.has_its_group(),
            is_down_to_excused: session.is_down_to_excused(),
        }
    }

    fn perform(&mut self, action: Action) -> Progress<Outcome> {
        let session = &mut *self.session;
        match action {
            Action::Await(until, limit) => return self.wait(&until, limit).map(done_if),
            Action::AwaitAnswers => drop(orderings::wait_for_answers(session, self.observers)?),
            Action::CatchUp => session.catch_up()?,
            Action::Sample => session.sample(),
            Action::ResumeOutputs => {
                session.set_stalled(Stream::Stdout, false);
                session.set_stalled(Stream::Stderr, false);
            }
            Action::Unfreeze => session.set_frozen(false)?,
            Action::RestartTheGrace => session.restart_the_grace(),
            Action::Advance(phase) => session.advance(phase),

            Action::CloseStdin => faults::close_stdin(session)?,
            Action::EscalateToEof => {
                session.record(EventKind::Escalated(EscalationStep::CloseStdin));
                session.end_stdin()?;
                session.set_leeway(Duration::ZERO);
                session.restart_the_grace();
            }
            Action::EndStdin => session.end_stdin()?,

            Action::Escalate(force) => {
                let signal = self.record_escalation(force);
                self.session.tree().signal_group(signal);
            }
            Action::EscalateAsHost(force, to) => self.escalate_as_host(force, to)?,
            Action::SignalGroup(signal) => session.tree().signal_group(signal),
            Action::TerminateLivingServer => drop(session.tree().signal(Target::Group, SignalName::Term)),
            Action::TerminateEveryone => {
                session.look();
                session.tree().signal_all_but(&session.spec().allow_process, SignalName::Term);
            }

            Action::RecordOverdue => self.record_overdue()?,
            Action::RecordLeftBehind => return self.record_left_behind().map(|was_any| done_if(!was_any)),
            Action::RecordTerminatedLeftovers { in_time } => session.record(EventKind::TerminatedLeftovers { in_time }),
            Action::RecordDescendants => session.record(EventKind::Surveyed(survey::of_descendants(session.tree()))),
            Action::IgnoreOutput => session.ignore_output(),
            Action::IgnoreExits => session.set_records_exits(false),
            Action::ReportWhenSettled => session.report_when_settled(),
            Action::IgnoreTheChecker => session.ignore_the_checker(),
        }
        Ok(Outcome::Done)
    }

    /// Says whether the moment came before the limit.
    fn wait(&mut self, until: &Until, limit: Limit) -> Progress<bool> {
        let (session, done) = (&mut *self.session, |session: &mut Session<S>| has_come(until, session));
        self.wait_began = session.now();
        match limit {
            Limit::Exit => session.wait(Session::exit_deadline, done),
            Limit::LastWait => session.wait(|session| session.deadlines().last_wait(), done),
            Limit::Orphans => session.wait(|session| session.deadlines().orphans(), done),
            Limit::At(time) => session.wait(|_| time, done),
            Limit::Wall(length) => session.pump_for(length, done).map(|()| done(session)),
            Limit::NotBefore(time) => loop {
                match session.wait(|_| time, done) {
                    // An error can come before the wait's own sample, and without one the clock would stand still.
                    Err(why) if why != Abandoned::Starved && session.charged() < time => session.sample(),
                    waited => break waited,
                }
            },
        }
    }

    fn record_overdue(&mut self) -> Progress {
        self.session.sample();
        let lingering = self.lingering(self.session.tree().everyone());
        self.session.record(EventKind::Overdue(lingering));
        self.session.advance(Phase::Overdue);
        self.observers.examiner.diagnose(self.session, Symptom::Stays)
    }

    /// Says whether there was an orphan to record.
    fn record_left_behind(&mut self) -> Progress<bool> {
        self.session.sample();
        let lingering = self.lingering(self.session.tree().roots(&self.session.spec().allow_process));
        // The last one may have exited in this instant.
        self.session.catch_up()?;
        if self.session.tree().is_empty() {
            return Ok(false);
        }
        self.session.record(EventKind::LeftBehind(lingering));
        self.observers.examiner.diagnose(self.session, Symptom::Stays).map(|()| true)
    }

    fn lingering(&self, mut processes: Vec<Process>) -> Lingering {
        let session = &*self.session;
        // A chain that keeps forking and exiting is gone from each place where we look.
        if processes.is_empty() {
            processes.push(Process { pid: 0, name: "unknown".into(), command: "too short-lived to be read".into() });
        }
        let processes = processes.into_iter().map(|process| session.recorder().quote_process(process)).collect();
        let charged = session.charged().saturating_sub(session.deadlines().since);
        let wall = session.since(self.wait_began).max(charged);
        Lingering { charged, wall, spinning: session.tree().clock.is_spinning(), processes }
    }

    /// Returns the signal to send.
    fn record_escalation(&mut self, force: Force) -> SignalName {
        let (step, signal) = match force {
            Force::Term => (EscalationStep::Terminate, SignalName::Term),
            Force::Kill => (EscalationStep::Kill, SignalName::Kill),
        };
        self.session.record(EventKind::Escalated(step));
        self.session.ignore_output();
        self.session.set_records_exits(true);
        signal
    }

    fn escalate_as_host(&mut self, force: Force, to: Scope) -> Progress {
        if to == Scope::Descendants {
            self.terminate_descendants();
            return Ok(());
        }
        let signal = self.record_escalation(force);
        self.session.enter(Phase::Signalled);
        match to {
            Scope::Group => self.session.tree().signal_group(signal),
            Scope::Tree => self.kill_tree()?,
            _ => drop(self.session.tree().signal(Target::Pid, signal)),
        }
        Ok(())
    }

    /// A server without descendants notices nothing, so its trial is still judged.
    fn terminate_descendants(&mut self) {
        let session = &mut *self.session;
        session.look();
        // Other trials may be using an excused daemon.
        let mut descendants = session.tree().leader_and_descendants(&session.spec().allow_process);
        descendants.retain(|pid| Some(*pid) != session.tree().leader);
        if descendants.is_empty() {
            return;
        }
        session.record(EventKind::Escalated(EscalationStep::TerminateDescendants));
        session.ignore_output();
        session.enter(Phase::Signalled);
        for pid in descendants {
            // It may have exited by now.
            let _ = session.tree().control.signal_descendant(pid, SignalName::Term);
        }
    }

    /// Only a root can be signalled safely, and each generation becomes one as its parents die.
    fn kill_tree(&mut self) -> Progress {
        self.session.look();
        let doomed = self.session.tree().leader_and_descendants(&[]);
        let all_dead = |session: &mut Session<S>| !session.tree().control.kill_roots(|pid| doomed.contains(&pid));
        self.session.wait(Session::exit_deadline, all_dead).map(drop)
    }
}

fn done_if(is_done: bool) -> Outcome {
    if is_done { Outcome::Done } else { Outcome::TimedOut }
}

fn has_come(until: &Until, session: &Session<impl System>) -> bool {
    match until {
        Until::Exited => session.has_exited(),
        Until::GroupGone => !session.tree().has_its_group(),
        Until::AllGone => session.has_exited() && session.is_down_to_excused(),
        Until::OrphansGone { known } => session.is_down_to_excused() || has_only(known, session),
    }
}

/// Whether a tenth of the grace has passed, and each orphan has a `known` command.
fn has_only(known: &BTreeSet<String>, session: &Session<impl System>) -> bool {
    if known.is_empty() || session.charged() < session.grace_began() + session.spec().grace / 10 {
        return false;
    }
    let roots = session.tree().roots(&session.spec().allow_process);
    !roots.is_empty() && roots.into_iter().all(|root| known.contains(&session.recorder().quote_process(root).command))
}
