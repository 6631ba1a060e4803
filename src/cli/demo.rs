//! `halfclose demo`

use super::console::Console;
use super::exit::{Exit, Failure};
use super::flags::{DEFAULT_GRACE, DEFAULT_STARTUP_TIMEOUT};
use super::progress::Meter;
use super::run::{Stop, supervised};
use crate::campaign::{self, Progress, Scheduler, Server, Settings, Work};
use crate::config;
use crate::model::{Call, SCRATCH, ServerReport, Verdict, Verify, counted};
use crate::report::brief_server_report;
use crate::report::page::{BAD, DOUBTFUL, GOOD, PLAIN, Page, STRONG};
use crate::specimen::{self, Specimen};
use crate::sys::machine;
use futures_util::{FutureExt, StreamExt, stream};
use std::collections::BTreeMap;
use std::time::Duration;

/// Specimens are small, and spend most of their time waiting for a deadline.
const AT_ONCE: usize = 16;
/// A whole grace of spinning in each trial would be most of the demo's CPU time.
const SPINNING_GRACE: Duration = Duration::from_millis(700);
const SEED: u64 = 0;
const SHOWN_IN_FULL: [&str; 3] = ["correct", "drops-replies", "panics-on-epipe"];

/// See what a check finds, on built-in servers with known defects
#[derive(clap::Args)]
pub struct Demo;

type Checked = (&'static Specimen, ServerReport);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mark {
    Caught,
    Passed,
    Missed,
    FalseAlarm,
    NotJudged,
}

impl Demo {
    pub fn run(self) -> Result<Exit, Failure> {
        let program = std::env::current_exe().ok().and_then(|path| path.into_os_string().into_string().ok());
        let program = program.ok_or_else(|| Failure::broken("cannot name the halfclose executable"))?;
        let (checked, signalled) = supervised(async |stop| check_all(&program, &stop).await)?;
        let mut page = Page::default();
        for (specimen, report) in checked.iter().filter(|(_, report)| !report.interrupted) {
            if SHOWN_IN_FULL.contains(&specimen.name) || !mark(specimen.findings, report).is_right() {
                page.gap();
                page.line(&[(STRONG, &format!("── {}: {} ──", specimen.name, specimen.about))]);
                // Once is enough for the advice on `--call`.
                let thin = report.thin.clone().filter(|_| report.verdict == Verdict::Pass);
                brief_server_report(&mut page, &ServerReport { thin, ..report.clone() }, &SEED.to_string());
            }
        }
        let exit = scoreboard(&mut page, &checked, signalled);
        Console::Stdout.print(&page.finish())?;
        Ok(exit)
    }
}

/// In the catalogue's order.
async fn check_all(program: &str, stop: &Stop) -> Vec<Checked> {
    let catalogue = specimen::catalogue();
    let mut meter = Meter::start();
    let mut running = stream::iter(catalogue.iter().enumerate())
        .take_until(stop.clone())
        .map(|(index, specimen)| check(program, specimen, stop).map(move |report| (index, (specimen, report))))
        .buffer_unordered(AT_ONCE);
    let mut checked = BTreeMap::new();
    while let Some((index, result)) = running.next().await {
        checked.insert(index, result);
        meter.show(Progress::Stage(format!("{} of {} built-in servers", checked.len(), catalogue.len())));
    }
    checked.into_values().collect()
}

async fn check(program: &str, specimen: &Specimen, stop: &Stop) -> ServerReport {
    let command = [program, "specimen", specimen.name].map(String::from).into();
    let calls = Vec::from_iter(specimen.call.and_then(|call| config::values::tool_call(call).ok()));
    let read = specimen.read.map(|tool| Call::tool(tool, serde_json::json!({})));
    let env = Vec::from_iter(specimen.has_state.then(|| (specimen::STATE_VARIABLE.into(), SCRATCH.into())));
    let verify = specimen.verify.map(|command| Verify { command: command.into(), cwd: None });
    // A specimen keeps nothing outside its scratch folder.
    let server =
        Server { command, env, calls, read, verify, protocol: specimen.protocol, in_place: true, ..Server::default() };
    let settings = Settings {
        grace: if specimen.spins() { SPINNING_GRACE } else { DEFAULT_GRACE },
        startup_timeout: DEFAULT_STARTUP_TIMEOUT,
        // With one job, no second copy would start.
        jobs: machine::cores().max(2),
        seed: SEED,
        fail_on: specimen.fail_on,
        allow: Vec::new(),
        out: None,
    };
    let mut cases = config::built_in_cases();
    cases.retain(|case| specimen.cases.contains(&case.name.as_str()));
    let (work, scheduler) = (Work::Check { cases, runs: 0 }, Scheduler::new(settings.jobs, 1));
    campaign::run(&server, &settings, &work, &scheduler, &(), stop.clone().map(drop)).await.report
}

fn failing(report: &ServerReport) -> Vec<&str> {
    let mut ids: Vec<_> = report.findings.iter().filter(|found| found.failing).map(|found| found.id.as_str()).collect();
    ids.dedup();
    ids
}

fn mark(expected: &[&str], report: &ServerReport) -> Mark {
    let found = failing(report);
    match expected.first() {
        _ if found.iter().any(|id| !expected.contains(id)) => Mark::FalseAlarm,
        _ if report.interrupted || matches!(report.verdict, Verdict::Error | Verdict::Inconclusive) => Mark::NotJudged,
        Some(defect) if found.contains(defect) => Mark::Caught,
        Some(_) => Mark::Missed,
        None => Mark::Passed,
    }
}

impl Mark {
    fn is_right(self) -> bool {
        matches!(self, Self::Caught | Self::Passed)
    }
}

fn scoreboard(page: &mut Page, checked: &[Checked], signalled: Option<Exit>) -> Exit {
    let marks: Vec<Mark> = checked.iter().map(|(specimen, report)| mark(specimen.findings, report)).collect();
    page.gap();
    page.line(&[(STRONG, "── every built-in server ──")]);
    page.gap();
    let rows = checked.iter().zip(&marks).map(|((specimen, report), mark)| {
        let (style, word) = match mark {
            Mark::Caught => (GOOD, "caught"),
            Mark::Passed => (GOOD, "passed"),
            Mark::Missed => (BAD, "MISSED"),
            Mark::FalseAlarm => (BAD, "FALSE ALARM"),
            Mark::NotJudged => (DOUBTFUL, "NOT JUDGED"),
        };
        let text = match mark {
            Mark::Caught | Mark::FalseAlarm => failing(report).join(", "),
            Mark::Missed => format!("expected {}", specimen.findings[0]),
            Mark::Passed | Mark::NotJudged => specimen.about.into(),
        };
        (vec![(style, format!("  {word}")), (PLAIN, specimen.name.into())], text)
    });
    page.table(0, 2, rows);
    let count = |wanted| marks.iter().filter(|mark| **mark == wanted).count();
    let (exit, verdict) = match signalled {
        Some(exit) => (exit, (DOUBTFUL, "INTERRUPTED ")),
        None if count(Mark::Missed) + count(Mark::FalseAlarm) > 0 => (Exit::Failed, (BAD, "FAILED ")),
        None if count(Mark::NotJudged) > 0 => (Exit::Unjudged, (DOUBTFUL, "INCONCLUSIVE ")),
        None => (Exit::Passed, (GOOD.bold(), "PASSED ")),
    };
    let defects = specimen::catalogue().iter().filter(|specimen| !specimen.findings.is_empty()).count();
    let sound = counted(specimen::catalogue().len() - defects, "sound server");
    let (caught, passed) = (count(Mark::Caught), count(Mark::Passed));
    page.gap();
    page.wrapped(&[verdict], &format!("{caught} of {} caught, {passed} of {sound} passed", counted(defects, "defect")));
    page.command("Next: ", "halfclose check -- YOUR SERVER COMMAND");
    exit
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::json;

    #[test]
    fn the_specimens_shown_in_full_exist() {
        for name in SHOWN_IN_FULL {
            assert!(specimen::catalogue().iter().any(|specimen| specimen.name == name), "{name}");
        }
    }

    #[test]
    fn only_the_expected_outcome_is_right() {
        let mut failed = json::read(include_str!("../../tests/samples/report-v1.json")).unwrap().servers.remove(0);
        failed.findings.truncate(1);
        let (found, other) = ("eof:answers-before-eof", "eof:no-crash");
        assert_eq!(mark(&[found, other], &failed), Mark::Caught);
        assert_eq!(mark(&[other, found], &failed), Mark::Missed);
        assert_eq!(mark(&[other], &failed), Mark::FalseAlarm);
        assert_eq!(mark(&[], &failed), Mark::FalseAlarm);
        let with = |verdict| ServerReport { verdict, ..ServerReport::default() };
        assert_eq!(mark(&[], &with(Verdict::Pass)), Mark::Passed);
        assert_eq!(mark(&[found], &with(Verdict::Pass)), Mark::Missed);
        assert_eq!(mark(&[], &with(Verdict::Error)), Mark::NotJudged);
    }
}
