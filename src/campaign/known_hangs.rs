//! Spares generated runs the wait for a hang that is established.
//!
//! A hang is *known* for a set of faults once two trials with just those have sat out their whole grace, and none has
//! exited. A later generated run with the same faults then waits only briefly for a server that owes no answer. If it
//! shows anything else, it runs again with the whole grace. A case always gets the whole grace, because a short wait
//! would hide a late crash, and would record the hang for a case that does not have it.

use super::subject::{Run, Subject};
use super::trial::{Reason, Trial};
use crate::model::{Faults, Step};
use crate::rules::Violation;
use std::cell::RefCell;
use std::collections::BTreeMap;

const WHOLE_WAITS: usize = 2;
/// A server can break a rule in a new way every time.
const MOST_VIOLATIONS: usize = 20;

#[derive(Default)]
pub struct KnownHangs(RefCell<BTreeMap<Faults, Record>>);

/// What the trials with one set of faults have shown, given the whole grace.
#[derive(Default)]
struct Record {
    hangs: usize,
    has_exited: bool,
    /// One of each kind, from the trials that hung.
    violations: Vec<Violation>,
}

impl Record {
    fn has(&self, other: &Violation) -> bool {
        self.violations
            .iter()
            .any(|it| it.has_the_cause_of(other) && it.faults == other.faults && it.level >= other.level)
    }
}

impl KnownHangs {
    /// Takes note of a trial that had the whole grace, or exited within less.
    pub fn learn(&self, trial: &Trial, Run { history, judgement }: &Run) {
        if !only_awaits_the_exit(trial) || history.abandoned().is_some() {
            return;
        }
        let mut records = self.0.borrow_mut();
        let record = records.entry(trial.scenario.faults()).or_default();
        if history.overdue().is_none() {
            record.has_exited = true;
        } else if record.violations.len() < MOST_VIOLATIONS {
            record.hangs += 1;
            let new = Vec::from_iter(judgement.violations.iter().filter(|it| !record.has(it)).cloned());
            record.violations.extend(new);
        }
    }

    /// The trial's subject with a short wait for its exit, if the trial is expected to show a known hang.
    pub fn impatient_subject(&self, trial: &Trial) -> Option<Subject> {
        let is_known = |record: &Record| record.hangs >= WHOLE_WAITS && !record.has_exited;
        let is_one_of_many = matches!(trial.reason, Reason::Generated) && only_awaits_the_exit(trial);
        (is_one_of_many && self.0.borrow().get(&trial.scenario.faults()).is_some_and(is_known)).then(|| {
            let mut subject = Subject::clone(&trial.subject);
            subject.baseline.is_known_to_hang = true;
            subject
        })
    }

    /// Whether a trial with the short wait stands: it met its deadline, or showed only what is known.
    pub fn explain(&self, trial: &Trial, run: &Run) -> bool {
        let is_all_known = |record: &Record| run.judgement.violations.iter().all(|it| record.has(it));
        run.history.overdue().is_none() || self.0.borrow().get(&trial.scenario.faults()).is_some_and(is_all_known)
    }
}

/// Whether nothing else rests on the length of the wait, as a host's row and the server's stored data do.
fn only_awaits_the_exit(Trial { scenario, subject, hosts, .. }: &Trial) -> bool {
    let has_its_own_wait =
        scenario.steps.iter().any(|step| matches!(step, Step::Escalate { .. } | Step::KillParent {}));
    let is_about_data = scenario.restarts() || subject.baseline.store.is_some();
    scenario.awaits_handshake() && hosts.is_empty() && !has_its_own_wait && !is_about_data
}
