//! How likely an ending is to strand a lock or a half-written file, which could keep the next copy from starting.

use super::runner::Subject;
use crate::model::{Fault, Force, Pause, Scenario, Step};
use crate::rules;
use std::time::Duration;

/// From the gentlest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    /// It ends as the control run did.
    Orderly,
    /// SIGINT or SIGTERM, for which most servers that keep state have a handler.
    Signalled,
    /// An ending that few servers think of.
    Abrupt,
    /// A signal for which a server is not expected to have a handler: SIGHUP, or one that comes during start-up.
    Unhandled,
    /// SIGKILL, before the server has had its grace or a signal that it could act on.
    Killed,
}

impl Risk {
    pub const ALL: [Self; 5] = [Self::Orderly, Self::Signalled, Self::Abrupt, Self::Unhandled, Self::Killed];

    pub fn of(scenario: &Scenario, subject: &Subject) -> Self {
        let of_fault = |fault| match fault {
            Fault::Eof | Fault::ExitRequest => Self::Orderly,
            Fault::Sigint | Fault::Sigterm if scenario.awaits_handshake() => Self::Signalled,
            Fault::Sigkill => Self::Killed,
            _ if fault.is_signal() => Self::Unhandled,
            _ => Self::Abrupt,
        };
        let escalates = scenario.steps.iter().any(|step| matches!(step, Step::Escalate { .. }));
        let least = match scenario.pid_namespace {
            // From in there, the live owner of a lock looks dead.
            Some(_) => Self::Unhandled,
            None if escalates => Self::Signalled,
            None => Self::Orderly,
        };
        let worst = scenario.faults().into_iter().map(of_fault).fold(least, Self::max);
        if kills_too_soon(scenario, subject) { Self::Killed } else { worst }
    }
}

fn kills_too_soon(scenario: &Scenario, subject: &Subject) -> bool {
    let (mut waited, mut was_signalled) = (Duration::ZERO, false);
    for step in &scenario.steps {
        was_signalled |= step.fault().is_some_and(|fault| fault.is_signal());
        let Step::Escalate { after, signal, .. } = step else { continue };
        waited += if let Pause::Fixed(after) = after { *after } else { Duration::ZERO };
        if *signal == Force::Kill {
            let stays = !was_signalled && subject.baseline.exit.is_none();
            return stays || waited < subject.grace || rules::kills_outright(scenario);
        }
        was_signalled = true;
    }
    false
}
