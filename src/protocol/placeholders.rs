//! Fills in the placeholders in the arguments of the user's calls.
//!
//! | placeholder | stands for |
//! |---|---|
//! | `{unique}` | a new value for each call |
//! | `{open.id}` | the first member named `id` in the latest result of the call `open` |
//! | `{open#2/content/0/text/id}` | what is at that path in the result of the second call named `open` |
//!
//! Both kinds of reference look inside a text that holds JSON. In any other text, a number in a path picks a word, and a
//! last `+` makes it a number. Braces are a reference only if they begin with the name of a call, so other text is safe.

use crate::model::{Call, UNIQUE};
use serde_json::Value;
use std::borrow::Cow;
use std::collections::BTreeSet;

/// Each value begins with this, so that it can be found in a read, and known by a user who meets it in their data.
const VALUE_PREFIX: &str = "halfclose";
const VALUE_DIGITS: usize = 10;

/// Lower-case letters and digits survive as a file's name, a table's name and a word in a search index.
pub fn unique_value(random: u64) -> String {
    format!("{VALUE_PREFIX}{:0VALUE_DIGITS$}", random % 10_u64.pow(VALUE_DIGITS as u32))
}

/// Each value of ours in a text.
pub fn unique_values_in(text: &str) -> BTreeSet<String> {
    let text = text.to_ascii_lowercase();
    let values =
        text.match_indices(VALUE_PREFIX).filter_map(|(at, _)| text.get(at..at + VALUE_PREFIX.len() + VALUE_DIGITS));
    values
        .filter(|value| value.bytes().skip(VALUE_PREFIX.len()).all(|it| it.is_ascii_digit()))
        .map(String::from)
        .collect()
}

/// The user's calls, and the results that one life has had for them.
pub struct Results<'a> {
    pub calls: &'a [Call],
    /// The latest result of each call, with its place. The newest comes last.
    pub latest: &'a [(usize, Value)],
}

impl Results<'_> {
    /// Fails with the first reference that leads to nothing.
    pub fn fill_in(&self, call: &Call, unique: &str) -> Result<Call, String> {
        let params = call.params.as_ref().map(|params| self.in_value(params, unique)).transpose()?;
        Ok(Call { params, ..call.clone() })
    }

    fn in_value(&self, value: &Value, unique: &str) -> Result<Value, String> {
        match value {
            Value::String(text) => self.in_text(text, unique),
            Value::Array(items) => items.iter().map(|item| self.in_value(item, unique)).collect(),
            Value::Object(members) => {
                members.iter().map(|(key, it)| Ok((key.replace(UNIQUE, unique), self.in_value(it, unique)?))).collect()
            }
            other => Ok(other.clone()),
        }
    }

    /// A text that is only a reference becomes the value itself, so that a number stays a number.
    fn in_text(&self, text: &str, unique: &str) -> Result<Value, String> {
        let text = text.replace(UNIQUE, unique);
        let mut pieces = text.split('{');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let reference = piece.split_once('}').and_then(|(inner, rest)| Some((inner, self.look_up(inner)?, rest)));
            match reference {
                None => filled.extend(["{", piece]),
                Some((inner, None, _)) => return Err(format!("{{{inner}}}")),
                Some((inner, Some(value), _)) if inner.len() + 2 == text.len() => return Ok(value),
                Some((_, Some(value), rest)) => filled.extend([&*as_text(&value), rest]),
            }
        }
        Ok(filled.into())
    }

    /// `None` if the text between two braces is no reference, and `Some(None)` if it is one that leads to nothing.
    fn look_up(&self, inner: &str) -> Option<Option<Value>> {
        let rest_after = |name: &str| inner.strip_prefix(name).filter(|rest| rest.starts_with(['.', '#']));
        let name =
            self.calls.iter().map(Call::name).filter(|name| rest_after(name).is_some()).max_by_key(|it| it.len())?;
        let mut places = (0..self.calls.len()).filter(|place| self.calls[*place].name() == name);
        let mut results = self.latest.iter().rev().filter(|(place, _)| self.calls[*place].name() == name);
        Some(match rest_after(name)?.split_at(1) {
            (".", field) => results.next().and_then(|(_, result)| member(result, field)),
            (_, numbered) => {
                let mut path = numbered.split('/');
                let wanted = places.nth(path.next()?.parse::<usize>().ok()?.checked_sub(1)?);
                let result = results.find(|(place, _)| Some(*place) == wanted);
                result.and_then(|(_, result)| path.try_fold(result.clone(), |value, step| part(&value, step)))
            }
        })
    }
}

pub fn as_text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::from)
}

/// The object or array that a text holds, or else the value itself.
pub fn unwrapped(value: &Value) -> Cow<'_, Value> {
    let json = value.as_str().filter(|text| text.trim_start().starts_with(['{', '[']));
    json.and_then(|json| json.parse().ok()).map_or(Cow::Borrowed(value), Cow::Owned)
}

/// The first member with this name, in the order of the text.
pub fn member(value: &Value, name: &str) -> Option<Value> {
    match &*unwrapped(value) {
        Value::Object(members) => {
            members.iter().find_map(|(key, it)| if key == name { Some(it.clone()) } else { member(it, name) })
        }
        Value::Array(items) => items.iter().find_map(|item| member(item, name)),
        _ => None,
    }
}

/// The runs of characters that an id is made of.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).filter(|word| !word.is_empty())
}

fn part(value: &Value, step: &str) -> Option<Value> {
    match &*unwrapped(value) {
        leaf if step == "+" => as_text(leaf).parse().ok().filter(Value::is_number),
        Value::Object(members) => members.get(step).cloned(),
        Value::Array(items) => items.get(step.parse::<usize>().ok()?).cloned(),
        Value::String(text) => words(text).nth(step.parse().ok()?).map(Value::from),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn filled(arguments: Value) -> Result<Value, String> {
        let calls = ["db.open", "db.open", "use"].map(|name| Call::tool(name, json!({})));
        let text = |text: &str| json!({ "content": [{ "type": "text", "text": text }] });
        let latest = [(0, text("Opened session a1-b2.")), (1, text(r#"{"owner": {"id": 7}, "id": 8}"#))];
        let call = Results { calls: &calls, latest: &latest }.fill_in(&Call::tool("use", arguments), "u1")?;
        Ok(call.params.unwrap()["arguments"].take())
    }

    #[test]
    fn a_reference_keeps_its_type_alone_and_is_text_inside_a_text() {
        let arguments = json!({ "id": "{db.open.id}", "{unique}": ["x/{db.open.id}/{unique}"] });
        assert_eq!(filled(arguments), Ok(json!({ "id": 7, "u1": ["x/7/u1"] })));
    }

    #[test]
    fn a_path_picks_a_call_a_member_and_a_word() {
        let arguments = json!({ "a": "{db.open#1/content/0/text/2}", "b": "{db.open#2/content/0/text/id}" });
        assert_eq!(filled(arguments), Ok(json!({ "a": "a1-b2", "b": 8 })));
    }

    #[test]
    fn other_braces_are_text_and_a_reference_to_nothing_is_named() {
        let text = json!({ "code": "f({a.b}) {{ {user.name} {use#x} {" });
        assert_eq!(filled(text.clone()), Ok(text));
        assert_eq!(filled(json!({ "a": "{db.open.key}" })), Err("{db.open.key}".into()));
        assert_eq!(filled(json!({ "a": "{use.id}" })), Err("{use.id}".into()));
    }

    #[test]
    fn a_value_is_found_in_any_case_and_beside_other_text() {
        let value = unique_value(u64::MAX);
        let text = format!("halfclose 1, halfclose12é, x{}7.md", value.to_uppercase());
        assert_eq!(unique_values_in(&text), [value].into());
    }
}
