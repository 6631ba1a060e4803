//! How far a real host had to go to stop the server. The outcome is reported, and fails nothing by itself.

use super::trial::{Evidence, Trial};
use super::{launcher, no_crash};
use crate::model::*;
use itertools::Itertools;
use std::time::Duration;

pub fn host_outcome(host: &str, evidence: Evidence) -> HostReport {
    let (outcome, detail) = outcome(evidence.scenario, evidence.history, evidence.baseline);
    let crashed = outcome == HostOutcome::Left && no_crash::crashed(&Trial::new(evidence));
    let detail = if crashed { "but it crashed".into() } else { detail };
    let stayed = (outcome == HostOutcome::Leaked).then(|| what_stayed(evidence));
    let aftermath = Aftermath { stayed, changes: evidence.history.copy.changes.clone() };
    HostReport { host: host.into(), outcome, detail, crashed, gives_up_after_ms: None, aftermath }
}

fn what_stayed(Evidence { scenario, history, baseline, .. }: Evidence) -> String {
    let is_the_server = |process: &Process| baseline.chain.iter().any(|link| link.command == process.command);
    let server =
        baseline.chain.last().map_or("the server itself".into(), |it| format!("the server itself ({})", it.name));
    let Some(left) = left_behind(scenario, history) else { return server };
    let in_words = |process: &Process| match () {
        () if process.is_a_container() => "its container".into(),
        () if is_the_server(process) => server.clone(),
        () => format!("its child `{}`", shorten(&process.command, 60)),
    };
    shorten(&left.processes.iter().map(in_words).unique().join(" and "), 200)
}

fn kill_step(scenario: &Scenario) -> Option<usize> {
    scenario.steps.iter().position(|step| matches!(step, Step::Escalate { signal: Force::Kill, .. }))
}

/// Whether SIGKILL comes without the server having been asked to leave, or without any wait.
pub(super) fn kills_outright(scenario: &Scenario) -> bool {
    kill_step(scenario).is_some_and(|kill| {
        let asks_first = scenario.steps[..kill].iter().filter_map(Step::fault).any(|fault| fault.ends_the_server());
        !asks_first
            || matches!(scenario.steps[kill], Step::Escalate { after: Pause::Fixed(after), .. } if after.is_zero())
    })
}

fn outcome(scenario: &Scenario, history: &History, baseline: &Baseline) -> (HostOutcome, String) {
    if let Some(left) = left_behind(scenario, history) {
        return (HostOutcome::Leaked, leak(history, baseline, left));
    }
    if kill_step(scenario).is_none() && outlasted_the_host(scenario, history) {
        (HostOutcome::Leaked, "it kept running, and this host never sends SIGKILL".into())
    } else if kills_outright(scenario) {
        (HostOutcome::KilledOutright, "as this host does to every server".into())
    } else if escalated(history, EscalationStep::Kill) {
        (HostOutcome::NeededSigkill, why_signalled(scenario, history, Force::Kill))
    } else if escalated(history, EscalationStep::Terminate) {
        (HostOutcome::NeededSigterm, why_signalled(scenario, history, Force::Term))
    } else {
        (HostOutcome::Left, how_it_left(history))
    }
}

fn escalated(history: &History, step: EscalationStep) -> bool {
    history.events.iter().any(|event| event.kind == EventKind::Escalated(step))
}

/// The hosts that use sockets close stdin once their own child has gone, so there only what outlives EOF counts.
fn left_behind<'a>(scenario: &Scenario, history: &'a History) -> Option<&'a Lingering> {
    let mut sightings = select!(history.events, (_, EventKind::LeftBehind(lingering)) => lingering);
    let first_was_before_eof = scenario.stdio == Stdio::Socket && escalated(history, EscalationStep::CloseStdin);
    sightings.nth(first_was_before_eof.into())
}

/// Whether the server missed its deadline after the last step of a host that never sends SIGKILL.
fn outlasted_the_host(scenario: &Scenario, history: &History) -> bool {
    let mut sigterms =
        scenario.steps.iter().filter(|step| matches!(step, Step::Escalate { to, .. } if *to != Scope::Descendants));
    let mut events = history.events.iter().map(|event| &event.kind);
    let sent_all = sigterms.all(|_| events.any(|it| *it == EventKind::Escalated(EscalationStep::Terminate)));
    sent_all && events.any(|event| matches!(event, EventKind::Overdue(_)))
}

/// Why a server that had not missed its grace was sent this signal.
fn why_signalled(scenario: &Scenario, history: &History, sent: Force) -> String {
    let asked_to_leave = history.events.iter().any(|event| event.kind.fault().is_some_and(|it| it.ends_the_server()));
    let mut waited = Duration::ZERO;
    for step in scenario.steps.iter().filter(|_| history.overdue().is_none()) {
        match *step {
            Step::TimeOut { after: Pause::Fixed(after) } if !asked_to_leave => {
                return format!("this host waits only {} for an answer", seconds(after));
            }
            Step::Escalate { after: Pause::Fixed(after), signal, to, .. } => {
                waited += after;
                if signal == sent && to != Scope::Descendants {
                    return format!("this host waits only {}", seconds(waited));
                }
            }
            _ => {}
        }
    }
    String::new()
}

fn how_it_left(history: &History) -> String {
    let signal = history.events.iter().find_map(|event| match event.kind {
        EventKind::Signalled { signal, .. } => Some(signal.to_string()),
        EventKind::Escalated(EscalationStep::TerminateDescendants) => Some("SIGTERM to every descendant".into()),
        _ => None,
    });
    signal.map(|signal| format!("this host sends {signal} without waiting")).unwrap_or_default()
}

/// It names no pid, so that the hosts with the same leak get the same text and can share a row.
fn leak(history: &History, baseline: &Baseline, left: &Lingering) -> String {
    let mut signals = history.events.iter().filter_map(|event| match event.kind {
        EventKind::Signalled { signal, .. } => Some(signal),
        EventKind::Escalated(EscalationStep::Terminate) => Some(Signal::Term),
        EventKind::Escalated(EscalationStep::Kill) => Some(Signal::Kill),
        _ => None,
    });
    let server = left.processes.iter().find(|process| launcher::leads_to_the_server(baseline, process));
    match (server, baseline.launchers.first(), signals.next_back()) {
        _ if left.processes.iter().any(Process::is_a_container) => "its container kept running".into(),
        (Some(server), Some(launcher), Some(Signal::Kill)) => {
            format!("SIGKILL ended only {launcher}; {} kept running", server.name)
        }
        (Some(server), Some(launcher), Some(signal)) => {
            format!("{launcher} did not pass {signal} on; {} kept running", server.name)
        }
        _ => format!("{} kept running", shorten(&left.processes.iter().map(|process| &process.name).join(", "), 120)),
    }
}
