//! Works out what ended the server, so that the rules about state blame the right fault for its files.

use super::launcher;
use super::trial::Trial;
use crate::model::{EscalationStep, EventKind, Fault, Faults, Platform, Signal};

/// The faults that ended the server. Where halfclose or a host had to end it, that signal alone is its ending.
pub fn of(trial: &Trial) -> Faults {
    let (mut faults, mut outlives_its_launcher) = (Faults::new(), false);
    let stopped = Platform::CURRENT.stop_signal().fault();
    for event in &trial.history.events {
        match &event.kind {
            // The server has gone, so any later signal is for its orphans.
            EventKind::Exited { .. } if trial.launcher().is_none() => break,
            EventKind::Escalated(EscalationStep::Kill) | EventKind::Signalled { signal: Signal::Kill, .. } => {
                return [Fault::Sigkill].into();
            }
            EventKind::Escalated(EscalationStep::CloseStdin) => faults.extend([Fault::Eof]),
            EventKind::Escalated(EscalationStep::Terminate) => faults = [stopped].into(),
            EventKind::Escalated(EscalationStep::TerminateDescendants) if trial.launcher().is_some() => {
                faults = [stopped].into();
            }
            EventKind::LeftBehind(left) => {
                outlives_its_launcher =
                    left.processes.iter().any(|it| launcher::leads_to_the_server(trial.baseline, it));
            }
            EventKind::TerminatedLeftovers { in_time } if outlives_its_launcher => {
                return [if *in_time { stopped } else { Fault::Sigkill }].into();
            }
            other => faults.extend(other.fault()),
        }
    }
    faults
}
