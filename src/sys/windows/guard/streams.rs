//! This process's own stdin, stdout and stderr, used without blocking.
//!
//! An inherited handle can only block, so a thread does each stream's reading or writing.

use crate::sys::windows::handles::{self, Event, owned};
use crate::sys::windows::{Waitable, pipes};
use std::fs::File;
use std::io::{IsTerminal, Read, Write};
use std::mem::ManuallyDrop;
use std::os::windows::io::{AsRawHandle, FromRawHandle, IntoRawHandle};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use windows_sys::Win32::System::Console::{STD_ERROR_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle};
use windows_sys::Win32::System::IO::CancelSynchronousIo;

const READ_SIZE: usize = 64 << 10;
/// Small enough that a slow reader is seen to make progress.
const WRITE_SIZE: usize = 16 << 10;
/// How often a full inlet looks whether the host has closed its end.
const HANGUP_POLL: Duration = Duration::from_millis(100);
/// What a thread gets to move bytes that need no waiting, so that a last read or write is not missed.
const READ_HANDOVER: Duration = Duration::from_millis(5);
const WRITE_HANDOVER: Duration = Duration::from_millis(50);

/// One of the three. Dropping it closes the stream, and puts `NUL` in its place.
struct Standard(usize, ManuallyDrop<File>);

impl Standard {
    fn take(number: usize) -> Self {
        // SAFETY: the `File` is never dropped. Without a stream its handle is null, and each use of it fails.
        Self(number, ManuallyDrop::new(unsafe { File::from_raw_handle(handles::standard()[number]) }))
    }

    fn file(&self) -> &File {
        &self.1
    }
}

impl Drop for Standard {
    fn drop(&mut self) {
        // The front goes on serving a terminal for the keeper.
        let null = (!self.1.is_terminal()).then(|| File::options().read(true).write(true).open(r"\\.\NUL"));
        let Some(Ok(null)) = null else { return };
        let name = [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE][self.0];
        // SAFETY: the old handle is closed only once no stream has it.
        unsafe {
            SetStdHandle(name, null.into_raw_handle());
            if !handles::standard().contains(&self.1.as_raw_handle()) {
                drop(owned(self.1.as_raw_handle()));
            }
        }
    }
}

/// What a stream's thread shares with the relay.
struct Shared {
    stream: Standard,
    slot: Mutex<Slot>,
    changed: Condvar,
    /// Set while it is the relay's turn.
    is_ready: Event,
    has_hung_up: Event,
}

#[derive(Default)]
struct Slot {
    bytes: Vec<u8>,
    has_ended: bool,
}

impl Shared {
    fn slot(&self) -> MutexGuard<'_, Slot> {
        self.slot.lock().expect("no holder panics")
    }

    fn keep_reading(&self) {
        let (mut stdin, mut buffer) = (self.stream.file(), vec![0; READ_SIZE]);
        while !self.slot().has_ended {
            let count = stdin.read(&mut buffer).unwrap_or(0);
            let mut slot = self.slot();
            slot.bytes.extend(&buffer[..count]);
            slot.has_ended |= count == 0;
            self.is_ready.set(true);
            while slot.bytes.len() >= READ_SIZE && !slot.has_ended {
                self.has_hung_up.set(pipes::has_lost_its_peer(stdin.as_raw_handle()));
                slot = self.changed.wait_timeout(slot, HANGUP_POLL).expect("no holder panics").0;
            }
        }
        self.has_hung_up.set(true);
    }

    fn keep_writing(&self) {
        loop {
            let is_idle = |slot: &mut Slot| slot.bytes.is_empty() && !slot.has_ended;
            let bytes = match self.changed.wait_while(self.slot(), is_idle).as_deref() {
                Ok(Slot { bytes, has_ended: false }) => bytes.clone(),
                _ => return,
            };
            let has_failed = self.stream.file().write_all(&bytes).is_err();
            let mut slot = self.slot();
            (slot.bytes, slot.has_ended) = (Vec::new(), slot.has_ended || has_failed);
            self.is_ready.set(true);
        }
    }
}

/// A stream and its thread, which starts at the first use. The front only closes its streams, and must take nothing.
struct Served {
    shared: Arc<Shared>,
    thread: OnceLock<JoinHandle<()>>,
}

impl Served {
    fn new(number: usize) -> Self {
        let [is_ready, has_hung_up] = [(); 2].map(|()| Event::new().expect("an event needs only memory"));
        let (stream, slot, changed) = (Standard::take(number), Mutex::default(), Condvar::new());
        Self { shared: Arc::new(Shared { stream, slot, changed, is_ready, has_hung_up }), thread: OnceLock::new() }
    }

    fn by(&self, work: fn(&Shared)) -> &Shared {
        self.thread.get_or_init(|| {
            let shared = self.shared.clone();
            thread::spawn(move || work(&shared))
        });
        &self.shared
    }
}

impl Drop for Served {
    /// The stream closes when its thread has let go, because closing it under a blocked call would block too.
    fn drop(&mut self) {
        self.shared.slot().has_ended = true;
        self.shared.changed.notify_one();
        if let Some(thread) = self.thread.get() {
            // SAFETY: the handle is open.
            unsafe { CancelSynchronousIo(thread.as_raw_handle()) };
        }
    }
}

pub struct Inlet(Served);

impl Inlet {
    pub fn stdin() -> Self {
        Self(Served::new(0))
    }

    fn shared(&self) -> &Shared {
        self.0.by(Shared::keep_reading)
    }

    /// Only when it is readable. How much was there, or `None` at the end of the stream or after an error.
    pub fn read(&mut self, buffer: &mut [u8]) -> Option<usize> {
        let (shared, mut slot) = (self.shared(), self.shared().slot());
        let count = slot.bytes.len().min(buffer.len());
        buffer[..count].copy_from_slice(slot.bytes.drain(..count).as_slice());
        shared.is_ready.set(slot.has_ended || !slot.bytes.is_empty());
        shared.changed.notify_one();
        (count > 0 || !slot.has_ended).then_some(count)
    }

    pub fn is_readable(&self) -> bool {
        self.shared().is_ready.is_set_within(READ_HANDOVER)
    }

    pub fn readable(&self) -> Waitable<'_> {
        Waitable::event(&self.shared().is_ready)
    }

    /// Ready once the host has closed its end, even with bytes still unread.
    pub fn hangup(&self) -> Waitable<'_> {
        Waitable::event(&self.shared().has_hung_up)
    }
}

pub struct Outlet {
    served: Served,
    /// How many of the caller's next bytes the thread has been given.
    handed_over: usize,
}

impl Outlet {
    pub fn stdout() -> Self {
        Self::of(1)
    }

    pub fn stderr() -> Self {
        Self::of(2)
    }

    fn of(number: usize) -> Self {
        let served = Served::new(number);
        served.shared.is_ready.set(true);
        Self { served, handed_over: 0 }
    }

    /// How much was taken, or `None` once nothing can be. Bytes count as taken only once they are written, so that
    /// none is lost at the exit. Until then, the caller has to offer the same ones again.
    pub fn write(&mut self, bytes: &[u8]) -> Option<usize> {
        let (shared, mut patience) = (self.served.by(Shared::keep_writing), Duration::ZERO);
        if self.handed_over == 0 && !bytes.is_empty() {
            let mut slot = Some(shared.slot()).filter(|slot| !slot.has_ended)?;
            (self.handed_over, patience) = (bytes.len().min(WRITE_SIZE), WRITE_HANDOVER);
            slot.bytes = bytes[..self.handed_over].into();
            shared.is_ready.set(false);
            shared.changed.notify_one();
        }
        if !shared.is_ready.is_set_within(patience) {
            return Some(0);
        }
        (!shared.slot().has_ended).then(|| std::mem::take(&mut self.handed_over).min(bytes.len()))
    }

    /// Windows does not tell a writer.
    pub fn unread(&self) -> usize {
        0
    }

    /// Zero unless it is a file.
    pub fn file_size(&self) -> u64 {
        self.served.shared.stream.file().metadata().map_or(0, |metadata| metadata.len())
    }

    /// Whether a write would have to wait for the host to read. Only one of this process's own shows that.
    pub fn is_full(&self) -> bool {
        !self.served.shared.is_ready.is_set_within(Duration::ZERO)
    }

    pub fn writable(&self) -> Waitable<'_> {
        Waitable::event(&self.served.shared.is_ready)
    }

    /// Only a write tells that the host has closed its end.
    pub fn hangup(&self) -> Waitable<'_> {
        Waitable::NEVER
    }
}
