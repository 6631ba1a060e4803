//! What the guard tells the host at the end: a status, and one line if it had to step in.

use super::ending::{Action, Cause};
use crate::model::{Platform, SignalName, Status};

#[derive(Default)]
pub struct Record {
    /// In order, and each only once.
    causes: Vec<Cause>,
    /// The last signal of the guard's own that the server got, and the last that what it left behind got.
    to_the_server: Option<SignalName>,
    to_leftovers: Option<SignalName>,
}

impl Record {
    pub fn add(&mut self, cause: Cause) {
        if !self.has(cause) {
            self.causes.push(cause);
        }
    }

    pub fn has(&self, cause: Cause) -> bool {
        self.causes.contains(&cause)
    }

    pub fn note(&mut self, action: Action, has_server: bool) {
        let signal = match action {
            Action::TerminateTheServer | Action::TerminateAll => stop_signal(),
            Action::KillAll => SignalName::Kill,
            Action::Forward(_) | Action::CloseStdin => return,
        };
        *(if has_server { &mut self.to_the_server } else { &mut self.to_leftovers }) = Some(signal);
    }

    /// The server's own, unless all that it says is that the guard ended the server.
    pub fn status(&self, own: Option<Status>, has_shutdown: bool) -> Status {
        let own = own.unwrap_or(Status::Signal(SignalName::Kill));
        let sent = self.to_the_server;
        if sent.is_none() || !(own.signal() == sent || own.signal() == Some(stop_signal())) {
            return own;
        }
        match self.causes.first() {
            Some(Cause::Signal(signal) | Cause::Broadcast(signal)) => Status::Signal(*signal),
            // LSP asks for 1 after an exit request that no shutdown came before.
            Some(Cause::ExitRequest) => Status::Code(i32::from(!has_shutdown)),
            _ => Status::SUCCESS,
        }
    }

    pub fn explanation(&self) -> Option<String> {
        let server = self.to_the_server.zip(self.causes.first()).map(|(signal, cause)| {
            let cause = match cause {
                Cause::Eof => "stdin closed".into(),
                Cause::ExitRequest => "its exit request".into(),
                Cause::HostDeath => "its host died".into(),
                Cause::Signal(signal) | Cause::Broadcast(signal) => signal.to_string(),
                Cause::GuardKilled => "the guard was killed".into(),
            };
            format!("the server kept running after {cause}, so it got {signal}")
        });
        let leftovers = self.to_leftovers.map(|signal| format!("processes that the server left behind got {signal}"));
        server.into_iter().chain(leftovers).reduce(|server, leftovers| format!("{server}; {leftovers}"))
    }
}

fn stop_signal() -> SignalName {
    Platform::CURRENT.stop_signal().name()
}

#[cfg(test)]
mod tests {
    use super::*;
    use SignalName::{Int, Kill, Segv, Term};
    use Status::{Code, Signal};

    fn status(cause: Cause, action: Action, own: Status) -> Status {
        let mut record = Record::default();
        record.add(cause);
        record.note(action, true);
        record.status(Some(own), false)
    }

    #[test]
    fn only_a_death_by_the_guards_own_signal_is_replaced() {
        let after_eof = |action, own| status(Cause::Eof, action, own);
        let terminated = [Signal(Term), Code(143), Code(1), Signal(Segv), Signal(Kill)];
        assert_eq!(
            terminated.map(|own| after_eof(Action::TerminateTheServer, own)),
            [Code(0), Code(0), Code(1), Signal(Segv), Signal(Kill)]
        );
        assert_eq!(after_eof(Action::KillAll, Signal(Kill)), Code(0));
        assert_eq!(after_eof(Action::Forward(Term), Signal(Term)), Signal(Term));
        assert_eq!(status(Cause::Signal(Int), Action::KillAll, Signal(Kill)), Signal(Int));
        assert_eq!(status(Cause::ExitRequest, Action::TerminateTheServer, Signal(Term)), Code(1));
    }
}
