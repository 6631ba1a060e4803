//! How a process ended.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Code(i32),
    Signal(i32),
    /// Its host was killed, and the back end cannot adopt it.
    Unknown,
}

impl Status {
    pub const SUCCESS: Self = Self::Code(0);

    /// The signal that ended it. Shells and the JVM report signal *n* as status 128+*n*.
    pub fn signal(self) -> Option<i32> {
        match self {
            Self::Signal(number) => Some(number),
            Self::Code(code @ 129..=192) => Some(code - 128),
            Self::Code(_) | Self::Unknown => None,
        }
    }

    pub fn is_ordinary(self) -> bool {
        matches!(self, Self::Code(0..=125))
    }

    pub fn fatal_signal(self) -> Option<i32> {
        const FATAL: [i32; 5] = [libc::SIGSEGV, libc::SIGABRT, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];
        self.signal().filter(|number| FATAL.contains(number))
    }
}

pub fn signal_name(number: i32) -> String {
    nix::sys::signal::Signal::try_from(number).map_or_else(|_| format!("signal {number}"), |signal| signal.to_string())
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Code(code) => write!(f, "exit {code}"),
            Self::Signal(number) => write!(f, "death by {}", signal_name(number)),
            Self::Unknown => write!(f, "an unseen status"),
        }
    }
}
