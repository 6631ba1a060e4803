//! Decides whether a run has warm starts, and which of its trials may use one.

use super::Work;
use super::discover::{Control, probes};
use super::runner::Runner;
use crate::driver::ForkServerPlan;
use crate::model::{Endpoint, Fault, History, Language, Scenario, Starts, Step, When};
use std::cell::RefCell;
use std::path::PathBuf;

/// A fork server costs two cold starts, and one case for each fault runs cold anyway.
const FEWEST_TRIALS: u64 = 16;

/// How a trial would like its server to start.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    Cold,
    /// Forked from the fork server, if there is one and the scenario allows it.
    Warm,
}

#[derive(Default)]
pub struct Warmth {
    address: RefCell<Option<PathBuf>>,
    why_cold: RefCell<Option<String>>,
}

impl Start {
    pub fn of(history: &History) -> Self {
        if history.is_warm { Self::Warm } else { Self::Cold }
    }
}

impl Warmth {
    pub fn fork_server(&self) -> Option<PathBuf> {
        self.address.borrow().clone()
    }

    pub fn fork_server_for(&self, scenario: &Scenario, start: Start) -> Option<PathBuf> {
        self.fork_server().filter(|_| start == Start::Warm && ignores_the_imports(scenario))
    }

    pub fn why_cold(&self) -> Option<String> {
        self.why_cold.borrow().clone()
    }
}

/// Whether nothing in a scenario depends on the time that the imports take. No preloaded import uses a stream, so a
/// stream that closes early is noticed at the same place either way. A signal or a host's death could land
/// during the imports, unless its step first waits for a read.
fn ignores_the_imports(scenario: &Scenario) -> bool {
    let first_write = scenario.steps.iter().position(Step::writes).unwrap_or(usize::MAX);
    let waits_for_a_read = |step: &Step| !matches!(step.when(), When::Now | When::Queued | When::Blocked);
    let is_up =
        |(place, step): &(usize, &Step)| **step == Step::HANDSHAKE || (*place > first_write && waits_for_a_read(step));
    let mut starting = scenario.steps.iter().enumerate().take_while(|step| !is_up(step));
    let interrupts = |step: &Step| {
        matches!(step, Step::Escalate { .. }) || step.fault().is_some_and(|it| it.is_signal() || it == Fault::HostDeath)
    };
    // Python looks at what kind of file each stream is before any import.
    let has_usual_streams = scenario.stdin == Endpoint::Host && scenario.stdout == Endpoint::Host;
    has_usual_streams && scenario.pid_namespace.is_none() && !starting.any(|(_, step)| interrupts(step))
}

fn is_worth_a_fork_server(runner: &Runner, work: &Work) -> bool {
    let trials = match work {
        Work::Check { cases, runs } if runner.server.reruns.is_empty() => runs.saturating_add(cases.len() as u64),
        Work::Fuzz { runs, .. } => runs.unwrap_or(u64::MAX),
        Work::Check { .. } | Work::Replay { .. } => 0,
    };
    trials / runner.server.share.step as u64 >= FEWEST_TRIALS
}

impl Runner<'_> {
    /// Opens a fork server where one can be had. Returns the cold run that its imports were learnt from.
    pub async fn warm_up(&self, work: &Work, control: &Control) -> Option<History> {
        if control.language != Some(Language::Python) || !is_worth_a_fork_server(self, work) {
            return None;
        }
        let plan = match self.server.is_cold {
            true => Err("of --cold".into()),
            false if control.subject.baseline.chain.len() > 1 => Err("it runs behind a launcher".into()),
            false => ForkServerPlan::new(probes::greeting(self, &control.subject)),
        };
        let plan = plan.map_err(|why| self.warmth.why_cold.replace(Some(why))).ok()?;
        let start = self.last_life.start();
        let fork_server = self.executor.open_a_fork_server(&plan).await;
        self.warmth.address.replace(fork_server.address);
        self.warmth.why_cold.replace(fork_server.obstacle);
        let learning = fork_server.learning?;
        start.end(plan.learning(), &learning);
        self.starts.set(self.starts.get() + Starts { cold: 1, warm: 0 });
        Some(learning)
    }

    /// Every later start is cold. A warm trial that is under way is cut short, and then runs again.
    pub async fn go_cold(&self, why: String) {
        if self.warmth.address.take().is_some() {
            self.warmth.why_cold.replace(Some(why));
            self.executor.close_the_fork_server().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{HandshakeMode, NoticedFirst};

    #[test]
    fn only_a_scenario_that_could_interrupt_the_imports_has_to_start_cold() {
        let cases = crate::config::built_in_cases();
        let fits = |name: &str| ignores_the_imports(&cases.iter().find(|case| case.name == name).unwrap().scenario);
        assert!(["eof-idle", "sigterm", "host-death", "sigterm-mid-handshake"].into_iter().all(fits));
        assert!(!["host-death-at-start", "parent-watch-pid-1"].into_iter().any(fits));
        let death = |when| Step::KillHost { first: NoticedFirst::Streams, keep_stderr: false, when };
        let begun = Step::Handshake { mode: HandshakeMode::Begun };
        assert!(ignores_the_imports(&Scenario::of([begun, death(When::Consumed)])));
        assert!(!ignores_the_imports(&Scenario::of([begun, death(When::Now)])));
        assert!(!ignores_the_imports(&Scenario::of([death(When::Consumed)])));
    }
}
