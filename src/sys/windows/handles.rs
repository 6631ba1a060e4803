//! Handles, events and strings, as the Windows API takes and gives them.

use std::ffi::OsStr;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::null;
use std::time::Duration;
use windows_sys::Win32::Foundation::{
    HANDLE, HANDLE_FLAG_INHERIT, INVALID_HANDLE_VALUE, SetHandleInformation, WAIT_OBJECT_0,
};
use windows_sys::Win32::System::Threading::{CreateEventW, INFINITE, ResetEvent, SetEvent, WaitForSingleObject};
use windows_sys::core::BOOL;

pub fn check(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// # Safety
/// `handle` must be what a call that opens one has just returned, or one that nothing else owns.
pub unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: it is open, and the caller gives it up.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

pub fn set_inheritable(handle: HANDLE, is_inheritable: bool) -> io::Result<()> {
    // SAFETY: setting a flag on a handle, even a closed one, touches no memory.
    check(unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, is_inheritable.into()) })
}

/// This process's stdin, stdout and stderr. One that it lacks is null.
pub fn standard() -> [HANDLE; 3] {
    [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()]
}

/// With a zero at its end.
pub fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// Rounded up, or a short wait would be a busy loop.
pub fn millis(timeout: Duration) -> u32 {
    timeout.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(INFINITE)
}

/// Whether an event is set, or a process has ended, in time.
pub fn is_signalled_within(object: &impl AsRawHandle, timeout: Duration) -> bool {
    // SAFETY: the handle is open.
    unsafe { WaitForSingleObject(object.as_raw_handle(), millis(timeout)) == WAIT_OBJECT_0 }
}

/// It stays set until it is cleared.
pub struct Event(pub OwnedHandle);

impl Event {
    pub fn new() -> io::Result<Self> {
        // SAFETY: it has no name and no attributes.
        unsafe { owned(CreateEventW(null(), true.into(), false.into(), null())) }.map(Self)
    }

    pub fn set(&self, is_set: bool) {
        // SAFETY: the handle is open.
        unsafe { if is_set { SetEvent(self.0.as_raw_handle()) } else { ResetEvent(self.0.as_raw_handle()) } };
    }

    pub fn is_set_within(&self, timeout: Duration) -> bool {
        is_signalled_within(&self.0, timeout)
    }
}
