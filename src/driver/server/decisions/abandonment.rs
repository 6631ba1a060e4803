//! Ends a trial that cannot be judged: it asks the server to exit, then forces it, then kills its group.

use super::policy::{Action, Limit, Outcome, Policy, Seen, Until};
use crate::driver::spec::Spec;
use crate::model::{Abandoned, SignalName};
use std::collections::VecDeque;
use std::time::Duration;

/// What a server gets to clean up in when its trial is given up or halfclose is stopped.
const LAST_CHANCE: Duration = Duration::from_millis(500);

pub struct Abandonment {
    /// Each attempt is a list of actions. An error ends only that attempt, because the next is needed all the more.
    attempts: VecDeque<VecDeque<Action>>,
}

impl Abandonment {
    pub fn new(spec: &Spec, why: &Abandoned) -> Self {
        let mut attempts = VecDeque::new();
        if !matches!(why, Abandoned::Interrupted | Abandoned::ParentSignalled | Abandoned::Harness(_)) {
            // EOF and the grace come first, since a signal could leave a lock file behind.
            let wait = Action::Await(Until::Exited, Limit::Wall(spec.grace));
            attempts.push_back([Action::Unfreeze, Action::EscalateToEof, wait].into());
        }
        // In a trial on the user's real files, `Patience` sends the signals afterwards.
        if spec.signals_after.is_none() {
            let wait = Action::Await(Until::GroupGone, Limit::Wall(LAST_CHANCE));
            attempts.push_back(
                [Action::IgnoreTheChecker, Action::EndStdin, Action::TerminateLivingServer, Action::Unfreeze, wait]
                    .into(),
            );
            // A server that stays behind its launcher must not be spared as a daemon.
            attempts.push_back([Action::SignalGroup(SignalName::Kill)].into());
        }
        Self { attempts }
    }
}

impl Policy for Abandonment {
    fn next(&mut self, seen: &Seen) -> Option<Action> {
        if seen.last_action == Outcome::Failed || self.attempts.front()?.is_empty() {
            self.attempts.pop_front();
        }
        self.attempts.front_mut()?.pop_front()
    }
}
