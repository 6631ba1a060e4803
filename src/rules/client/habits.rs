//! What a client's other cells have shown of it, which a rule needs in order to judge this one fairly.

use crate::model::{Action, Cell, ClientHistory, Flaw, HANDSHAKE, Instance, Observation, ServerFailure, is_work};
use std::time::Duration;

/// A request within this time of another was sent beside it, and not in its place.
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Habits {
    /// It does not exit even when all goes well, so its staying says nothing of a request.
    pub stays: bool,
    /// It stays on purpose: it keeps its server, or has had several sessions. One that ends its only session and then
    /// stays has hung.
    pub is_a_host: bool,
    /// How many copies it starts when all goes well.
    pub copies: usize,
    /// It uses some of those side by side.
    pub overlaps: bool,
    /// What it writes to stdin even when all goes well.
    pub flaws: Vec<Flaw>,
    /// How long it took to react in each cell in which the server failed. Where that was silence, this is its timeout.
    pub waits: Vec<(Cell, Duration)>,
    /// It fell back to `initialize` when its probe failed, in some cell.
    pub falls_back: bool,
}

impl Habits {
    pub fn of<'a>(plain: &ClientHistory, cells: impl Iterator<Item = (Cell, &'a ClientHistory)> + Clone) -> Self {
        let copies = plain.copies();
        let sessions: Vec<&Instance> = copies.iter().filter(|copy| copy.asked.is_some()).collect();
        let stays = plain.time_of(|seen| matches!(seen, Observation::Exited { .. })).is_none();
        let overlap = |pair: &[Instance]| pair[0].stopped.is_none_or(|stopped| stopped > pair[1].started);
        let mut failed = cells.filter(|(cell, _)| cell.failure.is_some());
        Self {
            stays,
            is_a_host: stays && (sessions.len() > 1 || copies.iter().any(|copy| copy.stopped.is_none())),
            copies: copies.len(),
            overlaps: copies.windows(2).any(overlap),
            flaws: flaws(plain).map(|(flaw, _)| flaw).collect(),
            waits: failed.clone().filter_map(|(cell, history)| Some((cell, time_to_react(history)?))).collect(),
            falls_back: failed
                .any(|(cell, it)| cell.failure.is_some_and(ServerFailure::is_legacy) && has_fallen_back(it)),
        }
    }
}

pub(super) fn flaws(history: &ClientHistory) -> impl Iterator<Item = (Flaw, &str)> {
    history.actions().filter_map(|(.., action)| match action {
        Action::Flawed { flaw, text } => Some((*flaw, text.as_str())),
        _ => None,
    })
}

/// Whether `initialize` followed a request of MCP 2026-07-28.
pub(super) fn has_fallen_back(history: &ClientHistory) -> bool {
    history.requests().skip_while(|(.., is_modern)| !is_modern).any(|(_, _, method, _)| method == HANDSHAKE)
}

/// The method of the request at which the server first failed.
pub(super) fn failed_method(history: &ClientHistory) -> Option<&str> {
    history.actions().find_map(|(.., action)| match action {
        Action::Failing { method } => method.as_deref(),
        _ => None,
    })
}

/// The time from the server's failure to the first sign that the client has stopped waiting for that request.
pub(super) fn time_to_react(history: &ClientHistory) -> Option<Duration> {
    let failed = history.time_of(|seen| matches!(seen, Observation::Played(_, Action::Failing { .. })))?;
    let is_a_reaction = |seen: &Observation| match seen {
        Observation::Played(_, Action::Started { .. } | Action::Cancelled { .. }) | Observation::Exited { .. } => true,
        Observation::Played(_, action) => action.is_a_stop(),
        _ => false,
    };
    let reaction = history.events.iter().find(|(at, seen)| *at > failed && is_a_reaction(seen)).map(|(at, _)| *at);
    reaction.into_iter().chain(next_request(history)).min().map(|at| at - failed)
}

/// When the client went on with other work, or the same again, on the copy that had failed.
pub(super) fn next_request(history: &ClientHistory) -> Option<Duration> {
    let (failed, copy, _) = history.actions().find(|(.., action)| matches!(action, Action::Failing { .. }))?;
    let mut later = history.requests().filter(|(at, who, ..)| *who == copy && *at > failed + SHORTEST_TIMEOUT);
    later.find(|(_, _, method, _)| is_work(method) || Some(*method) == failed_method(history)).map(|(at, ..)| at)
}
