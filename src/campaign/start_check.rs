//! Keeps dead starts out of the evidence.
//!
//! A server that cannot start, as after a stranded lock, exits at once, which looks like a prompt exit. So a trial in
//! which the server said nothing is held back until a later start shows that the server still works.

use super::discover::probes;
use super::runner::{Company, Runner};
use super::subject::{Run, Subject};
use super::trial::Trial;
use crate::model::History;
use std::cell::{Cell, OnceCell, RefCell};

/// A trial that has run, and its place among the starts and ends of others.
pub struct Attempt {
    pub trial: Trial,
    pub run: Run,
    pub began: usize,
    pub ended: usize,
}

#[derive(Default)]
pub struct StartCheck {
    ticks: Cell<usize>,
    held_back: RefCell<Vec<Attempt>>,
    /// The last trial in which the server answered.
    last_alive: RefCell<Option<Trial>>,
    /// The start that showed that the server no longer works.
    failed: OnceCell<History>,
}

impl StartCheck {
    /// A number that is higher each time.
    pub fn tick(&self) -> usize {
        self.ticks.replace(self.ticks.get() + 1)
    }

    pub fn has_failed(&self) -> bool {
        self.failed.get().is_some()
    }

    /// Returns the trials that are now known to be real ones.
    pub fn admit(&self, attempt: Attempt) -> Vec<Attempt> {
        let mut held_back = self.held_back.borrow_mut();
        if !attempt.run.history.spoke() {
            held_back.push(attempt);
            return Vec::new();
        }
        self.last_alive.replace(Some(attempt.trial.clone()));
        let mut admitted: Vec<_> = held_back.extract_if(.., |held| held.ended < attempt.began).collect();
        admitted.push(attempt);
        admitted
    }

    /// Starts the server alone, to see whether it still works.
    pub async fn probe(&self, runner: &Runner<'_>, subject: &Subject) {
        let _permit = runner.permit(Company::Alone).await;
        if !self.has_failed()
            && let Some(history) = probes::failed_start(runner, subject).await
        {
            self.failed.get_or_init(|| history);
        }
    }

    /// Returns the trials that are still held back, or the failed start that stops the run. `may_strand` asks for a
    /// probe even if none is held back.
    pub async fn finish(&self, runner: &Runner<'_>, may_strand: bool) -> Result<Vec<Attempt>, History> {
        let held = self.held_back.borrow().last().map(|held| held.trial.subject.clone());
        let last = self.last_alive.borrow().as_ref().filter(|_| may_strand).map(|last| last.subject.clone());
        // No sealed trial can break the next, so any start that worked speaks for all.
        let is_proven = runner.is_sealed() && self.last_alive.borrow().is_some();
        if let Some(subject) = held.or(last).filter(|_| !is_proven) {
            self.probe(runner, &subject).await;
        }
        self.failed.get().cloned().map_or(Ok(self.held_back.take()), Err)
    }
}
