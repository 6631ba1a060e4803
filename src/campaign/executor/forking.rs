//! Warm starts, as a wrapper round a plain executor.
//!
//! A *cold* start runs the command as a host would. A *warm* start forks the server from a fork server, which has
//! already done its slow imports. Whatever cannot be warm, or fails when it is, runs cold.

use super::interface::{Executor, Watch};
use crate::driver::{ForkServerSpec, Spec};
use crate::model::{Abandoned, Endpoint, Fault, History, Scenario, Starts, Step, When};
use crate::sys::forks::Address;
use crate::sys::private_copy::Layout;
use std::cell::{Cell, RefCell};

/// How a trial would like its server to start.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Start {
    Cold,
    /// Forked from the fork server, if there is one and the scenario allows it.
    Warm,
}

impl Start {
    pub fn of(history: &History) -> Self {
        if history.is_warm { Self::Warm } else { Self::Cold }
    }
}

pub struct Forking<'a> {
    pub plain: &'a dyn Executor,
    fork_server: RefCell<Option<Address>>,
    why_cold: RefCell<Option<String>>,
    starts: Cell<Starts>,
}

impl<'a> Forking<'a> {
    pub fn new(plain: &'a dyn Executor) -> Self {
        Self { plain, fork_server: RefCell::default(), why_cold: RefCell::default(), starts: Cell::default() }
    }

    /// How often the server has been started.
    pub fn starts(&self) -> Starts {
        self.starts.get()
    }

    pub fn why_cold(&self) -> Option<String> {
        self.why_cold.borrow().clone()
    }

    pub fn can_fork(&self, scenario: &Scenario) -> bool {
        self.fork_server.borrow().is_some() && ignores_the_imports(scenario)
    }

    /// Opens a fork server, or takes note of what rules one out. Returns the cold run that its imports were learnt from.
    pub async fn open(&self, spec: Result<ForkServerSpec, String>, layout: Option<&Layout>) -> Option<History> {
        let spec = spec.map_err(|why| self.why_cold.replace(Some(why))).ok()?;
        let opened = self.plain.open_a_fork_server(spec, layout).await;
        self.fork_server.replace(opened.address);
        self.why_cold.replace(opened.obstacle);
        opened.learning.inspect(|_| self.count(Starts { cold: 1, warm: 0 }))
    }

    /// Every later start is cold. A warm trial that is under way is cut short, and then runs again.
    pub async fn go_cold(&self, why: String) {
        if self.fork_server.take().is_some() {
            tracing::info!("no more warm starts, because {why}");
            self.why_cold.replace(Some(why));
            self.plain.close_the_fork_server().await;
        }
    }

    pub async fn run(&self, spec: &Spec, layout: Option<&Layout>, start: Start, watch: Watch<'_>) -> History {
        if start == Start::Warm && self.can_fork(&spec.scenario) {
            let forked = spec.clone().forked_from(self.fork_server.borrow().clone());
            let history = self.run_and_count(&forked, layout, watch).await;
            match history.abandoned() {
                None => return history,
                Some(Abandoned::Harness(_) | Abandoned::ParentSignalled | Abandoned::NoCopy(_)) => {
                    self.go_cold("a warm start failed".into()).await
                }
                Some(_) => {}
            }
            tracing::info!("cold start, in place of a warm one that was given up");
        }
        self.run_and_count(spec, layout, watch).await
    }

    /// See [`Executor::run_the_session`].
    pub async fn run_the_session(&self, spec: &Spec) -> Option<History> {
        self.count(Starts { cold: 1, warm: 0 });
        self.plain.run_the_session(spec).await
    }

    async fn run_and_count(&self, spec: &Spec, layout: Option<&Layout>, watch: Watch<'_>) -> History {
        let mut history = History { is_warm: spec.fork_server.is_some(), ..self.plain.run(spec, layout, watch).await };
        let lives = history.lives().count();
        let cold_restart =
            history.restart.is_some() && spec.restart.as_ref().is_some_and(|it| it.fork_server.is_none());
        let warm = if history.is_warm { lives - usize::from(cold_restart) } else { 0 };
        self.count(Starts { cold: lives - warm, warm });
        // A trial cannot be judged if halfclose or the machine failed in one of its other lives.
        let failure = history.lives().skip(1).filter_map(History::abandoned).find(|why| !why.is_the_servers_doing());
        if let Some(why) = failure.cloned() {
            history.abandon(why);
        }
        history
    }

    fn count(&self, more: Starts) {
        self.starts.set(self.starts.get() + more);
    }
}

/// Whether nothing in a scenario depends on the time that the imports take. No preloaded import uses a stream, so a
/// stream that closes early is noticed at the same place either way. A signal or a host's death could land
/// during the imports, unless its step first waits for a read.
fn ignores_the_imports(scenario: &Scenario) -> bool {
    let first_write = scenario.steps.iter().position(Step::writes).unwrap_or(usize::MAX);
    let waits_for_a_read =
        |step: &Step| !matches!(step.when(), When::Now | When::Queued | When::Blocked | When::Spawned);
    let is_up =
        |(place, step): &(usize, &Step)| **step == Step::HANDSHAKE || (*place > first_write && waits_for_a_read(step));
    let mut starting = scenario.steps.iter().enumerate().take_while(|step| !is_up(step));
    let interrupts = |step: &Step| {
        matches!(step, Step::Escalate { .. }) || step.fault().is_some_and(|it| it.is_signal() || it == Fault::HostDeath)
    };
    // Python looks at what kind of file each stream is before any import.
    let has_usual_streams = scenario.stdin == Endpoint::Host && scenario.stdout == Endpoint::Host;
    // Only a cold start gets the filter that holds a write, or the clock that can be moved.
    let is_plain = scenario.pid_namespace.is_none() && scenario.held_stage().is_none() && !scenario.skips_a_day();
    has_usual_streams && is_plain && !starting.any(|(_, step)| interrupts(step))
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
