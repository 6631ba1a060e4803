//! Writes a finding as `printf … | CMD`, for a maintainer who has no halfclose.
//!
//! A pipeline is printed only after a trial that does the same has shown the finding.

use super::save;
use crate::campaign::cause::Cause;
use crate::campaign::request::Setup;
use crate::campaign::runner::Runner;
use crate::campaign::sample::{Rerun, StopRule, sample};
use crate::driver::HOST_PID;
use crate::model::*;
use crate::protocol::{self, Client};
use crate::rules::{self, Topic};
use crate::wire::redact::quote;

const LONGEST: usize = 2000;

/// The scenario that a shell runs: everything written at once, and stdin closed before the start.
fn as_batch(scenario: &Scenario) -> Option<Scenario> {
    let mut steps = Vec::new();
    for step in &scenario.steps {
        match *step {
            Step::Handshake { mode: HandshakeMode::Full } => steps.push(Step::Handshake { mode: HandshakeMode::Batch }),
            Step::Handshake { .. } | Step::Notify {} => steps.push(*step),
            Step::Request { kind, count, write: WriteStyle::Whole | WriteStyle::Split, .. }
                if kind != RequestKind::Padded =>
            {
                steps.push(Step::Request { kind, count, id: IdStyle::Number, write: WriteStyle::Whole });
            }
            Step::Close { stream: Stream::Stdin, .. } | Step::Start {} | Step::Await { .. } | Step::Wait { .. } => {}
            _ => return None,
        }
    }
    steps.extend([Step::Close { stream: Stream::Stdin, when: When::Now }, Step::Start {}]);
    Some(Scenario { capabilities: scenario.capabilities, ..Scenario::of(steps) })
}

/// One `printf` for each step. A burst is one format, which `printf` repeats for each id.
fn writers(setup: &Setup, cause: &Cause, scenario: &Scenario) -> Vec<String> {
    let catalog = &cause.example.subject.catalog;
    let (adapter, client) = (
        catalog.adapter(),
        Client { capabilities: scenario.capabilities, pid: 0, workspace: None, recorded: catalog.recorded.clone() },
    );
    let word = |text: &str| setup.redactor.shell_word(text);
    let notify = |call: Call| format!("printf '%s\\n' {}", word(&protocol::message(None, &call)));
    let last_id = std::cell::Cell::new(0);
    let ask = |call: &Call, count: u16| {
        let first = last_id.get() + 1;
        let call = adapter.with_metadata(call.clone(), first as usize, &client);
        let issued = last_id.get() + i64::from(count);
        last_id.set(issued);
        let json = protocol::message(Some(&Id::Number(first)), &call);
        if count == 1 {
            return format!("printf '%s\\n' {}", word(&json));
        }
        let format = json.replace('\\', "\\\\").replace('%', "%%").replacen(&format!("\"id\":{first}"), "\"id\":%d", 1);
        format!("printf {} $(seq {first} {issued})", word(&format!("{format}\\n")))
    };
    let mut writers = Vec::new();
    for step in &scenario.steps {
        match *step {
            Step::Handshake { mode } => {
                writers.push(ask(&catalog.greeting(&client), 1));
                writers.extend(adapter.greeted().filter(|_| mode != HandshakeMode::Begun).map(notify));
            }
            Step::Request { kind, count, .. } => {
                writers.extend(
                    catalog
                        .stand_in(kind)
                        .into_iter()
                        .flat_map(|kind| catalog.calls(kind))
                        .map(|call| ask(call, count)),
                );
            }
            Step::Notify {} => match (adapter.notification(&client), catalog.cancellable()) {
                (None, Some((_, call))) => {
                    writers.push(ask(call, 1));
                    writers.extend(adapter.cancellation(&Id::Number(last_id.get())).map(notify));
                }
                (notification, _) => writers.extend(notification.map(notify)),
            },
            _ => {}
        }
    }
    writers
}

pub async fn find(runner: &Runner<'_>, cause: &Cause) -> Option<String> {
    let setup = runner.setup;
    // The shell of Windows has no `printf`.
    if Platform::CURRENT.is_windows()
        || setup.server.launch().uses_scratch()
        || rules::topic(cause.violation().rule) == Topic::State
    {
        return None;
    }
    let dialect = &cause.example.subject.catalog.dialect;
    let is_a_batch = |trial: &&TrialReport| {
        let undescribed = Scenario { about: String::new(), ..trial.scenario.clone() };
        trial.revision == dialect.revision && as_batch(&trial.scenario) == Some(undescribed)
    };
    let seen = cause.trials.values().filter(is_a_batch).min_by_key(|trial| trial.scenario.steps.len());
    let scenario = as_batch(seen.map_or(&cause.example.scenario, |trial| &trial.scenario))?;
    // A pipeline cannot wait for one call's result before the next, or make a new value.
    let calls = cause.example.subject.catalog.calls(RequestKind::Slow);
    if scenario.sends(RequestKind::Slow) && (calls.len() > 1 || calls.iter().any(Call::has_a_unique_value)) {
        return None;
    }
    let writers = writers(setup, cause, &scenario);
    let may_batch =
        (dialect.facts().has_batch_handshake || dialect.facts().is_user_defined) && dialect.framing == Framing::Lines;
    if !(writers.is_empty() || may_batch) {
        return None;
    }
    let word = |text: &str| setup.redactor.shell_word(text);
    let mut command = save::command_line(setup);
    if !setup.server.env.is_empty() {
        let assignments: Vec<_> =
            setup.server.env.iter().map(|(name, value)| word(&format!("{name}={value}"))).collect();
        command = format!("env {} {command}", assignments.join(" "));
    }
    if let Some(cwd) = &setup.server.cwd {
        command = format!("(cd {} && {command})", quote(&cwd.to_string_lossy()));
    }
    let input = match writers.as_slice() {
        [] => "true".into(),
        [only] => only.clone(),
        several => format!("{{ {}; }}", several.join("; ")),
    };
    let pipeline =
        Some(format!("{input} | {command}")).filter(|text| text.len() <= LONGEST && !text.contains(HOST_PID))?;
    let rerun = Rerun { scenario: &scenario, ..Rerun::of(&cause.example, "to try a shell pipeline for") };
    (seen.is_some() || sample(runner, rerun, StopRule::exactly(1)).await.rate.hits > 0).then_some(pipeline)
}
