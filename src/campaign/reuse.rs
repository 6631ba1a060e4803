//! Answers a case from another case's history, where its own trial would do exactly the same to the server.
//!
//! Two cases that differ only in what follows the server's exit are one trial, if the server exits before they part.

use super::executor::Start;
use super::subject::Run;
use super::trial::Trial;
use crate::model::{EventKind, History, Pause, Scenario, Step, TrialId, select};
use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, OwnedMutexGuard};

/// The events of a trial that broke no rule. It is locked while the trial runs.
type Record = Mutex<Option<History>>;

/// The cases that have begun.
#[derive(Default)]
pub struct Histories(RefCell<Vec<(Trial, Arc<Record>)>>);

/// Another trial, and the events that answer a case.
pub struct Answer {
    pub by: TrialId,
    pub history: History,
}

/// Where a running case leaves its history. Cases that it may answer wait until this is dropped.
pub struct Slot(Option<OwnedMutexGuard<Option<History>>>);

impl Histories {
    /// Gives a slot if the case has to run after all.
    pub async fn answer(&self, case: &Trial) -> Result<Answer, Slot> {
        if case.id.case_name().is_none() || case.id.repeat.is_some() {
            return Err(Slot(None));
        }
        let earlier = self.0.borrow().iter().find(|(other, _)| may_answer(other, case)).cloned();
        let Some((other, record)) = earlier else {
            let record = Arc::<Record>::default();
            self.0.borrow_mut().push((case.clone(), record.clone()));
            return Err(Slot(record.try_lock_owned().ok()));
        };
        // A server that stays would make the two sit out their timeouts one after the other.
        let history = match case.subject.baseline.exit {
            Some(_) => record.lock().await.clone(),
            None => record.try_lock().ok().and_then(|history| history.clone()),
        };
        let history = history.filter(|history| !history.is_warm || case.start() == Start::Warm);
        // A case that parts from the other one goes on with a signal, which has to meet the launcher.
        let history = history
            .filter(|history| !history.is_direct || (case.hosts.is_empty() && split(&case.scenario).1.is_empty()));
        let history = history.filter(|history| ended_before_they_part(history, &case.scenario));
        history.map(|history| Answer { by: other.id, history }).ok_or(Slot(None))
    }
}

impl Slot {
    /// Only a clean trial answers others. After a violation, their own trials tell a race from a steady finding.
    pub fn fill(self, run: &Run) {
        let is_clean = run.history.served() && run.judgement.violations.is_empty();
        if let Some(mut record) = self.0.filter(|_| is_clean) {
            *record = Some(History {
                events: run.history.events.clone(),
                is_warm: run.history.is_warm,
                is_direct: run.history.is_direct,
                ..History::default()
            });
        }
    }
}

/// The scenario up to its ending, and the steps that only wait for the exit or follow it.
fn split(scenario: &Scenario) -> (Scenario, &[Step]) {
    let follows = |step: &&Step| matches!(step, Step::Escalate { .. } | Step::Restart {});
    let (steps, rest) =
        scenario.steps.split_at(scenario.steps.len() - scenario.steps.iter().rev().take_while(follows).count());
    (Scenario { about: String::new(), steps: steps.into(), ..scenario.clone() }, rest)
}

fn may_answer(other: &Trial, case: &Trial) -> bool {
    let ((own, own_rest), (others, others_rest)) = (split(&case.scenario), split(&other.scenario));
    let ends_it = own.steps.last().and_then(Step::fault).is_some_and(|fault| fault.ends_the_server());
    // Whoever has the very same case twice wants two tries.
    let is_a_repeat = own_rest == others_rest;
    let asks_the_same = other.subject.catalog == case.subject.catalog;
    ends_it
        && own == others
        && asks_the_same
        && !is_a_repeat
        && (other.scenario.restarts() || !case.scenario.restarts())
}

/// Whether every ordering came about, and every process was gone before either scenario's next step was due.
fn ended_before_they_part(history: &History, case: &Scenario) -> bool {
    let went_otherwise = history.events.iter().any(|event| {
        matches!(event.kind, EventKind::Escalated(_) | EventKind::Overdue(_) | EventKind::LeftBehind(_))
            || matches!(event.kind, EventKind::Ordering { reached: false, .. })
    });
    let ending = select!(history.events, (at, kind) if kind.fault().is_some() => at).next_back();
    let gone = select!(history.events, (at, EventKind::Emptied) => at).next();
    let patience = match split(case).1.first() {
        None => Duration::MAX,
        Some(Step::Escalate { after: Pause::Fixed(after), .. }) => *after,
        Some(_) => Duration::ZERO,
    };
    // These are times on the clock, which the charged time of a real wait never exceeds.
    !went_otherwise && ending.zip(gone).is_some_and(|(ending, gone)| gone.saturating_sub(ending) < patience)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{EscalationStep, Event, Stream};

    fn case(name: &str) -> Scenario {
        crate::config::built_in_cases().into_iter().find(|case| case.name == name).unwrap().scenario
    }

    fn after_eof(later: &[(u64, EventKind)]) -> History {
        let events = [&[(1000, EventKind::Closed(Stream::Stdin))], later].concat().into_iter();
        History {
            events: events.map(|(at, kind)| Event { at: Duration::from_millis(at), kind }).collect(),
            ..History::default()
        }
    }

    #[test]
    fn an_exit_answers_only_the_hosts_that_would_have_waited_for_it() {
        let answers = |history, name| ended_before_they_part(&history, &case(name));
        let gone_at = |at| after_eof(&[(at, EventKind::Emptied)]);
        assert!(answers(gone_at(1070), "as-python-sdk") && answers(gone_at(3500), "as-go-sdk"));
        assert!(!answers(gone_at(3500), "as-python-sdk"));
        assert!(!answers(after_eof(&[]), "as-go-sdk"));
        let forced = [(1100, EventKind::Escalated(EscalationStep::Terminate)), (1101, EventKind::Emptied)];
        assert!(!answers(after_eof(&forced), "as-go-sdk"));
    }
}
