//! Reads an MCP tool list, to check the user's `--call` or to suggest one.

use serde_json::{Map, Value, json};

/// `None` if the list goes on in another page.
pub fn tool_names(list: &Value) -> Option<Vec<&str>> {
    let tools = list["tools"].as_array().filter(|_| list["nextCursor"].is_null())?;
    Some(tools.iter().filter_map(|tool| tool["name"].as_str()).collect())
}

/// `TOOL={json}` for the tool that looks safest and slowest.
pub fn suggest_call(list: &Value) -> Option<String> {
    let tools = list["tools"].as_array()?.iter().filter(|tool| tool["name"].is_string());
    let tool = tools.filter(|tool| tool["annotations"]["destructiveHint"] != true).min_by_key(|tool| rank(tool))?;
    let schema = &tool["inputSchema"];
    let arguments: Map<_, _> =
        required(schema).map(|name| (name.into(), example(&schema["properties"][name]))).collect();
    Some(format!("{}={}", tool["name"].as_str()?, Value::Object(arguments)))
}

fn rank(tool: &Value) -> (bool, bool, bool, usize) {
    const SLOW: [&str; 5] = ["slow", "long", "sleep", "wait", "delay"];
    const READING: [&str; 6] = ["read", "list", "get", "search", "fetch", "status"];
    let name = tool["name"].as_str().unwrap_or_default().to_lowercase();
    let lacks = |words: &[&str]| !words.iter().any(|word| name.contains(word));
    (lacks(&SLOW), tool["annotations"]["readOnlyHint"] != true, lacks(&READING), required(&tool["inputSchema"]).count())
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn example(schema: &Value) -> Value {
    let given = [&schema["default"], &schema["examples"][0], &schema["enum"][0], &schema["minimum"]];
    given.into_iter().find(|value| !value.is_null()).cloned().unwrap_or_else(|| match schema["type"].as_str() {
        Some("number" | "integer") => json!(1),
        Some("boolean") => json!(false),
        Some("array") => json!([]),
        Some("object") => json!({}),
        _ => json!("text"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_destructive_tool_is_never_suggested_and_required_arguments_are_filled() {
        let destructive = json!({ "name": "slow_wipe", "annotations": { "destructiveHint": true } });
        let schema = json!({ "required": ["n", "unit"], "properties": { "n": { "type": "integer" }, "unit": { "enum": ["s"] } } });
        let list = json!({ "tools": [destructive, { "name": "add" }, { "name": "sleep", "inputSchema": schema }] });
        assert_eq!(suggest_call(&list).unwrap(), r#"sleep={"n":1,"unit":"s"}"#);
        assert_eq!(suggest_call(&json!({ "tools": [destructive] })), None);
    }
}
