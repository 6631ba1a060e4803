//! The name of a trial in a report, such as `eof-idle@2025-11-25` or `run-3`.

use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use std::fmt;

const GENERATED: &str = "run-";
const CONTROL: &str = "control-run";
/// Marks a user's case whose name would otherwise read as a generated run or the control run.
const CASE: &str = "case:";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(from = "String", into = "String")]
pub struct TrialId {
    pub source: TrialSource,
    /// Set in a protocol whose revisions are checked apart.
    pub revision: Option<String>,
    /// Which try of a replay it is, or which trial of a case that has one for each kind of change, from 1.
    pub repeat: Option<usize>,
}

/// Where a trial's scenario came from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TrialSource {
    /// A case, or a cell of the client matrix.
    Case(String),
    Generated(u64),
    Control,
}

impl TrialId {
    pub fn case(name: impl Into<String>) -> Self {
        Self { source: TrialSource::Case(name.into()), revision: None, repeat: None }
    }

    pub fn case_name(&self) -> Option<&str> {
        match &self.source {
            TrialSource::Case(name) => Some(name),
            _ => None,
        }
    }

    /// Whether every run has this trial, whatever its seed.
    pub fn is_fixed(&self) -> bool {
        !matches!(self.source, TrialSource::Generated(_))
    }
}

/// Cases by name, then generated runs by number.
impl Ord for TrialId {
    fn cmp(&self, other: &Self) -> Ordering {
        let run = |id: &Self| if let TrialSource::Generated(run) = id.source { Some(run) } else { None };
        run(self).cmp(&run(other)).then_with(|| self.to_string().cmp(&other.to_string()))
    }
}

impl PartialOrd for TrialId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl TrialSource {
    fn parse(name: &str) -> Self {
        match name.strip_prefix(GENERATED).and_then(number) {
            Some(run) => Self::Generated(run as u64),
            None if name == CONTROL => Self::Control,
            None => Self::Case(name.strip_prefix(CASE).unwrap_or(name).into()),
        }
    }
}

/// Only the spelling that `Display` gives back, so that an id survives being read and written.
fn number(text: &str) -> Option<usize> {
    text.parse().ok().filter(|number: &usize| number.to_string() == text)
}

impl From<String> for TrialId {
    fn from(text: String) -> Self {
        let counted = text.rsplit_once('#').and_then(|(rest, repeat)| Some((rest, Some(number(repeat)?))));
        let (rest, repeat) = counted.unwrap_or((&text, None));
        let (name, revision) = rest.rsplit_once('@').map_or((rest, None), |(name, it)| (name, Some(it.into())));
        Self { source: TrialSource::parse(name), revision, repeat }
    }
}

impl From<TrialId> for String {
    fn from(id: TrialId) -> Self {
        id.to_string()
    }
}

impl fmt::Display for TrialId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            TrialSource::Case(name) if Self::from(name.clone()).case_name().is_none() || name.starts_with(CASE) => {
                write!(f, "{CASE}{name}")?;
            }
            TrialSource::Case(name) => f.write_str(name)?,
            TrialSource::Generated(run) => write!(f, "{GENERATED}{run}")?,
            TrialSource::Control => f.write_str(CONTROL)?,
        }
        self.revision.iter().try_for_each(|revision| write!(f, "@{revision}"))?;
        self.repeat.iter().try_for_each(|repeat| write!(f, "#{repeat}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_is_never_read_back_as_another_kind_of_trial() {
        for name in ["eof-idle", "run-1", "run-01", "control-run", "case:run-1"] {
            let id = TrialId { revision: Some("2025-11-25".into()), repeat: Some(2), ..TrialId::case(name) };
            assert_eq!(TrialId::from(id.to_string()), id);
        }
        assert_eq!(TrialId::case("run-1").to_string(), "case:run-1");
        assert_eq!(TrialId::from("run-1@2025-11-25".to_owned()).source, TrialSource::Generated(1));
    }
}
