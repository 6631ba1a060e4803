use super::no_crash;
use super::rule::{Rule, Topic};
use super::sign::Sign;
use super::trial::{Trial, failure_of, last_words};
use super::violation::{Outcome, Violation};
use crate::model::{EventKind, Fault, Faults, History, Impact, RuleId, Scenario, select};

pub const RULE: Rule = Rule {
    id: RuleId::new("coexists"),
    holds_when: "a second copy neither ends the first nor crashes",
    levels: "convention",
    why: "Hosts run one copy for each window or conversation. A copy that takes over from an older one breaks a window \
          that was working, and one that crashes on a taken port or lock tells its user nothing.",
    clause: "No specification asks for it. MCP (Transports, stdio) has each client start a server of its own.",
    exceptions: &[
        "A second copy that exits without crashing, waits, or answers your calls with errors is advice.",
        "The two run side by side for the time given with --idle, on the same files.",
        "If the first copy also leaves with no second one, that is reported by stays-alive.",
        "--jobs 1 runs one server at a time, and skips this rule.",
    ],
    fix: "Give each copy its own port and temporary files, and lock shared files only while writing them. If only one \
          copy may run, let the new one exit with a line on stderr that says so.",
    exercised_by: "a trial with a second-copy step, and --jobs above 1",
    topic: Topic::State,
    at_stake: Scenario::starts_a_second_copy,
    advice_detail: Some("a second copy cannot serve, which is only advice"),
    impact: Impact::Outage,
    consequence: Some("breaks beside a second copy"),
    ..Rule::USUAL
};

const FIX: &str = "give each copy its own port and files, or let the new one exit with a message";

pub fn check(trial: &Trial) -> Option<Outcome> {
    let second = trial.history.second_copy.as_deref()?;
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
    } else if !second.served() || (second.acknowledged == 0 && trial.history.acknowledged > 0 && has_calls(second)) {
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

fn has_calls(copy: &History) -> bool {
    copy.requests().any(|(_, request)| request.kind == Some(crate::model::RequestKind::Slow))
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
