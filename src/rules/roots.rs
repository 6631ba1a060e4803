//! Which findings have one root, so that a report tells them once.

use super::{exit_on_eof, exit_on_host_death, exit_on_request, exit_on_signal, no_crash, no_orphans};
use crate::model::{Finding, Mark, RuleId};

/// A dead host sends EOF, so a server that ignores EOF breaks both rules.
const ENDS_OF_INPUT: [RuleId; 2] = [exit_on_eof::RULE.id, exit_on_host_death::RULE.id];
const ORDERS_TO_LEAVE: [RuleId; 2] = [exit_on_request::RULE.id, exit_on_signal::RULE.id];

/// Gives each finding the `cause` of the first one that it shares a root with.
pub fn name_causes(findings: &mut [Finding]) {
    for index in 0..findings.len() {
        let (earlier, found) = (&findings[..index], &findings[index]);
        let known = earlier.iter().find(|other| share_a_root(other, found)).map(|other| other.cause.clone());
        findings[index].cause = known.unwrap_or_else(|| format!("{} {}", found.id, found.signature));
    }
}

fn share_a_root(one: &Finding, other: &Finding) -> bool {
    let both = |wanted: fn(&Finding) -> bool| wanted(one) && wanted(other);
    if one.signature != other.signature {
        return false;
    }
    if both(|found| ENDS_OF_INPUT.contains(&found.rule) || ORDERS_TO_LEAVE.contains(&found.rule)) {
        let place = |found: &Finding| found.why.first()?.at.clone();
        return match place(one).zip(place(other)) {
            Some((one, other)) => one == other,
            None => one.rule == other.rule || both(|found| ENDS_OF_INPUT.contains(&found.rule)),
        };
    }
    match one.rule {
        _ if one.rule != other.rule => false,
        rule if rule == no_orphans::RULE.id => true,
        // Two deaths by one signal can have any two causes. Two equal traces cannot.
        rule if rule == no_crash::RULE.id => {
            both(|found| found.timeline.iter().any(|moment| moment.mark == Some(Mark::Trouble)))
        }
        _ => one.fix.kind == other.fix.kind,
    }
}
