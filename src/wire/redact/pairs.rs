//! `name=value` and `name: value` in any text: a query, a connection string, a header, a script.

use super::names::looks_secret;

/// The pairs whose names look secret.
pub fn secret_pairs(text: &str) -> Vec<(&str, &str)> {
    let (mut pairs, mut done) = (Vec::new(), 0);
    for (at, mark) in text.match_indices(['=', ':']) {
        if at < done {
            continue;
        }
        let unquoted = text[..at].trim_end_matches([' ', '\'', '"', ']']);
        let (before, name) = unquoted.split_at(unquoted.trim_end_matches(is_in_a_name).len());
        let rest = &text[at + 1..];
        // In `host/auth:latest`, `secrets:/run` and `auth.py:app`, the colon assigns nothing.
        let is_a_path =
            mark == ":" && (before.ends_with(['/', '@']) || rest.starts_with(['/', ':']) || name.ends_with(".py"));
        if looks_secret(name) && !is_a_path {
            let rest = rest.trim_start_matches([' ', '\t']);
            let value = quoted(rest).unwrap_or_else(|| bare(before, mark, rest));
            done = text.len() - rest.len() + value.len();
            pairs.push((name, value));
        }
    }
    pairs
}

pub fn is_in_a_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.".contains(c)
}

/// The text up to the first of the separators that another pair follows.
pub fn until_next_pair<'a>(text: &'a str, separators: &[char], mark: &str) -> &'a str {
    let opens_a_pair = |rest: &str| {
        let after = rest.trim_start_matches(|c| is_in_a_name(c) || c == ' ');
        after.len() < rest.len() && after.strip_prefix(mark).is_some_and(|value| !value.starts_with(mark))
    };
    let end = text.match_indices(separators).find(|(at, _)| opens_a_pair(&text[at + 1..]));
    end.map_or(text, |(at, _)| &text[..at])
}

/// What is inside the quotes, or ODBC's braces, that the text starts with.
fn quoted(text: &str) -> Option<&str> {
    let closing = match text.chars().next()? {
        '{' => b'}',
        quote @ ('"' | '\'') => quote as u8,
        _ => return None,
    };
    let (bytes, mut at) = (text.as_bytes(), 1);
    loop {
        match *bytes.get(at)? {
            b'\\' => at += 2,
            // A connection string escapes a quote by doubling it.
            byte if byte == closing && bytes.get(at + 1) == Some(&closing) => at += 2,
            byte if byte == closing => return Some(&text[1..at]),
            _ => at += 1,
        }
    }
}

/// A value without quotes. What stands before its name tells where it ends.
fn bare<'a>(before: &str, mark: &str, rest: &'a str) -> &'a str {
    // The limit keeps the scan linear in a long text.
    let before = &before.as_bytes()[before.len().saturating_sub(4096)..];
    let opener = before.trim_ascii_end().last().copied();
    let (in_a_query, in_a_list) = (matches!(opener, Some(b'?' | b'&')), opener == Some(b';'));
    let ends_it = |c: char| match c {
        '\n' | '\r' => true,
        '\'' | '"' => before.contains(&(c as u8)),
        '}' | ',' => mark == ":" && before.contains(&b'{'),
        '&' | '#' => in_a_query,
        ';' => in_a_list,
        _ => c.is_whitespace() && mark == "=" && !in_a_list,
    };
    let value = rest.split(ends_it).next().unwrap_or_default();
    let separators: &[char] = if mark == "=" { &[';', '&', ','] } else { &[','] };
    until_next_pair(value, separators, mark).trim_end_matches(['\\', ' ', ';'])
}
