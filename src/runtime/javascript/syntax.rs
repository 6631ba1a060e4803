//! The single lines that JavaScript errors are made of.

use crate::runtime::trace::summary::{is_number, without_number};

pub struct Frame<'a> {
    pub function: &'a str,
    /// In the runtime's own code, which says little about the cause.
    pub internal: bool,
}

/// An indented `at function (location)` or `at location`.
pub fn frame(text: &str) -> Option<Frame<'_>> {
    let call = text.strip_prefix("  ")?.trim_start().strip_prefix("at ")?;
    let call = call.trim_end_matches([' ', '{', ',']).trim_start_matches("async ");
    let named = call.strip_suffix(')').and_then(|call| call.split_once(" ("));
    let (function, location) = named.unwrap_or(("<anonymous>", call));
    let internal = match without_number(location).and_then(without_number) {
        // A Rust backtrace has lines of the same form.
        Some(file) if file.ends_with(".rs") => return None,
        Some(file) => ["node:", "internal", "ext:", "native"].iter().any(|s| file.starts_with(s)),
        None if ["<anonymous>", "native", "unknown"].contains(&location) => true,
        None => return None,
    };
    let function = function.split(" [as ").next()?;
    Some(Frame { function, internal })
}

/// The class in `TypeError: …`, `Error [CODE]: …` or `[Error: …]`, wherever in the line.
pub fn error_class(text: &str) -> Option<&str> {
    text.split(' ').enumerate().find_map(|(position, word)| {
        let word = word.trim_start_matches('[');
        let name = word.trim_end_matches([':', ']']);
        let set_apart = name != word || position == 0 || text.ends_with(word);
        let is_class = name.ends_with("Error") || name.ends_with("Exception");
        (set_apart && is_class && is_identifier(name)).then_some(name)
    })
}

/// The class in `Anything: …`, for a line that is known to name an error.
pub fn leading_class(text: &str) -> Option<&str> {
    let name = text.split_once(": ")?.0.split(" [").next()?;
    is_identifier(name).then_some(name)
}

/// The code in `TypeError [ERR_CODE]: …`.
pub fn bracketed_code(text: &str) -> Option<&str> {
    let (_, code) = text.split_once(": ")?.0.strip_suffix(']')?.split_once(" [")?;
    is_identifier(code).then_some(code)
}

/// The code in the property line `code: 'EPIPE',`.
pub fn code_property(text: &str) -> Option<&str> {
    let value = text.trim_start().strip_prefix("code: ")?;
    let code = value.trim_end_matches(',').trim_matches(['\'', '"']);
    is_identifier(code).then_some(code)
}

/// A warning or `console.trace`, whose frames show no error.
pub fn is_notice(text: &str) -> bool {
    text.contains("(node:")
        || text.split(' ').any(|word| word == "Trace:" || word.ends_with("Warning:"))
        || text.trim_start() == "Trace"
}

pub fn is_caret(text: &str) -> bool {
    text.ends_with('^') && text.trim_start().bytes().all(|byte| byte == b'^')
}

/// Bun's `12 | source`.
pub fn is_numbered_source(text: &str) -> bool {
    text.split_once(" |").is_some_and(|(number, _)| is_number(number.trim_start()))
}

pub fn is_node_version(text: &str) -> bool {
    text.strip_prefix("Node.js v").is_some_and(|version| !version.contains(' '))
}

pub fn is_bun_version(text: &str) -> bool {
    text.starts_with("Bun v") && text.ends_with(')')
}

fn is_identifier(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_$".contains(c))
}
