//! The control run: finds which requests a server takes while nothing is wrong.

use super::baseline::measure;
use super::runner::{Runner, Subject};
use super::unjudged;
use crate::driver::{Notice, Plan, Purpose};
use crate::model::*;
use crate::protocol::{self, Introduction, RequestCatalog};
use serde_json::Value;
use std::time::Duration;
use tokio::sync::Notify;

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
    /// It left while nothing was wrong.
    pub left_early: bool,
}

/// How long a control run waits.
#[derive(Clone, Copy, Default)]
pub struct Manner {
    /// For the reply to a handshake that the server has read; `None` is the whole start-up timeout.
    pub patience: Option<Duration>,
    /// The server is known not to exit, so it is not given the whole grace again.
    pub hangs: bool,
}

pub enum Failure {
    /// The history shows how the handshake failed.
    Handshake(History),
    Other(Unjudged),
}

pub fn plan(runner: &Runner, catalog: &RequestCatalog, mut steps: Vec<Step>, manner: Manner) -> Plan {
    steps.insert(0, Step::HANDSHAKE);
    if catalog.dialect.facts().has_exit_request {
        steps.extend([Step::Shutdown {}, Step::Exit {}]);
    }
    steps.push(Step::Close { stream: Stream::Stdin, when: When::Now });
    let plan =
        runner.plan(catalog, &Baseline::default(), Scenario::of(steps), Purpose::Control { patience: manner.patience });
    Plan { grace: if manner.hangs { plan.grace / 10 } else { plan.grace }, ..plan }
}

/// Repeats the run without each optional kind of request that the server ignores or dies on.
pub async fn control(
    runner: &Runner<'_>,
    mut catalog: RequestCatalog,
    manner: Manner,
    silent: &Notify,
) -> Result<Control, Failure> {
    let (mut notes, mut is_remeasured) = (Vec::new(), false);
    loop {
        let plan = plan(runner, &catalog, KINDS.map(Step::request).into(), manner);
        let watch = |notice: &Notice| matches!(notice, Notice::Silent).then(|| silent.notify_one()).unwrap_or_default();
        let history = runner.wardens.run(&plan, watch).await;
        let Some(introduction) = introduction(&catalog, &history) else {
            let restart = |note| format!("{note} After that it did not start again; it may have left a lock behind");
            return Err(match notes.last().map(restart) {
                Some(message) => Failure::Other(unjudged::with_output(message, &history)),
                None => Failure::Handshake(history),
            });
        };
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
        // Times that include our own stop would make every trial that hangs wait far too long.
        if history.survey().is_some_and(|survey| survey.held_up) && !std::mem::replace(&mut is_remeasured, true) {
            continue;
        }
        catalog.learn(introduction.clone());

        let unanswered = first_unanswered(&history);
        // A server that leaves whatever it is asked is for the rules to judge.
        let exit = history.own_exit().filter(|_| history.unanswered().next().is_none());
        let leaves_anyway = unanswered.is_some() && exit.is_some() && leaves_unasked(runner, &catalog, &history).await;
        let Some((kind, label)) = unanswered.filter(|_| !leaves_anyway) else {
            return conclude(runner, catalog, introduction, &plan.scenario, &history, notes)
                .map_err(|message| Failure::Other(unjudged::because(message)));
        };
        let how = exit.map_or("did not answer".into(), |exit| format!("stopped ({}) on", exit.status));
        let is_optional = |kind| kind != RequestKind::Slow && !(label == "tools/list" && exit.is_some());
        let Some(kind) = kind.filter(|kind| is_optional(*kind)) else {
            return Err(fail(format!("the server {how} `{label}` while nothing was wrong")));
        };
        let is_named = |call: &Call| runner.redactor.redact(&call.label()) == label || call.label() == label;
        let which = leave_out(&mut catalog, kind, is_named);
        notes.push(format!("The server {how} `{label}`{which} in the control run, so no trial sends it."));
    }
}

/// One method can serve as several kinds of request. Returns the words that tell which form of it failed.
fn leave_out(catalog: &mut RequestCatalog, kind: RequestKind, is_named: impl Fn(&Call) -> bool) -> &'static str {
    let failed: Vec<Call> = catalog.calls(kind).iter().filter(|call| is_named(call)).cloned().collect();
    for (other, calls) in catalog.requests.iter_mut().filter(|(other, _)| **other != RequestKind::Slow) {
        calls.retain(|call| match kind {
            RequestKind::Padded if *other != kind => true,
            // Asking for everything can fail where asking for little does not.
            RequestKind::List => !failed.contains(call),
            _ => !is_named(call),
        });
    }
    match kind {
        RequestKind::Padded => " padded to 100 kB",
        _ if catalog.calls(RequestKind::Cheap).iter().any(is_named) => " with a query that matches everything",
        _ => "",
    }
}

/// Whether a server that is only greeted leaves as soon as it did in `history`.
async fn leaves_unasked(runner: &Runner<'_>, catalog: &RequestCatalog, history: &History) -> bool {
    let greeted = history.responses().next().map_or(Duration::ZERO, |(at, _)| at);
    let lasted = history.own_exit().map_or(Duration::ZERO, |exit| exit.at.saturating_sub(greeted));
    let pause = Pause::Fixed(lasted * 2 + Duration::from_millis(200));
    let steps = vec![Step::Await { until: When::Consumed }, Step::Wait { pause }];
    let unasked = runner.wardens.run(&plan(runner, catalog, steps, Manner::default()), |_| ()).await;
    unasked.responses().next().is_some() && left_early(&unasked)
}

fn left_early(history: &History) -> bool {
    history.own_exit().is_some() && history.first_fault_at().is_none()
}

pub fn introduction(catalog: &RequestCatalog, history: &History) -> Option<Introduction> {
    // A reply that only EOF brought out is none.
    let in_time = history.abandoned() != Some(&Abandoned::HandshakeUnanswered);
    let response = history.response_to(history.requests().next()?.1).filter(|_| in_time)?;
    catalog.adapter().introduction(response.error.as_ref().map_or(Ok(&result_of(response)), Err))
}

fn result_of(response: &Response) -> Value {
    response.result.as_ref().and_then(|json| json.parse().ok()).unwrap_or_default()
}

/// An answer that came only once the run was given up does not count.
fn first_unanswered(history: &History) -> Option<(Option<RequestKind>, String)> {
    let mut sent = history.requests().skip(1).map(|(_, request)| request);
    let unanswered = match history.unanswered().next() {
        Some(id) => sent.find(|request| request.id == *id),
        // A server that leaves on LSP's `shutdown` is for the rules to judge.
        None => sent.find(|request| request.kind.is_some() && history.response_to(request).is_none()),
    };
    let padded_was_cut = select!(history.events, (_, EventKind::SentPartOfAFrame) => ()).next().is_some();
    let cheap = history.requests().find(|(_, request)| request.kind == Some(RequestKind::Cheap));
    match cheap.filter(|_| padded_was_cut) {
        Some((_, request)) => Some((Some(RequestKind::Padded), request.label.clone())),
        None => unanswered.map(|request| (request.kind, request.label.clone())),
    }
}

fn conclude(
    runner: &Runner,
    mut catalog: RequestCatalog,
    introduction: Introduction,
    scenario: &Scenario,
    history: &History,
    mut notes: Vec<String>,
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
    let lists = catalog.requests.entry(RequestKind::List).or_default();
    lists.retain(|call| largest.is_some_and(|(request, _)| request.label == call.method));
    // The opening that worked decides the era, whatever the reply calls its revision.
    let offered = Dialect { revision: introduction.revision.clone(), ..catalog.dialect.clone() };
    if offered.is_of_the_era_of(&catalog.dialect) {
        catalog.dialect = offered;
    }
    if catalog.stand_in(RequestKind::Cheap).is_none() {
        notes.push("The server answers no safe request, so trials send only the handshake and what you allow.".into());
    }
    if history.survey().is_some_and(|survey| survey.stderr_diverted) {
        notes.push("The server's stderr goes to a file, so its stack traces cannot be seen.".into());
    }

    let mut subject = Subject {
        catalog,
        baseline: measure(history, &exchanges, &runner.server.command[0]),
        grace: runner.settings.grace,
        faultless: Vec::new(),
    };
    subject.faultless = runner.judge(&subject, scenario, history).violations;
    subject.faultless.retain(|violation| {
        violation.faults.is_empty() && crate::rules::topic(violation.rule) == crate::rules::Topic::Output
    });
    let language = history.survey().and_then(|survey| survey.language);
    Ok(Control { subject, introduction, language, tools, refused_call, notes, left_early: left_early(history) })
}
