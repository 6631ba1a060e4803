//! Adds, changes and removes entries in the text itself, so that comments, order and other entries stay as they are.
//! Writing the tree back with `serde-saphyr` would lose the comments and the layout.

use super::outline::{Item, Outline, Section};
use super::{RELEASE_KEY, VERSION, VERSION_KEY, parse_entry};
use crate::model::{Expectations, ExpectedFailure};
use std::ops::Range;

/// `None` if an edit broke the YAML, or a list to be changed has an alias.
pub fn apply(text: &str, old: &Expectations, new: &Expectations) -> Option<String> {
    let mut text = text.to_owned();
    if !(text.is_empty() || text.ends_with('\n')) {
        text.push('\n');
    }
    set_key(&mut text, VERSION_KEY, &VERSION.to_string(), |outline| &outline.version)?;
    if new.release != old.release {
        set_key(&mut text, RELEASE_KEY, &new.release.to_string(), |outline| &outline.release)?;
    }
    let remove = Vec::from_iter(old.entries.iter().filter(|entry| !new.entries.contains(entry)));
    let unwanted =
        |section: &Section, item: &Item| parse_entry(section.list, &item.text).ok().filter(|it| remove.contains(&it));
    for entry in new.entries.iter().filter(|entry| !old.entries.contains(entry)) {
        let outline = Outline::read(&text).ok()?;
        // A new form of an entry takes the place of the old one, beside that one's comment.
        if let Some(section) = outline.section(entry.list).filter(|it| !it.has_an_alias)
            && let Some(item) =
                section.items.iter().find(|it| unwanted(section, it).is_some_and(|it| it.is_a_form_of(entry)))
        {
            text.replace_range(item.span.clone(), &scalar(entry, section.bracket.is_some()));
            continue;
        }
        if outline.section(entry.list).is_none() {
            add_key(&mut text, &outline, entry.list.key(), "[]");
        }
        let outline = Outline::read(&text).ok()?;
        add_item(&mut text, &outline, outline.section(entry.list).filter(|it| !it.has_an_alias)?, entry);
    }
    loop {
        let outline = Outline::read(&text).ok()?;
        let next = outline
            .sections
            .iter()
            .find_map(|section| Some((section, section.items.iter().find(|item| unwanted(section, item).is_some())?)));
        let Some((section, item)) = next else { return Some(text) };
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

fn set_key(text: &mut String, key: &str, value: &str, old: fn(&Outline) -> &Option<Item>) -> Option<()> {
    let outline = Outline::read(text).ok()?;
    match old(&outline) {
        Some(old) => text.replace_range(old.span.clone(), value),
        None => add_key(text, &outline, key, value),
    }
    Some(())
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

/// An entry as YAML, in quotes if it has anything that YAML could take for its own.
fn scalar(entry: &ExpectedFailure, is_in_brackets: bool) -> String {
    let text = entry.to_string();
    let is_a_word = |word: &str| {
        word.ends_with(|c| c != ':') && word.chars().all(|c| c.is_ascii_alphanumeric() || "-+:@_./|,".contains(c))
    };
    if !is_in_brackets && text.split(' ').all(is_a_word) { text } else { serde_json::Value::from(text).to_string() }
}

fn add_item(text: &mut String, outline: &Outline, section: &Section, entry: &ExpectedFailure) {
    let quoted = scalar(entry, true);
    let line = |indent: String| format!("{indent}- {}\n", scalar(entry, false));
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
