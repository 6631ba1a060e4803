//! How a process ended, and the names of signals.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Code(i32),
    Signal(SignalName),
    /// The status could not be read: the server's parent was killed, and this back end cannot adopt orphans.
    Unknown,
}

/// Any signal that a process can get. A scenario sends only those of [`super::Signal`] and [`super::Force`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
#[strum(serialize_all = "UPPERCASE")]
pub enum SignalName {
    Abrt,
    Alrm,
    Bus,
    Cont,
    Emt,
    Fpe,
    Hup,
    Ill,
    Int,
    Io,
    Kill,
    Pipe,
    Prof,
    Pwr,
    Quit,
    Segv,
    Stkflt,
    Stop,
    Sys,
    Term,
    Trap,
    Usr1,
    Usr2,
    Vtalrm,
    Xcpu,
    Xfsz,
    /// One without a name, such as a real-time signal. The number is only for display.
    #[strum(disabled)]
    Other(u8),
}

/// The exit statuses by which shells and the JVM report a death by signal.
const SHELL_STATUSES: [(u8, SignalName); 12] = [
    (129, SignalName::Hup),
    (130, SignalName::Int),
    (131, SignalName::Quit),
    (132, SignalName::Ill),
    (133, SignalName::Trap),
    (134, SignalName::Abrt),
    (if cfg!(target_os = "macos") { 138 } else { 135 }, SignalName::Bus),
    (136, SignalName::Fpe),
    (137, SignalName::Kill),
    (139, SignalName::Segv),
    (141, SignalName::Pipe),
    (143, SignalName::Term),
];

impl SignalName {
    /// The exit status by which a shell reports a death by this signal, for the common signals.
    pub fn shell_status(self) -> Option<u8> {
        SHELL_STATUSES.into_iter().find_map(|(status, signal)| (signal == self).then_some(status))
    }
}

impl Status {
    pub const SUCCESS: Self = Self::Code(0);

    /// The signal that ended it, also where a shell or the JVM reports that as an exit status.
    pub fn signal(self) -> Option<SignalName> {
        match self {
            Self::Signal(signal) => Some(signal),
            Self::Code(code @ 129..=192) => {
                let named = SHELL_STATUSES.into_iter().find(|(status, _)| i32::from(*status) == code);
                Some(named.map_or(SignalName::Other(code as u8 - 128), |(_, signal)| signal))
            }
            Self::Code(_) | Self::Unknown => None,
        }
    }

    /// Whether it is an exit status that no shell reserves for signals or for a command that cannot run.
    pub fn is_ordinary(self) -> bool {
        matches!(self, Self::Code(0..=125))
    }

    /// The signal that ended it, if that is one by which a program crashes.
    pub fn fatal_signal(self) -> Option<SignalName> {
        use SignalName::{Abrt, Bus, Fpe, Ill, Segv};
        self.signal().filter(|signal| matches!(signal, Segv | Abrt | Bus | Ill | Fpe))
    }
}

impl fmt::Display for SignalName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Other(number) => write!(f, "signal {number}"),
            named => f.pad(&format!("SIG{named:?}").to_uppercase()),
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Code(code) => write!(f, "exit {code}"),
            Self::Signal(signal) => write!(f, "death by {signal}"),
            Self::Unknown => write!(f, "an unseen status"),
        }
    }
}
