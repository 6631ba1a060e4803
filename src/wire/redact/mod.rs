//! Keeps secrets out of everything that is written.
//!
//! `scan` takes a command, its variables and its calls apart. A part is a secret unless it is plainly `harmless`, and
//! even then if its name says so. A [`Redactor`] replaces each by a variable: `-k x7Kp2Qw9` becomes `-k $ARGUMENT`.

mod escapes;
mod harmless;
mod names;
mod output;
mod pairs;
mod scan;
mod secret;
mod shell;
#[cfg(test)]
mod tests;
mod url;

pub use names::{is_variable_name, looks_secret};
pub use secret::is_long;
pub use shell::{quote, words_of_scripts};

use crate::model::{Call, SCRATCH, UNIQUE};
use harmless::is_a_path;
use names::Secrecy;
use scan::{Found, Scanner};
use secret::Secret;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::iter::repeat;
use std::ops::Range;
use url::is_a_version;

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
        let mut scanner = Scanner::default();
        for (name, value) in env {
            scanner.source = format!("{name}_PART");
            scanner.variable(&name, &value);
            self.variables.entry(name).or_insert(value);
        }
        scanner.source = "argument".into();
        scanner.arguments(args);
        self.with_found(scanner)
    }

    /// Adds whole command lines, each in one piece.
    pub fn with_scripts<'a>(self, scripts: impl IntoIterator<Item = &'a String>) -> Self {
        let mut scanner = Scanner::default();
        scanner.source = "argument".into();
        scripts.into_iter().for_each(|script| scanner.arguments(&["sh", "-c", script]));
        self.with_found(scanner)
    }

    pub fn with_calls<'a>(self, calls: impl IntoIterator<Item = &'a Call>) -> Self {
        let mut scanner = Scanner::default();
        scanner.source = "parameter".into();
        calls.into_iter().filter_map(|call| call.params.as_ref()).for_each(|params| scanner.text(&params.to_string()));
        self.with_found(scanner)
    }

    /// Adds variables whose values are secret whatever their names.
    pub fn with<'a>(mut self, variables: impl IntoIterator<Item = &'a (String, String)>) -> Self {
        let variables = Vec::from_iter(variables.into_iter().cloned());
        for (name, value) in variables.iter().filter(|(_, value)| is_long(value)) {
            self.variables.entry(name.clone()).or_insert_with(|| value.clone());
            self.add(name, value, "");
        }
        self.with_command(variables, &[])
    }

    /// Adds all that another redactor knows, without scanning it again. A name that is taken here is numbered.
    pub fn and(mut self, other: &Self) -> Self {
        for (name, value) in &other.variables {
            self.variables.entry(name.clone()).or_insert_with(|| value.clone());
        }
        let own = self.secrets.len();
        for secret in &other.secrets {
            if self.secrets[..own].iter().all(|known| known.value != secret.value || known.lead != secret.lead) {
                let mut secret = secret.clone();
                if let Some(value) = other.value_of(&secret.name).filter(|it| self.value_of(&secret.name) != Some(it)) {
                    secret.name = self.name_for(&secret.name, value);
                }
                self.secrets.push(secret);
            }
        }
        self
    }

    fn with_found(mut self, Scanner { mut found, paths, .. }: Scanner) -> Self {
        // A secret that has a name of its own keeps it.
        found.sort_by_key(|found| found.secrecy == Secrecy::Unknown);
        for Found { mut name, mut value, secrecy, lead } in found {
            // In a script, `--token "$NAME"` is no secret, and says which variable is one.
            if let Some(variable) = referenced(&value) {
                let Some(held) = self.variables.get(variable) else { continue };
                (name, value) = (variable.into(), held.clone());
            }
            let is_harmless = match secrecy {
                // What is part of an existing path, such as the user's name, is harmless elsewhere too.
                Secrecy::Unknown => paths.contains(&value),
                Secrecy::Likely => !(is_long(&value) || self.is_strict) || is_a_version(&value) || is_a_path(&value),
                Secrecy::Certain => false,
            };
            if !is_harmless && !SETTINGS.contains(&value.to_lowercase().as_str()) {
                self.add(&name, &value, &lead);
            }
        }
        self
    }

    fn add(&mut self, wanted: &str, value: &str, lead: &str) {
        // halfclose has to read MCP's revisions, which are dates, and a command has to show its placeholders.
        let is_ours = humantime::parse_rfc3339(&format!("{value}T00:00:00Z")).is_ok() || has_a_placeholder(value);
        let secret = Secret::new(wanted, value, lead);
        if is_ours || self.secrets.iter().any(|known| known.value == value && known.lead == secret.lead) {
            return;
        }
        let name = self.name_for(wanted, value);
        // A server may print one line of it, or its JSON without the spaces.
        let compact = value.parse().ok().filter(Value::is_object).map(|json| json.to_string());
        let parts = value.lines().chain(compact.as_deref()).filter(|part| *part != value && is_long(part));
        self.secrets.extend(parts.chain([value]).map(|part| Secret::new(&name, part, lead)));
    }

    /// A variable that holds the value already, or else a name that nothing else has.
    fn name_for(&mut self, wanted: &str, value: &str) -> String {
        let holders = self.variables.iter().filter(|(name, held)| *held == value && is_variable_name(name));
        let holders = holders.map(|(name, _)| name).filter(|name| is_long(value) || *name == wanted);
        if let Some(name) = holders.min_by_key(|name| *name != wanted) {
            return name.clone();
        }
        let stem = names::stand_in(wanted);
        let mut names = (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}_{number}") });
        let name = names.find(|name| !self.variables.contains_key(name)).unwrap_or_default();
        self.variables.insert(name.clone(), value.into());
        name
    }

    /// What a name in redacted text stands for. It knows every variable that it was given, secret or not.
    pub fn value_of(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    /// Also hides tokens that it was never told of. No variable can stand for those.
    pub fn redact(&self, text: &str) -> String {
        let text = self.replace(text, |name| format!("${name}"));
        spliced(&text, output::tokens(&text).into_iter().map(|place| (place, "[hidden]".into())).collect())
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
        if in_text(&json) == json {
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
        let places = self.secrets.iter().flat_map(|it| it.places(text, &unescaped).into_iter().zip(repeat(&it.name)));
        spliced(text, places.map(|(place, name)| (place, with(name))).collect())
    }
}

/// Whether a value stands for a trial's own folder, a new value, or a part of a result.
fn has_a_placeholder(value: &str) -> bool {
    let inner = value.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or_default();
    let is_a_reference =
        inner.contains(['.', '#']) && inner.chars().all(|c| c.is_ascii_alphanumeric() || "_-./#+$".contains(c));
    value.starts_with(SCRATCH) || value.contains(UNIQUE) || is_a_reference
}

fn spliced(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(place, _)| (place.start, Reverse(place.end)));
    let (mut spliced, mut done) = (String::with_capacity(text.len()), 0);
    for (place, new) in edits {
        if place.end > done {
            spliced.extend([&text[done..place.start.max(done)], &new]);
            done = place.end;
        }
    }
    spliced + &text[done..]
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
