use super::*;
use crate::driver::{Notice, Plan};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use std::cell::Cell;

/// A server in some language that hangs on SIGTERM, and says who diagnosed it.
struct Hanging {
    fake: Fake,
    language: Language,
    /// Under a probe it exits instead.
    is_shy: bool,
    probes: Cell<usize>,
}

impl Hanging {
    fn new(language: Language) -> Self {
        Self { fake: misbehaving(&[Fault::Sigterm], || Behaviour::Hangs), language, is_shy: false, probes: 0.into() }
    }

    fn dress(&self, plan: &Plan, mut history: History) -> History {
        let what = if plan.probe.is_some() { "inside" } else { "outside" };
        let why = vec![Reason { what: what.into(), at: None }];
        let diagnosis =
            Diagnosis { symptom: Symptom::Stays, why, obstacles: Vec::from_iter(plan.probe.map(|_| Obstacle::Timer)) };
        let survey = Survey { language: Some(self.language), ..Survey::default() };
        let added = [EventKind::Diagnosed(diagnosis), EventKind::Surveyed(survey)];
        history.events.extend(added.map(|kind| Event { at: Duration::ZERO, kind }));
        if plan.probe.is_some() {
            self.probes.set(self.probes.get() + 1);
            history.events.retain(|event| !(self.is_shy && matches!(event.kind, EventKind::Overdue(_))));
        }
        history
    }

    /// Who diagnosed the one finding, and how many runs had a probe.
    fn check(&self, jobs: usize) -> (String, usize) {
        let report = check(self, jobs, &["sigterm"]);
        assert_eq!(failing(&report), ["sigterm:exit-on-signal"]);
        let finding = &report.findings[0];
        assert_eq!(
            (finding.hits, finding.fix.text.contains("timer")),
            (report.trials_run, finding.why[0].what == "inside")
        );
        (finding.why[0].what.clone(), self.probes.get())
    }
}

impl Executor for Hanging {
    fn run<'a>(&'a self, plan: &'a Plan, watch: &'a mut dyn FnMut(&Notice)) -> LocalBoxFuture<'a, History> {
        self.fake.run(plan, watch).map(|history| self.dress(plan, history)).boxed_local()
    }

    fn settle(&self) -> LocalBoxFuture<'_, ()> {
        self.fake.settle()
    }

    fn finish(&self) -> LocalBoxFuture<'_, ()> {
        self.fake.finish()
    }
}

#[test]
fn a_hang_is_run_once_more_only_where_its_runtime_can_say_more() {
    assert_eq!(Hanging::new(Language::Python).check(1), ("inside".into(), 1));
    assert_eq!(Hanging::new(Language::Rust).check(2), ("outside".into(), 0));
}

#[test]
fn a_diagnostic_run_that_does_not_hang_changes_nothing() {
    assert_eq!(Hanging { is_shy: true, ..Hanging::new(Language::Python) }.check(2), ("outside".into(), 1));
}

#[test]
fn a_fatal_dump_is_only_for_a_server_that_is_known_to_hold_no_lock() {
    assert_eq!(Hanging::new(Language::Go).check(2), ("inside".into(), 1));
    assert_eq!(Hanging::new(Language::Go).check(1), ("outside".into(), 0));
    let mut locked = Hanging::new(Language::Go);
    locked.fake.holds_a_lock = true;
    assert_eq!(locked.check(2), ("outside".into(), 0));
}
