//! Turns a scenario into the spec that the driver runs, with the specs of the other copies that it starts.

use super::request::Setup;
use super::subject::Subject;
use crate::driver::{Purpose, SecondCopy, Spec};
use crate::model::{Baseline, Force, Pause, RequestKind, Scenario, Scope, Step, Stream, When};
use crate::protocol::RequestCatalog;
use std::collections::BTreeSet;
use std::time::Duration;

/// One request without side effects, and its answer.
pub const ASK: [Step; 2] = [Step::request(RequestKind::Cheap), Step::AWAIT_ANSWERS];
/// What a second copy has beyond three usual starts. One that takes longer is waiting for the first.
const SECOND_COPY_PATIENCE: Duration = Duration::from_secs(3);

impl Setup<'_> {
    pub fn spec(&self, catalog: &RequestCatalog, baseline: &Baseline, scenario: Scenario, purpose: Purpose) -> Spec {
        Spec {
            launch: self.server.launch(),
            scenario,
            catalog: catalog.clone(),
            baseline: baseline.clone(),
            grace: self.settings.grace,
            extra_time: if purpose == Purpose::Trial { self.server.extra_time } else { Duration::ZERO },
            startup_timeout: self.settings.startup_timeout,
            purpose,
            signals_after: None,
            probe: None,
            allow_process: self.server.allow_process.clone(),
            known_orphans: BTreeSet::new(),
            redactor: self.redactor.clone(),
            verify: self.server.verify.clone(),
            scratch: None,
            watches_scratch: false,
            fork_server: None,
            copy: None,
            restart: None,
            second_copy: None,
        }
    }

    pub fn trial_spec(&self, subject: &Subject, scenario: &Scenario) -> Spec {
        let second_copy = || self.second_copy(subject, scenario.sends(RequestKind::Slow), self.server.idle());
        Spec {
            watches_scratch: scenario.restarts() && !subject.baseline.endings.is_empty(),
            restart: scenario.restarts().then(|| Box::new(self.other_copy(subject, ASK.into()))),
            second_copy: scenario.starts_a_second_copy().then(|| Box::new(second_copy())),
            ..self.spec(&subject.catalog, &subject.baseline, scenario.clone(), Purpose::Trial)
        }
    }

    /// A copy that serves, stays for a time and serves again. Some servers take a lock only for a call.
    pub fn second_copy(&self, subject: &Subject, makes_calls: bool, stay: Duration) -> SecondCopy {
        let work = if makes_calls { &Step::WORK[..] } else { &[] };
        let spec = self.other_copy(subject, [&ASK, work, &[Step::Wait { pause: Pause::Fixed(stay) }], &ASK].concat());
        let startup_timeout = spec.startup_timeout.min(subject.baseline.startup * 3 + SECOND_COPY_PATIENCE);
        SecondCopy { spec: Spec { startup_timeout, ..spec }, shares_files: true }
    }

    fn other_copy(&self, subject: &Subject, steps: Vec<Step>) -> Spec {
        let scenario = self.orderly(&subject.catalog, steps, subject.baseline.exit.is_none());
        let known_orphans = subject.baseline.orphans.clone();
        Spec { verify: None, known_orphans, ..self.spec(&subject.catalog, &subject.baseline, scenario, Purpose::Trial) }
    }

    /// The steps between a handshake and an orderly end. A server that is known to ignore that end soon gets SIGTERM.
    pub fn orderly(&self, catalog: &RequestCatalog, mut steps: Vec<Step>, is_known_to_stay: bool) -> Scenario {
        steps.insert(0, Step::HANDSHAKE);
        if catalog.dialect.facts().has_exit_request {
            steps.extend([Step::Shutdown {}, Step::Exit {}]);
        }
        steps.push(Step::Close { stream: Stream::Stdin, when: When::Now });
        let after = Pause::Fixed(self.settings.grace / 10);
        let sigterm = Step::Escalate { after, signal: Force::Term, to: Scope::Group, watch: Scope::Pid };
        steps.extend(is_known_to_stay.then_some(sigterm));
        Scenario::of(steps)
    }
}
