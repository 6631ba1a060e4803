//! Joins a script from the parts that its steps need.

use std::collections::BTreeSet;

const PARTS: &str = include_str!("parts.py");
const GAP: &str = "\n\n\n";

/// `show` replaces the function of that name, and `settings` the values of those names.
pub fn assemble(show: &str, settings: &[(&str, String)]) -> String {
    let mut parts: Vec<String> = PARTS.trim_end().split(GAP).map(|part| with_settings(part, settings)).collect();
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
