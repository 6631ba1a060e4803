//! Reads the file that an entry's `envFile` names. As in the hosts, values are not expanded, `NAME: value` is an
//! assignment too, and a line that assigns nothing is skipped.

use super::spec::{HostSpec, VS_CODE};
use crate::config::FileError;
use std::path::Path;

const MOST_VARIABLES: usize = 10_000;

pub fn parse(path: &Path, text: &str, host: &HostSpec) -> Result<Vec<(String, String)>, FileError> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut rest, mut variables) = (text.trim_start(), Vec::new());
    while !rest.is_empty() {
        let error = |cause| FileError::at(path, &text, text.len() - rest.len(), cause);
        if let Some((name, after)) = assigned_name(rest) {
            let (value, after) = value(after, host).map_err(error)?;
            if variables.len() == MOST_VARIABLES {
                return Err(error("more variables than the limit of 10,000"));
            }
            variables.push((name.into(), value));
            rest = after;
        }
        rest = rest.split_once('\n').map_or("", |(_, next)| next.trim_start());
    }
    Ok(variables)
}

/// The name that the first line assigns to, and the text after its `=` or `:`.
fn assigned_name(text: &str) -> Option<(&str, &str)> {
    let line = text.lines().next().filter(|line| !line.starts_with('#'))?;
    let colon = line.find(':').filter(|colon| !line[..*colon].contains('='));
    let end = colon.or(line.find('='))?;
    match line[..end].split_whitespace().collect::<Vec<_>>()[..] {
        [name] | ["export", name] => Some((name, &text[end + 1..])),
        _ => None,
    }
}

/// The value that the text starts with, and the text after it.
fn value<'t>(text: &'t str, host: &HostSpec) -> Result<(String, &'t str), &'static str> {
    let quoted = text.trim_start_matches(|c: char| c.is_whitespace() && c != '\n');
    let Some(quote) = quoted.chars().next().filter(|c| "\"'`".contains(*c)) else {
        let (line, after) = text.split_at(text.find('\n').unwrap_or(text.len()));
        // Only VS Code takes a `#` in the middle of a word for a comment.
        let opens_a_comment = |at: &usize| *host == VS_CODE || line[..*at].ends_with(char::is_whitespace);
        let end = line.match_indices('#').map(|(at, _)| at).find(opens_a_comment).unwrap_or(line.len());
        return Ok((line[..end].trim().into(), after));
    };
    let body = &quoted[1..];
    let is_escaped =
        |at: usize| quote == '"' && body[..at].bytes().rev().take_while(|it| *it == b'\\').count() % 2 == 1;
    let (end, _) = body.match_indices(quote).find(|(at, _)| !is_escaped(*at)).ok_or("this quote is never closed")?;
    let value = &body[..end];
    let value = if quote == '"' { value.replace("\\n", "\n").replace("\\\"", "\"") } else { value.into() };
    Ok((value, &body[end + 1..]))
}
