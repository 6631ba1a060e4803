//! Turns a scenario into the spec that the driver runs, with the specs of the other copies that it starts.

use super::request::Setup;
use super::subject::Subject;
use crate::driver::{Purpose, SecondCopy, Spec};
use crate::model::{Baseline, Force, Pause, RequestKind, Scenario, Scope, Step, Store, Stream, When};
use crate::protocol::RequestCatalog;
use std::collections::BTreeSet;
use std::time::Duration;

/// One request without side effects, and its answer.
pub const ASK: [Step; 2] = [Step::request(RequestKind::Cheap), Step::AWAIT_ANSWERS];
pub const REST: Step = Step::Await { until: When::Idle };
/// The user's read, of a server that has had its moment to store and to load.
pub const READ: [Step; 3] = [REST, Step::request(RequestKind::Read), Step::AWAIT_ANSWERS];
/// What a second copy has beyond three usual starts. One that takes longer is waiting for the first.
const SECOND_COPY_PATIENCE: Duration = Duration::from_secs(3);

/// The steps of an earlier life, between its handshake and its end.
pub fn working_life(subject: &Subject) -> Vec<Step> {
    [&ASK[..], &[REST], subject.work(), &[REST], time_to_save(subject)].concat()
}

pub fn time_to_save(subject: &Subject) -> &'static [Step] {
    const WAIT: [Step; 1] = [Step::Wait { pause: Pause::millis(3000) }];
    if subject.baseline.store.as_ref().is_some_and(|store| store.saves_on_a_timer) { &WAIT } else { &[] }
}

/// The same for the life after a restart. If the server stores anything, it repeats the calls and reads. Several calls
/// get two rounds, because an ending between two of them can make the first fail once, as when it creates what the
/// second removes.
pub fn next_life(subject: &Subject) -> Vec<Step> {
    let calls = subject.catalog.calls(RequestKind::Slow).len();
    let rounds = if subject.baseline.store.is_some() { calls.min(2) } else { 0 };
    let reads = subject.baseline.store.as_ref().is_some_and(|store| store.readable > 0);
    [&ASK[..], &Step::WORK.repeat(rounds), if reads { &READ } else { &[] }].concat()
}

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
            lists_writes: false,
            pauses_at: None,
            earlier: None,
            restart: None,
            second_copy: None,
        }
    }

    pub fn trial_spec(&self, subject: &Subject, scenario: &Scenario) -> Spec {
        let second_copy = || self.second_copy(subject, scenario, self.server.idle());
        Spec {
            watches_scratch: scenario.restarts() && !subject.baseline.endings.is_empty(),
            earlier: scenario.earlier_life.then(|| Box::new(self.other_copy(subject, working_life(subject)))),
            restart: scenario.restarts().then(|| Box::new(self.other_copy(subject, next_life(subject)))),
            second_copy: scenario.starts_a_second_copy().then(|| Box::new(second_copy())),
            ..self.spec(&subject.catalog, &subject.baseline, scenario.clone(), Purpose::Trial)
        }
    }

    /// A copy that serves beside the `first`, stays for a time or until the first lets it go on, and serves again. Some
    /// servers take a lock only for a call.
    pub fn second_copy(&self, subject: &Subject, first: &Scenario, stay: Duration) -> SecondCopy {
        let work = if first.sends(RequestKind::Slow) { &Step::WORK[..] } else { &[] };
        let later = if first.keeps_the_second_copy() { work } else { &[Step::Wait { pause: Pause::Fixed(stay) }] };
        let spec = self.other_copy(subject, [&ASK, work, later, &ASK].concat());
        let startup_timeout = spec.startup_timeout.min(subject.baseline.startup * 3 + SECOND_COPY_PATIENCE);
        let pauses_at = first.keeps_the_second_copy().then_some(1 + ASK.len() + work.len());
        SecondCopy { spec: Spec { startup_timeout, pauses_at, ..spec }, shares_files: true }
    }

    fn other_copy(&self, subject: &Subject, steps: Vec<Step>) -> Spec {
        let scenario = match subject.baseline.store.as_ref().filter(|store| store.ending != Store::EOF) {
            Some(store) => Scenario::of([&[Step::HANDSHAKE], &steps[..], &[store.ending]].concat()),
            None => self.orderly(&subject.catalog, steps, subject.baseline.exit.is_none()),
        };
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
