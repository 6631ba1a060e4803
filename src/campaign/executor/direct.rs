//! Starts a server without its launcher, in the scenarios in which the launcher plays no part.

use crate::driver::{Launch, Spec};
use crate::model::{NoticedFirst, Scenario, Step};

pub struct Direct {
    /// What the launcher finally starts.
    pub launch: Launch,
    /// The server stays after EOF, so only its parent could tell it of a host's death.
    pub outlives_eof: bool,
}

impl Direct {
    /// A launcher decides which signals reach the server, and it is the server's parent in place of the host.
    pub fn suits(&self, scenario: &Scenario) -> bool {
        let meets_the_launcher = |step: &Step| match step {
            Step::Signal { .. } | Step::Escalate { .. } | Step::KillParent {} => true,
            Step::KillHost { first, .. } => self.outlives_eof || *first != NoticedFirst::Streams,
            _ => false,
        };
        // The changes to files were numbered in a run with the launcher.
        let is_plain = scenario.pid_namespace.is_none() && scenario.held_stage().is_none();
        is_plain && !scenario.steps.iter().any(meets_the_launcher)
    }

    pub fn apply_to(&self, spec: &Spec) -> Spec {
        let mut spec = spec.clone();
        spec.for_each_life(&|life| {
            life.launch = self.launch.clone();
            life.baseline.forget_the_launchers();
        });
        spec
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cases_about_signals_hosts_and_parents_keep_the_launcher() {
        let cases = crate::config::built_in_cases();
        let suits = |name: &str, outlives_eof| {
            let case = cases.iter().find(|case| case.name == name).unwrap();
            Direct { launch: Launch::default(), outlives_eof }.suits(&case.scenario)
        };
        assert!(
            ["eof-burst", "broken-stdout", "restart-after-eof", "host-death"].iter().all(|name| suits(name, false))
        );
        assert!(
            !["sigterm", "ctrl-c", "as-go-sdk", "parent-watch", "host-death-mid-request"]
                .iter()
                .any(|it| suits(it, false))
        );
        assert!(!suits("host-death", true));
    }
}
