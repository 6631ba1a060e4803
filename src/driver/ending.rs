//! What follows the last step: the server's exit, its descendants' exits, or the ladder.

use super::trial::{Progress, Trial};
use crate::model::{EscalationStep, EventKind, Lingering, Process, SignalName, Stream, Target};
use std::time::{Duration, Instant};

/// What a server gets to clean up in when its trial is given up or halfclose is stopped.
const LAST_CHANCE: Duration = Duration::from_millis(500);

impl Trial<'_> {
    pub fn see_it_out(&mut self) -> Progress {
        self.set_stalled(Stream::Stdout, false);
        self.set_stalled(Stream::Stderr, false);
        if !self.is_over() && !self.ended && !self.closing {
            self.wait_for_answers()?;
        }
        if !self.is_over() && (!self.ended || self.closing) {
            self.close_stdin()?;
        }

        let began = Instant::now();
        if !self.wait(Self::deadline, |trial| trial.family.server.is_none())? {
            self.record_overdue(began);
            self.climb_the_ladder()?;
        } else if !self.sees_descendants_leave()? && self.outbox.is_open() {
            self.first_rung()?;
            self.sees_descendants_leave()?;
        }
        self.catch_up()?;
        self.survey_descendants();
        Ok(())
    }

    pub fn record_overdue(&mut self, since: Instant) {
        self.sample();
        let lingering = self.lingering(since, self.family.everyone());
        self.recorder.record(EventKind::Overdue(lingering));
    }

    fn sees_descendants_leave(&mut self) -> Progress<bool> {
        let (began, excused) = (Instant::now(), &self.plan.allow_process);
        if self.wait(|trial| trial.deadlines().orphans(), |trial| trial.family.is_down_to(excused))? {
            return Ok(true);
        }
        self.sample();
        let lingering = self.lingering(began, self.family.tops(excused));
        // The last one may have left in this instant.
        self.catch_up()?;
        if !self.family.empty {
            self.recorder.record(EventKind::LeftBehind(lingering));
        }
        Ok(self.family.empty)
    }

    fn lingering(&mut self, since: Instant, mut processes: Vec<Process>) -> Lingering {
        // A chain that keeps forking and exiting is gone from each place where we look.
        if processes.is_empty() {
            processes.push(Process { pid: 0, name: "unknown".into(), command: "too short-lived to be read".into() });
        }
        let processes = processes.into_iter().map(|process| self.recorder.quote_process(process)).collect();
        let charged = self.clock.charged.saturating_sub(self.anchor.max(self.conversation.last_answer));
        Lingering { charged, wall: since.elapsed().max(charged), spinning: self.clock.is_spinning(), processes }
    }

    fn first_rung(&mut self) -> Progress {
        self.recorder.record(EventKind::Escalated(EscalationStep::CloseStdin));
        self.outbox.end(&mut self.recorder)?;
        self.leeway = Duration::ZERO;
        self.restart_the_grace();
        Ok(())
    }

    fn climb_the_ladder(&mut self) -> Progress {
        if self.outbox.is_open() {
            self.first_rung()?;
            self.wait(Self::deadline, |trial| {
                trial.family.server.is_none() && trial.family.is_down_to(&trial.plan.allow_process)
            })?;
        }
        for (rung, signal) in [(EscalationStep::Terminate, SignalName::Term), (EscalationStep::Kill, SignalName::Kill)]
        {
            if self.family.server.is_some() {
                // What our own signals make it print is no evidence.
                self.recorder.record(EventKind::Escalated(rung));
                self.recorder.ignore_output();
                self.family.signal(Target::Group, signal);
                let deadline = self.clock.charged + self.plan.grace;
                self.wait(|_| deadline, |trial| trial.family.server.is_none())?;
            }
        }
        Ok(())
    }

    /// Gives a server that cannot be judged its grace, since SIGKILL could leave a lock file behind.
    pub fn dismiss(&mut self) -> Progress {
        self.set_frozen(false)?;
        self.first_rung()?;
        self.await_the_exit(self.plan.grace)
    }

    pub fn hurry_out(&mut self) -> Progress {
        self.hurrying = true;
        self.outbox.end(&mut self.recorder)?;
        self.family.signal(Target::Group, SignalName::Term);
        self.set_frozen(false)?;
        self.await_the_exit(LAST_CHANCE)
    }

    fn await_the_exit(&mut self, limit: Duration) -> Progress {
        let began = Instant::now();
        while let Some(left) = limit.checked_sub(began.elapsed()).filter(|_| self.family.server.is_some()) {
            self.pump(left)?;
        }
        Ok(())
    }
}
