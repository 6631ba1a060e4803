//! Finds out whether a child that a call has started takes the server's requests from stdin.
//!
//! A child that waits on stdin proves nothing yet, so it is offered a cheap request. A server that loses that one
//! will lose the next too, and need not be waited for.

use super::session::Session;
use super::system::System;
use crate::model::{EventKind, Id, IdStyle, Process, RequestKind, Stream};
use crate::sys::{Pid, activity, backend, procs};
use std::collections::{HashMap, HashSet};
use std::time::Duration;

/// How long a call sleeps before its children are looked at, and between two looks.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// The server may win the race for a request. After this many, the call just gets its usual time.
const MOST_OFFERS: usize = 3;
/// The least time for which everything sleeps on a swallowed request before it counts as lost.
const LEAST_SILENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct StdinWatch {
    /// The processes that were there at the handshake. Any of them may read stdin by design.
    original_processes: Option<HashSet<Pid>>,
    next_look: Duration,
    offers: usize,
    /// The last offer, until it is answered.
    offer: Option<Offer>,
}

/// A request that was sent while a child waited on stdin.
struct Offer {
    id: Id,
    child: Process,
    bytes: u64,
    /// How much the child and each of the original processes had read before.
    intakes: HashMap<Pid, u64>,
}

impl Offer {
    /// Whether the child, and no other, has read as much as the request since. `None` once the child has gone.
    fn was_taken(&self) -> Option<bool> {
        let has_read = |pid: &Pid| Some(procs::intake(*pid)? >= self.intakes.get(pid)? + self.bytes);
        let mut others = self.intakes.keys().filter(|pid| **pid != self.child.pid);
        Some(has_read(&self.child.pid)? && others.all(|pid| has_read(pid) != Some(true)))
    }
}

impl StdinWatch {
    /// Notes which processes are there when the handshake has been answered. Until then nothing is watched.
    pub fn begin(&mut self, session: &mut Session<impl System>) {
        if backend::sees_reads() && !session.conversation().catalog.calls(RequestKind::Slow).is_empty() {
            session.look();
            self.original_processes = Some(session.tree().members.iter().map(|member| member.pid).collect());
        }
    }

    /// Called again and again while an answer is awaited. Says whether a child has plainly swallowed a request.
    pub fn sees_a_lost_request(&mut self, session: &mut Session<impl System>) -> bool {
        let open = &session.conversation().open;
        self.offer.take_if(|offer| !open.iter().any(|open| open.id == offer.id && open.is_awaited()));
        match &self.offer {
            Some(offer) => {
                session.quiet() >= LEAST_SILENCE.max(session.spec().grace)
                    && session.stdin().is_consumed()
                    && offer.was_taken() == Some(true)
            }
            None => {
                self.offer_a_request(session);
                false
            }
        }
    }

    /// Called when the host gives up on its requests.
    pub fn record_what_was_swallowed(&mut self, session: &mut Session<impl System>) {
        let Some(offer) = self.offer.take() else { return };
        // A child that has gone is to blame only if the server has answered everything else.
        let mut awaited = session.conversation().open.iter().filter(|open| open.is_awaited());
        if offer.was_taken().unwrap_or_else(|| awaited.all(|open| open.id == offer.id)) {
            let by = session.recorder().quote_process(offer.child);
            session.record(EventKind::Swallowed { id: offer.id, by });
        }
    }

    fn offer_a_request(&mut self, session: &mut Session<impl System>) -> Option<()> {
        let child = self.child_on_stdin(session)?;
        let readers = self.original_processes.iter().flatten().chain([&child]);
        let intakes = readers.filter_map(|pid| Some((*pid, procs::intake(*pid)?))).collect();
        let kind = session.conversation().catalog.stand_in(RequestKind::Cheap)?;
        let call = session.conversation().catalog.calls(kind).first()?.clone();
        let (id, bytes) = session.sender().request(call, Some(kind), IdStyle::Number);
        self.offers += 1;
        self.offer = Some(Offer { id, child: procs::describe(child), bytes: bytes as u64, intakes });
        session.reset_quiet();
        Some(())
    }

    /// A process that has come since the handshake and waits on stdin, while a call sleeps.
    fn child_on_stdin(&mut self, session: &Session<impl System>) -> Option<Pid> {
        let (stdin, open) = (session.stdin(), &session.conversation().open);
        let is_calling = open.iter().any(|it| it.kind == Some(RequestKind::Slow) && it.is_awaited());
        let is_due = session.quiet() >= LOOK_EVERY && session.charged() >= self.next_look;
        let may_write = stdin.is_open() && stdin.is_between_frames() && session.output(Stream::Stdout).is_read();
        if !(is_calling && is_due && may_write && self.offers < MOST_OFFERS && stdin.is_consumed()) {
            return None;
        }
        self.next_look = session.charged() + LOOK_EVERY;
        let original = self.original_processes.as_ref()?;
        let mut newcomers =
            session.tree().members.iter().map(|member| member.pid).filter(|pid| !original.contains(pid));
        newcomers.find(|pid| activity::awaits_input_from(*pid, stdin.channel))
    }
}
