//! The fix for a hang whose cause is known. Each goes through the server's own cleanup, and breaks no other rule.

use super::violation::Violation;
use super::{deadline, exit_on_eof, exit_on_host_death, exit_on_request, exit_on_signal, keeps_serving, rests};
use crate::model::{Diagnosis, Fix, FixKind, Obstacle, Symptom};
use itertools::Itertools;

/// How every fix ends that has the server handle a signal. Exiting 0 after SIGINT would earn advice.
const LEAVE_BY_THE_SIGNAL: &str = "then exit with 128 plus the signal's number";

/// What a diagnosis has to explain. `None` if the violation is no hang, or names its cause already.
pub fn symptom(violation: &Violation) -> Option<Symptom> {
    let deadlines =
        [exit_on_eof::RULE.id, exit_on_host_death::RULE.id, exit_on_request::RULE.id, exit_on_signal::RULE.id];
    match violation.rule {
        _ if violation.signature == exit_on_signal::AS_PID_1 => None,
        rule if deadlines.contains(&rule) => Some(Symptom::Stays),
        rule if rule == keeps_serving::RULE.id && violation.fix.kind != FixKind::IsolateChildStdin => {
            Some(Symptom::Silent)
        }
        rule if rule == rests::RULE.id => Some(Symptom::Restless),
        _ => None,
    }
}

/// `None` leaves the rule's own fix in place.
pub fn remedy(violation: &Violation, diagnosis: &Diagnosis) -> Option<Fix> {
    let obstacles = || diagnosis.obstacles.iter().copied();
    if let Some(fix) = obstacles().find_map(|obstacle| whole_fix(obstacle, diagnosis.symptom)) {
        return Some(fix);
    }
    let is_at_eof = [exit_on_eof::RULE.id, exit_on_host_death::RULE.id].contains(&violation.rule);
    if is_at_eof && obstacles().all_equal_value() == Ok(Obstacle::Interval) {
        return Some(FixKind::UnrefTimers.worded(
            "call unref() on each timer, and ref() while a call waits for it. Run the server's cleanup on beforeExit, \
             saving what the timers would have. Node then exits by itself once its work is done",
        ));
    }
    let steps = obstacles().filter_map(cleanup_step).unique().join("; ");
    if violation.rule == exit_on_signal::RULE.id && obstacles().contains(&Obstacle::Handler) {
        let handler = "the server's handler runs, but never ends it. Have it finish running writes and clean up";
        return Some(FixKind::Usual.worded(format!("{handler}, {LEAVE_BY_THE_SIGNAL}")));
    }
    if diagnosis.symptom != Symptom::Stays || steps.is_empty() {
        return None;
    }
    let ending = match violation.rule {
        rule if rule == exit_on_signal::RULE.id => {
            format!("on the signal, finish running writes, run the server's cleanup, {LEAVE_BY_THE_SIGNAL}")
        }
        rule if rule == exit_on_request::RULE.id => {
            "on the exit notification, run the server's cleanup, then exit with 0 after shutdown, otherwise 1".into()
        }
        _ => "when stdin ends, finish the replies that are owed and run the server's cleanup".into(),
    };
    Some(violation.fix.kind.worded(format!("{ending}. In the cleanup, {steps}")))
}

/// For a cause that no cleanup can mend.
fn whole_fix(obstacle: Obstacle, symptom: Symptom) -> Option<Fix> {
    Some(match obstacle {
        Obstacle::SpinOnFailedWrite => FixKind::StopSpinning.worded(deadline::NEVER_RETRY_A_WRITE),
        Obstacle::SpinOnEmptyRead => FixKind::StopSpinning.worded(
            "take a read of zero bytes as the end of stdin: leave the read loop, finish the replies that are owed, and \
             run the server's cleanup",
        ),
        Obstacle::ChildOnStdin => FixKind::IsolateChildStdin.worded(keeps_serving::OWN_STDIN),
        Obstacle::HeldStdin => {
            FixKind::ReleaseStdin.worded("close that process's copy of the server's stdin when the host's input ends")
        }
        Obstacle::Child if symptom == Symptom::Silent => FixKind::TimeOutChild
            .worded("find out what the child waits for, such as a prompt, or a full pipe that nobody reads"),
        _ => return None,
    })
}

fn cleanup_step(obstacle: Obstacle) -> Option<&'static str> {
    Some(match obstacle {
        Obstacle::Timer | Obstacle::Interval => "clear each timer, or close the dependency that started it",
        Obstacle::Child => "end each child and wait for it",
        Obstacle::Handle => "close each socket, watcher or worker",
        Obstacle::Thread => "tell each thread to stop, or shut down its pool, and wait for it",
        Obstacle::Wait => "end the wait that is named above",
        Obstacle::StdinRead => "cancel the read of stdin, or leave it to a thread that nothing waits for",
        _ => return None,
    })
}
