//! How long a `wait` step lasts.

use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The slowest polling of its parent that a server is allowed; language servers on Node use it.
pub const WATCHDOG_PERIOD: Duration = Duration::from_secs(3);

/// How long a host stays silent without `--idle`: longer than a watchdog's period, yet short enough for every check.
pub const DEFAULT_IDLE: Duration = Duration::from_secs(4);

/// A fixed time (`500ms`), a share of something that the control run measured (`40% of exit`), or `idle`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub enum Pause {
    Fixed(Duration),
    PercentOfExit(u16),
    PercentOfService(u16),
    /// The time given with `--idle`.
    Idle,
}

impl Pause {
    pub const LONGEST: Duration = Duration::from_secs(3600);

    pub const fn millis(millis: u64) -> Self {
        Self::Fixed(Duration::from_millis(millis))
    }
}

impl TryFrom<String> for Pause {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let pause = match text.split_once('%') {
            Some((number, rest)) => match (number.trim().parse(), rest.trim()) {
                (Ok(percent), "of exit") => Some(Self::PercentOfExit(percent)),
                (Ok(percent), "of service") => Some(Self::PercentOfService(percent)),
                _ => None,
            },
            None if text.trim() == "idle" => Some(Self::Idle),
            None => humantime::parse_duration(text.trim()).ok().filter(|time| *time <= Self::LONGEST).map(Self::Fixed),
        };
        pause.ok_or_else(|| {
            format!("{text:?} is no pause; write \"500ms\" (at most \"1h\"), \"40% of exit\", \"50% of service\" or \"idle\"")
        })
    }
}

impl From<Pause> for String {
    fn from(pause: Pause) -> Self {
        match pause {
            Pause::Fixed(time) => humantime::format_duration(time).to_string(),
            Pause::PercentOfExit(percent) => format!("{percent}% of exit"),
            Pause::PercentOfService(percent) => format!("{percent}% of service"),
            Pause::Idle => "idle".into(),
        }
    }
}
