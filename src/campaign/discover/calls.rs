//! The calls that give a server work: the user's own, and those that `--call-read-only` chooses.

use crate::campaign::request::Setup;
use crate::model::{Call, CallResult, History, RequestKind, Response, shorten};
use crate::protocol::{self, RequestCatalog};
use itertools::Itertools;
use serde_json::Value;

pub fn result_of(response: &Response) -> Value {
    response.result.as_ref().and_then(|json| json.parse().ok()).unwrap_or_default()
}

/// The server's tools from every page that a control run got, as one list. It keeps the last page's cursor.
pub fn tools(history: &History) -> Option<Value> {
    let lists = history.exchanges().filter(|(request, _)| request.kind == Some(RequestKind::List));
    let pages = Vec::from_iter(lists.filter(|(request, _)| request.label == "tools/list").map(|(_, it)| result_of(it)));
    let tools =
        pages.iter().filter_map(|page| page["tools"].as_array()).flatten().unique_by(|tool| tool["name"].as_str());
    let mut list = pages.last().filter(|page| page["tools"].is_array())?.clone();
    list["tools"] = tools.cloned().collect();
    Some(list)
}

/// The tools that the user has named.
pub fn named_tools<'a>(setup: &Setup<'a>) -> impl Iterator<Item = &'a str> {
    setup.server.calls.iter().chain(&setup.server.read).filter_map(Call::tool_name)
}

/// Whether the server's list lacks a tool that the user has named, or has none for `--call-read-only` to choose from.
pub fn lacks_tools(setup: &Setup, history: &History) -> bool {
    let tools = tools(history);
    tools
        .as_ref()
        .and_then(protocol::tool_names)
        .is_some_and(|names| missing_from(setup, &names).is_some() || (names.is_empty() && setup.server.call_read_only))
}

fn missing_from<'a>(setup: &Setup<'a>, names: &[&str]) -> Option<&'a str> {
    named_tools(setup).find(|name| !names.contains(&setup.redactor.redact(name).as_str()))
}

/// Fails on a tool that the server does not have. One that is missing from the list, and yet answers, gets a note.
pub fn check_names(setup: &Setup, history: &History, notes: &mut Vec<String>) -> Result<(), String> {
    let tools = tools(history);
    let Some(names) = tools.as_ref().and_then(protocol::tool_names) else { return Ok(()) };
    let Some(missing) = missing_from(setup, &names) else { return Ok(()) };
    let label = Call::tool(missing, Value::Null).label();
    if history.acknowledged().all(|result| result.label != label) {
        return Err(format!("the server has no tool `{missing}`; it has: {}", shorten(&names.join(", "), 300)));
    }
    notes
        .push(format!("The server did not list the tool `{}`, but answered its call.", setup.redactor.redact(missing)));
    Ok(())
}

/// A conversation with only the client's side cannot tell which ids the server handed out. So the first call that failed
/// with an id gets it from the latest earlier result that has a member of that name. Returns its label, if there was one.
pub fn link_ids_by_name(catalog: &mut RequestCatalog, history: &History) -> Option<String> {
    let answers = history.exchanges().filter(|(request, _)| request.kind == Some(RequestKind::Slow));
    let results = Vec::from_iter(answers.map(|(request, response)| (&request.label, result_of(response))));
    let calls = catalog.requests.entry(RequestKind::Slow).or_default();
    history.results.iter().filter(|result| result.failure.is_some()).filter_map(|result| result.call).find_map(
        |failed| {
            let (earlier, rest) = calls.split_at_mut(failed);
            let earlier = earlier
                .iter()
                .rev()
                .flat_map(|call| results.iter().filter(|it| *it.0 == call.label()).map(move |it| (call, &it.1)));
            protocol::links::by_name(&mut rest[0], &Vec::from_iter(earlier)).then(|| rest[0].label())
        },
    )
}

/// Adds a call of each read-only tool that the user has not named. Says whether there was one.
pub fn add_read_only(catalog: &mut RequestCatalog, history: &History) -> bool {
    let calls = catalog.requests.entry(RequestKind::Slow).or_default();
    let mut chosen = tools(history).as_ref().map(protocol::read_only_calls).unwrap_or_default();
    chosen.retain(|call| calls.iter().all(|named| named.tool_name() != call.tool_name()));
    calls.extend_from_slice(&chosen);
    !chosen.is_empty()
}

/// Drops the chosen calls that were refused, and notes what is left. Returns the user's own calls that failed.
pub fn settle(
    setup: &Setup,
    catalog: &mut RequestCatalog,
    history: &History,
    notes: &mut Vec<String>,
) -> Vec<CallResult> {
    let calls = catalog.requests.entry(RequestKind::Slow).or_default();
    // The chosen calls come last.
    let chosen =
        calls.iter().rev().take_while(|call| setup.server.call_read_only && !setup.server.calls.contains(call));
    let first_chosen = calls.len() - chosen.count();
    let has_failed = |place: usize| history.acknowledged().all(|result| result.call != Some(place));
    let (refused, taken): (Vec<_>, Vec<_>) =
        (first_chosen..).zip(calls.split_off(first_chosen)).partition(|(place, _)| has_failed(*place));
    calls.extend(taken.iter().map(|(_, call)| call.clone()));
    let names = |calls: &[(usize, Call)]| calls.iter().filter_map(|(_, call)| call.tool_name()).join(", ");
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
    let failed = history.results.iter().filter(|result| result.failure.is_some() && result.call < Some(first_chosen));
    failed.cloned().collect()
}
