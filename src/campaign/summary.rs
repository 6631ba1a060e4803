//! Turns a finished or interrupted campaign into its report.

use super::cause::{Cause, TriageState};
use super::executor::WarmStarts;
use super::profile::Control;
use super::repro::save::{self, Folder};
use super::repro::{again, script, timeline};
use super::request::Work;
use super::state::Campaign;
use crate::model::*;
use crate::protocol::{self, Suggestion};
use crate::rules::Rule;
use crate::sys::backend;
use crate::{config, judge, rules};
use std::io;
use std::time::Duration;

const GUARD_NOTE: &str = "If you cannot change this server, `halfclose guard -- COMMAND` stops it from leaking.";

/// `ending` is `None` if the campaign was interrupted.
pub fn report(
    mut campaign: Campaign,
    executor: &WarmStarts,
    ending: Option<Result<(), Unjudged>>,
    took: Duration,
) -> ServerReport {
    campaign.ledger.add_control_runs(&campaign.sightings);
    campaign.ledger.merge_causes();
    let (setup, first) = (campaign.setup, campaign.profile.controls.first());
    let command: Vec<String> = setup.server.command.iter().map(|word| setup.redactor.redact(word)).collect();
    let calls = first.into_iter().flat_map(|control| {
        let has_failed = |place| control.failed_calls.iter().any(|failed| failed.call == Some(place));
        let calls = control.subject.catalog.calls(RequestKind::Slow).iter().enumerate();
        calls.filter(move |(place, call)| !has_failed(*place) && !call.is_notification).map(|(_, call)| call)
    });
    let calls = calls.chain(setup.server.calls.iter().filter(|_| first.is_none()));
    let mut report = ServerReport {
        name: campaign.server_name(),
        version: first.and_then(|control| Some(shorten(control.introduction.version.as_ref()?, 80))),
        software: first.map(|control| control.software.clone()),
        command,
        mode: setup.work.mode(),
        protocol: setup.server.protocol,
        revisions: campaign.profile.controls.iter().map(|control| control.subject.revision().into()).collect(),
        interrupted: ending.is_none(),
        startup_ms: campaign.profile.controls.iter().map(|control| millis(control.subject.baseline.startup)).min(),
        duration_ms: millis(took),
        grace_ms: millis(setup.settings.grace),
        idle_ms: idle(&campaign).map(millis),
        calls: calls.map(|call| setup.redactor.redact(&call.label())).collect(),
        fail_on: setup.settings.fail_on,
        allowed_processes: setup.server.allow_process.iter().map(|pattern| setup.redactor.redact(pattern)).collect(),
        hosts: campaign.ledger.hosts.values().cloned().collect(),
        processes: first
            .map(|control| control.subject.baseline.chain.clone())
            .filter(|chain| chain.len() > 1)
            .unwrap_or_default(),
        trials_run: campaign.ledger.trials_run,
        starts: executor.starts(),
        isolation: campaign.isolation,
        holds_a_lock: campaign.holds_a_lock(),
        why_cold: executor.why_cold().map(|why| shorten(&why, 200)),
        skipped: campaign.skipped.clone(),
        tested: campaign.ledger.tested.clone(),
        coverage: campaign.ledger.coverage.as_ref().map(|coverage| coverage.covered()),
        ..ServerReport::default()
    };
    if let Some(Err(unjudged)) = ending {
        let message = setup.redactor.redact(&unjudged.message);
        report.error = Some(Unjudged { message, ..unjudged });
    }
    if report.error.is_some() && report.trials_run == 0 && campaign.ledger.causes.is_empty() {
        judge::conclude(&mut report);
        return report;
    }

    report.thin = first.filter(|_| report.mode != Mode::Replay).and_then(|first| thinness(&campaign, first));
    report.hosts.sort_by(|one, other| one.host.cmp(&other.host));
    if setup.server.share.step > 1 {
        let chances = campaign.ledger.chances.clone().into_iter();
        report.chances = chances.map(|((rule, faults), trials)| Chances { rule, faults, trials }).collect();
        report.planned = campaign.planned.clone();
    }
    report.notes = notes(&campaign);
    add_findings(&campaign, &mut report);
    tell_slow_from_leaked(&campaign, &mut report);
    name_impatient_hosts(&campaign, &mut report);
    let mut trials = campaign.ledger.trials.clone();
    trials.extend(campaign.ledger.causes.iter().flat_map(|cause| cause.trials.clone()));
    report.trials = trials.into_values().collect();
    rules::parent_watch::name_a_wait_for_init(&mut report.findings, &report.trials);
    // A check of the user's that nothing put to use is a gap in a pass, as an optional rule otherwise is not.
    let has_a_check = setup.server.verify.is_some() || setup.server.read.is_some();
    let is_listed = |rule: &&Rule| {
        !rule.is_optional
            || campaign.ledger.tallies.contains_key(&rule.id)
            || (has_a_check && rule.id == rules::KEEPS_STATE)
    };
    let rules = rules::for_protocol(report.protocol).into_iter().filter(is_listed);
    report.rules = rules.map(|rule| judge::unconcluded(rule.id, tally(&campaign, rule.id))).collect();
    judge::attribute(&mut report, &setup.settings.allow);
    judge::conclude(&mut report);
    report.notes.extend(guard_would_help(&report).then(|| GUARD_NOTE.into()));
    report
}

/// Nothing tells for certain whose code a server is, so every report of a leak mentions the guard.
fn guard_would_help(report: &ServerReport) -> bool {
    judge::leaks(report) && !crate::guard::is_started_by(&report.command)
}

/// If every hang is only slowness, a host that just waits is rid of the server in the end.
fn tell_slow_from_leaked(campaign: &Campaign, report: &mut ServerReport) {
    let leaks = report.findings.iter().any(|it| it.impact == Some(Impact::Leak) && it.level > Level::Advice);
    let Some(longest) = report.findings.iter().filter_map(|it| it.leaves_after_ms).max().filter(|_| !leaks) else {
        return;
    };
    for row in report.hosts.iter_mut().filter(|row| campaign.ledger.hosts_without_orphans.contains(&row.host)) {
        if row.outcome == HostOutcome::Leaked {
            (row.outcome, row.detail) =
                (HostOutcome::Left, format!("after {}", seconds(Duration::from_millis(longest))));
        }
    }
}

fn name_impatient_hosts(campaign: &Campaign, report: &mut ServerReport) {
    for Cause { example, .. } in campaign.ledger.causes.iter().filter(|it| it.violation().rule == rules::STARTS_IN_TIME)
    {
        for (host, limit) in rules::impatient_hosts(example.subject.evidence(&example.scenario, &example.history)) {
            report
                .hosts
                .iter_mut()
                .filter(|row| row.host == *host)
                .for_each(|row| row.gives_up_after_ms = Some(millis(*limit)));
        }
    }
}

/// The time given with `--idle`, if a trial stayed silent for it.
fn idle(campaign: &Campaign) -> Option<Duration> {
    let idle = campaign.setup.server.idle();
    let sits_it_out =
        |trial: &TrialReport| trial.reached && trial.scenario.steps.contains(&Step::Wait { pause: Pause::Fixed(idle) });
    campaign.ledger.trials.values().any(sits_it_out).then_some(idle)
}

fn tally(campaign: &Campaign, rule: RuleId) -> Tally {
    let mut tally = campaign.ledger.tallies.get(&rule).cloned().unwrap_or_default();
    if rule == rules::NO_ORPHANS && !backend::adopts_orphans() {
        tally.blind_spot = Some("the portable back end can miss one".into());
    }
    let is_seen = campaign.ledger.causes.iter().any(|cause| cause.violation().rule == rule);
    let is_untested = !is_seen && (tally.exercised == 0 || tally.blind_spot.is_some());
    if is_untested && campaign.recorded().is_some_and(|recorded| recorded.finding.rule() == rule) {
        let why = format!("no replay put {rule} to the test, so it is not known whether the finding is gone");
        tally.unjudged.get_or_insert(why);
    }
    tally
}

fn notes(campaign: &Campaign) -> Vec<String> {
    let mut notes = Vec::from_iter(backend::note().map(String::from));
    for control in &campaign.profile.controls {
        let baseline = &control.subject.baseline;
        let logged = baseline.usual_traces.iter().map(|trace| {
            format!("The server logs a handled error while nothing is wrong ({trace}); it is not held against it.")
        });
        for note in control.notes.iter().cloned().chain(logged) {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
    }
    if let Some(control) = campaign.profile.controls.first().filter(|control| thinness(campaign, control).is_none()) {
        let failed = control.failed_calls.iter().take(History::MOST_OF_A_SORT);
        notes.extend(failed.map(|failed| format!("This work is not tested: {}", refusal(campaign, failed))));
    }
    notes.extend(campaign.profile.notes.iter().chain(&campaign.notes).cloned());
    if campaign.ledger.overflowed {
        notes.push("There were too many distinct findings to keep them all.".into());
    }
    let others = campaign
        .ledger
        .causes
        .iter()
        .any(|cause| campaign.policy().is_incidental(cause.identity()) && cause.violation().level > Level::Advice);
    if let Some(recorded) = campaign.recorded().filter(|_| others) {
        notes.push(format!(
            "This file asks only about {}. The other findings would fail `halfclose check`.",
            recorded.finding
        ));
    }
    notes
}

/// A run is thin if the server was given no work.
fn thinness(campaign: &Campaign, control: &Control) -> Option<Thin> {
    let (server, catalog) = (campaign.setup.server, &control.subject.catalog);
    let requests = catalog.answered_calls();
    if let Some(failed) = control.failed_calls.first().filter(|_| control.failed_calls.len() >= requests) {
        return Some(Thin {
            reason: format!("the server did no work, because {}", refusal(campaign, failed)),
            suggestion: None,
        });
    } else if control.subject.has_calls() {
        return None;
    } else if !server.calls.is_empty() {
        return Some(Thin {
            reason: "the server did no work, because it failed on the calls allowed".into(),
            suggestion: None,
        });
    }
    // Only a private copy takes the suggested write back.
    let may_write = campaign.isolation == Some(IsolationKind::Private);
    let of_its_tools =
        control.tools.as_ref().filter(|_| !server.call_read_only).and_then(|it| protocol::suggest(it, may_write));
    let request = || catalog.adapter().suggested_request(&std::env::current_dir().ok()?);
    let suggestion = of_its_tools.or_else(|| Some(Suggestion { call: request()?, read: None }));
    let mut reason = format!(
        "halfclose has seen only an idle server, because you named nothing with {}",
        catalog.dialect.facts().call_flag()
    );
    if suggestion.as_ref().is_some_and(|it| it.read.is_some()) {
        reason += ". The call below writes. Its files are thrown away, but a service behind the server would keep what it is sent";
    }
    Some(Thin { reason, suggestion: suggestion.map(|it| again::check_with(campaign.setup, &it)) })
}

fn refusal(campaign: &Campaign, failed: &CallResult) -> String {
    let failure = shorten(failed.failure.as_deref().unwrap_or_default(), 200);
    format!("`{}` failed with: {failure}", campaign.setup.redactor.redact(&failed.label))
}

fn add_findings(campaign: &Campaign, report: &mut ServerReport) {
    let mut causes: Vec<&Cause> = campaign.ledger.causes.iter().collect();
    // A server that ignores SIGTERM anywhere does so as pid 1 too.
    let is_as_pid_1 = |cause: &Cause| cause.violation().signature == rules::AS_PID_1;
    let is_explained = |cause: &Cause| {
        let is_its_twin = |other: &Cause| other.id() == cause.id() && other.violation().level > Level::Advice;
        is_as_pid_1(cause) && campaign.ledger.causes.iter().any(is_its_twin)
    };
    causes.retain(|cause| !is_explained(cause));
    causes.sort_by_key(|cause| (rules::report_order(cause.violation().rule), cause.id(), &cause.violation().signature));
    report.findings = causes.iter().map(|cause| finding(campaign, cause)).collect();
    rules::name_causes(&mut report.findings);
    let Some(out) = campaign.setup.settings.out.as_ref().filter(|_| !causes.is_empty()) else { return };
    let name = campaign.setup.server.configured.as_ref().map_or(&report.name, |configured| &configured.folder);
    let saved = Folder::create(out, name).and_then(|mut folder| {
        causes
            .iter()
            .zip(&mut report.findings)
            .try_for_each(|(cause, finding)| save_files(campaign, cause, &mut folder, finding))
    });
    if let Err(error) = saved {
        report.notes.push(format!("Replay files could not be saved in {}: {error}.", out.display()));
    }
}

fn finding(campaign: &Campaign, cause: &Cause) -> Finding {
    let violation = cause.violation().clone();
    let counts = campaign.counts(cause);
    let doubt = match &cause.state {
        TriageState::Doubtful(why) => Some(why.clone()),
        _ if counts && !cause.sightings.cold => Some("the run stopped before a cold start had shown it".into()),
        TriageState::Confirmed | TriageState::Refined => None,
        _ if cause.confirms_itself() => None,
        // Trials that ran one at a time confirm each other.
        _ if campaign.profile.width == 1 && cause.hits > 1 => None,
        _ => (counts && violation.needs_confirming).then(|| "the run stopped before it could be confirmed".into()),
    };
    let leaves_after = cause.long_wait.flatten();
    let slowness =
        leaves_after.map(|took| rules::slowness(took, campaign.setup.server.protocol, &config::built_in_cases()));
    Finding {
        faults: cause.faults.clone(),
        impact: Some(if leaves_after.is_some() { Impact::Noise } else { violation.impact }),
        allowed: campaign.policy().allows(&cause.id()),
        incidental: campaign.policy().is_incidental(cause.identity()),
        unconfirmed: doubt,
        revisions: cause.revisions.iter().cloned().collect(),
        trials: cause.trials.values().map(|trial| trial.id.clone()).collect(),
        hits: cause.hits,
        chances: campaign.ledger.chances(cause),
        message: violation.message.clone() + &slowness.unwrap_or_default() + &hosts_that_cause(campaign, cause),
        leaves_after_ms: leaves_after.map(millis),
        why: cause.diagnosis.as_ref().map(|diagnosis| diagnosis.why.clone()).unwrap_or_default(),
        timeline: timeline::of_example(&cause.example),
        changed_files: changed_files(campaign, &cause.example.history),
        fix: leaves_after.map_or_else(|| cause.fix(), rules::fix_for_slowness),
        pipeline: cause.pipeline.clone(),
        replays: cause.shrunk.map(|_| cause.rate).or(cause.best_rate),
        case_rates: cause.case_rates.clone(),
        needs_call: cause.needs_call,
        shrunk: cause.shrunk,
        language: campaign.profile.controls.first().and_then(|control| control.subject.baseline.language),
        ..violation.into_finding(cause.id(), cause.example.trial.clone())
    }
}

/// A sentence that names the real hosts whose stop brought about a finding on stored data, if there are any.
fn hosts_that_cause(campaign: &Campaign, cause: &Cause) -> String {
    // What such a host loses is only advice, and would hide the hosts that make the finding fail.
    let is_excused =
        |row: &HostReport| row.outcome == HostOutcome::KilledOutright && rules::needs_a_warning(cause.violation());
    let hosts =
        campaign.ledger.hosts.iter().filter(|((place, _), row)| cause.trials.contains_key(place) && !is_excused(row));
    let hosts = Vec::from_iter(hosts.map(|((_, host), _)| host.as_str()));
    match rules::topic(cause.violation().rule) == rules::Topic::State && !hosts.is_empty() {
        true => format!(" It happens at an ordinary stop by {}.", hosts.join(", ")),
        false => String::new(),
    }
}

fn changed_files(campaign: &Campaign, history: &History) -> Vec<Change> {
    let redact = |path: &std::path::Path| campaign.setup.redactor.redact(&path.to_string_lossy()).into();
    let changes = history.scratch_files.iter().chain(&history.copy.changes).take(Change::MOST_KEPT);
    let redacted = changes.map(|change| match change {
        Change::Wrote(path) => Change::Wrote(redact(path)),
        Change::Removed(path) => Change::Removed(redact(path)),
    });
    redacted.collect()
}

fn save_files(campaign: &Campaign, cause: &Cause, folder: &mut Folder, finding: &mut Finding) -> io::Result<()> {
    let stem = folder.claim(finding);
    finding.replay = match campaign.setup.work {
        // The file that is being replayed may be this very one, and it knows its hit rate better.
        Work::Replay { path, .. } => path.display().to_string(),
        _ => save::write(&stem.with_extension("toml"), &save::replay_file(campaign.setup, cause))?,
    };
    finding.log = save::write(&stem.with_extension("log"), &save::log(cause))?;
    finding.again = again::command(campaign.setup, cause, &finding.replay);
    if let Some(text) = script::of(campaign.setup, cause).filter(|_| campaign.counts(cause)) {
        finding.repro = Some(save::write(&stem.with_extension("py"), &text)?);
    }
    Ok(())
}
