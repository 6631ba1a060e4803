//! Reads the `NAME=value` file that an entry's `envFile` names. As in the hosts, values are not expanded.

use crate::config::{FileError, read_text};
use std::path::Path;

const MOST_VARIABLES: usize = 10_000;

pub fn load(path: &Path) -> Result<Vec<(String, String)>, FileError> {
    let text = read_text(path)?.replace("\r\n", "\n");
    let (mut rest, mut variables) = (text.trim_start(), Vec::new());
    while !rest.is_empty() {
        let error = |cause| FileError::at(path, &text, text.len() - rest.len(), cause);
        if !rest.starts_with('#') {
            let (name, value, after) = assignment(rest).map_err(error)?;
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

/// A name, its value and the text after it.
fn assignment(text: &str) -> Result<(&str, String, &str), &'static str> {
    let split = text.strip_prefix("export ").unwrap_or(text).split_once('=');
    let is_a_name = |name: &str| !name.trim().is_empty() && !name.contains('\n') && !name.trim().contains(' ');
    let (name, rest) = split.filter(|(name, _)| is_a_name(name)).ok_or("write NAME=value")?;
    let quoted = rest.trim_start_matches([' ', '\t']);
    let Some(quote) = quoted.chars().next().filter(|c| "\"'`".contains(*c)) else {
        let (line, after) = rest.split_at(rest.find('\n').unwrap_or(rest.len()));
        let value = line.split_once(" #").map_or(line, |(value, _)| value);
        return Ok((name.trim(), value.trim().into(), after));
    };
    let body = &quoted[1..];
    let is_escaped =
        |at: usize| quote == '"' && body[..at].bytes().rev().take_while(|it| *it == b'\\').count() % 2 == 1;
    let (end, _) = body.match_indices(quote).find(|(at, _)| !is_escaped(*at)).ok_or("this quote is never closed")?;
    let value = &body[..end];
    let value = if quote == '"' { value.replace("\\n", "\n").replace("\\\"", "\"") } else { value.into() };
    Ok((name.trim(), value, &body[end + 1..]))
}
