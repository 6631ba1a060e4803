//! Turns the cells that ran into a report: one finding for each cause, a verdict for each rule, and the grid.

use super::cells::CellRun;
use super::course::Course;
use super::timeline;
use crate::campaign::repro::save::{self, Folder};
use crate::judge;
use crate::model::*;
use crate::rules::{self, Judgement, Violation, client};
use itertools::Itertools;
use std::cmp::Reverse;
use std::io;
use std::time::Duration;

const HOST_NOTE: &str = "The client stays after its sessions, so it was checked as a host, which need not exit.";

type Judged<'a> = (&'a CellRun, Judgement);

/// The cells that showed one cause, in the order of a report. The first is the example.
type Sightings<'a> = Vec<(&'a CellRun, &'a Violation)>;

/// `ending` is `None` if the run was interrupted.
pub fn report(course: &Course, ending: Option<Result<(), Unjudged>>, took: Duration) -> ServerReport {
    let mut report = ServerReport { interrupted: ending.is_none(), duration_ms: millis(took), ..heading(course) };
    if let Some(Err(unjudged)) = ending {
        report.error = Some(unjudged);
        judge::conclude(&mut report);
        return report;
    }
    let (runs, habits) = (course.runs.borrow(), course.habits());
    let judged: Vec<Judged> = runs.iter().map(|run| (run, course.judge(run, &habits))).collect();
    let causes = causes(&judged);
    report.notes.extend(habits.is_a_host.then(|| HOST_NOTE.into()));
    report.findings = causes.iter().map(|sightings| finding(course, &judged, sightings)).collect();
    if let Err(error) = save_logs(course, &mut report, &causes) {
        report.notes.push(format!("Logs could not be saved: {error}."));
    }
    for (run, judgement) in &judged {
        report.tested.extend(judgement.exercised.keys().map(|rule| run.cell.finding(*rule)));
        if judgement.exercised.is_empty() && run.history.abandoned().is_none() {
            report.skipped.push(client::skipped(course.runner.evidence(run, &habits)));
        }
    }
    let absent = course.runner.job.cells.iter().filter(|cell| !cell.exists_on(Platform::CURRENT));
    report.skipped.extend(absent.map(|cell| SkippedCase::unsupported(cell.to_string(), NO_SUCH_SIGNAL)));
    report.trials_run = runs.len();
    report.trials = judged.iter().map(trial).collect();
    report.matrix = runs.iter().map(cell).collect();
    let rules = client::for_protocol(report.protocol).into_iter();
    report.rules = rules.map(|rule| judge::unconcluded(rule.id, tally(&judged, rule.id))).collect();
    judge::conclude(&mut report);
    report
}

fn heading(course: &Course) -> ServerReport {
    let (job, start) = (course.runner.job, course.start.get());
    let command: Vec<String> = job.client.command.iter().map(|word| course.runner.redactor.redact(word)).collect();
    let greeting = start.and_then(|(_, plain)| plain.history.greeting());
    ServerReport {
        name: greeting.and_then(|(name, ..)| name.clone()).unwrap_or_else(|| shorten(&command.join(" "), 200)),
        version: greeting.and_then(|(_, version, _)| version.clone()),
        command,
        mode: Mode::Client,
        protocol: job.client.protocol,
        revisions: greeting.map(|(.., revision)| revision.clone()).into_iter().collect(),
        isolation: start.map(|(isolation, _)| isolation.kind()),
        grace_ms: millis(job.settings.grace),
        fail_on: job.settings.fail_on,
        selection: job.selection.clone(),
        notes: course.notes.take(),
        ..ServerReport::default()
    }
}

/// Violations with the same rule, trigger, level and signature are one cause.
fn causes<'a>(judged: &'a [Judged]) -> Vec<Sightings<'a>> {
    let key = |(run, it): &(&CellRun, &Violation)| {
        (rules::report_order(it.rule), run.cell.failure, run.cell.ending, Reverse(it.level), it.signature.clone())
    };
    let all = judged.iter().flat_map(|(run, judgement)| judgement.violations.iter().map(|violation| (*run, violation)));
    all.sorted_by_key(key).chunk_by(key).into_iter().map(|(_, cause)| cause.collect()).collect()
}

fn finding(course: &Course, judged: &[Judged], sightings: &Sightings) -> Finding {
    let (CellRun { cell, history, .. }, violation) = sightings[0];
    let (id, signature) = (cell.finding(violation.rule), &violation.signature);
    let doubt = match course.confirmed.borrow().get(&(violation.rule, signature.clone())) {
        _ if !course.counts(*cell, violation) || !violation.needs_confirming => None,
        Some(true) => None,
        Some(false) => Some("it did not come back with no other cell running".into()),
        None => Some("the run was interrupted before it could be confirmed".into()),
    };
    let had_the_chance = |(run, judgement): &&Judged| {
        run.cell.trigger() == cell.trigger() && judgement.exercised.contains_key(&violation.rule)
    };
    Finding {
        // One defect shows whichever way the server fails, and is told once.
        cause: if cell.failure.is_some() {
            format!("{} {signature}", violation.rule)
        } else {
            format!("{id} {signature}")
        },
        allowed: course.policy().allows(&id),
        unconfirmed: doubt,
        revisions: history.greeting().map(|(.., revision)| revision.clone()).into_iter().collect(),
        trials: sightings.iter().map(|(run, _)| TrialId::case(run.cell.to_string())).collect(),
        hits: sightings.len(),
        chances: judged.iter().filter(had_the_chance).count(),
        timeline: timeline::of(*cell, history),
        again: again(course, *cell, violation.level),
        ..violation.clone().into_finding(id, TrialId::case(cell.to_string()))
    }
}

fn again(course: &Course, cell: Cell, level: Level) -> String {
    let (job, client) = (course.runner.job, &course.runner.job.client);
    let mut words = vec!["client".into(), "--only".into(), cell.to_string()];
    words.extend(job.judging_flags.iter().cloned());
    if level == Level::Advice {
        words.extend(["--fail-on", "advice"].map(String::from));
    }
    words.extend(client.env.iter().flat_map(|(name, value)| ["--env".into(), format!("{name}={value}")]));
    words.extend(client.cwd.iter().flat_map(|cwd| ["--cwd".into(), cwd.to_string_lossy().into_owned()]));
    words.push("--".into());
    let mut words = words.iter().chain(&client.command).map(|word| course.runner.redactor.shell_word(word));
    format!("{} {}", save::own_command(), words.join(" "))
}

fn save_logs(course: &Course, report: &mut ServerReport, causes: &[Sightings]) -> io::Result<()> {
    let Some(out) = course.runner.job.settings.out.as_ref().filter(|_| !causes.is_empty()) else { return Ok(()) };
    let mut folder = Folder::create(out, &format!("client {}", report.name))?;
    for (finding, sightings) in report.findings.iter_mut().zip(causes) {
        let (title, history) = (format!("{} in {}", finding.id, finding.example), &sightings[0].0.history);
        let text = save::log_text(&title, &finding.message, &finding.timeline, [&history.stdout, &history.stderr]);
        finding.log = save::write(&folder.claim(finding).with_extension("log"), &text)?;
    }
    Ok(())
}

fn trial((run, judgement): &Judged) -> TrialReport {
    TrialReport {
        answered_by: None,
        id: TrialId::case(run.cell.to_string()),
        reached: !judgement.exercised.is_empty(),
        revision: run.history.greeting().map(|(.., revision)| revision.clone()).unwrap_or_default(),
        scenario: Scenario::of([]),
        orderings_reached: !judgement.exercised.is_empty(),
        inconclusive: run.history.abandoned().map(String::from),
    }
}

/// A cell of the grid, for the judge to fill in.
fn cell(run: &CellRun) -> CellReport {
    let (id, Cell { shape, server, ending, failure }) = (run.cell.to_string(), run.cell);
    CellReport {
        id,
        shape,
        server,
        ending,
        failure,
        outcome: CellOutcome::Inconclusive,
        rules: Vec::new(),
        reason: None,
    }
}

fn tally(judged: &[Judged], rule: RuleId) -> Tally {
    let mut concerned = judged.iter().filter(|(run, _)| client::concerns(rule, run.cell));
    let mut tally = Tally { unjudged: concerned.find_map(|one| trial(one).doubt()), ..Tally::default() };
    judged.iter().filter_map(|(_, judgement)| judgement.exercised.get(&rule)).for_each(|more| tally += more.clone());
    tally
}
