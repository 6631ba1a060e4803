//! What follows the last step: the server's exit, its descendants' exits, or the escalation that forces them.

use super::phase::Phase;
use super::session::Session;
use crate::driver::Progress;
use crate::driver::plan::Plan;
use crate::model::{
    Abandoned, EscalationStep, EventKind, Force, Lingering, Process, SignalName, Stdio, Stream, Symptom, Target,
};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// What a server gets to clean up in when its trial is given up or halfclose is stopped.
const LAST_CHANCE: Duration = Duration::from_millis(500);

impl Session<'_, '_> {
    /// Closes stdin if no step has told the server to exit, and records how the server and its descendants end.
    pub fn await_exit(&mut self) -> Progress {
        self.set_stalled(Stream::Stdout, false);
        self.set_stalled(Stream::Stderr, false);
        if !self.is_over() && !self.phase.is_ending() && !self.stdin.is_closing() {
            self.wait_for_answers()?;
        }
        if !self.is_over() && (!self.phase.is_ending() || self.stdin.is_closing()) {
            self.close_stdin()?;
        }

        let began = Instant::now();
        if !self.wait(Self::exit_deadline, |session| session.has_exited())? {
            self.record_overdue(began)?;
            self.escalate()?;
        } else if !self.await_descendants(&self.plan.known_orphans)? && self.stdin.is_open() {
            self.escalate_to_eof()?;
            self.await_descendants(&self.orphans_that_ignore_eof())?;
        }
        self.catch_up()?;
        self.terminate_leftovers()?;
        self.survey_descendants();
        Ok(())
    }

    /// The server may have outlived its launcher, and the sweep's SIGKILL could strand its lock.
    fn terminate_leftovers(&mut self) -> Progress {
        if self.may_outlive_its_launcher() && !self.tree.is_down_to(&self.plan.allow_process) {
            self.recorder.ignore_output();
            self.tree.signal_group(SignalName::Term);
            let in_time = self.await_the_group()?;
            self.recorder.record(EventKind::TerminatedLeftovers { in_time });
        }
        Ok(())
    }

    fn may_outlive_its_launcher(&self) -> bool {
        !self.plan.baseline.launchers.is_empty() && self.tree.has_its_group()
    }

    /// A launcher dies of a signal at once, while the server behind it is still cleaning up.
    fn await_the_group(&mut self) -> Progress<bool> {
        let deadline = self.charged() + self.plan.grace;
        self.wait(|_| deadline, |session| !session.tree.has_its_group())
    }

    pub fn record_overdue(&mut self, since: Instant) -> Progress {
        self.sample();
        let lingering = self.lingering(since, self.tree.everyone());
        self.recorder.record(EventKind::Overdue(lingering));
        self.phase.advance(Phase::Overdue);
        self.diagnose(Symptom::Stays)
    }

    /// Says whether all that are not excused exited in time. `known` orphans get only a tenth of the grace.
    fn await_descendants(&mut self, known: &BTreeSet<String>) -> Progress<bool> {
        let (began, excused) = (Instant::now(), &self.plan.allow_process);
        let is_done = |session: &mut Self| session.tree.is_down_to(excused) || session.has_only(known);
        if self.wait(|session| session.deadlines().orphans(), is_done)? && self.tree.is_down_to(excused) {
            return Ok(true);
        }
        self.sample();
        let lingering = self.lingering(began, self.tree.roots(excused));
        // The last one may have exited in this instant.
        self.catch_up()?;
        if self.tree.is_empty() {
            return Ok(true);
        }
        self.recorder.record(EventKind::LeftBehind(lingering));
        self.diagnose(Symptom::Stays).map(|()| false)
    }

    /// Those that outlived EOF in the control run. There are none where a verdict rests on the wait after EOF: behind
    /// a launcher, before `--verify`, and for the hosts that use sockets.
    fn orphans_that_ignore_eof(&self) -> BTreeSet<String> {
        let Plan { baseline, verify, scenario, .. } = self.plan;
        let is_judged = !baseline.launchers.is_empty() || verify.is_some() || scenario.stdio == Stdio::Socket;
        if is_judged { BTreeSet::new() } else { baseline.orphans.clone() }
    }

    fn has_only(&self, known: &BTreeSet<String>) -> bool {
        if known.is_empty() || self.charged() < self.anchor + self.plan.grace / 10 {
            return false;
        }
        let roots = self.tree.roots(&self.plan.allow_process);
        !roots.is_empty() && roots.into_iter().all(|root| known.contains(&self.recorder.quote_process(root).command))
    }

    fn lingering(&self, since: Instant, mut processes: Vec<Process>) -> Lingering {
        // A chain that keeps forking and exiting is gone from each place where we look.
        if processes.is_empty() {
            processes.push(Process { pid: 0, name: "unknown".into(), command: "too short-lived to be read".into() });
        }
        let processes = processes.into_iter().map(|process| self.recorder.quote_process(process)).collect();
        let charged = self.charged().saturating_sub(self.deadlines().since);
        Lingering { charged, wall: since.elapsed().max(charged), spinning: self.tree.clock.is_spinning(), processes }
    }

    /// Ends an overdue server with EOF, then SIGTERM, then SIGKILL, each with a grace.
    fn escalate(&mut self) -> Progress {
        if self.stdin.is_open() {
            self.escalate_to_eof()?;
            let excused = &self.plan.allow_process;
            self.wait(Self::exit_deadline, |session| session.has_exited() && session.tree.is_down_to(excused))?;
        }
        for force in [Force::Term, Force::Kill] {
            if !self.has_exited() || self.may_outlive_its_launcher() {
                let signal = self.record_escalation(force);
                self.tree.signal_group(signal);
                self.await_the_group()?;
            }
        }
        Ok(())
    }

    fn escalate_to_eof(&mut self) -> Progress {
        self.recorder.record(EventKind::Escalated(EscalationStep::CloseStdin));
        self.stdin.end(&mut self.recorder)?;
        self.leeway = Duration::ZERO;
        self.restart_the_grace();
        Ok(())
    }

    /// Returns the signal to send.
    pub fn record_escalation(&mut self, force: Force) -> SignalName {
        let (step, signal) = match force {
            Force::Term => (EscalationStep::Terminate, SignalName::Term),
            Force::Kill => (EscalationStep::Kill, SignalName::Kill),
        };
        self.recorder.record(EventKind::Escalated(step));
        self.recorder.ignore_output();
        signal
    }

    /// Ends a trial that cannot be judged. Errors are ignored, because the sweep follows in any case.
    pub fn abandon(&mut self, why: Abandoned) {
        let _ = self.read_outputs();
        let is_urgent = matches!(why, Abandoned::Interrupted | Abandoned::ParentSignalled | Abandoned::Harness(_));
        self.recorder.record(EventKind::Abandoned(why));
        if !is_urgent {
            let _ = self.request_exit();
        }
        let _ = self.force_exit();
        // A server that stays behind its launcher must not be spared as a daemon.
        self.tree.signal_group(SignalName::Kill);
    }

    /// Sends EOF and gives the server its grace, since a signal could leave a lock file behind.
    fn request_exit(&mut self) -> Progress {
        self.set_frozen(false)?;
        self.escalate_to_eof()?;
        self.pump_for(self.plan.grace, |session| session.has_exited())
    }

    /// Sends EOF and SIGTERM, and waits briefly even if the checker has gone.
    fn force_exit(&mut self) -> Progress {
        self.lifeline.ignore();
        self.stdin.end(&mut self.recorder)?;
        self.tree.signal(Target::Group, SignalName::Term);
        self.set_frozen(false)?;
        self.pump_for(LAST_CHANCE, |session| !session.tree.has_its_group())
    }
}
