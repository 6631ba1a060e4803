//! The version of a release of halfclose.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// Major, minor and patch. A later release is greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline, description = ""))]
#[serde(try_from = "String", into = "String")]
pub struct Release(pub u32, pub u32, pub u32);

/// The last release that did not write its version into a file of expected failures.
impl Default for Release {
    fn default() -> Self {
        Self(0, 2, 0)
    }
}

/// A suffix such as `-rc.1` is ignored.
impl FromStr for Release {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split(['-', '+']).next().unwrap_or(text).split('.').map(|number| number.parse().ok());
        match numbers.collect::<Option<Vec<u32>>>().as_deref() {
            Some(&[major, minor, patch]) => Ok(Self(major, minor, patch)),
            _ => Err("a release is written with three numbers, such as 0.3.0".into()),
        }
    }
}

impl TryFrom<String> for Release {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Release> for String {
    fn from(release: Release) -> Self {
        release.to_string()
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}
