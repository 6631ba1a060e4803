//! The calls that give a server work: the user's own, and those that `--call-read-only` chooses.

use crate::campaign::request::Setup;
use crate::model::{Call, History, RequestKind, Response, RpcError, shorten};
use crate::protocol::{self, RequestCatalog};
use itertools::Itertools;
use serde_json::Value;

pub fn result_of(response: &Response) -> Value {
    response.result.as_ref().and_then(|json| json.parse().ok()).unwrap_or_default()
}

/// The server's list of tools, as a control run got it.
pub fn tools(history: &History) -> Option<Value> {
    let mut lists = history.exchanges().filter(|(request, _)| request.kind == Some(RequestKind::List));
    lists.find(|(request, _)| request.label == "tools/list").map(|(_, response)| result_of(response))
}

/// Fails on a call of a tool that the server does not have. A gateway lists its tools only once it has connected, so a
/// tool that is missing from the list, and yet answers, gets a note.
pub fn check_names(setup: &Setup, history: &History, notes: &mut Vec<String>) -> Result<(), String> {
    let tools = tools(history);
    let Some(names) = tools.as_ref().and_then(protocol::tool_names) else { return Ok(()) };
    let mut called = setup.server.calls.iter().filter_map(Call::tool_name);
    let Some(missing) = called.find(|name| !names.contains(&setup.redactor.redact(name).as_str())) else {
        return Ok(());
    };
    let calls = history.requests().filter(|(_, request)| request.kind == Some(RequestKind::Slow)).count();
    if history.acknowledged < calls.max(1) {
        return Err(format!("the server has no tool `{missing}`; it has: {}", shorten(&names.join(", "), 300)));
    }
    notes
        .push(format!("The server did not list the tool `{}`, but answered its call.", setup.redactor.redact(missing)));
    Ok(())
}

/// Adds a call of each read-only tool that the user has not named. Says whether there was one.
pub fn add_read_only(catalog: &mut RequestCatalog, history: &History) -> bool {
    let calls = catalog.requests.entry(RequestKind::Slow).or_default();
    let mut chosen = tools(history).as_ref().map(protocol::read_only_calls).unwrap_or_default();
    chosen.retain(|call| calls.iter().all(|named| named.tool_name() != call.tool_name()));
    calls.extend_from_slice(&chosen);
    !chosen.is_empty()
}

/// Drops the chosen calls that were refused, and notes what is left. Returns the first refusal of a user's own call.
pub fn settle(
    setup: &Setup,
    catalog: &mut RequestCatalog,
    history: &History,
    notes: &mut Vec<String>,
) -> Option<String> {
    let adapter = catalog.adapter();
    let refusal = |response: &Response| {
        let in_the_result = || Some(shorten(&adapter.failure_in(&result_of(response))?, 200));
        response.error.as_ref().map(RpcError::to_string).or_else(in_the_result)
    };
    let calls = catalog.requests.entry(RequestKind::Slow).or_default();
    let answers = history.exchanges().filter(|(request, _)| request.kind == Some(RequestKind::Slow));
    let outcomes = calls.iter().cloned().zip(answers.map(|(_, response)| refusal(response)));
    let (own, chosen): (Vec<_>, Vec<_>) = outcomes.partition(|(call, _)| setup.server.calls.contains(call));
    let (taken, refused): (Vec<_>, Vec<_>) = chosen.into_iter().partition(|(_, refusal)| refusal.is_none());
    calls.retain(|call| refused.iter().all(|(other, _)| other != call));

    let names = |calls: &[(Call, Option<String>)]| calls.iter().filter_map(|(call, _)| call.tool_name()).join(", ");
    if setup.server.call_read_only {
        notes.push(match taken.is_empty() {
            true if refused.is_empty() => "--call-read-only found no further tool that is marked read-only.".into(),
            true => "--call-read-only found no tool that takes its arguments.".into(),
            false => format!("--call-read-only called these tools: {}.", names(&taken)),
        });
    }
    if !refused.is_empty() {
        let names = names(&refused);
        notes.push(format!(
            "These read-only tools gave an error, so no trial calls them; give them arguments with --call: {names}."
        ));
    }
    own.into_iter().find_map(|(call, refusal)| {
        Some(format!("`{}` failed with: {}", setup.redactor.redact(&call.label()), refusal?))
    })
}
