//! Remembers the last copy that started, so that a server which no longer starts is charged to the right ending.

use crate::driver::Plan;
use crate::model::{History, Scenario};
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

/// Only a copy that ran alone is remembered: beside others, any of them could have done the damage.
#[derive(Default)]
pub struct LastLife {
    running: Cell<usize>,
    starts: Cell<usize>,
    life: RefCell<Option<Life>>,
}

pub struct Life {
    pub scenario: Scenario,
    pub revision: String,
    pub history: History,
    /// How each silent start since then ended.
    followers: BTreeSet<String>,
}

/// A copy that is running.
pub struct Start<'a> {
    of: &'a LastLife,
    /// Which start it was, if no other copy was running then.
    alone_as: Option<usize>,
    has_ended: bool,
}

impl LastLife {
    pub fn start(&self) -> Start<'_> {
        self.starts.set(self.starts.get() + 1);
        let is_alone = self.running.replace(self.running.get() + 1) == 0;
        Start { of: self, alone_as: is_alone.then(|| self.starts.get()), has_ended: false }
    }

    /// The last copy that answered, if every start since has failed as `failed` did.
    pub fn before(&self, failed: &History) -> Option<Life> {
        self.life.take().filter(|life| life.followers.iter().all(|follower| *follower == failure(failed)))
    }
}

impl Start<'_> {
    pub fn end(mut self, plan: &Plan, history: &History) {
        self.has_ended = true;
        let mut last = self.of.life.borrow_mut();
        if history.spoke() {
            let ran_alone = self.alone_as == Some(self.of.starts.get());
            // A new copy that served is the last life, and its ending is not the scenario's.
            let is_last = !history.restart.as_ref().is_some_and(|next| next.spoke());
            *last = (ran_alone && is_last).then(|| Life {
                scenario: plan.scenario.clone(),
                revision: plan.catalog.dialect.revision.clone(),
                history: history.clone(),
                followers: BTreeSet::new(),
            });
        } else if let Some(life) = &mut *last {
            life.followers.insert(failure(history));
        }
    }
}

impl Drop for Start<'_> {
    fn drop(&mut self) {
        self.of.running.set(self.of.running.get() - 1);
        // Nothing is known of a copy that was given up.
        if !self.has_ended {
            self.of.life.take();
        }
    }
}

/// The status and last words of a start that failed, without its pids and times.
fn failure(history: &History) -> String {
    let words = history.stderr.lines().last().unwrap_or_default().replace(|c: char| c.is_ascii_digit(), "");
    format!("{:?} {words}", history.own_exit().map(|exit| exit.status))
}
