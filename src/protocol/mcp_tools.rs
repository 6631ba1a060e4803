//! Reads an MCP tool list, to check the user's `--call`, or to choose calls.

use super::mcp_arguments::{arguments, storing_arguments};
use crate::model::Call;
use serde_json::Value;

/// `None` if the list goes on in another page.
pub fn tool_names(list: &Value) -> Option<Vec<&str>> {
    let tools = list["tools"].as_array().filter(|_| list["nextCursor"].is_null())?;
    Some(tools.iter().filter_map(|tool| tool["name"].as_str()).collect())
}

/// A call of each tool that the server marks as read-only. A tool without that mark may destroy data.
pub fn read_only_calls(list: &Value) -> Vec<Call> {
    read_only(list).map(|(name, tool)| Call::tool(name, arguments(&tool["inputSchema"]))).collect()
}

/// Work that a user could allow.
#[derive(Debug, PartialEq)]
pub struct Suggestion {
    pub call: Call,
    /// Set if the call stores something, to the call that would show it.
    pub read: Option<Call>,
}

/// A write and a read if `may_write` and the tools have such a pair, or else the read-only tool that looks slowest.
pub fn suggest(list: &Value, may_write: bool) -> Option<Suggestion> {
    const SLOW: [&str; 5] = ["slow", "long", "sleep", "wait", "delay"];
    let rank =
        |(name, tool): &(&str, &Value)| (!SLOW.iter().any(|word| name.to_lowercase().contains(word)), required(tool));
    let slowest =
        || read_only(list).min_by_key(rank).map(|(name, tool)| Call::tool(name, arguments(&tool["inputSchema"])));
    may_write.then(|| write_and_read(list)).flatten().or_else(|| Some(Suggestion { call: slowest()?, read: None }))
}

/// Goes by the tools' names. A tool that says that it destroys, or that it reaches the outside, is never the write.
fn write_and_read(list: &Value) -> Option<Suggestion> {
    const WRITES: [&str; 8] = ["add", "create", "store", "save", "remember", "append", "insert", "write"];
    const READS: [&str; 5] = ["list", "read", "get", "recall", "show"];
    let has = |name: &str, verbs: &[&str]| words(name).iter().any(|word| verbs.contains(&word.as_str()));
    let is_bold = |tool: &Value| {
        ["destructiveHint", "openWorldHint", "readOnlyHint"].iter().any(|it| tool["annotations"][it] == true)
    };
    let writes = tools(list).filter(|(name, tool)| has(name, &WRITES) && !is_bold(tool));
    let write = writes
        .map(|(name, tool)| Call::tool(name, storing_arguments(&tool["inputSchema"])))
        .find(Call::has_a_unique_value)?;
    let reads = tools(list).filter(|(name, tool)| {
        has(name, &READS) && !has(name, &WRITES) && required(tool) == 0 && tool["annotations"]["readOnlyHint"] != false
    });
    let nouns = words(write.name());
    let shared = |name: &str| {
        words(name)
            .iter()
            .filter(|word| nouns.iter().any(|it| it.trim_end_matches('s') == word.trim_end_matches('s')))
            .count()
    };
    let (read, _) = reads.min_by_key(|(name, _)| std::cmp::Reverse(shared(name)))?;
    Some(Suggestion { read: Some(Call::tool(read, serde_json::json!({}))), call: write })
}

/// The words of a name such as `add_note` or `addNote`, in lower case.
pub(super) fn words(name: &str) -> Vec<String> {
    let spaced: String = name.chars().flat_map(|c| [c.is_uppercase().then_some(' '), Some(c)]).flatten().collect();
    spaced.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase).collect()
}

fn required(tool: &Value) -> usize {
    tool["inputSchema"]["required"].as_array().map_or(0, Vec::len)
}

fn tools(list: &Value) -> impl Iterator<Item = (&str, &Value)> {
    list["tools"].as_array().into_iter().flatten().filter_map(|tool| Some((tool["name"].as_str()?, tool)))
}

fn read_only(list: &Value) -> impl Iterator<Item = (&str, &Value)> {
    tools(list).filter(|(_, tool)| tool["annotations"]["readOnlyHint"] == true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_a_tool_that_is_marked_read_only_is_suggested_or_called() {
        let unmarked = json!({ "name": "drop_slow_query_log" });
        let gentle = json!({ "name": "wait", "annotations": { "destructiveHint": false } });
        let marked =
            |name, schema| json!({ "name": name, "annotations": { "readOnlyHint": true }, "inputSchema": schema });
        let schema = json!({ "required": ["n"], "properties": { "n": { "type": "integer" } } });
        let list = json!({ "tools": [unmarked, gentle, marked("get", json!({})), marked("sleep", schema)] });
        assert_eq!(suggest(&list, true), Some(Suggestion { call: Call::tool("sleep", json!({ "n": 1 })), read: None }));
        assert_eq!(read_only_calls(&list), [Call::tool("get", json!({})), Call::tool("sleep", json!({ "n": 1 }))]);
        assert_eq!(suggest(&json!({ "tools": [unmarked, gentle] }), true), None);
    }

    #[test]
    fn a_write_is_suggested_with_its_read_unless_it_reaches_the_outside() {
        let schema = json!({ "required": ["tags"], "properties": { "tags": { "type": "array", "items": { "type": "string" } } } });
        let list = |hints| {
            let write = json!({ "name": "addNote", "inputSchema": schema, "annotations": hints });
            json!({ "tools": [{ "name": "list_users" }, write, { "name": "list_notes" }] })
        };
        let (call, read) =
            (Call::tool("addNote", json!({ "tags": ["{unique}"] })), Call::tool("list_notes", json!({})));
        assert_eq!(suggest(&list(json!({})), true), Some(Suggestion { call, read: Some(read) }));
        assert_eq!(suggest(&list(json!({})), false), None);
        assert_eq!(suggest(&list(json!({ "openWorldHint": true })), true), None);
    }
}
