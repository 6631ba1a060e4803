//! What a user's file of expected failures says.

use super::{FindingId, Platform, Release, Trace};
use itertools::Itertools;
use std::collections::BTreeSet;
use std::fmt::{self, Display};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Expectations {
    pub entries: Vec<ExpectedFailure>,
    /// The release that recorded them.
    pub release: Release,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExpectedFailure {
    pub list: List,
    pub id: FindingId,
    /// The one server or client that it is limited to.
    pub only: Option<String>,
    /// The one platform that it is limited to.
    pub platform: Option<Platform>,
    /// Without it, the entry excuses every finding with its id.
    pub detail: Option<Detail>,
}

/// Which of the findings with an id was recorded, and where it showed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Detail {
    pub signature: String,
    pub cases: Cases,
}

/// The cases in which a finding is expected. The file has the shorter form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cases {
    In(BTreeSet<String>),
    NotIn(BTreeSet<String>),
}

impl ExpectedFailure {
    /// Whether it is meant for a server or a client, as `side` says, with this name.
    pub fn is_for(&self, side: List, name: &str, platform: Option<Platform>) -> bool {
        let on_its_side = match self.list {
            List::Intermittent => true,
            List::NeedsCall => side == List::Server,
            list => list == side,
        };
        let on_its_platform = self.platform.is_none() || self.platform == platform;
        on_its_side && on_its_platform && self.only.as_ref().is_none_or(|only| only == name)
    }

    /// Whether it is about this finding. A crash that did not get to name its error could be any recorded one.
    pub fn names(&self, id: &FindingId, signature: &str) -> bool {
        let fits = |detail: &Detail| signature == Trace::CUT_SHORT || detail.signature == Detail::key(signature);
        self.id == *id && self.detail.as_ref().is_none_or(fits)
    }

    /// Whether the two are about the same finding, perhaps in other cases or in another list.
    pub fn is_a_form_of(&self, other: &Self) -> bool {
        let details = self.detail.as_ref().zip(other.detail.as_ref());
        (&self.id, &self.only, self.platform) == (&other.id, &other.only, other.platform)
            && details.is_none_or(|(one, other)| one.signature == other.signature)
    }

    pub fn admits(&self, case: &str) -> bool {
        self.detail.as_ref().is_none_or(|detail| match &detail.cases {
            Cases::In(cases) => cases.contains(&Cases::key(case)),
            Cases::NotIn(cases) => !cases.contains(&Cases::key(case)),
        })
    }
}

impl Detail {
    pub fn new(signature: &str, cases: Cases) -> Self {
        Self { signature: Self::key(signature), cases }
    }

    /// Text from a server as the file holds it: on one line, never empty, and without the bar that parts an entry.
    fn key(text: &str) -> String {
        let is_a_gap = |c: char| c.is_whitespace() || c.is_control() || c == '|';
        let key = text.split(is_a_gap).filter(|word| !word.is_empty()).join(" ");
        if key.is_empty() { "?".into() } else { key }
    }
}

impl Cases {
    pub const ANY: Self = Self::NotIn(BTreeSet::new());
    /// What follows `in` where no case showed the finding.
    pub const NONE: &str = "generated runs";

    /// A case's name as the file holds it.
    pub fn key(name: &str) -> String {
        Detail::key(&name.replace(',', " "))
    }

    pub fn union(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::In(one), Self::In(other)) => Self::In(one | other),
            (Self::NotIn(one), Self::NotIn(other)) => Self::NotIn(one & other),
            (Self::In(shown), Self::NotIn(passed)) | (Self::NotIn(passed), Self::In(shown)) => {
                Self::NotIn(passed - shown)
            }
        }
    }
}

/// The list of the file that an entry is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    Server,
    Client,
    /// Findings that show only while a slow request is in flight.
    NeedsCall,
    /// Races, which a run may miss.
    Intermittent,
}

impl List {
    pub const ALL: [Self; 4] = [Self::Server, Self::Client, Self::NeedsCall, Self::Intermittent];

    pub fn key(self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::Client => "client",
            Self::NeedsCall => "needs-call",
            Self::Intermittent => "intermittent",
        }
    }
}

impl Display for ExpectedFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)?;
        self.only.iter().try_for_each(|name| write!(f, "@{name}"))?;
        self.platform.iter().try_for_each(|platform| write!(f, " on {platform}"))?;
        let Some(Detail { signature, cases }) = &self.detail else { return Ok(()) };
        write!(f, " | {signature}")?;
        match cases {
            Cases::In(cases) if cases.is_empty() => write!(f, " | in {}", Cases::NONE),
            Cases::In(cases) => write!(f, " | in {}", cases.iter().join(", ")),
            Cases::NotIn(cases) if cases.is_empty() => Ok(()),
            Cases::NotIn(cases) => write!(f, " | not in {}", cases.iter().join(", ")),
        }
    }
}
