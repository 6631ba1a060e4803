//! The systems that halfclose runs on, and which faults each of them has.

use super::{Fault, Scenario, Scope, Signal, Stdio, Step, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Platform {
    Linux,
    MacOs,
    Windows,
}

impl Platform {
    pub const CURRENT: Self = match (cfg!(windows), cfg!(target_os = "macos")) {
        (true, _) => Self::Windows,
        (_, true) => Self::MacOs,
        _ => Self::Linux,
    };

    pub const fn is_windows(self) -> bool {
        matches!(self, Self::Windows)
    }

    /// Reads a report's `platform`, such as `linux-x86_64`.
    pub fn of_report(platform: &str) -> Option<Self> {
        platform.split('-').next()?.parse().ok()
    }

    /// What asks a process to stop before it is killed. Windows has only Ctrl-C for that.
    pub const fn stop_signal(self) -> Signal {
        if self.is_windows() { Signal::Int } else { Signal::Term }
    }

    /// The usual name of the interpreter.
    pub const fn python(self) -> &'static str {
        if self.is_windows() { "python" } else { "python3" }
    }

    pub fn has(self, fault: Fault) -> bool {
        !(self.is_windows() && matches!(fault, Fault::Sigterm | Fault::Sighup))
    }

    /// Why a scenario cannot happen here, if it cannot.
    pub fn lacks(self, scenario: &Scenario) -> Option<&'static str> {
        let signals_descendants = |step: &Step| matches!(step, Step::Escalate { to: Scope::Descendants, .. });
        match self {
            Self::Linux | Self::MacOs => None,
            _ if scenario.steps.iter().any(signals_descendants)
                || !scenario.faults().iter().all(|it| self.has(*it)) =>
            {
                Some(NO_SUCH_SIGNAL)
            }
            _ => (scenario.stdio == Stdio::Socket).then_some("hosts on Windows use pipes, and no sockets"),
        }
    }

    /// The step as it happens here: on Windows, Ctrl-C cannot go to one process alone.
    pub fn fit(self, step: Step) -> Step {
        match step {
            Step::Signal { signal: signal @ Signal::Int, when, .. } if self.is_windows() => {
                Step::Signal { signal, to: Target::Group, when }
            }
            _ => step,
        }
    }
}

pub const NO_SUCH_SIGNAL: &str = "Windows has no SIGTERM or SIGHUP";

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::When;

    fn signalled(signal: Signal, to: Target) -> Step {
        Step::Signal { signal, to, when: When::Idle }
    }

    #[test]
    fn only_windows_lacks_two_signals_and_sockets() {
        let on_sockets = Scenario { stdio: Stdio::Socket, ..Scenario::of([Step::HANDSHAKE]) };
        let [int, kill, term, hup] =
            [Signal::Int, Signal::Kill, Signal::Term, Signal::Hup].map(|it| Scenario::of([signalled(it, Target::Pid)]));
        let lacks = |platform: Platform| [&int, &kill, &term, &hup, &on_sockets].map(|it| platform.lacks(it).is_some());
        assert_eq!(lacks(Platform::Windows), [false, false, true, true, true]);
        assert_eq!([Platform::Linux, Platform::MacOs].map(lacks), [[false; 5]; 2]);
    }

    #[test]
    fn ctrl_c_reaches_the_whole_console() {
        let (ctrl_c, kill) = (signalled(Signal::Int, Target::Pid), signalled(Signal::Kill, Target::Pid));
        assert_eq!([ctrl_c, kill].map(|it| Platform::Windows.fit(it)), [signalled(Signal::Int, Target::Group), kill]);
        assert_eq!(Platform::Linux.fit(ctrl_c), ctrl_c);
    }

    #[test]
    fn a_report_names_its_platform() {
        assert_eq!(Platform::of_report(&crate::model::Report::new(0, Vec::new()).platform), Some(Platform::CURRENT));
        assert_eq!(["macos-aarch64", "plan9-mips"].map(Platform::of_report), [Some(Platform::MacOs), None]);
    }
}
