//! Secrets that only the server knows, such as those of its own `.env`, by their shape in what it prints.

use super::escapes::Unescaped;
use super::harmless::{doubtful_parts, has_every_kind, is_mostly_odd, place_in, runs};
use super::names::{Secrecy, secrecy};
use super::{is_long, pairs, url};
use std::ops::Range;

/// It asks for more than a command's scan does, because output is full of addresses and short hashes.
pub fn tokens(text: &str) -> Vec<Range<usize>> {
    let has_a_long_run = |text: &&str| {
        runs(text).any(|run| run.len() >= if run.starts_with("0x") { 20 } else { 12 }) || has_a_token_in_pieces(text)
    };
    let words = text.split_whitespace().flat_map(|word| word.split('\x1b').map(uncoloured)).filter(has_a_long_run);
    let unescaped = |part: &str| String::from_utf8_lossy(&Unescaped::of(part).bytes).into_owned();
    let parts = words.flat_map(doubtful_parts).filter(|part| has_a_long_run(&unescaped(part).as_str()));
    let mut tokens = Vec::from_iter(parts.filter(|part| part.len() >= if has_every_kind(part) { 16 } else { 20 }));
    if text.contains("://") {
        tokens.extend(url::logins(text).into_iter().map(|(_, password)| password));
    }
    let capitals = text.to_ascii_uppercase();
    if ["TOKEN", "SECRET", "PASS", "KEY", "AUTHORIZATION"].iter().any(|stem| capitals.contains(stem)) {
        tokens.extend(pairs::secret_pairs(text).into_iter().filter_map(|(name, value)| named_secret(name, value)));
    }
    tokens.into_iter().filter(|it| !it.is_empty() && !it.starts_with('$')).map(|it| place_in(text, it)).collect()
}

/// A name in small letters may be a variable in a line of code, so its value has to look generated as well.
fn named_secret<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let token = ["Bearer ", "Basic "].iter().find_map(|scheme| value.strip_prefix(scheme)).unwrap_or(value);
    let is_set = is_long(token) && !token.contains(' ') && token != "undefined";
    let is_meant = || name == name.to_uppercase() || !doubtful_parts(token).is_empty();
    (secrecy(name) == Some(Secrecy::Certain) && is_set && is_meant()).then_some(token)
}

/// Hyphens and underscores can cut a token into runs that are each too short to tell.
fn has_a_token_in_pieces(text: &str) -> bool {
    let mut fields = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c));
    fields.any(|field| field.len() >= 20 && is_mostly_odd(field))
}

fn uncoloured(text: &str) -> &str {
    text.strip_prefix('[')
        .and_then(|it| it.trim_start_matches(|c| "0123456789;".contains(c)).strip_prefix('m'))
        .unwrap_or(text)
}
