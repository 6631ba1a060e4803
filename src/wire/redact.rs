//! Keeps the values of secret-looking variables and arguments out of everything that is written.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Shorter values would match ordinary text.
const SHORTEST_SECRET: usize = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Redactor {
    /// Value and name, longest value first, so that no secret is replaced in part.
    secrets: Vec<(String, String)>,
}

impl Redactor {
    pub fn new(env: impl IntoIterator<Item = (String, String)>, args: &[String]) -> Self {
        let assigned = args.iter().filter_map(|arg| arg.split_once('='));
        let following = args
            .windows(2)
            .filter(|pair| pair[0].starts_with('-') && !pair[0].contains('=') && !pair[1].starts_with('-'));
        let from_args = assigned
            .chain(following.map(|pair| (pair[0].as_str(), pair[1].as_str())))
            .map(|(name, value)| (name.to_owned(), value.to_owned()));
        let mut redactor = Self::default();
        for (name, value) in env.into_iter().chain(from_args) {
            let name = variable_name(&name);
            if looks_secret(&name) {
                redactor.add(&name, &value);
            } else if let Some(password) = url_password(&value) {
                redactor.add(&format!("{name}_PASSWORD"), password);
            }
        }
        for arg in args {
            if let Some(password) = url_password(arg) {
                redactor.add("PASSWORD", password);
            }
            if let Some((_, token)) = arg.split_once("Bearer ") {
                redactor.add("TOKEN", token);
            }
        }
        redactor.with([])
    }

    /// Adds variables whose values are secret whatever their names.
    pub fn with<'a>(mut self, variables: impl IntoIterator<Item = &'a (String, String)>) -> Self {
        for (name, value) in variables {
            self.add(&variable_name(name), value);
        }
        self.secrets.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        self
    }

    fn add(&mut self, name: &str, value: &str) {
        // MCP's revisions are dates, and halfclose has to read the one that a server offers.
        if humantime::parse_rfc3339(&format!("{value}T00:00:00Z")).is_ok() {
            return;
        }
        let escaped = Value::from(value).to_string();
        for form in [value, &escaped[1..escaped.len() - 1]].into_iter().chain(value.lines()) {
            if form.chars().count() >= SHORTEST_SECRET && !self.secrets.iter().any(|(known, _)| known == form) {
                self.secrets.push((form.to_owned(), name.to_owned()));
            }
        }
    }

    pub fn redact(&self, text: &str) -> String {
        self.replace(text, |name| format!("${name}"))
    }

    /// A secret that is a number or an object becomes text, so that the whole stays JSON.
    pub fn redact_json(&self, value: &Value) -> Value {
        let text = value.to_string();
        if self.redact(&text) == text {
            return value.clone();
        }
        let inside: Value = match value {
            Value::String(text) => return self.redact(text).into(),
            Value::Array(items) => items.iter().map(|item| self.redact_json(item)).collect(),
            Value::Object(members) => {
                members.iter().map(|(key, member)| (self.redact(key), self.redact_json(member))).collect()
            }
            other => other.clone(),
        };
        let text = self.redact(&inside.to_string());
        text.parse().unwrap_or_else(|_| text.into())
    }

    /// One shell word, with a reference to a variable where a secret stood.
    pub fn shell_word(&self, word: &str) -> String {
        // An argument cannot hold NUL, so it can mark the names.
        let marked = self.replace(word, |name| format!("\0{name}\0"));
        let parts = marked.split('\0').enumerate().map(|(index, part)| match index % 2 {
            1 => format!("\"${part}\""),
            _ if part.is_empty() && !word.is_empty() => String::new(),
            _ => quote(part),
        });
        parts.collect()
    }

    /// `with` is given the name of each secret that is found.
    pub fn replace(&self, text: &str, with: impl Fn(&str) -> String) -> String {
        let mut text = text.to_owned();
        for (value, name) in &self.secrets {
            if text.contains(value) {
                text = text.replace(value, &with(name));
            }
        }
        text
    }
}

/// One shell word. JSON stays readable in single quotes, where `shlex` would escape each `"`.
pub fn quote(word: &str) -> String {
    let plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=@%:,./".contains(c));
    if plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

pub fn variable_name(name: &str) -> String {
    name.trim_start_matches('-').replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_uppercase()
}

pub fn looks_secret(name: &str) -> bool {
    const ANYWHERE: [&str; 7] = ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIAL", "APIKEY", "AUTHORIZATION"];
    const WORDS: [&str; 7] = ["KEY", "KEYS", "AUTH", "PASS", "PAT", "COOKIE", "DSN"];
    ANYWHERE.iter().any(|part| name.contains(part)) || name.split('_').any(|word| WORDS.contains(&word))
}

fn url_password(text: &str) -> Option<&str> {
    let authority = text.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redactor() -> Redactor {
        let env = [("API_KEY", "k\"-123456789"), ("KEYBOARD", "qwertzuiop"), ("TOKEN", "short")];
        let args = ["--access-token", "t-123456789", "postgres://me:hunter2hunter2@db/x"].map(String::from);
        Redactor::new(env.map(|(name, value)| (name.into(), value.into())), &args)
    }

    #[test]
    fn json_keeps_its_shape_whatever_the_secret_looks_like() {
        let secrets = [("PIN_KEY", "123456789"), ("AUTH", r#"{"pw":"hunter2"}"#), ("DAY_KEY", "2025-11-25")];
        let redactor = Redactor::new(secrets.map(|(name, value)| (name.into(), value.into())), &[]);
        let params =
            serde_json::json!({ "pin": 123456789, "all": ["is 123456789", { "pw": "hunter2" }, "2025-11-25"] });
        let redacted = serde_json::json!({ "pin": "$PIN_KEY", "all": ["is $PIN_KEY", "$AUTH", "2025-11-25"] });
        assert_eq!(redactor.redact_json(&params), redacted);
    }

    #[test]
    fn secrets_go_and_other_values_stay() {
        assert_eq!(
            redactor().redact(r#"k"-123456789 k\"-123456789 t-123456789 hunter2hunter2 qwertzuiop short"#),
            "$API_KEY $API_KEY $ACCESS_TOKEN $PASSWORD qwertzuiop short"
        );
    }

    #[test]
    fn a_shell_word_refers_to_the_variable() {
        assert_eq!(redactor().shell_word("it's t-123456789"), r#"'it'\''s '"$ACCESS_TOKEN""#);
        assert_eq!(redactor().shell_word(""), "''");
    }
}
