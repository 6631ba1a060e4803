//! Tells a host's death from the faults that it resembles. A dying host also ends stdin and breaks
//! both outputs, so a defect that is meant for one of those faults alone has to ask here first.

use crate::sys::misbehave::{closes_within, parent_pid};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// The signs of one death arrive within this time of each other.
const SIGNS_APART: Duration = Duration::from_millis(200);

pub struct Host {
    pid: u32,
    took_a_reply: AtomicBool,
}

impl Host {
    pub fn current() -> Self {
        Self { pid: parent_pid(), took_a_reply: AtomicBool::new(false) }
    }

    pub fn note_a_write(&self) {
        self.took_a_reply.store(true, Ordering::Relaxed);
    }

    pub fn is_dead(&self) -> bool {
        parent_pid() != self.pid
    }

    pub fn dies_now(&self) -> bool {
        let deadline = Instant::now() + SIGNS_APART;
        while !self.is_dead() && Instant::now() < deadline {
            sleep(Duration::from_millis(10));
        }
        self.is_dead()
    }

    /// After EOF: whether that was all that happened.
    pub fn still_listens(&self) -> bool {
        !closes_within(io::stdout(), SIGNS_APART) && !self.is_dead()
    }

    /// After a failed write: whether that was all that happened. A host that never took a reply
    /// may have died before its pid was noted.
    pub fn outlives_its_stream(&self) -> bool {
        !self.dies_now() && self.took_a_reply.load(Ordering::Relaxed)
    }
}
