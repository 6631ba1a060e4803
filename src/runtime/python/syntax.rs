//! The single lines that Python tracebacks are made of.

use crate::runtime::trace::log_record;

const HEADER: &str = "Traceback (most recent call last):";

/// A line without the decoration that groups and rich draw around it.
pub struct Content<'a> {
    pub text: &'a str,
    /// Grows with each enclosing group or box; 0 outside any.
    pub depth: usize,
}

impl<'a> Content<'a> {
    /// `margin` is the indentation that a log handler gave the whole traceback.
    pub fn of(line: &'a str, margin: usize) -> Self {
        let mut text = &line[indent(line).min(margin)..];
        if let Some(inner) = text.trim_start().strip_prefix('|') {
            let depth = indent(text);
            let text = inner.strip_prefix(' ').unwrap_or(inner);
            return Self { text, depth };
        }
        let mut depth = 0;
        while let Some(inner) = text.strip_prefix("│ ") {
            text = inner.strip_suffix('│').unwrap_or(inner).trim_end();
            depth += 1;
        }
        Self { text, depth }
    }
}

pub fn indent(text: &str) -> usize {
    text.len() - text.trim_start_matches(' ').len()
}

pub fn is_plain_header(text: &str) -> bool {
    text.trim_start() == HEADER
}

/// Matches on the start, since a narrow log handler wraps the rest.
pub fn is_group_header(text: &str) -> bool {
    let text = text.trim_start_matches([' ', '+']);
    text.starts_with("Exception Group Traceback (most")
}

pub fn is_box_header(text: &str) -> bool {
    text.trim_start().starts_with("╭─") && text.contains("─ Traceback (most recent")
}

pub fn is_chain_link(text: &str) -> bool {
    text.starts_with("During handling of the above") || text.starts_with("The above exception was the")
}

/// The depth of the group member that follows, if `content` is the rule above one.
pub fn member_depth(content: &Content) -> Option<usize> {
    let rule = content.text.trim_start();
    if rule.starts_with("+-+--") {
        Some(indent(content.text) + 2)
    } else if rule.starts_with("+--") {
        Some(indent(content.text))
    } else {
        (rule.starts_with("╭─") && rule.contains(" Sub-exception #")).then_some(content.depth + 1)
    }
}

/// The function in `File "x.py", line 3, in work`, or in rich's `x.py:3 in work`.
pub fn frame_function(text: &str) -> Option<&str> {
    let (location, function) = text.rsplit_once(" in ")?;
    let numbered = location.trim_end_matches(',').ends_with(|c: char| c.is_ascii_digit());
    (numbered && !function.contains(' ')).then_some(function)
}

/// The type in `Type: message` or a bare `Type`.
pub fn error_type(text: &str) -> Option<&str> {
    let name = text.split(": ").next()?;
    let name = name.strip_suffix(':').unwrap_or(name);
    let is_name = name.chars().all(|c| c.is_alphanumeric() || "_.<>".contains(c))
        && name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && !name.ends_with('.');
    // Lower-case types such as `struct.error` come with their module.
    let is_type = name.contains('.') || name.trim_start_matches('_').starts_with(char::is_uppercase);
    (is_name && is_type && !log_record::is_record(name)).then_some(name)
}

/// Like [`error_type`], for a line that no frames vouch for.
pub fn is_evident_error(text: &str) -> bool {
    let endings = ["Error", "Exception", "Interrupt", "Exit", "Group"];
    error_type(text).is_some_and(|name| endings.iter().any(|end| name.ends_with(end)))
}

pub fn is_group_error(text: &str) -> bool {
    text.ends_with(" sub-exception)")
        || text.ends_with(" sub-exceptions)")
        || error_type(text).is_some_and(|name| name.ends_with("ExceptionGroup"))
}
