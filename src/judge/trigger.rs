//! What triggers a finding, worked out from the trials that showed it and those that passed.
//!
//! A *circumstance* is something that a scenario has or lacks, such as an open subscription. It is the trigger if every
//! trial that showed the finding had it, most trials that had it showed the finding, and some trial without it passed.

use super::reach::{passing, showing};
use crate::model::{
    Capabilities, Endpoint, Finding, HandshakeMode, Mode, Pause, RequestKind, Scenario, ServerReport, Stdio, Step,
    Stream, TrialReport, WriteStyle,
};
use itertools::Itertools;
use std::time::Duration;

const A_SILENCE: Duration = Duration::from_secs(1);

/// Words that follow "only", and the test for it.
type Circumstance = (&'static str, fn(&Scenario) -> bool);

/// Of two that fit equally well, the first is named.
const CIRCUMSTANCES: [Circumstance; 16] = [
    ("while a subscription is open", |it| it.sends(RequestKind::Subscription)),
    ("after a cancellation that is late or names no request", |it| it.steps.contains(&Step::CancelNothing {})),
    ("after a cancellation", |it| has(it, |step| matches!(step, Step::Cancel { .. }))),
    ("while the host is not reading stdout", |it| it.steps.contains(&Step::Stall { stream: Stream::Stdout })),
    ("while the host is not reading stderr", |it| it.steps.contains(&Step::Stall { stream: Stream::Stderr })),
    ("when the input stops inside a message", |it| {
        has(it, |step| matches!(step, Step::Request { write: WriteStyle::Partial, .. }))
    }),
    ("when the last request lacks its newline", |it| {
        has(it, |step| matches!(step, Step::Request { write: WriteStyle::Unterminated, .. }))
    }),
    ("after a very large request", |it| it.sends(RequestKind::Padded)),
    ("after a request for an unknown method", |it| it.sends(RequestKind::Unknown)),
    ("during or after a call", |it| it.sends(RequestKind::Slow)),
    ("when several requests come at once", |it| has(it, |step| matches!(step, Step::Request { count: 2.., .. }))),
    ("after a silence", |it| {
        has(it, |step| matches!(step, Step::Wait { pause: Pause::Fixed(time) } if *time >= A_SILENCE))
    }),
    ("when stdin or stdout is a file or /dev/null", |it| (it.stdin, it.stdout) != (Endpoint::Host, Endpoint::Host)),
    ("before the handshake is over", |it| {
        !has(it, |step| matches!(step, Step::Handshake { mode: HandshakeMode::Full }))
    }),
    ("when the host declares every capability", |it| it.capabilities == Capabilities::Full),
    ("when stdio is a socket", |it| it.stdio == Stdio::Socket),
];

fn has(scenario: &Scenario, fits: fn(&Step) -> bool) -> bool {
    scenario.steps.iter().any(fits)
}

/// Such as "only while a subscription is open, as in the case subscription-eof". `None` if no case showed it.
pub fn of(server: &ServerReport, finding: &Finding) -> Option<String> {
    let cases = showing(server, finding).filter_map(|trial| trial.id.case_name());
    let case = finding.example.case_name().or(cases.min()).filter(|_| server.mode == Mode::Check)?;
    let (shown, passed) = (showing(server, finding).collect_vec(), passing(server, finding).collect_vec());
    let misses = |(_, holds): &Circumstance| {
        let count = |trials: &[&TrialReport]| trials.iter().filter(|trial| holds(&trial.scenario)).count();
        let misses = count(&passed);
        (count(&shown) == shown.len() && misses < shown.len() && misses < passed.len()).then_some(misses)
    };
    // What a race's few trials have in common may be chance.
    let is_steady = finding.race().is_none() && finding.unconfirmed.is_none();
    let fitting = CIRCUMSTANCES.iter().filter(|_| is_steady).filter_map(|it| Some((misses(it)?, it.0)));
    Some(match fitting.min_by_key(|(misses, _)| *misses) {
        Some((_, words)) => format!("only {words}, as in the case {case}"),
        None if finding.hits > 1 => {
            format!("in {} of {} trials, as in the case {case}", finding.hits, finding.chances.max(finding.hits))
        }
        None => format!("in the case {case}"),
    })
}
