//! The expected-failures file, which the MCP conformance suite can share. `docs/ci.md` describes it.

mod edit;
mod outline;
#[cfg(test)]
mod tests;
mod yaml;

use super::{FileError, values, version_problem};
use crate::model::{Cases, Detail, Expectations, ExpectedFailure, FindingId, List};
use outline::{Item, Outline};
use std::path::{Path, PathBuf};

/// That suite ignores keys that it does not know.
const VERSION_KEY: &str = "halfclose-version";
const RELEASE_KEY: &str = "halfclose-release";
/// Version 1 had no signatures and no cases.
const VERSION: i64 = 2;
const SHARED_WITH_THE_SUITE: [List; 2] = [List::Server, List::Client];
const MOST_WARNINGS: usize = 20;

/// Reads `ID[@NAME][ on PLATFORM][ | SIGNATURE[ | [not ]in CASE, CASE]]`.
fn parse_entry(list: List, text: &str) -> Result<ExpectedFailure, String> {
    let (head, detail) = match text.split('|').map(str::trim).collect::<Vec<_>>()[..] {
        [head] => (head, None),
        [_, ""] | [_, "", _] => return Err("a signature has to follow the first `|`".into()),
        [head, signature] => (head, Some(Detail::new(signature, Cases::ANY))),
        [head, signature, cases] => (head, Some(Detail::new(signature, parse_cases(cases)?))),
        _ => return Err("an entry is at most `fault:rule | signature | in case, case`".into()),
    };
    Ok(ExpectedFailure { detail, ..parse_bare_entry(list, head)? })
}

fn parse_cases(text: &str) -> Result<Cases, String> {
    let names =
        |names: &str| names.split(',').filter(|it| !["", Cases::NONE].contains(&it.trim())).map(Cases::key).collect();
    let cases = text.strip_prefix("in ").map(names).map(Cases::In);
    cases
        .or(text.strip_prefix("not in ").map(names).map(Cases::NotIn))
        .ok_or_else(|| "`in` or `not in`, and the names of cases, have to follow the second `|`".into())
}

fn parse_bare_entry(list: List, text: &str) -> Result<ExpectedFailure, String> {
    let limit = text.rsplit_once(" on ").and_then(|(rest, platform)| Some((rest, Some(platform.parse().ok()?))));
    let (text, platform) = limit.unwrap_or((text, None));
    let (id, only) = text.split_once('@').map_or((text, None), |(id, name)| (id, Some(name.to_owned())));
    if !id.contains(':') {
        return Err("a finding id is written `fault:rule`".into());
    }
    if id.contains(" on ") {
        return Err("`linux`, `macos` or `windows` has to follow `on`".into());
    }
    if only.as_deref() == Some("") {
        return Err("a server's name has to follow `@`".into());
    }
    Ok(ExpectedFailure { list, id: values::finding_id(id)?, only, platform, detail: None })
}

/// Whether an entry that is not a finding id was meant as one.
fn resembles_ours(text: &str) -> bool {
    let id = text.split(['@', '|']).next().unwrap_or(text).trim().to_lowercase().replace(['_', ' '], "-");
    id.split([':', '+']).any(|part| values::rule_of(part).is_ok() || FindingId::parse_faults(part).is_ok())
}

pub struct ExpectedFailures {
    path: PathBuf,
    /// With `\n` for every line ending.
    text: String,
    uses_crlf: bool,
    pub expected: Expectations,
    /// Entries that look like mistyped finding ids.
    pub warnings: Vec<FileError>,
    /// Whether it has a list or a version. Without, it could be any YAML.
    pub is_recognisable: bool,
}

impl ExpectedFailures {
    pub fn parse(path: &Path, text: &str) -> Result<Self, FileError> {
        let uses_crlf = text.contains("\r\n");
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        super::limits::check_yaml(path, &text)?;
        let at = |offset, cause: String| FileError::at(path, &text, offset, cause);
        let outline = Outline::read(&text).map_err(|(offset, cause)| at(offset, cause))?;
        let later_version = outline.version.as_ref().filter(|version| version.text != "1");
        if let Some(Item { text: number, span }) = later_version {
            version_problem(VERSION_KEY, number.parse().ok(), VERSION)
                .map_or(Ok(()), |why| Err(at(span.start, why)))?;
        }
        let release =
            outline.release.as_ref().map(|Item { text, span }| text.parse().map_err(|why| at(span.start, why)));
        let release = release.transpose()?.unwrap_or_default();
        let (mut entries, mut warnings) = (Vec::new(), Vec::new());
        for section in &outline.sections {
            for Item { text, span } in &section.items {
                // In version 1 a bar could only be a part of a server's name.
                let is_bare = later_version.is_none() && text.contains('@');
                match if is_bare { parse_bare_entry(section.list, text) } else { parse_entry(section.list, text) } {
                    Ok(entry) => entries.push(entry),
                    Err(why) if !SHARED_WITH_THE_SUITE.contains(&section.list) => return Err(at(span.start, why)),
                    Err(why) if resembles_ours(text) && warnings.len() < MOST_WARNINGS => {
                        warnings.push(at(span.start, format!("`{text}` excuses nothing: {why}")));
                    }
                    Err(_) => {}
                }
            }
        }
        for Item { text: key, span } in outline.misplaced.iter().take(MOST_WARNINGS) {
            let keys = List::ALL.map(List::key).join(", ");
            warnings.push(at(span.start, format!("the findings under `{key}` are not read; the lists are {keys}")));
        }
        let is_recognisable = outline.version.is_some() || !outline.sections.is_empty();
        Ok(Self {
            path: path.into(),
            text,
            uses_crlf,
            expected: Expectations { entries, release },
            warnings,
            is_recognisable,
        })
    }

    /// The file's text with the changes that make it say this, and no other but for its version.
    pub fn changed_to(&self, wanted: &Expectations) -> Result<String, FileError> {
        let holds_what_is_wanted = |text: &String| {
            Self::parse(&self.path, text).is_ok_and(|Self { expected: new, .. }| {
                (new.release, new.entries.len()) == (wanted.release, wanted.entries.len())
                    && wanted.entries.iter().all(|entry| new.entries.contains(entry))
            })
        };
        let text = edit::apply(&self.text, &self.expected, wanted).filter(holds_what_is_wanted).ok_or_else(|| {
            FileError::whole(&self.path, "cannot update this layout; write each list with one `- entry` to a line")
        })?;
        Ok(if self.uses_crlf { text.replace('\n', "\r\n") } else { text })
    }
}
