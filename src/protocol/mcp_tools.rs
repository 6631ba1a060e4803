//! Reads an MCP tool list, to check the user's `--call`, or to choose calls.

use super::mcp_arguments::arguments;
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

/// `TOOL={json}` for the read-only tool that looks slowest.
pub fn suggest_call(list: &Value) -> Option<String> {
    const SLOW: [&str; 5] = ["slow", "long", "sleep", "wait", "delay"];
    let rank = |(name, tool): &(&str, &Value)| {
        let sounds_slow = SLOW.iter().any(|word| name.to_lowercase().contains(word));
        (!sounds_slow, tool["inputSchema"]["required"].as_array().map_or(0, Vec::len))
    };
    let (name, tool) = read_only(list).min_by_key(rank)?;
    Some(format!("{name}={}", arguments(&tool["inputSchema"])))
}

fn read_only(list: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let tools = list["tools"].as_array().into_iter().flatten();
    let marked = tools.filter(|tool| tool["annotations"]["readOnlyHint"] == true);
    marked.filter_map(|tool| Some((tool["name"].as_str()?, tool)))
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
        assert_eq!(suggest_call(&list).unwrap(), r#"sleep={"n":1}"#);
        assert_eq!(read_only_calls(&list), [Call::tool("get", json!({})), Call::tool("sleep", json!({ "n": 1 }))]);
        assert_eq!(suggest_call(&json!({ "tools": [unmarked, gentle] })), None);
    }
}
