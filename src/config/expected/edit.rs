//! Adds and removes entries in the text itself, so that comments, order and other entries stay as they are.
//! Writing the tree back with `serde-saphyr` would lose the comments and the layout.

use super::outline::{Item, Outline, Section};
use super::{VERSION, VERSION_KEY, parse_entry};
use crate::model::ExpectedFailure;
use std::ops::Range;

/// `None` if an edit broke the YAML, or a list to be changed has an alias.
pub fn apply(text: &str, remove: &[ExpectedFailure], add: &[ExpectedFailure]) -> Option<String> {
    let mut text = text.to_owned();
    if !(text.is_empty() || text.ends_with('\n')) {
        text.push('\n');
    }
    let outline = Outline::read(&text).ok()?;
    if outline.version.is_none() {
        add_key(&mut text, &outline, VERSION_KEY, &VERSION.to_string());
    }
    for entry in add {
        let outline = Outline::read(&text).ok()?;
        if outline.section(entry.list).is_none() {
            add_key(&mut text, &outline, entry.list.key(), "[]");
        }
        let outline = Outline::read(&text).ok()?;
        add_item(&mut text, &outline, outline.section(entry.list).filter(|it| !it.has_an_alias)?, entry);
    }
    loop {
        let outline = Outline::read(&text).ok()?;
        let unwanted = outline.sections.iter().find_map(|section| {
            let is_unwanted = |item: &&Item| parse_entry(section.list, &item.text).is_ok_and(|it| remove.contains(&it));
            Some((section, section.items.iter().find(is_unwanted)?))
        });
        let Some((section, item)) = unwanted else { return Some(text) };
        remove_item(&mut text, Some(section).filter(|it| !it.has_an_alias)?, item)?;
    }
}

/// The whole lines that a span touches.
fn lines_of(text: &str, span: &Range<usize>) -> Range<usize> {
    let start = text[..span.start].rfind('\n').map_or(0, |end| end + 1);
    let last = span.start + text[span.clone()].trim_end().len();
    start..text[last..].find('\n').map_or(text.len(), |length| last + length + 1)
}

fn indent_at(text: &str, offset: usize) -> String {
    text[lines_of(text, &(offset..offset))].chars().take_while(|c| *c == ' ').collect()
}

fn opening_brace(text: &str, outline: &Outline) -> Option<usize> {
    outline.root.filter(|root| text[*root..].starts_with('{'))
}

fn add_key(text: &mut String, outline: &Outline, key: &str, value: &str) {
    if let Some(brace) = opening_brace(text, outline) {
        let comma = if text[brace + 1..].trim_start().starts_with('}') { "" } else { ", " };
        return text.insert_str(brace + 1, &format!("\"{key}\": {value}{comma}"));
    }
    let indent = outline.root.map(|root| indent_at(text, root)).unwrap_or_default();
    let end = text.rfind("\n...").map_or(text.len(), |marker| marker + 1);
    text.insert_str(end, &format!("{indent}{key}: {value}\n"));
}

fn add_item(text: &mut String, outline: &Outline, section: &Section, entry: &ExpectedFailure) {
    let name = entry.to_string();
    let quoted = serde_json::Value::from(name.as_str()).to_string();
    let is_a_word = |word: &str| {
        word.ends_with(|c| c != ':') && word.chars().all(|c| c.is_ascii_alphanumeric() || "-+:@_./".contains(c))
    };
    let is_plain = name.split(" on ").all(is_a_word);
    let line = |indent: String| format!("{indent}- {}\n", if is_plain { &name } else { &quoted });
    let key_line = lines_of(text, &section.key);
    match (section.bracket, section.items.last()) {
        (Some(bracket), Some(_)) => text.insert_str(bracket + 1, &format!("{quoted}, ")),
        (Some(bracket), None) if opening_brace(text, outline).is_some() || !text[bracket..].starts_with("[]") => {
            text.insert_str(bracket + 1, &quoted);
        }
        (None, Some(last)) => {
            let line = line(indent_at(text, last.span.start));
            text.insert_str(lines_of(text, &last.span).end, &line);
        }
        (_, None) => {
            let line = line(indent_at(text, section.key.start) + "  ");
            text.insert_str(key_line.end, &line);
            let after_key = section.key.end..key_line.end;
            let empty = [" []", " null", " ~"].into_iter().find(|empty| text[after_key.start + 1..].starts_with(empty));
            if let Some(empty) = empty {
                text.replace_range(after_key.start + 1..after_key.start + 1 + empty.len(), "");
            }
        }
    }
}

fn remove_item(text: &mut String, section: &Section, item: &Item) -> Option<()> {
    let Range { start, end } = item.span;
    if section.bracket.is_some() {
        let before = text[..start].trim_end().strip_suffix(',').map(str::len);
        let after = text[end..].trim_start().strip_prefix(',').map(|rest| rest.trim_start_matches(' ').len());
        let span = after.map_or(before.unwrap_or(start)..end, |rest| start..text.len() - rest);
        text.replace_range(span, "");
        return Some(());
    }
    text.replace_range(lines_of(text, &item.span), "");
    // The conformance suite refuses a key without a list.
    if section.items.len() == 1 {
        let colon = section.key.end + text.get(section.key.end..)?.find(':')?;
        text.insert_str(colon + 1, " []");
    }
    Some(())
}
