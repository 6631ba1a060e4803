//! The few cases that show a leak under a user's own hosts.

use crate::config::{self, HostSpec};
use crate::judge::HOST_DEATH;
use crate::model::{Case, Step, Stream, When};

/// It stands in for a host that has not published its own way. It follows the specification.
const USUAL_HOST: &str = "typescript-sdk";
const PLAIN_EOF: &str = "eof-idle";

pub fn way_of(host: &HostSpec) -> &'static str {
    host.case.unwrap_or(USUAL_HOST)
}

/// A host's death, each host's way of stopping a server, and a plain EOF, which is all that a gentle run may try.
pub fn for_hosts(hosts: &[&HostSpec]) -> Vec<Case> {
    let is_wanted = |name: &&String| *name == USUAL_HOST || hosts.iter().any(|host| way_of(host) == *name);
    let fit = |mut case: Case| {
        let stands_for_itself = [HOST_DEATH, PLAIN_EOF].contains(&case.name.as_str());
        case.set_hosts(match stands_for_itself {
            true => vec![case.name.clone()],
            false => case.hosts().filter(is_wanted).cloned().collect(),
        });
        // Whatever a host leaves running behind a killed launcher gets EOF, once the host drops the streams.
        let eof = Step::Close { stream: Stream::Stdin, when: When::Now };
        if !stands_for_itself && !case.scenario.steps.contains(&eof) {
            case.scenario.steps.push(eof);
        }
        case.host.is_some().then_some(case)
    };
    config::built_in_cases().into_iter().filter_map(fit).collect()
}
