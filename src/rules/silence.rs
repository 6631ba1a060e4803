//! Names the silence of the host, real or skipped, that came before a violation.

use super::trial::Trial;
use crate::model::{EventKind, Reason, roughly, select};
use std::time::Duration;

const WORTH_NAMING: Duration = Duration::from_millis(500);

/// A sentence with a space before it, or nothing if the host had been talking. `position` is that of the exit, the stray
/// output or the unanswered request.
pub fn before(trial: &Trial, position: usize) -> String {
    let (earlier, at) = (&trial.history.events[..position], trial.history.events[position].at);
    let skipped = select!(trial.history.events, (_, EventKind::Skipped(skipped)) => skipped).next();
    if let Some(skipped) = skipped.filter(|_| earlier.iter().any(|event| event.kind == EventKind::Skipping)) {
        let timer = skipped.timer.as_ref().map_or(String::new(), |Reason { what, at }| {
            format!(" The last to fire was {what}{}.", at.as_ref().map_or(String::new(), |at| format!(", set at {at}")))
        });
        let when = if skipped.timer.is_some() { "after" } else { "within" };
        return format!(
            " That came {when} {} of silence, which halfclose skipped by moving its clocks on.{timer}",
            roughly(skipped.silence)
        );
    }
    let last_traffic = select!(earlier, (at, EventKind::Sent(_) | EventKind::Answered(_)) => at).next_back();
    match last_traffic.map(|last| at - last).filter(|silence| *silence >= WORTH_NAMING) {
        Some(silence) if trial.faults_before(position).is_empty() => {
            format!(" That came after {} of silence from the host.", roughly(silence))
        }
        _ => String::new(),
    }
}
