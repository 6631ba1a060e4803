//! Warm starts, as a wrapper round a plain executor.
//!
//! A *cold* start runs the command as a host would. A *warm* start leaves out work that every start would repeat: it
//! starts the server without its launcher, or forks it from a fork server that has done its slow imports, or both.
//! Whatever cannot be warm, or fails when it is, runs cold.
//!
//! A trial that asks for a warm start also gets Node's compile cache. That changes nothing but the time of a start, so
//! it does not make the start count as warm.

use super::direct::Direct;
use super::interface::{Executor, Watch};
use crate::driver::{ForkServerSpec, Spec};
use crate::model::{Abandoned, Endpoint, Fault, History, Scenario, Starts, Step, When};
use crate::runtime::compile_cache;
use crate::sys::forks::Address;
use crate::sys::private_copy::Layout;
use std::cell::{Cell, OnceCell, RefCell};
use std::path::{Path, PathBuf};
use tokio::sync::{RwLock, RwLockWriteGuard};

/// How a trial would like its server to start.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Start {
    Cold,
    /// As warm as the server and the scenario allow.
    Warm,
}

impl Start {
    pub fn of(history: &History) -> Self {
        if history.is_warm { Self::Warm } else { Self::Cold }
    }
}

pub struct WarmStarts<'a> {
    pub plain: &'a dyn Executor,
    direct: RefCell<Option<Direct>>,
    fork_server: RefCell<Option<Address>>,
    compile_cache: OnceCell<PathBuf>,
    /// Held for writing while those three are prepared.
    preparing: RwLock<()>,
    has_prepared: Cell<bool>,
    why_cold: RefCell<Option<String>>,
    starts: Cell<Starts>,
}

impl<'a> WarmStarts<'a> {
    pub fn new(plain: &'a dyn Executor) -> Self {
        let (direct, fork_server, compile_cache, preparing, has_prepared, why_cold, starts) = Default::default();
        Self { plain, direct, fork_server, compile_cache, preparing, has_prepared, why_cold, starts }
    }

    /// How often the server has been started.
    pub fn starts(&self) -> Starts {
        self.starts.get()
    }

    pub fn why_cold(&self) -> Option<String> {
        self.why_cold.borrow().clone()
    }

    pub fn can_be_warm(&self, scenario: &Scenario) -> bool {
        match &*self.direct.borrow() {
            Some(direct) => direct.suits(scenario),
            None => self.can_fork(scenario),
        }
    }

    fn can_fork(&self, scenario: &Scenario) -> bool {
        self.fork_server.borrow().is_some() && ignores_the_imports(scenario)
    }

    /// How a planned trial starts. One that wants a warm start waits until those are prepared.
    pub async fn start_for(&self, wanted: Start, scenario: &Scenario, copies_a_host: bool) -> Start {
        if wanted == Start::Warm {
            drop(self.preparing.read().await);
        }
        let would_be_direct = self.direct.borrow().is_some() && self.can_be_warm(scenario);
        if copies_a_host && would_be_direct { Start::Cold } else { wanted }
    }

    /// Holds up the planned warm starts until the result is dropped. It is `None` after the first time.
    pub fn begin_to_prepare(&self) -> Option<RwLockWriteGuard<'_, ()>> {
        self.preparing.try_write().ok().filter(|_| !self.has_prepared.replace(true))
    }

    /// Takes note of what keeps starts from being warm.
    pub fn rule_out(&self, why: String) {
        self.why_cold.replace(Some(why));
    }

    pub fn start_directly(&self, direct: Direct) {
        self.direct.replace(Some(direct));
    }

    /// Opens a fork server, or takes note of what rules one out. Returns the cold run that its imports were learnt from.
    pub async fn open(&self, spec: ForkServerSpec, layout: Option<&Layout>) -> Option<History> {
        let opened = self.plain.open_a_fork_server(spec, layout).await;
        self.fork_server.replace(opened.address);
        self.why_cold.replace(opened.obstacle);
        opened.learning.inspect(|_| self.count(Starts { cold: 1, warm: 0 }))
    }

    /// Runs a spec with an empty compile cache, and keeps what Node has put into that.
    pub async fn fill_a_compile_cache(&self, spec: Spec, layout: &Layout) {
        let folder = compile_cache::folder();
        self.count(Starts { cold: 1, warm: 0 });
        if let Some(kept) = self.plain.run_and_keep(&with_a_compile_cache(spec, &folder), layout, &folder).await {
            self.compile_cache.get_or_init(|| kept);
        }
    }

    /// Every later start is cold. A forked trial that is under way is cut short, and then runs again.
    pub async fn go_cold(&self, why: String) {
        if self.fork_server.take().is_some() | self.direct.take().is_some() {
            tracing::info!("no more warm starts, because {why}");
            self.rule_out(why);
            self.plain.close_the_fork_server().await;
        }
    }

    pub async fn run(&self, spec: &Spec, layout: Option<&Layout>, start: Start, watch: Watch<'_>) -> History {
        // The changes to files were numbered in a run without the cache.
        let may_use_the_cache = start == Start::Warm && spec.scenario.held_stage().is_none();
        let cached = |spec: Spec| match self.compile_cache.get().filter(|_| may_use_the_cache) {
            Some(folder) => with_a_compile_cache(spec, folder),
            None => spec,
        };
        if start == Start::Warm && self.can_be_warm(&spec.scenario) {
            let direct = self.direct.borrow().as_ref().map(|direct| direct.apply_to(spec));
            let (is_direct, fork_server) = (direct.is_some(), self.fork_server.borrow().clone());
            let warm = direct
                .unwrap_or_else(|| spec.clone())
                .forked_from(fork_server.filter(|_| self.can_fork(&spec.scenario)));
            let history = self.run_and_count(&cached(warm), is_direct, layout, watch).await;
            match history.abandoned() {
                None => return history,
                Some(Abandoned::Harness(_) | Abandoned::ParentSignalled | Abandoned::NoCopy(_)) => {
                    self.go_cold("a warm start failed".into()).await
                }
                Some(_) => {}
            }
            tracing::info!("cold start, in place of a warm one that was given up");
        }
        self.run_and_count(&cached(spec.clone()), false, layout, watch).await
    }

    /// See [`Executor::run_the_session`].
    pub async fn run_the_session(&self, spec: &Spec) -> Option<History> {
        self.count(Starts { cold: 1, warm: 0 });
        self.plain.run_the_session(spec).await
    }

    async fn run_and_count(&self, spec: &Spec, is_direct: bool, layout: Option<&Layout>, watch: Watch<'_>) -> History {
        let is_warm = is_direct || spec.fork_server.is_some();
        let mut history = History { is_warm, is_direct, ..self.plain.run(spec, layout, watch).await };
        if let Some(cache) = self.compile_cache.get() {
            history.copy.changes.retain(|change| !change.path().starts_with(cache));
        }
        let lives = history.lives().count();
        let cold_restart =
            !is_direct && history.restart.is_some() && spec.restart.as_ref().is_some_and(|it| it.fork_server.is_none());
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

fn with_a_compile_cache(mut spec: Spec, folder: &Path) -> Spec {
    spec.for_each_life(&|life| life.launch.env.push((compile_cache::VARIABLE.into(), folder.to_string_lossy().into())));
    spec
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
