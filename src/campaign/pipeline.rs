//! Writes a finding as `printf … | CMD`, for a maintainer who has no halfclose.
//!
//! A pipeline is printed only after it has been run and seen to show the finding.

use super::cause::Cause;
use super::runner::{Company, Runner};
use super::{save, settle};
use crate::model::*;
use crate::protocol::{self, Client};
use crate::wire::redact::quote;

const MOST_MESSAGES: usize = 60;

/// The scenario that a shell runs: everything written at once, and stdin closed before the start.
fn as_batch(scenario: &Scenario) -> Option<Scenario> {
    let mut steps = Vec::new();
    for step in &scenario.steps {
        match *step {
            Step::Handshake { mode: HandshakeMode::Full } => steps.push(Step::Handshake { mode: HandshakeMode::Batch }),
            Step::Handshake { .. } | Step::Notify {} => steps.push(*step),
            Step::Request { kind, count, id, write: WriteStyle::Whole | WriteStyle::Split }
                if kind != RequestKind::Padded =>
            {
                steps.push(Step::Request { kind, count, id, write: WriteStyle::Whole });
            }
            Step::Close { stream: Stream::Stdin, .. } | Step::Start {} | Step::Await { .. } | Step::Wait { .. } => {}
            _ => return None,
        }
    }
    steps.extend([Step::Close { stream: Stream::Stdin, when: When::Now }, Step::Start {}]);
    Some(Scenario { capabilities: scenario.capabilities, ..Scenario::of(steps) })
}

fn messages(cause: &Cause, scenario: &Scenario) -> Vec<String> {
    let book = &cause.example.subject.phrasebook;
    let (speaker, client) = (book.speaker(), Client { capabilities: scenario.capabilities, pid: 0, workspace: None });
    let mut issued = 0;
    let mut request = |call: Call, style| {
        issued += 1;
        protocol::message(Some(&Id::nth(issued, style)), &speaker.dress(call, &client))
    };
    let mut messages = Vec::new();
    for step in &scenario.steps {
        let notification = match *step {
            Step::Handshake { mode } => {
                messages.push(request(speaker.opening(&client), IdStyle::Number));
                speaker.greeted().filter(|_| mode != HandshakeMode::Begun)
            }
            Step::Request { kind, count, id, .. } => {
                let calls = book.stand_in(kind).map_or(&[][..], |kind| book.calls(kind));
                messages.extend((0..count).flat_map(|_| calls).map(|call| request(call.clone(), id)));
                None
            }
            Step::Notify {} => speaker.notification(&client),
            _ => None,
        };
        messages.extend(notification.map(|call| protocol::message(None, &call)));
    }
    messages
}

pub async fn find(runner: &Runner<'_>, cause: &Cause) -> Option<String> {
    let dialect = &cause.example.subject.phrasebook.dialect;
    let scenario = as_batch(&cause.example.scenario)?;
    let says_nothing = !scenario.steps.iter().any(Step::writes);
    let may_batch = matches!(dialect.protocol, Protocol::Mcp | Protocol::Jsonrpc) && dialect.framing == Framing::Lines;
    let messages = messages(cause, &scenario);
    if !(says_nothing || may_batch) || messages.len() > MOST_MESSAGES {
        return None;
    }
    settle::rerun(runner, &cause.example, &scenario, Company::Shared).await?;

    let word = |text: &str| runner.redactor.shell_word(text);
    let mut command = save::command_line(runner);
    if !runner.server.env.is_empty() {
        let assignments: Vec<_> =
            runner.server.env.iter().map(|(name, value)| word(&format!("{name}={value}"))).collect();
        command = format!("env {} {command}", assignments.join(" "));
    }
    if let Some(cwd) = &runner.server.cwd {
        command = format!("(cd {} && {command})", quote(&cwd.to_string_lossy()));
    }
    let input = match says_nothing {
        true => "true".into(),
        false => {
            format!("printf '%s\\n' {}", messages.iter().map(|message| word(message)).collect::<Vec<_>>().join(" "))
        }
    };
    Some(format!("{input} | {command}"))
}
