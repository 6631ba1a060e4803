//! A scenario with a name: a built-in case, a user's own, or a saved finding.

use super::{Call, FindingId, Force, HitRate, NO_SUCH_SIGNAL, Platform, Protocol, Scenario, Step};
use std::time::Duration;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Case {
    /// Its file's name, without the extension.
    pub name: String,
    /// The protocols that it applies to; empty for all.
    pub protocols: Vec<Protocol>,
    /// The real host whose way of stopping a server it copies.
    pub host: Option<String>,
    /// Other hosts that stop a server in exactly the same way, so that one trial covers them all.
    pub other_hosts: Vec<String>,
    /// For how long those hosts wait for the handshake's answer, if they ever give up.
    pub gives_up_after: Option<Duration>,
    /// Whether one of the server's MCP eras is enough.
    pub one_era: bool,
    /// Whether the calls that the user allows, if any, are answered straight after the handshake.
    pub with_calls: bool,
    /// Whether it is only for a server that writes files, or whose data the user has given a check for.
    pub with_store: bool,
    pub scenario: Scenario,
    /// The calls that its slow requests make. They are sent only if the user allows it.
    pub calls: Vec<Call>,
    pub replay: Option<Recorded>,
}

/// What a saved scenario showed when it was saved.
#[derive(Clone, Debug, PartialEq)]
pub struct Recorded {
    pub finding: FindingId,
    pub signature: String,
    pub revision: String,
    pub grace: Duration,
    pub rate: HitRate,
}

impl Case {
    pub fn hosts(&self) -> impl Iterator<Item = &String> {
        self.host.iter().chain(&self.other_hosts)
    }

    pub fn set_hosts(&mut self, hosts: Vec<String>) {
        let mut hosts = hosts.into_iter();
        (self.host, self.other_hosts) = (hosts.next(), hosts.collect());
    }

    /// Why it cannot run on a platform, if it cannot.
    pub fn lacked_on(&self, platform: Platform) -> Option<&'static str> {
        // No host on Windows has a stop signal to send.
        let asks_to_stop =
            self.scenario.steps.iter().any(|it| matches!(it, Step::Escalate { signal: Force::Term, .. }));
        let lacked =
            platform.lacks(&self.scenario).or((asks_to_stop && platform.is_windows()).then_some(NO_SUCH_SIGNAL));
        lacked.map(|why| if self.host.is_some() { "this host's sequence on Windows is not known" } else { why })
    }

    pub fn applies_to(&self, protocol: Protocol) -> bool {
        self.protocols.is_empty() || self.protocols.contains(&protocol)
    }
}
