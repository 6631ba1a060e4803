//! Takes arguments, variables and JSON apart, layer by layer, down to words.

use super::harmless::{doubtful_parts, has_every_kind, is_a_grouped_code, is_a_path};
use super::names::{Secrecy, is_a_switch, looks_secret, secrecy};
use super::pairs::{is_in_a_name, secret_pairs, until_next_pair};
use super::{shell, url};
use serde_json::Value;
use std::collections::HashSet;

/// Text past one of these limits is hidden whole.
const DEEPEST: usize = 64;
const MOST_BYTES: usize = 32 << 20;
const MOST_PARTS: usize = 256;

pub struct Found {
    /// The flag, header or key that it belongs to.
    pub name: String,
    pub value: String,
    pub secrecy: Secrecy,
    /// The text just before it, which tells a short secret from the same letters elsewhere.
    pub lead: String,
}

#[derive(Default)]
pub struct Scanner {
    pub found: Vec<Found>,
    /// The name for a secret that has none.
    pub source: String,
    /// The existing paths that it came across.
    pub paths: String,
    seen: HashSet<String>,
    bytes: usize,
    depth: usize,
}

impl Scanner {
    /// A secret variable is hidden whole, so that its own name can stand for it.
    pub fn variable(&mut self, name: &str, value: &str) {
        // The shell's own `PWD` is a folder.
        let name = if name == "PWD" && value.starts_with('/') { "FOLDER" } else { name };
        if let Some(secrecy) = secrecy(name).or(value.trim().contains(' ').then_some(Secrecy::Likely)) {
            self.add(name, value, secrecy, name);
        }
        self.named(name, value);
    }

    pub fn arguments(&mut self, words: &[impl AsRef<str>]) {
        let back = |index: usize, steps: usize| index.checked_sub(steps).map_or("", |it| words[it].as_ref());
        for (index, word) in words.iter().map(AsRef::as_ref).enumerate() {
            let previous = back(index, 1);
            if shell::announces_a_script(previous) && word.contains(char::is_whitespace) {
                self.deeper(word, Self::script);
                continue;
            }
            let pair = word.split_once('=').filter(|(name, _)| name.chars().all(is_in_a_name));
            match pair {
                Some((name, value)) if name.starts_with('-') => self.named(name, value),
                Some((name, value)) if ["-e", "--env", "env"].contains(&previous) => self.variable(name, value),
                Some((name, value)) => self.named(name, until_next_pair(value, &[';', '&'], "=")),
                None => {}
            }
            // As in curl's `--user name:password`.
            let is_for_a_login = |(flag, _): &(&str, &str)| ["-u", "--user", "--proxy-user"].contains(flag);
            let login = pair.into_iter().chain([(previous, word)]).find(is_for_a_login);
            if let Some((user, password)) = login.and_then(|(_, it)| it.split_once(':').filter(|_| !it.contains("://")))
            {
                self.add("password", password, Secrecy::Likely, user);
            }
            let is_a_header = back(index, 2) == "-H" || back(index, 2).trim_end_matches('s').ends_with("-header");
            let is_a_name = is_a_header || (previous.starts_with('-') && !is_a_switch(previous));
            let is_a_value = !word.starts_with('-') || (has_every_kind(word) && pair.is_none());
            self.named(if is_a_name && is_a_value && previous.chars().all(is_in_a_name) { previous } else { "" }, word);
        }
    }

    /// A value, whether or not its name looks secret. A server may print a part of it alone.
    fn named(&mut self, name: &str, value: &str) {
        if let Some(secrecy) = secrecy(name) {
            let (scheme, token) = value.split_once(' ').unwrap_or((value, ""));
            match ["bearer", "basic", "token", "bot", "apikey"].contains(&&*scheme.to_lowercase()) {
                true => self.add("token", token.trim(), secrecy, scheme),
                false => self.add(name, value, secrecy, name),
            }
            let cookies = value.split(';').filter(|_| name.to_lowercase().contains("cookie"));
            cookies
                .filter_map(|it| it.split_once('='))
                .for_each(|(name, it)| self.add(name, it, Secrecy::Likely, name));
            value.parse().into_iter().filter(Value::is_object).for_each(|json| self.json(&json, "", name));
        }
        self.text(value);
    }

    /// `key` is the value's own name, and `owner` that of a secret which it is part of.
    fn json(&mut self, value: &Value, key: &str, owner: &str) {
        let owner = if looks_secret(key) { key } else { owner };
        match value {
            Value::Object(members) => {
                // The form of a list of headers or variables: `{"name": "X-Api-Key", "value": "…"}`.
                let member = |name: &str| members.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
                let label = member("value").and(member("name").or(member("key"))).and_then(|(_, it)| it.as_str());
                for (key, member) in
                    members.iter().filter(|(_, it)| !label.is_some_and(|l| *it == l && looks_secret(l)))
                {
                    self.text(key);
                    self.json(member, label.filter(|_| key.eq_ignore_ascii_case("value")).unwrap_or(key), owner);
                }
            }
            Value::Array(items) => {
                let words = Vec::from_iter(items.iter().filter_map(Value::as_str));
                // Two words may be a header's name and value.
                let is_a_pair = items.len() == 2 && words.len() == 2 && !words[0].contains('.');
                self.arguments(&[if is_a_pair { &["-H"][..] } else { &[] }, &words].concat());
                items.iter().filter(|it| !(owner.is_empty() && it.is_string())).for_each(|it| self.json(it, "", owner));
            }
            Value::String(text) => {
                self.named(key, text);
                if owner != key && !owner.is_empty() {
                    self.add(owner, text, Secrecy::Likely, owner);
                }
            }
            Value::Number(number) if secrecy(key) == Some(Secrecy::Certain) => self.named(key, &number.to_string()),
            _ => {}
        }
    }

    /// Text of unknown kind is read as each kind in turn.
    pub fn text(&mut self, text: &str) {
        if !self.seen.insert(text.into()) {
            return;
        }
        if text.contains('/') && is_a_path(text) {
            self.paths += text;
        } else if is_a_grouped_code(text) {
            self.add(&self.source.clone(), text, Secrecy::Unknown, "");
        }
        self.deeper(text, |scanner, text| {
            // The JSON in the text, from its first bracket to its last.
            let (start, end) = (text.find(['{', '[']).unwrap_or(0), text.rfind(['}', ']']).map_or(0, |at| at + 1));
            if let Some(Ok(json)) = text.get(start..end).filter(|it| it.contains('"')).map(str::parse) {
                scanner.json(&json, "", "");
                return scanner.text(&[&text[..start], &text[end..]].join("{}"));
            }
            for (user, password) in url::logins(text) {
                scanner.add("password", password, Secrecy::Certain, user);
                // As in `https://TOKEN@host`.
                let is_alone = ["", "x-oauth-basic"].contains(&password);
                if is_alone && (text.contains("http") || user.contains(|c: char| c.is_ascii_digit())) {
                    scanner.add("token", user, Secrecy::Likely, "");
                }
            }
            secret_pairs(text).into_iter().for_each(|(name, value)| scanner.named(name, value));
            scanner.script(text);
            // Inside quotes or a script, a word's end is known only once those are taken off.
            if !text.contains(|c: char| c.is_whitespace() || c == '"') {
                scanner.word(text);
            }
        });
    }

    fn deeper(&mut self, text: &str, scan: impl FnOnce(&mut Self, &str)) {
        let (before, is_within_limits) = (self.found.len(), self.depth < DEEPEST && self.bytes < MOST_BYTES);
        (self.bytes, self.depth) = (self.bytes + text.len(), self.depth + 1);
        if is_within_limits {
            scan(self, text);
        }
        self.depth -= 1;
        if !is_within_limits
            || self.found[before..].iter().filter(|it| it.secrecy == Secrecy::Unknown).count() > MOST_PARTS
        {
            let named = Vec::from_iter(self.found.drain(before..).filter(|it| it.secrecy != Secrecy::Unknown));
            self.found.extend(named);
            self.add("secret", text, Secrecy::Likely, "");
        }
    }

    fn script(&mut self, text: &str) {
        let words = shell::split(text);
        for pair in words.windows(2).filter(|pair| pair[0].to_lowercase().ends_with("bearer")) {
            self.add("token", pair[1].split([',', ' ']).next().unwrap_or_default(), Secrecy::Likely, "");
        }
        if words != [text] {
            self.arguments(&words);
        }
    }

    fn word(&mut self, word: &str) {
        let decoded = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        if decoded(word) != word {
            let parts = word.split(['?', '&']).flat_map(|part| part.splitn(2, '='));
            return parts.for_each(|part| self.text(&decoded(&part.replace('+', " "))));
        }
        // As in `mysql -pSECRET`.
        for part in doubtful_parts(word.strip_prefix("-p").unwrap_or(word)) {
            self.add(&self.source.clone(), part, Secrecy::Unknown, "");
        }
    }

    fn add(&mut self, name: &str, value: &str, secrecy: Secrecy, lead: &str) {
        self.found.push(Found { name: name.into(), value: value.into(), secrecy, lead: lead.into() });
    }
}
