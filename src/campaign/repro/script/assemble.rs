//! Joins a script from the parts that its steps need.

use crate::model::Platform;
use itertools::Itertools;
use std::collections::BTreeSet;

const PARTS: &str = include_str!("parts.py");
const WINDOWS_PARTS: &str = include_str!("windows_parts.py");
const GAP: &str = "\n\n\n";

/// `show` replaces the function of that name, and `settings` the values of those names.
pub fn assemble(show: &str, settings: &[(&str, String)]) -> String {
    let mut parts: Vec<String> = parts_on(Platform::CURRENT).iter().map(|part| with_settings(part, settings)).collect();
    let head = parts.remove(0);
    parts[0] = show.into();
    // The first and last parts are the roots: the steps, and the call of `main`.
    let mut kept = BTreeSet::from([0, parts.len() - 1]);
    loop {
        let used: BTreeSet<&str> = kept.iter().flat_map(|index| names_in(&parts[*index])).collect();
        let is_needed = |index: &usize| !kept.contains(index) && used.contains(defined_by(&parts[*index]));
        let Some(next) = (0..parts.len()).find(is_needed) else {
            let is_used = |line: &&str| imported_by(line).is_none_or(|name| used.contains(name));
            let head: Vec<&str> = head.lines().skip(1).filter(is_used).collect();
            let body: Vec<&str> = kept.iter().map(|index| &*parts[*index]).collect();
            return format!("{}{GAP}{}\n", head.join("\n"), body.join(GAP));
        };
        kept.insert(next);
    }
}

/// The imports and settings come first, and the call of `main` last.
fn parts_on(platform: Platform) -> Vec<String> {
    let [mut parts, mut own] =
        [PARTS, WINDOWS_PARTS].map(|all| all.trim_end().split(GAP).map(String::from).collect_vec());
    if platform.is_windows() {
        let (own_head, last) = (own.remove(0), parts.pop());
        let imports = parts[0].lines().chain(own_head.lines()).filter(|line| line.starts_with("import "));
        let (before, after) = (parts[0].find("import contextlib"), parts[0].find("from pathlib"));
        let (imports, place) = (imports.sorted().dedup().join("\n") + "\n", before.zip(after).expect("it has both"));
        parts[0].replace_range(place.0..place.1, &imports);
        parts.retain(|part| own.iter().all(|own| defined_by(own) != defined_by(part)));
        parts.extend(own.into_iter().chain(last));
    }
    parts
}

fn with_settings(part: &str, settings: &[(&str, String)]) -> String {
    let set = |line: &str| {
        let (target, rest) = line.split_once(" = ").filter(|_| !line.starts_with(' '))?;
        let (_, value) = settings.iter().find(|(name, _)| *name == defined_by(target))?;
        Some(format!("{target} = {value}{}", rest.find("  # ").map_or("", |comment| &rest[comment..])))
    };
    part.lines().map(|line| set(line).unwrap_or_else(|| line.into())).collect::<Vec<_>>().join("\n")
}

/// The words of the code, without those in strings and comments.
fn names_in(part: &str) -> impl Iterator<Item = &str> {
    let code = part.lines().flat_map(|line| line.split("  # ").take(1).flat_map(|code| code.split('"').step_by(2)));
    code.flat_map(words)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !(c.is_alphanumeric() || c == '_')).filter(|word| !word.is_empty())
}

fn defined_by(part: &str) -> &str {
    words(part).find(|word| !["def", "class"].contains(word)).unwrap_or_default()
}

fn imported_by(line: &str) -> Option<&str> {
    line.strip_prefix("import ").or(line.strip_prefix("from pathlib import "))
}
