//! Turns the cells that ran into a report: one finding for each cause, a verdict for each rule, and the grid.

use super::course::{Cause, CellRun, Course, cause};
use super::timeline;
use crate::campaign::repro::save::{self, Folder};
use crate::judge::{self, Policy};
use crate::model::*;
use crate::rules::client::{self as rules, Breach};
use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

/// The cells that showed a cause, in the order of the grid. The first is the example.
type Sightings<'a> = Vec<(&'a CellRun, &'a Breach)>;

/// `ending` is `None` if the run was interrupted.
pub fn report(course: &Course, ending: Option<Result<(), Unjudged>>, took: Duration) -> ServerReport {
    let runs = course.runs.borrow();
    let mut report = ServerReport { interrupted: ending.is_none(), duration_ms: millis(took), ..heading(course) };
    if let Some(Err(unjudged)) = ending {
        report.error = Some(unjudged);
        judge::conclude(&mut report);
        return report;
    }
    let mut causes: BTreeMap<Cause, Sightings> = BTreeMap::new();
    for run in runs.iter() {
        for breach in &run.judgement.breaches {
            causes.entry(cause(run.cell, breach)).or_default().push((run, breach));
        }
    }
    report.findings = causes.iter().map(|(cause, sightings)| finding(course, cause, sightings)).collect();
    if let Err(error) = save_logs(course, &mut report, &causes) {
        report.notes.push(format!("Logs could not be saved in {}: {error}.", course.job.out.display()));
    }
    for run in runs.iter() {
        report.tested.extend(run.judgement.exercised.iter().map(|rule| FindingId::of_client(run.cell.ending, *rule)));
    }
    report.trials_run = runs.len();
    report.trials = runs.iter().map(trial).collect();
    report.matrix = runs.iter().map(cell).collect();
    let skipped = |run: &CellRun| Some(SkippedCase::new(run.cell.to_string(), run.judgement.skipped?));
    report.skipped = runs.iter().filter_map(skipped).collect();
    let absent = course.job.cells.iter().filter(|cell| !cell.exists_on(Platform::CURRENT));
    report.skipped.extend(absent.map(|cell| SkippedCase::unsupported(cell.to_string(), NO_SUCH_SIGNAL)));
    report.rules = rules::all().into_iter().map(|rule| judge::unconcluded(rule.id, tally(course, rule.id))).collect();
    judge::conclude(&mut report);
    report
}

/// The client's name, version and MCP revision, as it gave them last.
fn greeting(history: &ClientHistory) -> Option<(&Option<String>, &Option<String>, &String)> {
    history.actions().rev().find_map(|(.., action)| match action {
        Action::Greeted { name, version, revision } => Some((name, version, revision)),
        _ => None,
    })
}

fn heading(course: &Course) -> ServerReport {
    let (job, plain) = (course.job, course.plain.borrow());
    let command: Vec<String> = job.command.iter().map(|word| course.redactor.redact(word)).collect();
    let greeting = greeting(&plain);
    ServerReport {
        name: greeting.and_then(|(name, ..)| name.clone()).unwrap_or_else(|| shorten(&command.join(" "), 200)),
        version: greeting.and_then(|(_, version, _)| version.clone()),
        command,
        mode: Mode::Client,
        revisions: greeting.map(|(.., revision)| revision.clone()).into_iter().collect(),
        grace_ms: millis(job.grace),
        fail_on: job.fail_on,
        selection: job.selection.clone(),
        notes: course.notes.take(),
        ..ServerReport::default()
    }
}

fn finding(course: &Course, cause: &Cause, sightings: &Sightings) -> Finding {
    let (example, breach) = sightings[0];
    let (rule, ending) = (breach.rule, example.cell.ending);
    let id = FindingId::of_client(ending, rule);
    let allowed = Policy { fail_on: course.job.fail_on, allow: &course.job.allow, sought: None }.allows(&id);
    let counts = breach.level >= course.job.fail_on && !allowed;
    let doubt = match course.confirmed.borrow().get(cause) {
        _ if !counts || !breach.needs_confirming() => None,
        Some(true) => None,
        Some(false) => Some("it did not come back with no other cell running".into()),
        None => Some("the run was interrupted before it could be confirmed".into()),
    };
    let had_the_chance = |run: &&CellRun| run.cell.ending == ending && run.judgement.exercised.contains(&rule);
    Finding {
        impact: Some(crate::rules::of(rule).impact),
        cause: format!("{id} {}", breach.signature),
        id,
        signature: breach.signature.clone(),
        faults: Faults::new(),
        rule,
        level: breach.level,
        failing: false,
        incidental: false,
        allowed,
        expected: false,
        novelty: None,
        case_rates: BTreeMap::new(),
        unconfirmed: doubt,
        revisions: greeting(&example.history).map(|(.., revision)| revision.clone()).into_iter().collect(),
        trials: sightings.iter().map(|(run, _)| TrialId::case(run.cell.to_string())).collect(),
        hits: sightings.len(),
        chances: course.runs.borrow().iter().filter(had_the_chance).count(),
        message: breach.message.clone(),
        why: Vec::new(),
        example: TrialId::case(example.cell.to_string()),
        timeline: timeline::of(&example.history),
        trigger: None,
        leaves_after_ms: None,
        changed_files: Vec::new(),
        excerpt: breach.excerpt.clone(),
        fix: breach.fix.into(),
        replay: String::new(),
        log: String::new(),
        again: again(course, example.cell, breach.level),
        repro: None,
        issue: None,
        pipeline: None,
        replays: None,
        needs_call: None,
        shrunk: None,
        language: None,
    }
}

fn again(course: &Course, cell: Cell, level: Level) -> String {
    let job = course.job;
    let mut words = vec!["client".into(), "--only".into(), cell.to_string()];
    words.extend(job.judging_flags.iter().cloned());
    if level == Level::Advice {
        words.extend(["--fail-on", "advice"].map(String::from));
    }
    words.extend(job.env.iter().flat_map(|(name, value)| ["--env".into(), format!("{name}={value}")]));
    words.extend(job.cwd.iter().flat_map(|cwd| ["--cwd".into(), cwd.to_string_lossy().into_owned()]));
    words.push("--".into());
    let words: Vec<String> = words.iter().chain(&job.command).map(|word| course.redactor.shell_word(word)).collect();
    format!("{} {}", save::own_command(), words.join(" "))
}

fn save_logs(course: &Course, report: &mut ServerReport, causes: &BTreeMap<Cause, Sightings>) -> io::Result<()> {
    if causes.is_empty() {
        return Ok(());
    }
    let mut folder = Folder::create(&course.job.out, &format!("client {}", report.name))?;
    for (finding, sightings) in report.findings.iter_mut().zip(causes.values()) {
        let (title, history) = (format!("{} in {}", finding.id, finding.example), &sightings[0].0.history);
        let text = save::log_text(&title, &finding.message, &finding.timeline, [&history.stdout, &history.stderr]);
        finding.log = save::write(&folder.claim(finding).with_extension("log"), &text)?;
    }
    Ok(())
}

fn trial(run: &CellRun) -> TrialReport {
    TrialReport {
        answered_by: None,
        id: TrialId::case(run.cell.to_string()),
        reached: run.judgement.skipped.is_none(),
        revision: greeting(&run.history).map(|(.., revision)| revision.clone()).unwrap_or_default(),
        scenario: Scenario::of([]),
        orderings_reached: !run.judgement.exercised.is_empty(),
        inconclusive: run.history.abandoned().map(String::from),
    }
}

/// A cell of the grid, for the judge to fill in.
fn cell(run: &CellRun) -> CellReport {
    let (id, Cell { shape, server, ending }) = (run.cell.to_string(), run.cell);
    CellReport { id, shape, server, ending, outcome: CellOutcome::Inconclusive, rules: Vec::new(), reason: None }
}

fn tally(course: &Course, rule: RuleId) -> Tally {
    let runs = course.runs.borrow();
    let exercised: Vec<&CellRun> = runs.iter().filter(|run| run.judgement.exercised.contains(&rule)).collect();
    let mut concerned = runs.iter().filter(|run| rules::concerns(rule, run.cell));
    let exits = exercised.iter().flat_map(|run| &run.history.events).filter_map(|(_, seen)| match seen {
        Observation::Exited { after, .. } if rule == rules::CLIENT_EXITS => Some(millis(*after)),
        _ => None,
    });
    Tally {
        exercised: exercised.len(),
        slowest_ms: exits.max(),
        limit_ms: (rule == rules::CLIENT_EXITS).then(|| millis(course.job.deadline)),
        unjudged: concerned.find_map(|run| trial(run).doubt()),
        ..Tally::default()
    }
}
