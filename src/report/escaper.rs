//! The escaper of every template, as `askama.toml` sets it.

use crate::wire::inert;
use std::fmt::{self, Write};

/// Escapes a value as one line of HTML or XML.
///
/// askama's own escaper keeps the characters that void an XML file or reorder text, and the commands of a CI log.
#[derive(Clone, Copy)]
pub struct Markup;

impl askama::filters::Escaper for Markup {
    fn write_escaped_str<W: Write>(&self, mut dest: W, value: &str) -> fmt::Result {
        dest.write_str(&inert::markup_lines(&inert::text(value)))
    }
}
