//! Converts between the names of signals and this system's numbers for them.

use crate::model::SignalName;
use nix::sys::signal::Signal;

pub fn name_of(number: i32) -> SignalName {
    let named = Signal::try_from(number).ok().and_then(|signal| signal.as_str().strip_prefix("SIG")?.parse().ok());
    named.unwrap_or(SignalName::Other(number as u8))
}

/// Zero, which sends nothing, for a signal that this system lacks.
pub fn number_of(name: SignalName) -> i32 {
    match name {
        SignalName::Other(number) => number.into(),
        named => named.to_string().parse::<Signal>().map_or(0, |signal| signal as i32),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Status;

    #[test]
    fn every_number_comes_back_and_agrees_with_the_status_that_a_shell_gives() {
        for number in 1..=64 {
            let name = name_of(number);
            assert_eq!(number_of(name), number);
            if let Some(status) = name.shell_status() {
                assert_eq!((i32::from(status), Status::Code(status.into()).signal()), (128 + number, Some(name)));
            }
        }
        let shown = [libc::SIGUSR1, libc::SIGSEGV, 40].map(|number| name_of(number).to_string());
        assert_eq!(shown, ["SIGUSR1", "SIGSEGV", "signal 40"]);
    }
}
