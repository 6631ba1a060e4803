//! The references that stand for secrets in the calls of a replay file.
//!
//! `${secret:NAME}` is part of a string. `${secret:NAME:json}` is a whole string, and stands for a number or an object.

use crate::model::Call;
use crate::wire::redact::{Redactor, is_variable_name};
use serde_json::Value;
use std::collections::BTreeSet;

const OPENING: &str = "${secret:";
const AS_JSON: &str = ":json";

pub fn without_secrets(call: &Call, redactor: &Redactor) -> Call {
    let reference = |name: &str, is_json| format!("{OPENING}{name}{}}}", if is_json { AS_JSON } else { "" });
    let params = call.params.as_ref().map(|params| redactor.replace_in_json(params, &reference));
    Call { params, ..call.clone() }
}

/// The variables that the calls refer to.
pub fn needed(calls: &[Call]) -> BTreeSet<String> {
    let json: String = calls.iter().filter_map(|call| Some(call.params.as_ref()?.to_string())).collect();
    json.split(OPENING).skip(1).filter_map(|rest| Some(reference(rest)?.0.into())).collect()
}

/// Replaces each reference by the value that `known` has for it, and returns the variables that it used.
pub fn fill_in_secrets(calls: &mut [Call], known: &Redactor) -> Result<Vec<(String, String)>, String> {
    let needed = needed(calls);
    let unset = Vec::from_iter(needed.iter().map(String::as_str).filter(|name| known.value_of(name).is_none()));
    if let Some(first) = unset.first() {
        let (names, each) = (unset.join(", "), if unset.len() == 1 { "it" } else { "each" });
        return Err(format!("its calls need the secret in {names}; export {each}, or pass --env {first}=VALUE"));
    }
    for params in calls.iter_mut().filter_map(|call| call.params.as_mut()) {
        *params = filled(params, known)?;
    }
    Ok(needed.into_iter().filter_map(|name| known.value_of(&name).map(|value| (name, value.into()))).collect())
}

/// For the text after an opening: the name, whether it stands for JSON, and the rest of the text.
fn reference(text: &str) -> Option<(&str, bool, &str)> {
    let (inner, rest) = text.split_once('}')?;
    let name = inner.strip_suffix(AS_JSON).unwrap_or(inner);
    is_variable_name(name).then_some((name, name != inner, rest))
}

fn filled(value: &Value, known: &Redactor) -> Result<Value, String> {
    let value_of = |name| known.value_of(name).unwrap_or_default();
    let in_text = |text: &str| {
        let mut pieces = text.split(OPENING);
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |done, piece| match reference(piece) {
            Some((name, _, rest)) => done + known.value_of(name).unwrap_or_default() + rest,
            None => done + OPENING + piece,
        })
    };
    match value {
        Value::String(text) => match text.strip_prefix(OPENING).and_then(reference) {
            Some((name, true, "")) => value_of(name).parse().map_err(|_| format!("{name} has to hold a JSON value")),
            _ => Ok(in_text(text).into()),
        },
        Value::Array(items) => items.iter().map(|item| filled(item, known)).collect(),
        Value::Object(members) => members.iter().map(|(key, it)| Ok((in_text(key), filled(it, known)?))).collect(),
        other => Ok(other.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_call_comes_back_as_it_was() {
        let arguments =
            json!({ "password": 4711, "url": "db://me:made\"up-0123@db", "script": "echo $HOME ${secret:}" });
        let call = Call::tool("login", arguments);
        let saved = without_secrets(&call, &Redactor::default().with_calls([&call]));
        let hidden = &saved.params.as_ref().unwrap()["arguments"];
        assert_eq!(
            [&hidden["password"], &hidden["url"]],
            ["${secret:PASSWORD:json}", "db://me:${secret:PASSWORD_2}@db"]
        );

        let mut calls = [saved];
        let error = fill_in_secrets(&mut calls, &Redactor::default()).unwrap_err();
        assert!(error.contains("need the secret in PASSWORD, PASSWORD_2;"), "{error}");
        let env = [("PASSWORD", "4711"), ("PASSWORD_2", "made\"up-0123")].map(|(name, it)| (name.into(), it.into()));
        assert_eq!(fill_in_secrets(&mut calls, &Redactor::new(env.clone(), &[])).unwrap(), env);
        assert_eq!(calls, [call]);
    }
}
