//! The name of a finding, such as `broken-stdout+sigint:no-crash`.

use super::{Fault, Faults, RuleId};
use itertools::Itertools;
use serde::de::{IntoDeserializer, value};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// Stands for the faults in the id of a finding that needs none.
const NO_FAULT: &str = "none";

/// `fault:rule`: the faults that a finding needs, and the rule that it breaks. Ids sort by their text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline, description = ""))]
#[serde(try_from = "String", into = "String")]
pub struct FindingId {
    text: String,
    faults: Option<Faults>,
    rule: RuleId,
}

impl FindingId {
    /// Nearly every trial ends in EOF, so an id names it only when it is the sole fault.
    pub fn new(faults: &Faults, rule: RuleId) -> Self {
        let named: Faults = faults.iter().copied().filter(|fault| *fault != Fault::Eof || faults.len() == 1).collect();
        let trigger = if named.is_empty() { NO_FAULT.into() } else { named.iter().join("+") };
        Self { text: format!("{trigger}:{rule}"), faults: Some(named), rule }
    }

    pub(super) fn with_trigger(trigger: &str, rule: RuleId) -> Self {
        match Self::parse_faults(trigger) {
            Ok(faults) => Self::new(&faults, rule),
            Err(_) => Self { text: format!("{trigger}:{rule}"), faults: None, rule },
        }
    }

    /// Reads the part of an id before its colon.
    pub fn parse_faults(trigger: &str) -> Result<Faults, value::Error> {
        match trigger {
            NO_FAULT => Ok(Faults::new()),
            _ => trigger.split('+').map(|name| Fault::deserialize(name.into_deserializer())).collect(),
        }
    }

    /// The faults that it names. `None` for a client's `close`, `crash` or failing server, and for a later release's fault.
    pub fn faults(&self) -> Option<&Faults> {
        self.faults.as_ref()
    }

    pub fn rule(&self) -> RuleId {
        self.rule
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

/// Accepts unknown faults and rules, because a saved file may come from a later release.
impl FromStr for FindingId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (trigger, rule) = text.rsplit_once(':').ok_or("a finding id is written `fault:rule`")?;
        Ok(Self::with_trigger(trigger, rule.parse()?))
    }
}

impl TryFrom<String> for FindingId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<FindingId> for String {
    fn from(id: FindingId) -> Self {
        id.text
    }
}

impl fmt::Display for FindingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

/// What one `--allow` excuses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Allowed {
    Rule(RuleId),
    Finding(FindingId),
    /// Whatever the server's SDK does by itself. An id alone does not tell that.
    FromSdk,
}

impl Allowed {
    pub fn covers(&self, id: &FindingId) -> bool {
        match self {
            Self::Rule(rule) => *rule == id.rule,
            Self::Finding(allowed) => allowed == id,
            Self::FromSdk => false,
        }
    }
}

impl fmt::Display for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rule(rule) => rule.fmt(f),
            Self::Finding(id) => id.fmt(f),
            Self::FromSdk => f.write_str("from-sdk"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NO_CRASH: RuleId = RuleId::new("no-crash");

    #[test]
    fn eof_is_named_only_alone_and_the_rest_join_alphabetically() {
        let id = |faults: &[Fault]| FindingId::new(&faults.iter().copied().collect(), NO_CRASH).to_string();
        assert_eq!(id(&[]), "none:no-crash");
        assert_eq!(id(&[Fault::Eof]), "eof:no-crash");
        assert_eq!(id(&[Fault::Sigint, Fault::Eof, Fault::BrokenStdout]), "broken-stdout+sigint:no-crash");
    }

    #[test]
    fn an_id_that_is_read_back_equals_the_one_that_was_written() {
        let of_clients = crate::model::Cell::all(Default::default()).into_iter().map(|cell| cell.finding(NO_CRASH));
        let of_servers = [Faults::new(), [Fault::Eof, Fault::Sigint].into()].map(|it| FindingId::new(&it, NO_CRASH));
        for id in of_clients.chain(of_servers) {
            assert_eq!(id.as_str().parse(), Ok(id));
        }
    }

    #[test]
    fn an_id_of_a_later_release_keeps_its_text() {
        let id: FindingId = "eclipse+sigint:no-shadow".parse().unwrap();
        assert_eq!((id.as_str(), id.faults(), id.rule().as_str()), ("eclipse+sigint:no-shadow", None, "no-shadow"));
        assert!("no-crash".parse::<FindingId>().is_err());
    }
}
