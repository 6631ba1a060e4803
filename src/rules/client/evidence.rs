//! What a client rule is given, and the questions about it that several rules ask.

use crate::model::{Action, Cell, ClientHistory, Ending, Observation, Played, Status};
use std::time::Duration;

/// All that a client rule may look at.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub cell: Cell,
    pub history: &'a ClientHistory,
    pub deadline: Duration,
}

impl Evidence<'_> {
    pub(super) fn position(&self, wanted: impl Fn(&Observation) -> bool) -> Option<usize> {
        self.history.events.iter().position(|(_, seen)| wanted(seen))
    }

    /// `None` if the client never exited.
    pub(super) fn status(&self) -> Option<Status> {
        self.history.events.iter().find_map(|(_, seen)| match seen {
            Observation::Exited { status, .. } => Some(*status),
            _ => None,
        })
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
