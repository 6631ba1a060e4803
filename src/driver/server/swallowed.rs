//! Finds out whether a child that a call has started takes the server's requests from stdin.
//!
//! A child that waits on stdin proves nothing yet, so it is offered a cheap request. A server that loses that one
//! will lose the next too, and need not be waited for.

use super::session::Session;
use crate::model::{EventKind, Id, IdStyle, Process, RequestKind};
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
    founders: Option<HashSet<Pid>>,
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
    /// How much the child and each founder had read before.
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

impl Session<'_, '_> {
    pub fn note_the_founders(&mut self) {
        if backend::sees_reads() && !self.conversation.catalog.calls(RequestKind::Slow).is_empty() {
            self.tree.look();
            self.stdin_watch.founders = Some(self.tree.members.iter().map(|member| member.pid).collect());
        }
    }

    /// Called again and again while an answer is awaited. Says whether a child has plainly swallowed a request.
    pub fn watch_stdin(&mut self) -> bool {
        let open = &self.conversation.open;
        self.stdin_watch.offer.take_if(|offer| !open.iter().any(|open| open.id == offer.id && open.is_awaited()));
        match &self.stdin_watch.offer {
            Some(offer) => {
                self.tree.clock.quiet >= LEAST_SILENCE.max(self.plan.grace)
                    && self.stdin.is_consumed()
                    && offer.was_taken() == Some(true)
            }
            None => {
                self.offer_a_request();
                false
            }
        }
    }

    /// Called when the host gives up on its requests.
    pub fn record_what_was_swallowed(&mut self) {
        let Some(offer) = self.stdin_watch.offer.take() else { return };
        // A child that has gone is to blame only if the server has answered everything else.
        let mut awaited = self.conversation.open.iter().filter(|open| open.is_awaited());
        if offer.was_taken().unwrap_or_else(|| awaited.all(|open| open.id == offer.id)) {
            let by = self.recorder.quote_process(offer.child);
            self.recorder.record(EventKind::Swallowed { id: offer.id, by });
        }
    }

    fn offer_a_request(&mut self) -> Option<()> {
        let child = self.child_on_stdin()?;
        let readers = self.stdin_watch.founders.iter().flatten().chain([&child]);
        let intakes = readers.filter_map(|pid| Some((*pid, procs::intake(*pid)?))).collect();
        let kind = self.conversation.catalog.stand_in(RequestKind::Cheap)?;
        let call = self.conversation.catalog.calls(kind).first()?.clone();
        let (frame, request) = self.conversation.request(call, Some(kind), IdStyle::Number);
        self.stdin_watch.offers += 1;
        self.stdin_watch.offer =
            Some(Offer { id: request.id.clone(), child: procs::describe(child), bytes: frame.len() as u64, intakes });
        self.stdin.push(&frame, Some(EventKind::Sent(request)));
        self.tree.clock.quiet = Duration::ZERO;
        Some(())
    }

    /// A process that has come since the handshake and waits on stdin, while a call sleeps.
    fn child_on_stdin(&mut self) -> Option<Pid> {
        let is_calling = self.conversation.open.iter().any(|it| it.kind == Some(RequestKind::Slow) && it.is_awaited());
        let is_due = self.tree.clock.quiet >= LOOK_EVERY && self.charged() >= self.stdin_watch.next_look;
        let may_write = self.stdin.is_open() && self.stdin.is_between_frames() && self.stdout.output.is_read();
        if !(is_calling && is_due && may_write && self.stdin_watch.offers < MOST_OFFERS && self.stdin.is_consumed()) {
            return None;
        }
        self.stdin_watch.next_look = self.charged() + LOOK_EVERY;
        let founders = self.stdin_watch.founders.as_ref()?;
        let mut newcomers = self.tree.members.iter().map(|member| member.pid).filter(|pid| !founders.contains(pid));
        newcomers.find(|pid| activity::awaits_input_from(*pid, self.stdin.channel))
    }
}
