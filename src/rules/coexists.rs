use super::no_crash;
use super::rule::{Rule, Topic};
use super::sign::Sign;
use super::trial::{Trial, failed_call, failure_of, last_words};
use super::violation::{Outcome, Violation};
use crate::model::{CallResult, EventKind, Fault, Faults, History, Impact, RuleId, Scenario, select};

pub const RULE: Rule = Rule {
    id: RuleId::new("coexists"),
    holds_when: "a second copy does not crash, and neither copy ends the other or breaks its calls",
    levels: "convention",
    why: "Hosts run one copy for each window or conversation. A copy that takes over from an older one breaks a window \
          that was working, and one that crashes on a taken port or lock tells its user nothing.",
    clause: "No specification asks for it. MCP (Transports, stdio) has each client start a server of its own.",
    exceptions: &[
        "A second copy that exits without crashing, waits, or answers your calls with errors is advice.",
        "A call that fails is judged only if it worked in that copy before, and can be repeated in a single copy.",
        "The two run side by side for the time given with --idle, on the same files.",
        "If the first copy also leaves with no second one, that is reported by stays-alive.",
        "--jobs 1 runs one server at a time, and skips this rule.",
    ],
    fix: "Give each copy its own port and temporary files, and lock shared files only while writing them. If only one \
          copy may run, let the new one exit with a line on stderr that says so.",
    exercised_by: "a trial that starts a second copy, and --jobs above 1",
    topic: Topic::State,
    at_stake: Scenario::starts_a_second_copy,
    advice_detail: Some("a second copy cannot serve, which is only advice"),
    impact: Impact::Outage,
    consequence: Some("breaks beside a second copy"),
    ..Rule::USUAL
};

const FIX: &str = "give each copy its own port and files, or let the new one exit with a message";

pub fn check(trial: &Trial) -> Option<Outcome> {
    // A copy that is held may have a lock, for longer than any real write takes.
    let second = trial.history.second_copy.as_deref().filter(|_| trial.history.held().is_none())?;
    let faults = Faults::from([Fault::SecondCopy]);
    let failure = |signature, message| Violation::convention(&RULE, faults.clone(), signature, message, FIX);
    let violation = if let Some(how) = how_the_first_stopped(trial.history) {
        let message = format!("When a second copy started, the first {how}.");
        Violation {
            excerpt: trial.last_stderr_lines(),
            ..failure("ends the first", message).shown_by(Sign::FirstCopyStops)
        }
    } else if !second.served() && no_crash::crashed(&trial.of_copy(second)) {
        let message = format!("A second copy crashed beside the first, and {}.", failure_of(second));
        let headline = select!(second.events, (_, EventKind::Traced(trace)) => trace.headline.clone()).last();
        let violation = failure("crashes", message).shown_by(Sign::SecondCopyFails(headline));
        Violation { excerpt: last_words(second), ..violation }
    } else if let Some((copy, failed)) = broken_call(trial, second) {
        let message =
            format!("With two copies on the same files, the {copy} {}, which had worked before.", failed_call(failed));
        let fix = "keep each copy's files and helpers apart, or open them again when another copy has removed them";
        let violation = Violation::convention(&RULE, faults.clone(), "a call fails", message, fix);
        violation.shown_by(Sign::ACopyFailsACall(failed.call))
    } else if !second.served() || refuses_every_call(trial, second) {
        let how = if second.served() { "answered your calls with errors".into() } else { failure_of(second) };
        let message = format!("A second copy {how}, so only one window of a host can use this server.");
        let fix = "give each copy its own port and files, and lock shared files only while writing them";
        let advice = Violation::advice(&RULE, faults.clone(), "one at a time", message, fix);
        let sign = (!second.served()).then_some(Sign::SecondCopyFails(None));
        Violation { excerpt: last_words(second), sign, ..advice }
    } else {
        return Some(Outcome::default());
    };
    Some(Outcome::of([Violation { needs_confirming: true, ..violation }]))
}

/// A call that one of the copies had answered, and then failed.
fn broken_call<'a>(trial: &Trial<'a>, second: &'a History) -> Option<(&'static str, &'a CallResult)> {
    let repeatable = &trial.baseline.store.as_ref()?.work_again;
    [("first", trial.history), ("second", second)].into_iter().find_map(|(name, copy)| {
        let had_worked = |failed: &CallResult| {
            copy.acknowledged().any(|it| it.call == failed.call && it.answered_at < failed.sent_at)
        };
        let failed =
            copy.results.iter().filter(|it| it.failure.is_some() && it.call.is_some_and(|it| repeatable.contains(&it)));
        failed.into_iter().find(|failed| had_worked(failed)).map(|failed| (name, failed))
    })
}

/// Whether the second copy failed all of the user's calls, and not because they can be made only once.
fn refuses_every_call(trial: &Trial, second: &History) -> bool {
    let can_be_repeated = trial.baseline.store.as_ref().is_none_or(|store| !store.work_after_a_restart.is_empty());
    let is_first_alone = second.acknowledged().next().is_none() && trial.history.acknowledged().next().is_some();
    can_be_repeated && is_first_alone && !second.results.is_empty()
}

/// Whether a first copy left or fell silent beside a second.
pub fn was_displaced(first: &History) -> bool {
    how_the_first_stopped(first).is_some()
}

/// Looks between the second copy's start and the next fault.
fn how_the_first_stopped(first: &History) -> Option<String> {
    let beside = first.events.iter().map(|event| &event.kind).skip_while(|it| **it != EventKind::SecondCopyStarted);
    beside.skip(1).take_while(|event| event.fault().is_none()).find_map(|event| match event {
        EventKind::Exited { status, .. } => Some(format!("ended with {status}")),
        EventKind::Unanswered { .. } => Some("stopped answering".into()),
        _ => None,
    })
}
