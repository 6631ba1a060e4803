//! Converts between exit codes and statuses. A crash gets the name of its Unix signal, so that findings are the same
//! on every platform.

use crate::model::{SignalName, Status};
use windows_sys::Win32::Foundation::*;

/// What Node and `taskkill` pass to `TerminateProcess`.
pub const KILLED: u32 = 1;

const UNHANDLED_CPP_EXCEPTION: NTSTATUS = 0xE06D_7363_u32 as NTSTATUS;
const UNHANDLED_DOTNET_EXCEPTION: NTSTATUS = 0xE043_4352_u32 as NTSTATUS;

/// The first code of a signal is the one that stands for it.
const SIGNALS: [(NTSTATUS, SignalName); 16] = [
    (STATUS_CONTROL_C_EXIT, SignalName::Int),
    (STATUS_ACCESS_VIOLATION, SignalName::Segv),
    (STATUS_STACK_OVERFLOW, SignalName::Segv),
    // This is what `abort` ends in, whatever its name says.
    (STATUS_STACK_BUFFER_OVERRUN, SignalName::Abrt),
    (STATUS_FAIL_FAST_EXCEPTION, SignalName::Abrt),
    (STATUS_FATAL_APP_EXIT, SignalName::Abrt),
    (STATUS_HEAP_CORRUPTION, SignalName::Abrt),
    (UNHANDLED_CPP_EXCEPTION, SignalName::Abrt),
    (UNHANDLED_DOTNET_EXCEPTION, SignalName::Abrt),
    (STATUS_IN_PAGE_ERROR, SignalName::Bus),
    (STATUS_DATATYPE_MISALIGNMENT, SignalName::Bus),
    (STATUS_ILLEGAL_INSTRUCTION, SignalName::Ill),
    (STATUS_PRIVILEGED_INSTRUCTION, SignalName::Ill),
    (STATUS_INTEGER_DIVIDE_BY_ZERO, SignalName::Fpe),
    (STATUS_INTEGER_OVERFLOW, SignalName::Fpe),
    (STATUS_BREAKPOINT, SignalName::Trap),
];

pub fn status_of(code: u32) -> Status {
    let named = SIGNALS.into_iter().find(|(known, _)| *known == code as NTSTATUS);
    named.map_or(Status::Code(code as i32), |(_, signal)| Status::Signal(signal))
}

pub fn code_of(status: Status) -> u32 {
    match status {
        Status::Code(code) => code as u32,
        Status::Signal(signal) => {
            SIGNALS.into_iter().find(|(_, known)| *known == signal).map_or(KILLED, |(code, _)| code as u32)
        }
        Status::Unknown => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_is_named_and_any_other_code_is_kept() {
        assert_eq!(status_of(0xC000_00FD).fatal_signal(), Some(SignalName::Segv));
        assert_eq!(status_of(0xC000_013A), Status::Signal(SignalName::Int));
        for code in [0, 1, 256, 0xC000_0005, 0xC000_0135, 0xC000_013A, 0xC000_0409] {
            assert_eq!(code_of(status_of(code)), code);
        }
    }
}
