//! Reads the measurements out of a control run.

use crate::model::*;
use crate::rules;
use std::time::Duration;

const NO_REST: EventKind = EventKind::Ordering { when: When::Idle, reached: false };

pub fn measure(history: &History, program: &str) -> Baseline {
    let exchanges: Vec<_> = history.exchanges().collect();
    let survey = history.survey().cloned().unwrap_or_default();
    let orphans = select!(history.events, (_, EventKind::LeftBehind(left)) => left);
    let mut baseline = Baseline {
        startup: startup(history),
        exit: history.own_exit().map(|exit| exit.after),
        orphans: orphans.flat_map(|left| &left.processes).map(|process| process.command.clone()).collect(),
        usual_traces: rules::usual_traces(history),
        usual_errors: exchanges.iter().filter_map(|(_, response)| Some(response.error.as_ref()?.code)).collect(),
        launchers: launcher_names(&survey.chain, program),
        chain: survey.chain,
        helpers: survey.helpers,
        language: survey.language,
        temporary: history.copy.temporary.clone(),
        footprint: survey.footprint,
        slowest_call: slowest_call(history),
        never_rests: history.served() && !history.left_early() && history.events.iter().any(|it| it.kind == NO_REST),
        ..Baseline::default()
    };
    // Each request was sent when the one before it had been answered.
    for ((before, _), (request, response)) in exchanges.iter().zip(exchanges.iter().skip(1)) {
        let Some(kind) = request.kind else { continue };
        let service = baseline.service.entry(kind).or_default();
        *service = answered_at(history, request).saturating_sub(answered_at(history, before)).max(*service);
        let bytes = baseline.reply_bytes.entry(kind).or_default();
        *bytes = response.bytes.max(*bytes);
    }
    baseline
}

/// Calls of about the same length are not told apart, or each run would choose another.
fn slowest_call(history: &History) -> Option<usize> {
    const CLEARLY: Duration = Duration::from_millis(50);
    let took = |result: &CallResult| result.answered_at - result.sent_at;
    let longest = history.acknowledged().map(took).max()?;
    history.acknowledged().filter(|result| took(result) * 2 + CLEARLY >= longest).last()?.call
}

/// The user knows the first by the name that they typed: `npx` runs as `npm`, a script as its shell.
fn launcher_names(chain: &[Process], program: &str) -> Vec<String> {
    let mut names: Vec<String> = chain.iter().rev().skip(1).rev().map(|process| process.name.clone()).collect();
    let typed = program.rsplit('/').next().unwrap_or(program);
    if let Some(first) = names.first_mut().filter(|first| *first != typed) {
        *first = format!("{typed} ({first})");
    }
    names
}

/// Up to the first answer after the handshake, unless that is a slow one.
pub fn startup(history: &History) -> Duration {
    let early = history.requests().take(2).filter(|(_, request)| request.kind != Some(RequestKind::Slow));
    early.map(|(_, request)| answered_at(history, request)).max().unwrap_or_default()
}

/// When a request was answered, or zero if it never was.
fn answered_at(history: &History, request: &Request) -> Duration {
    history.timed_response_to(request).map_or(Duration::ZERO, |(at, _)| at)
}
