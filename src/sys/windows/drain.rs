//! Tells when a child has read all that was written to its stdin.
//!
//! The only call that does is `FlushFileBuffers`, which blocks until then, so a thread makes it.

use super::handles::Event;
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use windows_sys::Win32::Storage::FileSystem::FlushFileBuffers;
use windows_sys::Win32::System::IO::{CancelIoEx, CancelSynchronousIo};

const CANCEL_LIMIT: Duration = Duration::from_secs(2);

/// Owns our end of the pipe. Dropping it sends EOF.
pub struct Drain {
    shared: Arc<Shared>,
    thread: JoinHandle<()>,
}

struct Shared {
    pipe: OwnedHandle,
    capacity: usize,
    counts: Mutex<Counts>,
    changed: Condvar,
    has_room: Event,
}

#[derive(Default)]
struct Counts {
    /// Some of these may have been read already.
    unconfirmed: usize,
    is_closing: bool,
}

impl Drain {
    pub fn new(pipe: OwnedHandle, capacity: usize) -> io::Result<Self> {
        let (counts, changed) = Default::default();
        let shared = Arc::new(Shared { pipe, capacity, counts, changed, has_room: Event::new()? });
        shared.has_room.set(true);
        let watched = shared.clone();
        Ok(Self { shared, thread: std::thread::Builder::new().spawn(move || watched.watch())? })
    }

    pub fn pipe(&self) -> &OwnedHandle {
        &self.shared.pipe
    }

    pub fn has_room(&self) -> &Event {
        &self.shared.has_room
    }

    /// How much can be written without any risk of a wait.
    pub fn room(&self) -> usize {
        self.shared.capacity - self.shared.counts().unconfirmed
    }

    /// Also true once the child has closed its end.
    pub fn is_empty(&self) -> bool {
        self.room() == self.shared.capacity
    }

    pub fn add(&self, written: usize) {
        let mut counts = self.shared.counts();
        counts.unconfirmed += written;
        if counts.unconfirmed == self.shared.capacity {
            self.shared.has_room.set(false);
        }
        self.shared.changed.notify_one();
    }
}

impl Shared {
    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().expect("no holder panics")
    }

    fn watch(&self) {
        loop {
            let is_idle = |counts: &mut Counts| counts.unconfirmed == 0 && !counts.is_closing;
            let written = match self.changed.wait_while(self.counts(), is_idle).as_deref() {
                Ok(Counts { unconfirmed, is_closing: false }) => *unconfirmed,
                _ => return,
            };
            // SAFETY: the handle is open. The call fails if the child will never read.
            unsafe { FlushFileBuffers(self.pipe.as_raw_handle()) };
            let mut counts = self.counts();
            counts.unconfirmed -= written;
            self.has_room.set(true);
        }
    }
}

impl Drop for Drain {
    /// Waits for the thread to let go of the pipe, so that EOF has been sent when this returns.
    fn drop(&mut self) {
        self.shared.counts().is_closing = true;
        self.shared.changed.notify_one();
        let began = Instant::now();
        // The thread may be just about to make its call, so one cancellation is not enough.
        while Arc::strong_count(&self.shared) > 1 && began.elapsed() < CANCEL_LIMIT {
            // SAFETY: both handles are open.
            unsafe {
                CancelIoEx(self.pipe().as_raw_handle(), std::ptr::null());
                CancelSynchronousIo(self.thread.as_raw_handle());
            }
            super::handles::is_signalled_within(&self.thread, Duration::from_millis(1));
        }
    }
}
