//! Finds secrets by structure: in arguments, variables and JSON, and in whatever those hold in turn.

use super::names::{Secrecy, is_a_switch, looks_secret, secrecy};
use super::pairs::{is_in_a_name, last_name, secret_pairs, until_next_pair};
use super::shell::announces_a_script;
use super::{shapes, shell, url};
use serde_json::Value;
use std::collections::HashSet;

/// Text past either limit is taken for a secret, unread.
const DEEPEST: usize = 64;
const MOST_BYTES: usize = 32 << 20;

pub struct Found {
    /// The flag, header or key that it belongs to.
    pub name: String,
    pub value: String,
    pub secrecy: Secrecy,
    /// The text just before it, which tells a short secret from the same letters elsewhere.
    pub lead: String,
    /// Whether it is a whole argument or a whole value in JSON.
    pub stands_alone: bool,
}

#[derive(Default)]
pub struct Scanner {
    pub found: Vec<Found>,
    seen: HashSet<String>,
    bytes: usize,
    depth: usize,
}

impl Scanner {
    /// A secret variable is hidden whole, so that its own name can stand for it.
    pub fn variable(&mut self, name: &str, value: &str) {
        // The shell's own `PWD` is a folder.
        if !(name == "PWD" && value.starts_with('/')) {
            secrecy(name).into_iter().for_each(|secrecy| self.add(name, value, secrecy, name, false));
            self.named(name, value, false);
        }
    }

    /// A value, whether or not its name looks secret.
    fn named(&mut self, name: &str, value: &str, stands_alone: bool) {
        if let Some(secrecy) = secrecy(name) {
            self.secret(name, value, secrecy, stands_alone);
        }
        self.text(value);
    }

    pub fn arguments(&mut self, words: &[impl AsRef<str>]) {
        let back = |index: usize, steps: usize| index.checked_sub(steps).map_or("", |it| words[it].as_ref());
        for (index, word) in words.iter().map(AsRef::as_ref).enumerate() {
            let previous = back(index, 1);
            let is_a_flag = previous.starts_with('-') && !is_a_switch(previous);
            let is_a_header = back(index, 2) == "-H" || back(index, 2).trim_end_matches('s').ends_with("-header");
            if announces_a_script(previous) && word.contains(char::is_whitespace) {
                self.deeper(word, Self::script);
                continue;
            }
            if let Some((name, value)) = word.split_once('=').filter(|(name, _)| name.chars().all(is_in_a_name)) {
                let is_a_list = !name.starts_with('-');
                let value = if is_a_list { until_next_pair(value, &[';', '&'], "=") } else { value };
                self.named(name, value, false);
            }
            let (flag, login) =
                word.split_once('=').filter(|(flag, _)| takes_a_login(flag)).unwrap_or((previous, word));
            let is_a_value = !word.starts_with('-') || shapes::is_generated(word);
            match login.split_once(':') {
                Some((user, password)) if takes_a_login(flag) && !password.starts_with("//") => {
                    self.add("password", password, Secrecy::Likely, user, false);
                }
                _ if (is_a_flag || is_a_header) && previous.chars().all(is_in_a_name) && is_a_value => {
                    self.named(previous, word, true);
                }
                _ => self.text(word),
            }
        }
    }

    /// `owner` is the name of a secret that the whole value belongs to.
    pub fn json(&mut self, value: &Value, owner: Option<&str>) {
        match value {
            Value::Object(members) => {
                // The form of a list of headers or variables: `{"name": "X-Api-Key", "value": "…"}`.
                let is_a_label = |key: &str| ["name", "key"].iter().any(|label| key.eq_ignore_ascii_case(label));
                let is_the_value = |key: &str| key.eq_ignore_ascii_case("value");
                let label = members.iter().find(|(key, _)| is_a_label(key)).and_then(|(_, label)| label.as_str());
                let label = label.filter(|label| looks_secret(label) && members.keys().any(|key| is_the_value(key)));
                for (key, member) in members.iter().filter(|(key, _)| label.is_none() || !is_a_label(key)) {
                    self.text(key);
                    self.member(label.filter(|_| is_the_value(key)).unwrap_or(key), member, owner);
                }
            }
            Value::Array(items) => {
                if let [Value::String(name), member @ Value::String(_)] = &items[..]
                    && name.chars().all(|c| is_in_a_name(c) && c != '.')
                    && !name.starts_with('-')
                {
                    self.member(name, member, None);
                }
                self.arguments(&items.iter().filter_map(Value::as_str).collect::<Vec<_>>());
                items.iter().filter(|item| owner.is_some() || !item.is_string()).for_each(|it| self.json(it, owner));
            }
            Value::String(text) => {
                owner.into_iter().for_each(|name| self.secret(name, text, Secrecy::Likely, true));
                self.text(text);
            }
            Value::Number(_) | Value::Bool(_) | Value::Null => {}
        }
    }

    fn member(&mut self, name: &str, value: &Value, owner: Option<&str>) {
        match value {
            _ if !looks_secret(name) => self.json(value, owner),
            Value::String(text) => self.named(name, text, true),
            Value::Number(number) if secrecy(name) == Some(Secrecy::Certain) => {
                self.named(name, &number.to_string(), true);
            }
            _ => self.json(value, Some(name)),
        }
    }

    /// Text of unknown kind is read as each kind in turn.
    fn text(&mut self, text: &str) {
        shapes::marked_tokens(text).for_each(|token| self.add("token", token, Secrecy::Likely, "", false));
        let has_structure = text.contains(|c: char| !is_in_a_name(c) && c != '/');
        if has_structure && self.seen.insert(text.into()) {
            self.deeper(text, |scanner, text| {
                let rest = scanner.without_json(text);
                scanner.urls_and_pairs(&rest);
                scanner.script(&rest);
                scanner.percent_encoded(&rest);
            });
        }
    }

    fn deeper(&mut self, text: &str, scan: impl FnOnce(&mut Self, &str)) {
        self.bytes += text.len();
        if self.depth == DEEPEST || self.bytes > MOST_BYTES {
            return self.add("secret", text, Secrecy::Likely, "", false);
        }
        self.depth += 1;
        scan(self, text);
        self.depth -= 1;
    }

    /// Scans each piece of JSON in the text, and returns the text around them.
    fn without_json(&mut self, mut text: &str) -> String {
        let mut around = String::new();
        while let Some(start) = text.find(['{', '[']) {
            around += &text[..start];
            let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>();
            let value = values.next().and_then(Result::ok);
            // Without a string, it may as well be part of a password.
            let json = &text[start..start + values.byte_offset()];
            let length = match value.filter(|_| json.contains('"')) {
                Some(value) => {
                    let name = around.trim_end().strip_suffix(['=', ':']).map(|before| last_name(before).1);
                    self.json(&value, name.filter(|name| looks_secret(name)));
                    around += "{}";
                    json.len()
                }
                None => {
                    around += &text[start..=start];
                    1
                }
            };
            text = &text[start + length..];
        }
        around + text
    }

    fn urls_and_pairs(&mut self, text: &str) {
        for info in url::user_infos(text) {
            self.add("password", info.password, Secrecy::Certain, info.user, false);
            if info.user_is_a_token() {
                self.add("token", info.user, Secrecy::Likely, info.scheme, false);
            }
        }
        for (name, value) in secret_pairs(text) {
            self.named(name, value, false);
        }
        for (at, scheme) in text.to_ascii_lowercase().match_indices("bearer ") {
            let token = text[at + scheme.len()..].split(|c: char| c.is_whitespace() || "'\"\\,;".contains(c)).next();
            self.add("token", token.unwrap_or_default(), Secrecy::Likely, "", false);
        }
    }

    fn script(&mut self, text: &str) {
        let words = shell::split(text);
        if words != [text] {
            self.arguments(&words);
        }
    }

    fn percent_encoded(&mut self, text: &str) {
        // Inside quotes or a script, its end is known only once those are taken off.
        if !text.contains(|c: char| c.is_whitespace() || c == '"') {
            for part in text.split(['?', '&']).filter(|part| part.contains('%')) {
                let value = part.split_once('=').map_or(part, |(_, value)| value).replace('+', " ");
                self.text(&percent_encoding::percent_decode_str(&value).decode_utf8_lossy());
            }
        }
    }

    /// The value under a secret name. A server may print a part of it alone.
    fn secret(&mut self, name: &str, value: &str, secrecy: Secrecy, stands_alone: bool) {
        let is_a_scheme = |word: &str| ["bearer", "basic", "token", "bot", "apikey"].contains(&&*word.to_lowercase());
        match value.split_once(' ').filter(|(scheme, _)| is_a_scheme(scheme)) {
            Some((scheme, token)) => self.add("token", token.trim(), secrecy, scheme, false),
            None if is_a_scheme(value) => {}
            None => self.add(name, value, secrecy, name, stands_alone),
        }
        if name.to_lowercase().contains("cookie") {
            for (cookie, value) in value.split(';').filter_map(|cookie| cookie.split_once('=')) {
                self.add(cookie, value, Secrecy::Likely, cookie, false);
            }
        }
    }

    fn add(&mut self, name: &str, value: &str, secrecy: Secrecy, lead: &str, stands_alone: bool) {
        self.found.push(Found { name: name.into(), value: value.into(), secrecy, lead: lead.into(), stands_alone });
    }
}

/// As in curl's `--user name:password`.
fn takes_a_login(flag: &str) -> bool {
    ["-u", "--user", "--proxy-user"].contains(&flag)
}
