//! Turns the ids in a recorded call into references to the results that they came from.
//!
//! A server hands out other ids in each life, so a recorded id is of no use. [`super::placeholders`] reads the references.
//!
//! Only an id that a call has made is followed. One that a call has listed belongs to the user's own records, and its place
//! in the list would name another of those in each life, for a later call to change or delete.

use super::placeholders::{as_text, member, unwrapped, words};
use crate::model::Call;
use crate::wire::redact::looks_secret;
use serde_json::Value;

/// The last words of the names of members that hold something which a server may have handed out.
const ID_NAMES: [&str; 8] = ["id", "ids", "uuid", "handle", "token", "cursor", "session", "ref"];

/// A call is taken to make something if its name has one of the first words, and none of the second.
const MAKES: &str = "add begin build connect create generate init insert launch login make new open register spawn start \
                     submit upload";
const PICKS: &str = "current find first get latest list next oldest query read search";

/// What has been said so far in a conversation that is being recorded.
#[derive(Default)]
pub struct Links {
    /// The arguments of each call, and its result once it has one.
    calls: Vec<(Call, Value)>,
}

impl Links {
    /// Returns the call's place, and the call with a reference for each value that first came from the server.
    pub fn add(&mut self, call: &Call) -> (usize, Call) {
        let mut linked = call.clone();
        arguments(&mut linked)
            .into_iter()
            .for_each(|arguments| each_leaf(arguments, "", &mut |name, leaf| self.link(name, leaf)));
        self.calls.push((call.clone(), Value::Null));
        (self.calls.len() - 1, linked)
    }

    pub fn place_of_the_last(&self, name: &str) -> Option<usize> {
        self.calls.iter().rposition(|(call, _)| call.name() == name)
    }

    pub fn set_result(&mut self, place: usize, result: Value) {
        self.calls[place].1 = what_it_made(&self.calls[place].0, &result);
    }

    /// A small number or a plain word may equal a result by chance, so it counts only under the name of an id.
    fn link(&self, name: &str, leaf: &mut Value) {
        let text = as_text(leaf).into_owned();
        let is_random = |word: &str| word.len() >= 6 && word.contains(|c: char| c.is_ascii_digit());
        let is_an_id = is_the_name_of_an_id(name) || (leaf.is_string() && is_random(&text));
        if let Some(reference) = is_an_id.then(|| self.reference(&text, leaf.is_number())).flatten() {
            *leaf = reference.into();
        } else if leaf.is_string() && !looks_secret(name) {
            // A secret with a reference in it would no longer be known, and so not be hidden.
            let linked = words(&text)
                .filter(|word| is_random(word))
                .filter_map(|word| Some((word, self.reference(word, false)?)));
            *leaf = linked.fold(text.clone(), |text, (word, reference)| text.replace(word, &reference)).into();
        }
    }

    /// The first result that has the value, unless the client had it before the server said it.
    fn reference(&self, value: &str, is_a_number: bool) -> Option<String> {
        for (place, (call, result)) in self.calls.iter().enumerate() {
            let sent = arguments(&mut call.clone()).and_then(|arguments| path_to(arguments, value, false));
            if sent.is_some() && value.len() > 3 {
                return None;
            } else if let Some(path) = path_to(result, value, true).or_else(|| path_to(result, value, false)) {
                let number = self.calls[..=place].iter().filter(|(other, _)| other.name() == call.name()).count();
                return Some(format!("{{{}#{number}{path}{}}}", call.name(), if is_a_number { "/+" } else { "" }));
            }
        }
        None
    }
}

/// Replaces the ids in a call that failed, each by a member of the same name in an earlier result, or else by its `id`.
/// The latest result comes first in `earlier`. Says whether there was one.
pub fn by_name(call: &mut Call, earlier: &[(&Call, &Value)]) -> bool {
    let mut has_changed = false;
    let mut link = |name: &str, leaf: &mut Value| {
        let has_it = |field: &str| {
            let (source, _) = earlier.iter().find(|(call, result)| {
                let made = member(&what_it_made(call, result), field);
                made.is_some_and(|made| (made.is_string() || made.is_number()) && member(result, field) == Some(made))
            })?;
            Some(format!("{{{}.{field}}}", source.name()))
        };
        let is_open = is_the_name_of_an_id(name) && !as_text(leaf).contains('{');
        if let Some(reference) = is_open.then(|| has_it(name).or_else(|| has_it("id"))).flatten() {
            (*leaf, has_changed) = (reference.into(), true);
        }
    };
    arguments(call).into_iter().for_each(|arguments| each_leaf(arguments, "", &mut link));
    has_changed
}

/// A result without what may be a listing: all of it unless the call makes something, and otherwise its lists and its texts of several
/// lines. The content of an MCP result is no list if it has one block.
fn what_it_made(call: &Call, result: &Value) -> Value {
    fn without_lists(value: &Value) -> Value {
        match &*unwrapped(value) {
            Value::Object(members) => members.iter().map(|(name, it)| (name, without_lists(it))).collect(),
            Value::Array(_) => Value::Null,
            Value::String(text) if text.trim().contains('\n') => Value::Null,
            leaf => leaf.clone(),
        }
    }
    let name = super::mcp_tools::words(call.name());
    let has_one_of = |verbs: &str| verbs.split(' ').any(|verb| name.iter().any(|word| word == verb));
    if !has_one_of(MAKES) || has_one_of(PICKS) {
        return Value::Null;
    }
    let mut made = without_lists(result);
    if let Some([block]) = result["content"].as_array().map(Vec::as_slice) {
        made["content"] = [without_lists(block)].into();
    }
    made
}

fn is_the_name_of_an_id(name: &str) -> bool {
    super::mcp_tools::words(name).last().is_some_and(|word| ID_NAMES.contains(&word.as_str())) || name.ends_with("ID")
}

/// A tool's name is no argument.
fn arguments(call: &mut Call) -> Option<&mut Value> {
    let is_a_tool = call.tool_name().is_some();
    call.params.as_mut().and_then(|params| if is_a_tool { params.get_mut("arguments") } else { Some(params) })
}

/// Each text and number, with the name of the member that it is in.
fn each_leaf(value: &mut Value, name: &str, visit: &mut impl FnMut(&str, &mut Value)) {
    match value {
        Value::Object(members) => members.iter_mut().for_each(|(name, it)| each_leaf(it, name, visit)),
        Value::Array(items) => items.iter_mut().for_each(|item| each_leaf(item, name, visit)),
        Value::String(_) | Value::Number(_) => visit(name, value),
        _ => {}
    }
}

/// The path to a whole value or a word that equals `wanted`. With `only_ids`, only members with the name of an id count.
fn path_to(value: &Value, wanted: &str, only_ids: bool) -> Option<String> {
    let below = |step: &dyn std::fmt::Display, it, only_ids| Some(format!("/{step}{}", path_to(it, wanted, only_ids)?));
    match &*unwrapped(value) {
        Value::Object(members) => members
            .iter()
            .filter(|(name, _)| !name.contains(['/', '{', '}']))
            .find_map(|(name, it)| below(name, it, only_ids && !is_the_name_of_an_id(name))),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| below(&index, item, only_ids)),
        _ if only_ids => None,
        leaf if as_text(leaf) == wanted => Some(String::new()),
        Value::String(text) => words(text).position(|word| word == wanted).map(|index| format!("/{index}")),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::placeholders::Results;
    use serde_json::json;

    fn text(text: &str) -> Value {
        json!({ "content": [{ "type": "text", "text": text }] })
    }

    /// The arguments of a second call, as a life with another result for the first would send them.
    fn replayed(recorded: Value, arguments: Value, live: Value) -> Value {
        let (mut links, open) = (Links::default(), Call::tool("open", json!({ "name": "report-2026" })));
        links.add(&open);
        links.set_result(0, recorded);
        let calls = [open, links.add(&Call::tool("use", arguments)).1];
        Results { calls: &calls, latest: &[(0, live)] }.fill_in(&calls[1], "").unwrap().params.unwrap()["arguments"]
            .take()
    }

    #[test]
    fn an_id_is_followed_from_json_or_a_sentence_into_a_value_or_an_address() {
        let arguments = json!({ "noteId": 1, "limit": 1 });
        let json = |id| text(&format!(r#"{{"count": 1, "id": {id}}}"#));
        assert_eq!(replayed(json(1), arguments.clone(), json(9)), json!({ "noteId": 9, "limit": 1 }));
        assert_eq!(
            replayed(text("Made note 1."), arguments, text("Made note 12.")),
            json!({ "noteId": 12, "limit": 1 })
        );
        let address = replayed(text("Opened ab12cd."), json!({ "uri": "s://ab12cd/x" }), text("Opened ef34gh."));
        assert_eq!(address, json!({ "uri": "s://ef34gh/x" }));
    }

    #[test]
    fn an_id_that_was_only_listed_is_never_followed() {
        let arguments = json!({ "id": "note0001" });
        for listing in [text(r#"[{"id": "note0001"}]"#), text("note0001 Milk\nnote0002 Tea")] {
            assert_eq!(replayed(listing.clone(), arguments.clone(), text(r#"[{"id": "mine0007"}]"#)), arguments);
            let mut delete = Call::tool("delete", json!({ "id": "gone" }));
            assert!(!by_name(&mut delete, &[(&Call::tool("open_notes", json!({})), &listing)]));
        }
        for name in ["oldest_task", "peek", "start_next_task"] {
            let (picks, mut delete) = (Call::tool(name, json!({})), Call::tool("delete", json!({ "id": "gone" })));
            assert!(!by_name(&mut delete, &[(&picks, &text(r#"{"id": "mine0007"}"#))]), "{name}");
        }
    }

    #[test]
    fn a_password_gets_no_reference_inside_it() {
        let arguments = json!({ "password": "user0003 Horse" });
        assert_eq!(replayed(text("Made user0003"), arguments.clone(), text("Made user0004")), arguments);
    }

    #[test]
    fn what_the_client_said_first_stays() {
        let arguments = json!({ "name": "report-2026" });
        assert_eq!(replayed(text("Opened report-2026"), arguments.clone(), text("Busy now")), arguments);
    }

    #[test]
    fn without_results_an_id_is_taken_by_its_name_once() {
        let (open, result) = (Call::new("session/new", None), json!({ "sessionId": "b" }));
        let mut prompt = Call::new("session/prompt", Some(json!({ "sessionId": "a", "text": "a" })));
        assert!(by_name(&mut prompt, &[(&open, &result)]) && !by_name(&mut prompt, &[(&open, &result)]));
        assert_eq!(prompt.params, Some(json!({ "sessionId": "{session/new.sessionId}", "text": "a" })));
    }
}
