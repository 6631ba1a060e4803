use super::*;
use crate::campaign::executor::Watch;
use crate::driver::Spec;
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

    fn with_a_diagnosis(&self, spec: &Spec, mut history: History) -> History {
        let what = if spec.probe.is_some() { "inside" } else { "outside" };
        let why = vec![Reason { what: what.into(), at: None }];
        let diagnosis =
            Diagnosis { symptom: Symptom::Stays, why, obstacles: Vec::from_iter(spec.probe.map(|_| Obstacle::Timer)) };
        let survey = Survey { language: Some(self.language), ..Survey::default() };
        let added = [EventKind::Diagnosed(diagnosis), EventKind::Surveyed(survey)];
        history.events.extend(added.map(|kind| Event { at: Duration::ZERO, kind }));
        if spec.probe.is_some() {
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
    fn run<'a>(&'a self, spec: &'a Spec, layout: Option<&'a Layout>, watch: Watch<'a>) -> LocalBoxFuture<'a, History> {
        self.fake.run(spec, layout, watch).map(|history| self.with_a_diagnosis(spec, history)).boxed_local()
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
