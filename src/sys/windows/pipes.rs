//! Named pipes whose one end is ours and overlapped, and whose other end blocks, as a server expects.

use super::handles::{Event, check, owned, wide};
use super::ntdll::NtQueryInformationFile;
use std::cell::UnsafeCell;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use windows_sys::Win32::Foundation::{ERROR_IO_PENDING, GENERIC_READ, GENERIC_WRITE, HANDLE};
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, IO_STATUS_BLOCK, OVERLAPPED};
use windows_sys::Win32::System::Pipes::{CreateNamedPipeW, PIPE_REJECT_REMOTE_CLIENTS, PeekNamedPipe};
use windows_sys::core::BOOL;

#[derive(Clone, Copy)]
pub enum Direction {
    ToTheChild,
    FromTheChild,
}

/// Our end and the child's end.
pub fn create(direction: Direction, buffer: usize) -> io::Result<(OwnedHandle, OwnedHandle)> {
    let name = format!(r"\\.\pipe\halfclose-{}-{:x}", std::process::id(), RandomState::new().hash_one(()));
    // The rights to attributes are those that Node gives, so that the child can ask about its end and set its mode.
    let (ours, theirs) = match direction {
        Direction::ToTheChild => (PIPE_ACCESS_OUTBOUND, GENERIC_READ | FILE_WRITE_ATTRIBUTES),
        Direction::FromTheChild => (PIPE_ACCESS_INBOUND, GENERIC_WRITE | FILE_READ_ATTRIBUTES),
    };
    let (mode, size) = (ours | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE, buffer as u32);
    // SAFETY: the name ends in a zero, and the handle is new.
    let ours = unsafe {
        owned(CreateNamedPipeW(wide(&name).as_ptr(), mode, PIPE_REJECT_REMOTE_CLIENTS, 1, size, size, 0, null()))
    }?;
    Ok((ours, File::options().access_mode(theirs).open(name)?.into()))
}

/// `None` once a reading end has nothing left and no writer, or if it is no pipe.
pub fn unread_bytes(end: HANDLE) -> Option<usize> {
    let mut count = 0;
    // SAFETY: without a buffer the call only counts.
    check(unsafe { PeekNamedPipe(end, null_mut(), 0, null_mut(), &mut count, null_mut()) }).ok()?;
    Some(count as usize)
}

/// Whether the other end has closed. On an end that blocks, this waits for a read or write that is under way.
pub fn has_lost_its_peer(end: HANDLE) -> bool {
    const LOCAL_INFORMATION: u32 = 24;
    const STATE: usize = 8;
    const DISCONNECTED_OR_CLOSING: [u32; 2] = [1, 4];
    let (mut status, mut fields) = (IO_STATUS_BLOCK::default(), [0_u32; 10]);
    let (into, size) = (fields.as_mut_ptr().cast(), size_of_val(&fields) as u32);
    // SAFETY: the class has ten such fields, and is answered at once.
    unsafe { NtQueryInformationFile(end, &mut status, into, size, LOCAL_INFORMATION) };
    DISCONNECTED_OR_CLOSING.contains(&fields[STATE])
}

/// One overlapped read or write at a time. Its event is set while none is under way.
pub struct Operation {
    /// The system writes to it until the operation has ended.
    state: Box<UnsafeCell<OVERLAPPED>>,
    pub event: Event,
}

impl Operation {
    pub fn new() -> io::Result<Self> {
        let event = Event::new()?;
        event.set(true);
        Ok(Self { state: Box::new(OVERLAPPED { hEvent: event.0.as_raw_handle(), ..Default::default() }.into()), event })
    }

    /// # Safety
    /// None may be under way. This and the buffer of `call` must live until [`Self::finish`] or [`Self::cancel`].
    pub unsafe fn begin(&self, call: impl FnOnce(*mut OVERLAPPED) -> BOOL) -> io::Result<()> {
        match check(call(self.state.get())) {
            Err(error) if error.raw_os_error() == Some(ERROR_IO_PENDING as i32) => Ok(()),
            ended => {
                self.event.set(true);
                ended
            }
        }
    }

    /// Waits for it, and returns how many bytes it moved.
    pub fn finish(&self, pipe: HANDLE) -> io::Result<usize> {
        let mut count = 0;
        // SAFETY: both outlive the call.
        check(unsafe { GetOverlappedResult(pipe, self.state.get(), &mut count, true.into()) })?;
        Ok(count as usize)
    }

    pub fn cancel(&self, pipe: HANDLE) {
        // SAFETY: the call only looks for the operation.
        unsafe { CancelIoEx(pipe, self.state.get()) };
        self.event.is_set_within(super::wait::FOR_EVER);
    }
}
