//! What the server still owes: requests in flight, and frames that are not written yet. One thread
//! does the writing, so that a stalled reader never keeps the server from reading.

use serde_json::Value;
use std::collections::{HashSet, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

#[derive(Default)]
pub struct Outbox {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    in_flight: HashSet<Value>,
    queue: VecDeque<String>,
    /// The queue's length, plus the frame that is being written.
    unwritten: usize,
}

impl State {
    fn push(&mut self, frame: String) {
        self.queue.push_back(frame);
        self.unwritten += 1;
    }

    fn owes(&self) -> bool {
        self.unwritten > 0 || !self.in_flight.is_empty()
    }
}

impl Outbox {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        self.changed.notify_all();
    }

    pub fn push(&self, frame: String) {
        self.change(|state| state.push(frame));
    }

    pub fn begin(&self, id: &Value) {
        self.state().in_flight.insert(id.clone());
    }

    /// Does nothing unless the request is in flight, so a result and a cancellation can race.
    pub fn settle(&self, id: &Value, reply: Option<String>) {
        self.change(|state| {
            if let (true, Some(frame)) = (state.in_flight.remove(id), reply) {
                state.push(frame);
            }
        });
    }

    pub fn abandon_requests(&self) {
        self.change(|state| state.in_flight.clear());
    }

    pub fn has_requests_in_flight(&self) -> bool {
        !self.state().in_flight.is_empty()
    }

    /// Says whether everything was answered and written in time.
    pub fn drain(&self, timeout: Duration) -> bool {
        !self.changed.wait_timeout_while(self.state(), timeout, |state| state.owes()).unwrap().0.owes()
    }

    /// Hands each frame to `write`, for as long as the process lives.
    pub fn deliver(&self, write: impl Fn(&str)) {
        loop {
            let next = self.changed.wait_while(self.state(), |state| state.queue.is_empty()).unwrap().queue.pop_front();
            if let Some(frame) = next {
                write(&frame);
                self.change(|state| state.unwritten -= 1);
            }
        }
    }
}
