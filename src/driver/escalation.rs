//! A real host's own ladder: wait for a time, then signal what is still there.

use super::trial::{Progress, Trial};
use crate::model::{EscalationStep, EventKind, Force, Scope, SignalName, Target};
use crate::sys::{Pid, procs};
use std::time::{Duration, Instant};

impl Trial<'_> {
    pub fn escalate(&mut self, after: Duration, force: Force, to: Scope, watch: Scope) -> Progress {
        let is_gone =
            |trial: &mut Self| trial.family.server.is_none() && (watch == Scope::Pid || !trial.family.has_its_group());
        if !self.ended {
            self.restart_the_grace();
        }
        let began = Instant::now();
        let outlasts_the_grace = self.ended && after >= self.plan.grace;
        if outlasts_the_grace && !self.wait(Self::deadline, |trial| trial.family.server.is_none())? {
            self.record_overdue(began);
        }
        let limit = self.deadlines().work_done() + after;
        self.host_content = self.host_content || self.wait(|_| limit, is_gone)?;
        if self.host_content {
            return Ok(());
        }

        let (rung, signal) = match force {
            Force::Term => (EscalationStep::Terminate, SignalName::Term),
            Force::Kill => (EscalationStep::Kill, SignalName::Kill),
        };
        self.recorder.record(EventKind::Escalated(rung));
        self.recorder.ignore_output();
        self.note_fault(true);
        match to {
            Scope::Pid => drop(self.family.signal(Target::Pid, signal)),
            Scope::Group => self.family.signal_group(signal),
            Scope::Tree => self.kill_tree()?,
        }
        Ok(())
    }

    /// Only our own children can be signalled safely, and each generation becomes that as its parents die.
    fn kill_tree(&mut self) -> Progress {
        self.family.look();
        let mut doomed: Vec<Pid> = self.family.server.into_iter().collect();
        for member in &self.family.members {
            if doomed.contains(&member.parent) {
                doomed.push(member.pid);
            }
        }
        let all_dead = |trial: &mut Self| {
            let mut children = procs::own_children();
            children.retain(|child| doomed.contains(child));
            children.iter().for_each(|child| trial.family.reaper.signal(*child, Target::Pid, SignalName::Kill));
            children.is_empty()
        };
        self.wait(Self::deadline, all_dead).map(drop)
    }
}
