//! The control run: finds what a server speaks and takes, and measures it while nothing is wrong.

use super::runner::{Runner, Subject};
use super::unjudged;
use crate::driver::{Notice, Plan, Purpose};
use crate::model::*;
use crate::protocol::{self, Introduction, Phrasebook};
use crate::rules;
use serde_json::Value;
use std::time::Duration;
use tokio::sync::Notify;

/// The control's ending is measured and not judged, so a server that hangs is not waited for long.
const SHORT_GRACE: Duration = Duration::from_secs(1);
const LEAST_PATIENCE: Duration = Duration::from_millis(1500);
const KINDS: [RequestKind; 5] =
    [RequestKind::Cheap, RequestKind::List, RequestKind::Padded, RequestKind::Slow, RequestKind::Unknown];

pub struct Control {
    pub subject: Subject,
    pub introduction: Introduction,
    pub language: Option<Language>,
    /// The result of MCP's `tools/list`.
    pub tools: Option<Value>,
    /// The first error that a call of the user's was answered with.
    pub refused_call: Option<String>,
    pub notes: Vec<String>,
}

enum Failure {
    /// The history shows how the handshake failed.
    Handshake(History),
    Other(Unjudged),
}

pub fn plan(runner: &Runner, phrasebook: &Phrasebook, mut steps: Vec<Step>, patience: Option<Duration>) -> Plan {
    steps.insert(0, Step::HANDSHAKE);
    if phrasebook.dialect.protocol == Protocol::Lsp {
        steps.extend([Step::Shutdown {}, Step::Exit {}]);
    }
    steps.push(Step::Close { stream: Stream::Stdin, when: When::Now });
    let plan = runner.plan(phrasebook, &Baseline::default(), Scenario::of(steps), Purpose::Control { patience });
    Plan { grace: plan.grace.min(SHORT_GRACE), ..plan }
}

/// One control for each dialect to check.
pub async fn discover(runner: &Runner<'_>) -> Result<Vec<Control>, Unjudged> {
    let server = runner.server;
    let mut first = Phrasebook { handshake: server.handshake.clone(), ..Phrasebook::opening(server.protocol) };
    first.requests.insert(RequestKind::Slow, server.calls.clone());
    if server.protocol == Protocol::Jsonrpc {
        first.dialect.framing = server.framing;
    }
    if let Some(revision) = &server.mcp_version {
        first.dialect.revision = revision.clone();
    }
    let mut modern = first.clone();
    modern.dialect.revision = FIRST_MODERN_MCP.into();
    let tries_both_eras = server.protocol == Protocol::Mcp && server.mcp_version.is_none();

    // A server in another protocol may wait for ever, so its silence is looked into meanwhile.
    let silent = Notify::new();
    let other_protocol = async {
        silent.notified().await;
        match unjudged::other_protocol(runner, LEAST_PATIENCE).await {
            Some(unjudged) => unjudged,
            None => std::future::pending().await,
        }
    };
    let outcome = tokio::select! {
        outcome = control(runner, first, None, &silent) => outcome,
        unjudged = other_protocol => return Err(unjudged),
    };
    runner.wardens.wait_for_sweeps().await;

    let (mut controls, failed) = match outcome {
        Ok(control) => (vec![control], None),
        Err(Failure::Handshake(history)) => (Vec::new(), Some(history)),
        Err(Failure::Other(unjudged)) => return Err(unjudged),
    };
    let worth_probing = failed.as_ref().is_none_or(unjudged::was_listening);
    if tries_both_eras && worth_probing && !controls.iter().any(|control| control.is_modern()) {
        let startup = controls.first().map_or(Duration::ZERO, |control| control.subject.baseline.startup);
        match (control(runner, modern, Some(LEAST_PATIENCE + startup), &Notify::new()).await, controls.first_mut()) {
            (Ok(control), _) => controls.push(control),
            (Err(Failure::Handshake(_)), _) => {}
            (Err(Failure::Other(unjudged)), None) => return Err(unjudged),
            (Err(Failure::Other(unjudged)), Some(legacy)) => {
                legacy.notes.push(format!("MCP {FIRST_MODERN_MCP} was not checked: {}", unjudged.message));
            }
        }
    }
    match failed.filter(|_| controls.is_empty()) {
        Some(history) => Err(unjudged::failed_handshake(runner, &history, LEAST_PATIENCE).await),
        None => Ok(controls),
    }
}

/// Repeats the run without each optional kind of request that the server ignores or dies on.
async fn control(
    runner: &Runner<'_>,
    mut phrasebook: Phrasebook,
    patience: Option<Duration>,
    silent: &Notify,
) -> Result<Control, Failure> {
    let mut notes = Vec::new();
    loop {
        let plan = plan(runner, &phrasebook, KINDS.map(Step::request).into(), patience);
        let watch = |notice: &Notice| matches!(notice, Notice::Silent).then(|| silent.notify_one()).unwrap_or_default();
        let history = runner.wardens.run(&plan, watch).await;
        let Some(introduction) = introduction(&phrasebook, &history) else { return Err(Failure::Handshake(history)) };
        let fail = |message: String| Failure::Other(unjudged::with_output(message, &history));
        if let Some(
            why @ (Abandoned::Harness(_) | Abandoned::Starved | Abandoned::ParentSignalled | Abandoned::Interrupted),
        ) = history.abandoned()
        {
            return Err(fail(why.to_string()));
        }
        if let Some(asked) = runner.server.mcp_version.as_ref().filter(|asked| **asked != introduction.revision) {
            return Err(fail(format!("the server does not speak MCP {asked}; it offers {}", introduction.revision)));
        }
        phrasebook.learn(introduction.clone());

        let Some((kind, label)) = first_unanswered(&history) else {
            return conclude(runner, phrasebook, introduction, &plan.scenario, &history, notes).map_err(fail);
        };
        let how = history.own_exit().map_or("did not answer".into(), |exit| format!("stopped ({}) on", exit.status));
        if kind == RequestKind::Slow {
            return Err(fail(format!("the server {how} `{label}` while nothing was wrong")));
        }
        let padded = if kind == RequestKind::Padded { " padded to 100 kB" } else { "" };
        notes.push(format!("The server {how} `{label}`{padded} in the control run, so no trial sends it."));
        // The same request can serve as several kinds, but a large one fails for its size.
        let failed =
            |other: &RequestKind| *other != RequestKind::Slow && (kind != RequestKind::Padded || *other == kind);
        for (_, calls) in phrasebook.requests.iter_mut().filter(|(other, _)| failed(other)) {
            calls.retain(|call| runner.redactor.redact(&call.label()) != label && call.label() != label);
        }
    }
}

pub fn introduction(phrasebook: &Phrasebook, history: &History) -> Option<Introduction> {
    let response = history.response_to(history.requests().next()?.1)?;
    phrasebook.speaker().introduction(response.error.as_ref().map_or(Ok(&result_of(response)), Err))
}

fn result_of(response: &Response) -> Value {
    response.result.as_ref().and_then(|json| json.parse().ok()).unwrap_or_default()
}

/// An answer that came only once the run was given up does not count.
fn first_unanswered(history: &History) -> Option<(RequestKind, String)> {
    let mut sent = history.requests().filter_map(|(_, request)| Some((request, request.kind?)));
    let given_up = history.abandoned().is_some();
    let unanswered =
        if given_up { sent.last() } else { sent.find(|(request, _)| history.response_to(request).is_none()) };
    let padded_was_cut = select!(history.events, (_, What::SentPartOfAFrame) => ()).next().is_some();
    let cheap = history.requests().find(|(_, request)| request.kind == Some(RequestKind::Cheap));
    match cheap.filter(|_| padded_was_cut) {
        Some((_, request)) => Some((RequestKind::Padded, request.label.clone())),
        None => unanswered.map(|(request, kind)| (kind, request.label.clone())),
    }
}

fn conclude(
    runner: &Runner,
    mut phrasebook: Phrasebook,
    introduction: Introduction,
    scenario: &Scenario,
    history: &History,
    notes: Vec<String>,
) -> Result<Control, String> {
    let exchanges: Vec<_> =
        history.requests().filter_map(|(_, request)| Some((request, history.response_to(request)?))).collect();
    let of_kind = |kind| exchanges.iter().filter(move |(request, _)| request.kind == Some(kind));

    let tools = of_kind(RequestKind::List).find(|(request, _)| request.label == "tools/list");
    let tools = tools.map(|(_, response)| result_of(response));
    if let Some(names) = tools.as_ref().and_then(protocol::tool_names) {
        let mut called = runner.server.calls.iter().filter_map(Call::tool_name);
        if let Some(missing) = called.find(|name| !names.contains(&runner.redactor.redact(name).as_str())) {
            return Err(format!("the server has no tool `{missing}`; it has: {}", shorten(&names.join(", "), 300)));
        }
    }
    let refused_call = of_kind(RequestKind::Slow).find_map(|(request, response)| {
        let result = result_of(response);
        let tool_error = (result["isError"] == true)
            .then(|| shorten(result["content"][0]["text"].as_str().unwrap_or("isError"), 200));
        Some(format!(
            "`{}` failed with: {}",
            request.label,
            response.error.as_ref().map(RpcError::to_string).or(tool_error)?
        ))
    });

    let largest = of_kind(RequestKind::List).max_by_key(|(_, response)| (response.error.is_none(), response.bytes));
    let lists = phrasebook.requests.entry(RequestKind::List).or_default();
    lists.retain(|call| largest.is_some_and(|(request, _)| request.label == call.method));
    phrasebook.dialect.revision = introduction.revision.clone();

    let mut subject = Subject {
        phrasebook,
        baseline: measure(history, &exchanges, &runner.server.command[0]),
        faultless: Vec::new(),
    };
    subject.faultless = runner.judge(&subject, scenario, history).violations;
    subject.faultless.retain(|violation| violation.faults.is_empty() && violation.rule == RuleId::CleanStdout);
    let language = history.survey().and_then(|survey| survey.language);
    Ok(Control { subject, introduction, language, tools, refused_call, notes })
}

fn measure(history: &History, exchanges: &[(&Request, &Response)], program: &str) -> Baseline {
    let survey = history.survey().cloned().unwrap_or_default();
    let mut baseline = Baseline {
        startup: startup(history),
        exit: history.own_exit().map(|exit| exit.after),
        usual_traces: rules::usual_traces(history),
        usual_errors: exchanges.iter().filter_map(|(_, response)| Some(response.error.as_ref()?.code)).collect(),
        launchers: launcher_names(&survey.chain, program),
        chain: survey.chain,
        memory_bytes: survey.memory_bytes,
        ..Baseline::default()
    };
    // Each request was sent when the one before it had been answered.
    for ((_, before), (request, response)) in exchanges.iter().zip(exchanges.iter().skip(1)) {
        let Some(kind) = request.kind else { continue };
        let service = baseline.service.entry(kind).or_default();
        *service = response.charged.saturating_sub(before.charged).max(*service);
        let bytes = baseline.reply_bytes.entry(kind).or_default();
        *bytes = response.bytes.max(*bytes);
    }
    baseline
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
    early
        .filter_map(|(_, request)| history.response_to(request))
        .last()
        .map_or(Duration::ZERO, |response| response.charged)
}

impl Control {
    fn is_modern(&self) -> bool {
        self.subject.phrasebook.dialect.is_modern_mcp()
    }
}
