//! The order of work, and how many cells run at once.

use super::cells::{CellRun, CellRunner, unmade};
use super::isolate::isolate;
use crate::campaign::isolation::Isolation;
use crate::campaign::request::{Progress, User};
use crate::campaign::sample::{Sample, StopRule};
use crate::campaign::{capacity, interference, unjudged};
use crate::judge::Policy;
use crate::model::*;
use crate::rules::client::{self as rules, Habits};
use crate::rules::{Judgement, Violation};
use futures_util::future::join_all;
use futures_util::stream::{self, StreamExt};
use itertools::Itertools;
use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

const CONFIRMING_TRIES: usize = 3;
const STRANDED_NOTE: &str =
    "The client no longer starts. One of the cells may have left a lock or a broken file among its real ones.";

/// With a client that signals one pid, and only in its close, each leaves another part behind.
const MUST_LEAK: [Cell; 3] = [
    Cell::of(SpawnShape::Direct, Manner::IgnoresEof, Ending::Sigkill),
    Cell::of(
        SpawnShape::Shim,
        Manner::Stubborn,
        if Platform::CURRENT.is_windows() { Ending::Sigkill } else { Ending::Sigterm },
    ),
    Cell::of(SpawnShape::Child, Manner::Polite, Ending::Close),
];

pub struct Course<'a> {
    pub runner: CellRunner<'a>,
    /// The isolation, and the plain run that was made in it.
    pub start: OnceCell<(Isolation, CellRun)>,
    /// In the order of a report.
    pub runs: RefCell<Vec<CellRun>>,
    /// Whether each rule and signature that was tried again came back.
    pub confirmed: RefCell<BTreeMap<(RuleId, String), bool>>,
    pub notes: RefCell<Vec<String>>,
    /// The findings so far, for the line of progress.
    shown: RefCell<BTreeSet<FindingId>>,
    user: &'a dyn User,
}

impl<'a> Course<'a> {
    pub fn new(runner: CellRunner<'a>, user: &'a dyn User) -> Self {
        let (start, runs, confirmed, notes, shown) = Default::default();
        Self { runner, start, runs, confirmed, notes, shown, user }
    }

    pub async fn conduct(&self) -> Result<(), Unjudged> {
        self.stage("plain run");
        let mut notes = Vec::new();
        let start = isolate(&self.runner, self.user, &mut notes).await?;
        let (isolation, plain) = self.start.get_or_init(|| start);
        self.notes.replace(notes);
        is_usable(plain)?;
        let _ = main_work(&plain.history).map(|method| self.runner.failing_method.set(method.into()));

        self.stage("controls that must leak");
        for control in join_all(MUST_LEAK.map(|cell| self.runner.run_a_control(cell, isolation))).await {
            has_leaked(&control, &self.judge(&control, &Habits::default()))?;
        }

        // Cells that may sit out a deadline start first, so that the others run while they wait.
        let width = self.width(plain.history.footprint, isolation)?;
        let cells = self.cells().sorted_by_key(|it| (it.failure.is_none(), !it.server.ignores_eof(), it.ending));
        // On real files a signal can leave a lock that stops every later cell, so those come last.
        let (last, first): (Vec<_>, _) =
            cells.partition(|it| isolation.layout().is_none() && it.ending.signal().is_some());
        let run_and_keep =
            async |cell| self.keep(if cell == Cell::PLAIN { plain.clone() } else { self.run(cell, isolation).await });
        for round in [first, last] {
            stream::iter(round).for_each_concurrent(width, run_and_keep).await;
        }
        if isolation.layout().is_none() && self.runs.borrow().iter().any(|run| run.history.abandoned().is_some()) {
            self.stage("plain run again");
            if is_usable(&self.run(Cell::PLAIN, isolation).await).is_err() {
                self.notes.borrow_mut().push(STRANDED_NOTE.into());
                return Ok(());
            }
        }
        if width > 1 {
            self.retry_alone(isolation).await;
        }
        self.confirm(isolation).await;
        Ok(())
    }

    pub fn habits(&self) -> Habits {
        let runs = self.runs.borrow();
        let cells = runs.iter().map(|run| (run.cell, &run.history));
        self.start.get().map(|(_, plain)| Habits::of(&plain.history, cells)).unwrap_or_default()
    }

    pub fn judge(&self, run: &CellRun, habits: &Habits) -> Judgement {
        rules::apply(self.runner.evidence(run, habits))
    }

    /// Whether a violation fails the run if it holds up.
    pub fn counts(&self, cell: Cell, violation: &Violation) -> bool {
        violation.level >= self.policy().fail_on && !self.policy().allows(&cell.finding(violation.rule))
    }

    pub fn policy(&self) -> Policy<'_> {
        let settings = &self.runner.job.settings;
        Policy { fail_on: settings.fail_on, allow: &settings.allow, sought: None }
    }

    fn cells(&self) -> impl Iterator<Item = Cell> {
        self.runner.job.cells.iter().copied().filter(|cell| cell.exists_on(Platform::CURRENT))
    }

    /// How many cells may be under way, those that only wait included.
    fn width(&self, each: Footprint, isolation: &Isolation) -> Result<usize, Unjudged> {
        let jobs = self.runner.job.settings.jobs;
        let wanted = if jobs == 1 { 1 } else { capacity::by_memory(each, u64::MAX).max(jobs) };
        Ok(wanted.min(capacity::by_limits(each, isolation.layout().is_some())?))
    }

    /// A cell in which the client met an error of its private copy is void.
    async fn run(&self, cell: Cell, isolation: &Isolation) -> CellRun {
        let run = self.runner.run(cell, isolation).await;
        match isolation.layout().and_then(|_| interference::copy_error(&run.output(), &[])) {
            Some(line) => {
                unmade(cell, format!("the client met an error that its private copy causes: {}", shorten(&line, 200)))
            }
            None => run,
        }
    }

    /// A lock, a port or a lack of CPU time can stop a client that would do well by itself.
    async fn retry_alone(&self, isolation: &Isolation) {
        let abandoned = |run: &CellRun| run.history.abandoned().map(|_| run.cell);
        let cells: Vec<Cell> = self.runs.borrow().iter().filter_map(abandoned).collect();
        let mut recovered = 0;
        for cell in cells {
            self.stage(&format!("{cell} again, alone"));
            let run = self.run(cell, isolation).await;
            recovered += usize::from(run.history.abandoned().is_none());
            self.keep(run);
        }
        let note =
            format!("{} could be judged only with no other copy of the client running.", counted(recovered, "cell"));
        self.notes.borrow_mut().extend((recovered > 0).then_some(note));
    }

    /// Some violations rest on the client's own timers, which a busy machine can outrun.
    async fn confirm(&self, isolation: &Isolation) {
        let habits = self.habits();
        let shown_by =
            |run: &CellRun| self.judge(run, &habits).violations.into_iter().map(|it| (run.cell, it)).collect_vec();
        let mut doubted = self.runs.borrow().iter().flat_map(shown_by).collect_vec();
        doubted.retain(|(cell, violation)| violation.needs_confirming && self.counts(*cell, violation));
        // The slow server shows a hasty signal most surely, and never makes a client wait long.
        doubted.sort_by_key(|(cell, _)| cell.server != Manner::Slow);
        for (cell, sought) in doubted.into_iter().unique_by(|(_, it)| (it.rule, it.signature.clone())) {
            self.stage(&format!("confirming {}", cell.finding(sought.rule)));
            let attempt = async |_| {
                let again = self.judge(&self.run(cell, isolation).await, &habits);
                Some(again.violations.into_iter().find(|violation| violation.has_the_cause_of(&sought)))
            };
            let came_back = Sample::take(StopRule::first_hit(CONFIRMING_TRIES), 1, attempt).await.first().is_some();
            self.confirmed.borrow_mut().insert((sought.rule, sought.signature), came_back);
        }
    }

    fn keep(&self, run: CellRun) {
        let violations = self.judge(&run, &self.habits()).violations;
        self.shown.borrow_mut().extend(violations.iter().map(|violation| run.cell.finding(violation.rule)));
        let (mut runs, findings) = (self.runs.borrow_mut(), self.shown.borrow().len());
        runs.retain(|earlier| earlier.cell != run.cell);
        runs.push(run);
        runs.sort_by_cached_key(|run| self.cells().position(|cell| cell == run.cell));
        self.user.show(Progress::Trial { done: runs.len(), planned: Some(self.cells().count()), findings });
    }

    fn stage(&self, name: &str) {
        self.user.show(Progress::Stage(name.into()));
    }
}

fn is_usable(plain: &CellRun) -> Result<(), Unjudged> {
    let refused = plain.history.actions().find_map(|(.., action)| match action {
        Action::Asked { method, reply: Reply::Error } => {
            Some(format!("the played server cannot answer the client's {method}; have it list tools or call one"))
        }
        _ => None,
    });
    let why = plain.history.abandoned().map(String::from).or(refused);
    why.map_or(Ok(()), |why| Err(unjudged::with_output(why, &plain.output())))
}

/// The request that matters most to a client. It often takes another path through its code than a list or a ping.
fn main_work(plain: &ClientHistory) -> Option<&str> {
    let methods = plain.requests().map(|(_, _, method, _)| method).filter(|method| is_work(method));
    methods.min_by_key(|method| !["tools/call", "session/prompt"].contains(method))
}

fn has_leaked(control: &CellRun, judgement: &Judgement) -> Result<(), Unjudged> {
    if judgement.violations.iter().any(|violation| violation.rule == rules::NO_ORPHANS) {
        return Ok(());
    }
    let cause = control.history.abandoned().map_or(String::new(), |why| format!(" ({why})"));
    let message =
        format!("the control {} did not leak on this machine, so no verdict would be true{cause}", control.cell);
    Err(unjudged::with_output(message, &control.output()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_control_that_does_not_leak_stops_the_run() {
        let clean = CellRun { cell: MUST_LEAK[0], history: ClientHistory::default(), copy: CopyRecord::default() };
        let stopped = has_leaked(&clean, &Judgement::default()).unwrap_err();
        assert!(stopped.message.contains("direct/ignores-eof/sigkill did not leak"));
    }
}
