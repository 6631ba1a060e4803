//! Secrets that only the server knows, such as those of its own `.env`, by their shape in what it prints.

use super::escapes::Unescaped;
use super::harmless::{doubtful_parts, has_every_kind, place_in, runs};
use super::names::{Secrecy, secrecy};
use super::{is_long, pairs, url};
use std::ops::Range;

/// It asks for more than a command's scan does, because output is full of addresses and short hashes.
pub fn tokens(text: &str) -> Vec<Range<usize>> {
    let has_a_long_run = |text: &&str| runs(text).any(|run| run.len() >= if run.starts_with("0x") { 20 } else { 12 });
    let words = text.split_whitespace().flat_map(|word| word.split('\x1b').map(uncoloured)).filter(has_a_long_run);
    let unescaped = |part: &str| String::from_utf8_lossy(&Unescaped::of(part).bytes).into_owned();
    let parts = words.flat_map(doubtful_parts).filter(|part| has_a_long_run(&unescaped(part).as_str()));
    let mut tokens = Vec::from_iter(parts.filter(|part| part.len() >= if has_every_kind(part) { 16 } else { 20 }));
    if text.contains("://") {
        tokens.extend(url::logins(text).into_iter().map(|(_, password)| password));
    }
    if ["TOKEN", "SECRET", "PASS", "_KEY"].iter().any(|stem| text.contains(stem)) {
        let is_a_variable = |name: &str| name == name.to_uppercase() && secrecy(name) == Some(Secrecy::Certain);
        let is_set = |value: &str| is_long(value) && !value.contains(' ') && value != "undefined";
        let pairs = pairs::secret_pairs(text).into_iter();
        tokens.extend(pairs.filter(|(name, value)| is_a_variable(name) && is_set(value)).map(|(_, value)| value));
    }
    tokens.into_iter().filter(|it| !it.is_empty() && !it.starts_with('$')).map(|it| place_in(text, it)).collect()
}

fn uncoloured(text: &str) -> &str {
    text.strip_prefix('[')
        .and_then(|it| it.trim_start_matches(|c| "0123456789;".contains(c)).strip_prefix('m'))
        .unwrap_or(text)
}
