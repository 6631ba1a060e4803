//! An open process. While the handle is held, its pid cannot pass to a stranger.

use super::handles::{check, is_signalled_within, owned};
use super::ntdll::{NtQueryInformationProcess, NtResumeProcess, NtSuspendProcess};
use super::{Pid, statuses};
use std::ffi::OsString;
use std::io;
use std::mem::MaybeUninit;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::PathBuf;
use std::ptr::null_mut;
use std::time::Duration;
use windows_sys::Win32::Foundation::{CompareObjectHandles, DUPLICATE_SAME_ACCESS, DuplicateHandle, FILETIME, HANDLE};
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::Threading::*;

const BASIC_INFORMATION: u32 = 0;
/// Where a process's environment block points to its parameters, and where those hold each of these.
const PARAMETERS: usize = 0x20;
const STANDARD_HANDLES: usize = 0x20;
const COMMAND_LINE: usize = 0x70;
const _: () = assert!(size_of::<usize>() == 8, "these are the places in a 64-bit process");

pub struct Process {
    pub pid: Pid,
    pub handle: OwnedHandle,
}

impl Process {
    /// With the rights to wait for it and to ask about it, and with `more`.
    pub fn open(pid: Pid, more: PROCESS_ACCESS_RIGHTS) -> io::Result<Self> {
        let rights = PROCESS_SYNCHRONIZE | PROCESS_QUERY_LIMITED_INFORMATION | more;
        // SAFETY: the call returns a new handle.
        Ok(Self { pid, handle: unsafe { owned(OpenProcess(rights, false.into(), pid as u32)) }? })
    }

    pub fn own() -> io::Result<Self> {
        Self::open(super::procs::own_pid(), 0)
    }

    pub fn raw(&self) -> HANDLE {
        self.handle.as_raw_handle()
    }

    pub fn has_ended(&self) -> bool {
        is_signalled_within(&self.handle, Duration::ZERO)
    }

    /// Only once it has ended.
    pub fn exit_code(&self) -> Option<u32> {
        let mut code = 0;
        // SAFETY: `code` outlives the call.
        check(unsafe { GetExitCodeProcess(self.raw(), &mut code) }).ok().map(|()| code)
    }

    pub fn terminate(&self) -> io::Result<()> {
        // SAFETY: the handle is open.
        check(unsafe { TerminateProcess(self.raw(), statuses::KILLED) })
    }

    /// Suspensions add up. Says whether it worked.
    pub fn set_suspended(&self, is_suspended: bool) -> bool {
        // SAFETY: the handle is open.
        unsafe { (if is_suspended { NtSuspendProcess(self.raw()) } else { NtResumeProcess(self.raw()) }) >= 0 }
    }

    /// In the system's own unit.
    pub fn started(&self) -> u64 {
        let [mut start, mut exit, mut kernel, mut user] = [FILETIME::default(); 4];
        // SAFETY: each time outlives the call.
        unsafe { GetProcessTimes(self.raw(), &mut start, &mut exit, &mut kernel, &mut user) };
        u64::from(start.dwHighDateTime) << 32 | u64::from(start.dwLowDateTime)
    }

    /// The pid that its parent had, which a stranger may have by now.
    pub fn parent_pid(&self) -> Pid {
        self.basics().map_or(0, |basics| basics.InheritedFromUniqueProcessId as Pid)
    }

    /// It may have ended. A younger one is a stranger that has been given the pid of the real one.
    pub fn parent(&self) -> Option<Self> {
        Self::open(self.parent_pid(), 0).ok().filter(|parent| parent.started() <= self.started())
    }

    pub fn executable(&self) -> Option<PathBuf> {
        let mut path = vec![0_u16; 4096];
        let mut length = path.len() as u32;
        // SAFETY: `length` is the buffer's.
        check(unsafe { QueryFullProcessImageNameW(self.raw(), 0, path.as_mut_ptr(), &mut length) }).ok()?;
        Some(OsString::from_wide(&path[..length as usize]).into())
    }

    /// In lower case and without `.exe`, as the same program is called on Unix.
    pub fn name(&self) -> Option<String> {
        let name = self.executable()?.file_name()?.to_string_lossy().to_lowercase();
        Some(name.strip_suffix(".exe").unwrap_or(&name).into())
    }

    pub fn command_line(&self) -> Option<String> {
        let readable = Self::open(self.pid, PROCESS_VM_READ).ok()?;
        let place = readable.parameters()? + COMMAND_LINE;
        // A string has its size in bytes first, and then a pointer.
        let mut bytes = vec![0; usize::from(readable.word_at(place)? as u16)];
        readable.read(readable.word_at(place + size_of::<usize>())?, &mut bytes)?;
        let units: Vec<u16> = bytes.chunks_exact(2).map(|unit| u16::from_le_bytes([unit[0], unit[1]])).collect();
        Some(String::from_utf16_lossy(&units))
    }

    /// Whether its stdin (0), stdout (1) or stderr (2) is the very one that this process has.
    pub fn shares_our(&self, stream: usize) -> bool {
        let copy = || {
            let other = Self::open(self.pid, PROCESS_VM_READ | PROCESS_DUP_HANDLE).ok()?;
            let theirs = other.word_at(other.parameters()? + STANDARD_HANDLES + stream * size_of::<HANDLE>())?;
            let mut copy = null_mut();
            // SAFETY: `copy` outlives the call, and is a new handle or stays null.
            unsafe {
                let own = GetCurrentProcess();
                DuplicateHandle(other.raw(), theirs as HANDLE, own, &mut copy, 0, false.into(), DUPLICATE_SAME_ACCESS);
                owned(copy).ok()
            }
        };
        let ours = super::handles::standard()[stream];
        // SAFETY: comparing handles, even closed ones, touches no memory.
        copy().is_some_and(|theirs| unsafe { CompareObjectHandles(theirs.as_raw_handle(), ours) } != 0)
    }

    fn basics(&self) -> Option<PROCESS_BASIC_INFORMATION> {
        let mut basics = MaybeUninit::<PROCESS_BASIC_INFORMATION>::zeroed();
        let (into, size) = (basics.as_mut_ptr().cast(), size_of_val(&basics) as u32);
        // SAFETY: the structure belongs to the class, and is valid when zeroed.
        unsafe {
            (NtQueryInformationProcess(self.raw(), BASIC_INFORMATION, into, size, null_mut()) >= 0)
                .then(|| basics.assume_init())
        }
    }

    fn parameters(&self) -> Option<usize> {
        self.word_at(self.basics()?.PebBaseAddress as usize + PARAMETERS).filter(|address| *address < usize::MAX / 2)
    }

    fn word_at(&self, address: usize) -> Option<usize> {
        let mut bytes = [0; size_of::<usize>()];
        self.read(address, &mut bytes).map(|()| usize::from_le_bytes(bytes))
    }

    fn read(&self, address: usize, into: &mut [u8]) -> Option<()> {
        // SAFETY: the size is the buffer's, and the address is the other process's.
        check(unsafe { ReadProcessMemory(self.raw(), address as _, into.as_mut_ptr().cast(), into.len(), null_mut()) })
            .ok()
    }
}
