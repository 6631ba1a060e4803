//! The expected-failures file, which the MCP conformance suite can share. `docs/configuration.md` describes it.

mod edit;
mod outline;
#[cfg(test)]
mod tests;
mod yaml;

use super::{FileError, values, version_problem};
use crate::model::{ExpectedFailure, FindingId, List};
use outline::{Item, Outline};
use std::path::{Path, PathBuf};

/// That suite ignores keys that it does not know.
const VERSION_KEY: &str = "halfclose-version";
const VERSION: i64 = 1;
const SHARED_WITH_THE_SUITE: [List; 2] = [List::Server, List::Client];
const MOST_WARNINGS: usize = 20;

fn parse_entry(list: List, text: &str) -> Result<ExpectedFailure, String> {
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
    Ok(ExpectedFailure { list, id: values::finding_id(id)?, only, platform })
}

/// Whether an entry that is not a finding id was meant as one.
fn resembles_ours(text: &str) -> bool {
    let id = text.split('@').next().unwrap_or(text).to_lowercase().replace(['_', ' '], "-");
    id.split([':', '+']).any(|part| values::rule_of(part).is_ok() || FindingId::parse_faults(part).is_ok())
}

pub struct ExpectedFailures {
    path: PathBuf,
    /// With `\n` for every line ending.
    text: String,
    uses_crlf: bool,
    pub entries: Vec<ExpectedFailure>,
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
        if let Some(Item { text: number, span }) = &outline.version {
            version_problem(VERSION_KEY, number.parse().ok(), VERSION)
                .map_or(Ok(()), |why| Err(at(span.start, why)))?;
        }
        let (mut entries, mut warnings) = (Vec::new(), Vec::new());
        for section in &outline.sections {
            for Item { text, span } in &section.items {
                match parse_entry(section.list, text) {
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
        Ok(Self { path: path.into(), text, uses_crlf, entries, warnings, is_recognisable })
    }

    /// The file's text with these changes and no other, but for a version where it has none.
    pub fn changed(&self, remove: &[ExpectedFailure], add: &[ExpectedFailure]) -> Result<String, FileError> {
        let mut wanted: Vec<&ExpectedFailure> = self.entries.iter().filter(|entry| !remove.contains(entry)).collect();
        wanted.extend(add);
        let holds_what_is_wanted = |text: &String| {
            Self::parse(&self.path, text).is_ok_and(|new| {
                new.entries.len() == wanted.len() && wanted.iter().all(|entry| new.entries.contains(entry))
            })
        };
        let text = edit::apply(&self.text, remove, add).filter(holds_what_is_wanted).ok_or_else(|| {
            FileError::whole(&self.path, "cannot update this layout; write each list with one `- entry` to a line")
        })?;
        Ok(if self.uses_crlf { text.replace('\n', "\r\n") } else { text })
    }
}
