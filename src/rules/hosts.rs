//! What it took a real host to be rid of the server. It is reported, and fails nothing by itself.

use super::{Evidence, Trial, launcher, no_crash};
use crate::model::*;

pub fn host_outcome(host: &str, evidence: Evidence) -> HostReport {
    let (outcome, mut detail) = outcome(evidence.scenario, evidence.history, evidence.baseline);
    if outcome == HostOutcome::Left && no_crash::crashed(&Trial::new(evidence)) {
        detail = "but it crashed".into();
    }
    HostReport { host: host.into(), outcome, detail }
}

fn kill_step(scenario: &Scenario) -> Option<usize> {
    scenario.steps.iter().position(|step| matches!(step, Step::Escalate { signal: Force::Kill, .. }))
}

/// Whether SIGKILL comes without the server having been asked to leave, or without any wait.
pub fn kills_outright(scenario: &Scenario) -> bool {
    kill_step(scenario).is_some_and(|kill| {
        let asks_first = scenario.steps[..kill].iter().filter_map(Step::fault).any(|fault| fault.ends_the_server());
        !asks_first
            || matches!(scenario.steps[kill], Step::Escalate { after: Pause::Fixed(after), .. } if after.is_zero())
    })
}

fn outcome(scenario: &Scenario, history: &History, baseline: &Baseline) -> (HostOutcome, String) {
    let has = |wanted: EventKind| history.events.iter().any(|event| event.kind == wanted);
    if let Some(left) = select!(history.events, (_, EventKind::LeftBehind(lingering)) => lingering).next() {
        return (HostOutcome::Leaked, leak(history, baseline, left));
    }
    if kill_step(scenario).is_none() {
        return match history.overdue() {
            Some(_) => (HostOutcome::Leaked, "it kept running, and this host never sends SIGKILL".into()),
            None => (HostOutcome::Left, how_it_left(history)),
        };
    }
    if kills_outright(scenario) {
        (HostOutcome::KilledOutright, "as this host does to every server".into())
    } else if has(EventKind::Escalated(EscalationStep::Kill)) {
        (HostOutcome::NeededSigkill, String::new())
    } else if has(EventKind::Escalated(EscalationStep::Terminate)) {
        (HostOutcome::NeededSigterm, String::new())
    } else {
        (HostOutcome::Left, how_it_left(history))
    }
}

fn how_it_left(history: &History) -> String {
    let signal = select!(history.events, (_, EventKind::Signalled { signal, .. }) => signal).next();
    signal.map(|signal| format!("this host sends {signal} without waiting")).unwrap_or_default()
}

fn leak(history: &History, baseline: &Baseline, left: &Lingering) -> String {
    let mut signals = history.events.iter().filter_map(|event| match event.kind {
        EventKind::Signalled { signal, .. } => Some(signal.to_string()),
        EventKind::Escalated(EscalationStep::Terminate) => Some("SIGTERM".into()),
        EventKind::Escalated(EscalationStep::Kill) => Some("SIGKILL".into()),
        _ => None,
    });
    let server = left.processes.iter().find(|process| launcher::leads_to_the_server(baseline, process));
    match (server, baseline.launchers.first(), signals.next_back()) {
        (Some(server), Some(launcher), Some(signal)) if signal == "SIGKILL" => {
            format!("SIGKILL ended only {launcher}; {} kept running", launcher::named(server))
        }
        (Some(server), Some(launcher), Some(signal)) => {
            format!("{launcher} did not pass {signal} on; {} kept running", launcher::named(server))
        }
        _ => format!(
            "{} kept running",
            shorten(&left.processes.iter().map(launcher::named).collect::<Vec<_>>().join(", "), 120)
        ),
    }
}
