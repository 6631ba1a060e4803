//! The part of `keeps-serving` that asks whether a server is still of use once one of its helpers has been killed.

use super::rule::Rule;
use super::trial::Trial;
use super::violation::{Outcome, Violation};
use crate::model::{EventKind, Fault, History, Request, select, shorten};
use itertools::Itertools;
use std::time::Duration;

pub fn check(rule: &Rule, trial: &Trial) -> Option<Outcome> {
    let history = trial.history;
    let (killed, helper) = select!(history.events, (at, EventKind::HelperKilled(it)) => (at, it)).next()?;
    let told = select!(history.events, (at, kind) if kind.fault().is_some_and(|it| it.ends_the_server()) => at).next();
    if history.own_exit().is_some_and(|exit| told.is_none_or(|told| exit.at < told)) {
        return Some(Outcome::default());
    }
    let work = history.requests().filter(|(_, request)| request.kind.is_some());
    let by_label = work.into_group_map_by(|(_, request)| &request.label);
    let broken = by_label.into_iter().sorted_by_key(|(label, _)| *label).find_map(|(label, tries)| {
        let (before, after): (Vec<_>, Vec<_>) = tries.into_iter().partition(|(sent, _)| *sent < killed);
        // Work that fails when it is repeated says nothing, and a server may need one failure to notice the loss.
        let used_to_work = before.len() > 1 && before.iter().all(|(sent, it)| flaw(history, *sent, it).is_none());
        let flaws: Option<Vec<_>> = after.iter().map(|(sent, request)| flaw(history, *sent, request)).collect();
        Some((label, *flaws.filter(|_| used_to_work)?.last()?))
    });
    Some(Outcome::of(broken.map(|(label, flaw)| {
        let message = format!(
            "After its child `{}` was killed, the server stayed, and each `{label}` {flaw}. A host starts a server anew \
             only if it exits.",
            shorten(&helper.signature(), 80),
        );
        let fix = "when a helper ends, also by a signal, start another or exit";
        let advice = Violation::advice(rule, [Fault::HelperDeath].into(), helper.signature(), message, fix);
        Violation { excerpt: trial.last_stderr_lines(), ..advice }
    })))
}

/// What is wrong with the answer to a request, in words.
fn flaw(history: &History, sent: Duration, request: &Request) -> Option<&'static str> {
    let Some(response) = history.response_to(request) else { return Some("got no answer") };
    let result = history.results.iter().rfind(|result| result.label == request.label && result.sent_at <= sent);
    match response.error.is_some() || result.is_some_and(|result| result.failure.is_some()) {
        true => Some("failed"),
        false => response.is_empty.then_some("came back empty"),
    }
}
