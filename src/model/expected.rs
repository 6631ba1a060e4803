//! An entry in a user's file of expected failures.

use super::{FindingId, Platform};
use std::fmt::{self, Display};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExpectedFailure {
    pub list: List,
    pub id: FindingId,
    /// The one server or client that it is limited to.
    pub only: Option<String>,
    /// The one platform that it is limited to.
    pub platform: Option<Platform>,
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
        self.platform.iter().try_for_each(|platform| write!(f, " on {platform}"))
    }
}
