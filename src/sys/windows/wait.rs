//! Waits until one of several objects is ready.

use super::handles::{Event, millis};
use super::job::Job;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::time::Duration;
use windows_sys::Win32::Foundation::{HANDLE, WAIT_FAILED, WAIT_TIMEOUT};
use windows_sys::Win32::System::Threading::WaitForMultipleObjects;

/// A timeout that does not run out.
pub const FOR_EVER: Duration = Duration::from_secs(1 << 30);
/// One call takes no more.
const MOST_OBJECTS: usize = 64;

#[derive(Clone, Copy)]
pub struct Waitable<'a>(Source<'a>);

#[derive(Clone, Copy)]
enum Source<'a> {
    Object(BorrowedHandle<'a>),
    Any([BorrowedHandle<'a>; 3]),
    Exits(&'a Job),
    Never,
}

impl<'a> Waitable<'a> {
    pub(super) const NEVER: Self = Self(Source::Never);

    pub(super) fn event(event: &'a Event) -> Self {
        Self::object(&event.0)
    }

    pub(super) fn object(object: &'a impl AsHandle) -> Self {
        Self(Source::Object(object.as_handle()))
    }

    pub(super) fn any(objects: [&'a OwnedHandle; 3]) -> Self {
        Self(Source::Any(objects.map(AsHandle::as_handle)))
    }

    /// Ready while one of the job's oldest processes has ended and is not reaped.
    pub(super) fn exits(job: &'a Job) -> Self {
        Self(Source::Exits(job))
    }

    fn handles(self) -> Vec<HANDLE> {
        match self.0 {
            Source::Object(handle) => vec![handle.as_raw_handle()],
            Source::Any(handles) => handles.map(|handle| handle.as_raw_handle()).into(),
            Source::Exits(job) => job.unreaped_handles(MOST_OBJECTS / 2),
            Source::Never => Vec::new(),
        }
    }

    fn is_ready(self) -> bool {
        for_one(&[Some(self)], Duration::ZERO).unwrap_or(true)
    }
}

/// Says whether one became ready.
pub fn for_one(sources: &[Option<Waitable>], timeout: Duration) -> io::Result<bool> {
    let handles: Vec<HANDLE> = sources.iter().flatten().flat_map(|source| source.handles()).collect();
    if handles.is_empty() {
        std::thread::sleep(timeout);
        return Ok(false);
    }
    // SAFETY: each handle is borrowed from something that outlives the call.
    match unsafe { WaitForMultipleObjects(handles.len() as u32, handles.as_ptr(), false.into(), millis(timeout)) } {
        WAIT_FAILED => Err(io::Error::last_os_error()),
        outcome => Ok(outcome != WAIT_TIMEOUT),
    }
}

/// Says for each source whether it is ready. An end or an error counts as ready.
pub fn for_any(sources: &[Option<Waitable>], timeout: Duration) -> io::Result<Vec<bool>> {
    let is_any_ready = for_one(sources, timeout)?;
    Ok(sources.iter().map(|source| is_any_ready && source.is_some_and(Waitable::is_ready)).collect())
}
