//! Keeps secrets out of everything that is written. `docs/configuration.md` lists what is recognised.

mod escapes;
mod names;
mod pairs;
mod scan;
mod secret;
mod shapes;
mod shell;
#[cfg(test)]
mod tests;
mod url;

pub use names::{is_variable_name, looks_secret, variable_name};
pub use secret::is_long;
pub use shell::{quote, words_of_scripts};

use crate::model::{Call, SCRATCH};
use escapes::Unescaped;
use names::Secrecy;
use scan::{Found, Scanner};
use secret::{Reach, Secret};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Values that switch something on or off, whatever it is called.
const SETTINGS: [&str; 11] = ["", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "null"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Redactor {
    secrets: Vec<Secret>,
    /// The value that each name stands for, so that no two secrets get one name.
    #[serde(skip)]
    variables: BTreeMap<String, String>,
    /// Whether a short value is a secret even under a vague name such as `--key`.
    #[serde(skip)]
    is_strict: bool,
}

impl Redactor {
    /// Of two variables with one name, the first is the one in force.
    pub fn new(env: impl IntoIterator<Item = (String, String)>, args: &[String]) -> Self {
        Self::default().with_command(env, args)
    }

    /// For a file that is committed, where a value too many costs less than a secret.
    pub fn strict() -> Self {
        Self { is_strict: true, ..Self::default() }
    }

    pub fn with_command(mut self, env: impl IntoIterator<Item = (String, String)>, args: &[String]) -> Self {
        let env = Vec::from_iter(env);
        for (name, value) in &env {
            self.variables.entry(name.clone()).or_insert_with(|| value.clone());
        }
        let mut scanner = Scanner::default();
        env.iter().for_each(|(name, value)| scanner.variable(name, value));
        scanner.arguments(args);
        self.with_found(scanner.found)
    }

    pub fn with_calls<'a>(self, calls: impl IntoIterator<Item = &'a Call>) -> Self {
        let mut scanner = Scanner::default();
        calls.into_iter().filter_map(|call| call.params.as_ref()).for_each(|params| scanner.json(params, None));
        self.with_found(scanner.found)
    }

    /// Adds variables whose values are secret whatever their names.
    pub fn with<'a>(mut self, variables: impl IntoIterator<Item = &'a (String, String)>) -> Self {
        let mut scanner = Scanner::default();
        for (name, value) in variables {
            self.variables.entry(name.clone()).or_insert_with(|| value.clone());
            if is_long(value) {
                self.add(name, value, Reach::Anywhere);
            }
            scanner.variable(name, value);
        }
        self.with_found(scanner.found)
    }

    fn with_found(mut self, found: Vec<Found>) -> Self {
        for mut found in found {
            // In a script, `--token "$NAME"` is no secret, and says which variable is one.
            if let Some(variable) = referenced(&found.value) {
                let Some(value) = self.variables.get(variable) else { continue };
                (found.name, found.value) = (variable.into(), value.clone());
            }
            if found.secrecy == Secrecy::Likely && shapes::is_ordinary(&found.value) {
                continue;
            }
            let is_a_setting = SETTINGS.contains(&found.value.to_lowercase().as_str());
            if is_long(&found.value) || (!is_a_setting && (self.is_strict || found.secrecy == Secrecy::Certain)) {
                self.add(&found.name, &found.value, Reach::of(&found));
            }
        }
        self
    }

    fn add(&mut self, wanted: &str, value: &str, reach: Reach) {
        // MCP's revisions are dates, and halfclose has to read the one that a server offers.
        if humantime::parse_rfc3339(&format!("{value}T00:00:00Z")).is_ok() {
            return;
        }
        // A path in the scratch folder is ours, and has to stay readable in a command.
        if value.starts_with(SCRATCH) {
            return;
        }
        if self.secrets.iter().any(|known| known.value == value && known.reach == reach) {
            return;
        }
        let name = self.name_for(wanted, value);
        // A server may print one line of it, or its JSON without the spaces.
        let compact = value.parse().ok().filter(Value::is_object).map(|json| json.to_string());
        let parts = value.lines().chain(compact.as_deref()).filter(|part| *part != value && is_long(part));
        self.secrets.extend(parts.map(|part| Secret::new(name.clone(), part, Reach::Anywhere)));
        self.secrets.push(Secret::new(name, value, reach));
    }

    /// A variable that holds the value already, or else a name that nothing else has.
    fn name_for(&mut self, wanted: &str, value: &str) -> String {
        let holds_it = |(name, held): &(&String, &String)| *held == value && is_variable_name(name);
        let holders = self.variables.iter().filter(holds_it).map(|(name, _)| name);
        if let Some(name) = holders.filter(|name| is_long(value) || *name == wanted).min_by_key(|name| *name != wanted)
        {
            return name.clone();
        }
        let (stem, unescaped) = (names::stand_in(wanted), Unescaped::of(value).bytes);
        // Two readings of one text can disagree on where a secret ends, or on its escapes.
        let is_another_reading = |name: &String| {
            let held = Unescaped::of(&self.variables[name]).bytes;
            self.secrets.iter().any(|secret| secret.name == *name) && held.starts_with(&unescaped)
        };
        let mut names = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}_{number}")));
        let name =
            names.find(|name| !self.variables.contains_key(name) || is_another_reading(name)).unwrap_or_default();
        self.variables.entry(name.clone()).or_insert_with(|| value.into());
        name
    }

    /// What a name in redacted text stands for. It knows every variable that it was given, secret or not.
    pub fn value_of(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    /// The name of the secret that has just this value.
    pub fn name_of(&self, value: &str) -> Option<&str> {
        self.secrets.iter().find(|secret| secret.value == value).map(|secret| &*secret.name)
    }

    pub fn redact(&self, text: &str) -> String {
        self.replace(text, |name| format!("${name}"))
    }

    /// A secret that is a number or an object becomes text, so that the whole stays JSON.
    pub fn redact_json(&self, value: &Value) -> Value {
        self.replace_in_json(value, &|name, _| format!("${name}"))
    }

    /// `with` is given the name of each secret, and whether it was a JSON value of its own and not text.
    pub fn replace_in_json(&self, value: &Value, with: &impl Fn(&str, bool) -> String) -> Value {
        let in_text = |text: &str| self.replace(text, |name| with(name, false));
        if let Value::String(text) = value {
            return in_text(text).into();
        }
        let json = value.to_string();
        if self.redact(&json) == json {
            return value.clone();
        }
        if let Some(whole) = self.secrets.iter().find(|secret| secret.value.parse().is_ok_and(|it: Value| it == *value))
        {
            return with(&whole.name, true).into();
        }
        match value {
            Value::Array(items) => items.iter().map(|item| self.replace_in_json(item, with)).collect(),
            Value::Object(members) => {
                members.iter().map(|(key, member)| (in_text(key), self.replace_in_json(member, with))).collect()
            }
            _ => in_text(&json).into(),
        }
    }

    /// One shell word, with a reference to a variable where a secret stood.
    pub fn shell_word(&self, word: &str) -> String {
        // An argument cannot hold NUL, so it can mark the names.
        let marked = self.replace(word, |name| format!("\0{name}\0"));
        let parts = marked.split('\0').enumerate().map(|(index, part)| match index % 2 {
            1 => shell::reference(part),
            _ if part.is_empty() && !word.is_empty() => String::new(),
            _ => quote(part),
        });
        parts.collect()
    }

    /// `with` is given the name of each secret that is found. One inside another goes with it.
    pub fn replace(&self, text: &str, with: impl Fn(&str) -> String) -> String {
        let unescaped = OnceCell::new();
        let mut places = Vec::new();
        for secret in &self.secrets {
            places.extend(secret.places(text, &unescaped).into_iter().map(|place| (place, &secret.name)));
        }
        places.sort_by_key(|(place, _)| (place.start, Reverse(place.end)));
        let (mut redacted, mut done) = (String::with_capacity(text.len()), 0);
        for (place, name) in places {
            if place.end > done {
                redacted += &text[done..place.start.max(done)];
                redacted += &with(name);
                done = place.end;
            }
        }
        redacted + &text[done..]
    }
}

/// The variable that a value such as `$NAME`, `${NAME}` or a replay file's `${secret:NAME}` refers to.
/// It is empty for `$(command)` and `$1`.
fn referenced(value: &str) -> Option<&str> {
    let rest = value.strip_prefix('$')?;
    match rest.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
        Some(inner) => {
            Some(inner.trim_start_matches("secret:").trim_end_matches(":json")).filter(|it| is_variable_name(it))
        }
        None if rest.starts_with('(') || rest.len() == 1 => Some(""),
        None => (is_variable_name(rest) && rest == rest.to_uppercase()).then_some(rest),
    }
}
