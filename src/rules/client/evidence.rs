//! What a client rule is given, and the questions about it that several rules ask.

use super::habits::Habits;
use crate::model::{
    Action, Cell, ClientHistory, Ending, Faults, Instance, Level, Observation, Played, Protocol, Status,
};
use crate::rules::rule::Rule;
use crate::rules::violation::Violation;
use std::time::Duration;

/// All that a client rule may look at.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub protocol: Protocol,
    pub cell: Cell,
    pub history: &'a ClientHistory,
    pub habits: &'a Habits,
    pub grace: Duration,
    pub deadline: Duration,
}

/// A client's violation has no faults: its cell says what was done.
pub(super) fn violation(
    rule: &Rule,
    level: Level,
    signature: impl Into<String>,
    message: String,
    fix: &str,
) -> Violation {
    Violation { level, ..Violation::convention(rule, Faults::new(), signature, message, fix) }
}

impl Evidence<'_> {
    pub(super) fn position(&self, wanted: impl Fn(&Observation) -> bool) -> Option<usize> {
        self.history.events.iter().position(|(_, seen)| wanted(seen))
    }

    /// When the client exited, its status, and the charged time that its ending took.
    pub(super) fn exit(&self) -> Option<(Duration, Status, Duration)> {
        self.history.events.iter().find_map(|(at, seen)| match seen {
            Observation::Exited { status, after } => Some((*at, *status, *after)),
            _ => None,
        })
    }

    /// Whether the last request to a copy was one of MCP 2026-07-28.
    pub(super) fn is_modern(&self, copy: Played) -> bool {
        self.history.requests().filter(|(_, who, ..)| *who == copy).last().is_some_and(|(.., is_modern)| is_modern)
    }

    /// `None` if the client never exited.
    pub(super) fn status(&self) -> Option<Status> {
        self.exit().map(|(_, status, _)| status)
    }

    /// The level of what MCP asks of a client, and the other protocols leave open.
    pub(super) fn should_in_mcp(&self) -> Level {
        if self.protocol == Protocol::Mcp { Level::Should } else { Level::Convention }
    }

    /// Whether the deadline passed, and the client had most of it for what began at that time. A host that never stops
    /// opening sessions is always in the middle of one.
    pub(super) fn ran_out_since(&self, began: Duration) -> bool {
        let overdue = self.history.time_of(|seen| matches!(seen, Observation::Overdue { .. }));
        overdue.is_some_and(|overdue| overdue >= began + self.deadline.mul_f32(0.75))
    }

    /// Whether a process should have gone by the deadline. A host may keep a server until it begins to stop it.
    pub(super) fn is_due(&self, who: Played) -> bool {
        let is_its_stop = |seen: &Observation| match seen {
            Observation::Played(other, action) => other.spawn == who.spawn && action.is_a_stop(),
            _ => *seen == Observation::Gone { pid: who.spawn },
        };
        !self.habits.is_a_host || self.history.time_of(is_its_stop).is_some_and(|at| self.ran_out_since(at))
    }

    /// The first copy of the server that failed.
    pub(super) fn failed_copy(&self) -> Option<(Instance, Duration)> {
        self.history.copies().into_iter().find_map(|copy| Some((copy, copy.failed?)))
    }

    /// The copies that the client started in place of one that had failed. For a client that usually runs several
    /// side by side, only those count that go beyond its usual number.
    pub(super) fn replacements(&self, failed_at: Duration) -> Vec<Instance> {
        let later = self.history.copies().into_iter().skip(if self.habits.overlaps { self.habits.copies } else { 0 });
        later.filter(|copy| copy.started > failed_at).collect()
    }

    /// Completes a sentence about what the server did in this cell.
    pub(super) fn failure(&self) -> &'static str {
        self.cell.failure.map_or("works", |failure| failure.in_words())
    }

    pub(super) fn failed(&self) -> bool {
        self.status().is_some_and(|status| status != Status::SUCCESS)
    }

    pub(super) fn overdue(&self) -> Option<usize> {
        self.position(|seen| matches!(seen, Observation::Overdue { .. }))
    }

    pub(super) fn had_gone(&self, pid: i32, by: usize) -> bool {
        self.position(|seen| *seen == Observation::Gone { pid }).is_some_and(|gone| gone < by)
    }

    pub(super) fn started(&self) -> impl Iterator<Item = Played> {
        self.history.actions().filter(|(.., action)| matches!(action, Action::Started { .. })).map(|(_, who, _)| who)
    }

    /// The played processes that were running at that point.
    pub(super) fn running_at(&self, position: usize) -> Vec<Played> {
        self.started().filter(|who| !self.had_gone(who.pid, position)).collect()
    }

    /// Completes a sentence about the client.
    pub(super) fn occasion(&self) -> &'static str {
        match self.cell.ending {
            Ending::Close => "its own close",
            Ending::Sigint => "Ctrl-C",
            Ending::Sigterm => "SIGTERM",
            Ending::Sigkill => "SIGKILL",
            Ending::Crash => "an error response that it did not expect",
        }
    }
}
