//! The words for a server that misses its deadline, and yet leaves by itself.

use crate::model::*;
use itertools::Itertools;
use std::time::Duration;

/// The sentences that follow the message of such a hang. `cases` has those of the real hosts.
pub fn slowness(took: Duration, protocol: Protocol, cases: &[Case]) -> String {
    let hosts_that_send = |force| {
        let cases =
            cases.iter().filter(|case| case.applies_to(protocol) && case.lacked_on(Platform::CURRENT).is_none());
        let cases = cases.filter(|case| harshest_within(&case.scenario, took) == Some(force));
        Some(cases.flat_map(Case::hosts).sorted().dedup().join(", ")).filter(|hosts| !hosts.is_empty())
    };
    let killers = hosts_that_send(Force::Kill).map(|hosts| format!(" These hosts would kill it before that: {hosts}."));
    let others = hosts_that_send(Force::Term).map(|hosts| format!(" These would send it SIGTERM: {hosts}."));
    format!(
        " Given time, it leaves by itself after {}.{}{}",
        seconds(took),
        killers.unwrap_or_default(),
        others.unwrap_or_default()
    )
}

/// The last signal of a host's escalation that comes within a time.
fn harshest_within(scenario: &Scenario, time: Duration) -> Option<Force> {
    let (mut waited, mut harshest) = (Duration::ZERO, None);
    for step in &scenario.steps {
        if let Step::Escalate { after: Pause::Fixed(after), signal, .. } = step {
            waited += *after;
            harshest = if waited < time { Some(*signal) } else { harshest };
        }
    }
    harshest
}

pub fn fix_for_slowness(took: Duration) -> Fix {
    let grace = took.as_secs() + 1;
    FixKind::LeaveSooner
        .worded(format!("shorten the cleanup, and save data first in it. If it needs this long, pass --grace {grace}s"))
}
