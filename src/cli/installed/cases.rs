//! The few cases that show a leak under a user's own hosts.

use crate::config::{self, HostSpec};
use crate::judge::HOST_DEATH;
use crate::model::{Case, Force, Pause, Step};
use crate::rules;
use std::time::Duration;

/// It stands in for a host that has not published its own way. It follows the specification.
const USUAL_HOST: &str = "typescript-sdk";

pub fn way_of(host: &HostSpec) -> &'static str {
    host.case.unwrap_or(USUAL_HOST)
}

/// A host's death, and each host's way of stopping a server unless that is to kill it outright.
pub fn for_hosts(hosts: &[&HostSpec], grace: Duration) -> Vec<Case> {
    let is_wanted = |name: &&String| *name == USUAL_HOST || hosts.iter().any(|host| way_of(host) == *name);
    let fit = |mut case: Case| {
        let is_death = case.name == HOST_DEATH;
        case.set_hosts(if is_death {
            vec![HOST_DEATH.into()]
        } else {
            case.hosts().filter(is_wanted).cloned().collect()
        });
        let is_safe = case.host.is_some() && !rules::kills_outright(&case.scenario);
        case.scenario.steps.iter_mut().for_each(|step| delay_a_kill(step, grace));
        is_safe.then_some(case)
    };
    config::built_in_cases().into_iter().filter_map(fit).collect()
}

/// SIGKILL in the middle of a cleanup could strand a lock.
fn delay_a_kill(step: &mut Step, grace: Duration) {
    if let Step::Escalate { after: Pause::Fixed(after), signal: Force::Kill, .. } = step {
        *after = grace.max(*after);
    }
}
