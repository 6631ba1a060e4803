//! What a server is made of. The name and version that it gives itself often match no release.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A part that could not be identified for certain is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Software {
    /// The package that the server's own code is in.
    pub package: Option<Package>,
    pub sdk: Option<Package>,
    pub runtime: Option<Package>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Package {
    pub name: String,
    pub version: Option<String>,
}

impl Software {
    pub fn in_words(&self) -> Option<String> {
        let parts = [&self.package, &self.sdk, &self.runtime].into_iter().flatten().map(Package::to_string);
        Some(parts.collect::<Vec<_>>().join(", ")).filter(|words| !words.is_empty())
    }
}

impl Package {
    pub fn new(name: &str, version: Option<&str>) -> Self {
        Self { name: name.into(), version: version.map(Into::into) }
    }

    pub fn major(&self) -> Option<u32> {
        self.version.as_ref()?.trim_start_matches('v').split('.').next()?.parse().ok()
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            Some(version) => write!(f, "{} {version}", self.name),
            None => f.write_str(&self.name),
        }
    }
}
