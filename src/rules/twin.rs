//! Twin trials, which tell an exit that a fault caused from one that a timer would have brought anyway.

use super::coexists;
use crate::model::{EventKind, History, Pause, Scenario, Step, millis, select};

/// If the server left after a fault that no stream shows, the same scenario with a longer wait in that fault's place.
pub fn twin(scenario: &Scenario, history: &History) -> Option<Scenario> {
    let (at, fault) = select!(history.events, (at, kind) if kind.fault().is_some() => (at, kind)).next()?;
    let step = match fault {
        EventKind::ParentKilled => Step::KillParent {},
        EventKind::SecondCopyStarted if coexists::was_displaced(history) => Step::SecondCopy {},
        _ => return None,
    };
    let lasted = millis(history.own_exit().filter(|_| history.overdue().is_none())?.at.saturating_sub(at));
    let before = scenario.steps.iter().copied().take_while(|other| *other != step);
    let steps = before.chain([Step::Wait { pause: Pause::millis(lasted * 5 / 4 + 500) }]).collect();
    Some(Scenario { steps, ..scenario.clone() })
}
