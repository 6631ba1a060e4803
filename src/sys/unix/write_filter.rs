//! A seccomp filter that reports each system call which may change a file, and makes the caller wait for an answer.
//!
//! The server installs it between fork and exec, and sends the listening descriptor to the worker. It needs no privilege,
//! and threads and children inherit it. It cannot see a write through a memory map. io_uring would hide writes too, so it
//! is refused, as in a container, and runtimes fall back to ordinary calls.

use super::Pid;
use super::wait::{self, Waitable};
use crate::model::Operation::{self, Create, Remove, Rename, Truncate, Write};
use crate::sys::write_filter::Stopped;
use libc::{BPF_ABS, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter};
use nix::poll::{PollFd, PollFlags};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::offset_of;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// Where a system call has its file. Each number is the place of an argument.
#[derive(Clone, Copy)]
enum Place {
    Descriptor(usize),
    Path(usize),
    /// A folder's descriptor, and a path in the next argument.
    PathAt(usize),
}

/// Each call that may change a file. For one that opens a file, the argument after the path has the flags.
const CALLS: &[(c_long, Operation, Place)] = &[
    (libc::SYS_write, Write, Place::Descriptor(0)),
    (libc::SYS_writev, Write, Place::Descriptor(0)),
    (libc::SYS_pwrite64, Write, Place::Descriptor(0)),
    (libc::SYS_pwritev, Write, Place::Descriptor(0)),
    (libc::SYS_pwritev2, Write, Place::Descriptor(0)),
    (libc::SYS_copy_file_range, Write, Place::Descriptor(2)),
    (libc::SYS_ftruncate, Truncate, Place::Descriptor(0)),
    (libc::SYS_truncate, Truncate, Place::Path(0)),
    (libc::SYS_openat, Create, Place::PathAt(0)),
    (libc::SYS_renameat2, Rename, Place::PathAt(2)),
    (libc::SYS_linkat, Rename, Place::PathAt(2)),
    (libc::SYS_unlinkat, Remove, Place::PathAt(0)),
    // `renameat`, which the libc crate does not name there.
    #[cfg(target_arch = "aarch64")]
    (38, Rename, Place::PathAt(2)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_renameat, Rename, Place::PathAt(2)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_sendfile, Write, Place::Descriptor(0)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Create, Place::Path(0)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, Rename, Place::Path(1)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, Remove, Place::Path(0)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rmdir, Remove, Place::Path(0)),
];

/// The kernel's `AUDIT_ARCH` for the numbers above.
const ARCHITECTURE: Option<u32> = match () {
    () if cfg!(target_arch = "x86_64") => Some(0xC000_003E),
    () if cfg!(target_arch = "aarch64") => Some(0xC000_00B7),
    () => None,
};

/// The size of an event loop's wake-up, and of the error that a child whose exec failed sends to the worker. The worker
/// is still inside `spawn` then, and could not answer.
const UNREPORTED_SIZE: u32 = 8;

/// Keeps this process and all that it starts from making a Unix socket, through which a daemon outside could be reached.
/// A connected pair is still allowed.
pub fn forbid_unix_sockets() -> io::Result<()> {
    ARCHITECTURE.ok_or_else(|| io::Error::other("only x86-64 and ARM64 can"))?;
    let code = |code: u32, k: u32, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut program = [
        code(BPF_LD | BPF_W | BPF_ABS, offset_of!(libc::seccomp_data, nr) as u32, 0),
        code(BPF_JMP | BPF_JEQ, libc::SYS_socket as u32, 3),
        code(BPF_LD | BPF_W | BPF_ABS, offset_of!(libc::seccomp_data, args) as u32, 0),
        code(BPF_JMP | BPF_JEQ, libc::AF_UNIX as u32, 1),
        code(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ECONNREFUSED as u32, 0),
        code(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    nix::sys::prctl::set_no_new_privs()?;
    // SAFETY: the program outlives the call, which copies it.
    let status = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, &program) };
    Ok(nix::errno::Errno::result(status).map(drop)?)
}

pub struct WriteFilter {
    /// The worker's end and the server's, of the socket that carries the listener.
    line: (UnixDatagram, UnixDatagram),
    listener: Option<OwnedFd>,
}

impl WriteFilter {
    pub fn new() -> io::Result<Self> {
        ARCHITECTURE.ok_or_else(|| io::Error::other("only x86-64 and ARM64 can"))?;
        Ok(Self { line: UnixDatagram::pair()?, listener: None })
    }

    /// Only for a single-threaded process.
    pub fn put_on(&self, command: &mut Command) {
        let (mut program, line) = (program(), self.line.1.as_raw_fd());
        let install = move || {
            let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
            // Without the second flag, a signal would end a wait with EINTR, which a real write to a file never gives.
            let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
            nix::sys::prctl::set_no_new_privs()?;
            // SAFETY: the program outlives the call, which copies it.
            let listener = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) };
            // A server that gets no filter starts all the same, and `connect` says so.
            if listener >= 0 {
                let rights = [ControlMessage::ScmRights(&[listener as RawFd])];
                sendmsg::<()>(line, &[IoSlice::new(b"-")], &rights, MsgFlags::empty(), None)?;
            }
            Ok(())
        };
        // SAFETY: the parent has one thread, so the child may allocate.
        unsafe { command.pre_exec(install) };
    }

    /// Takes the listener from a server that has been started.
    pub fn connect(&mut self) -> io::Result<()> {
        let (mut byte, mut space) = ([0], nix::cmsg_space!(RawFd));
        let (mut parts, flags) = ([IoSliceMut::new(&mut byte)], MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_CMSG_CLOEXEC);
        let message = recvmsg::<()>(self.line.0.as_raw_fd(), &mut parts, Some(&mut space), flags);
        let Some(ControlMessageOwned::ScmRights(rights)) = message.ok().and_then(|it| it.cmsgs().ok()?.next()) else {
            return Err(io::Error::other("the kernel refuses the seccomp filter, which needs Linux 5.19"));
        };
        // SAFETY: the descriptor has just been received, so nothing else owns it.
        self.listener = rights.first().map(|listener| unsafe { OwnedFd::from_raw_fd(*listener) });
        Ok(())
    }

    pub fn waitable(&self) -> Option<Waitable<'_>> {
        Some(Waitable::read(self.listener.as_ref()?.as_fd()))
    }

    /// The next call that waits, if there is one.
    pub fn next(&self) -> Option<Stopped> {
        let listener = self.listener.as_ref()?;
        let mut polled = [PollFd::new(listener.as_fd(), PollFlags::POLLIN)];
        wait::poll(&mut polled, Duration::ZERO).ok()?;
        polled[0].revents().filter(|events| events.contains(PollFlags::POLLIN))?;
        // SAFETY: the kernel wants the struct zeroed, and fills it in.
        let call = unsafe {
            let mut call: libc::seccomp_notif = std::mem::zeroed();
            (libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) == 0).then_some(call)
        }?;
        Some(Stopped { id: call.id, thread: call.pid as Pid, change: change(&call) })
    }

    /// Lets a call go on. Its thread may have been killed meanwhile.
    pub fn release(&self, id: u64) {
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let mut answer = libc::seccomp_notif_resp { id, val: 0, error: 0, flags };
        if let Some(listener) = &self.listener {
            // SAFETY: the kernel only reads the struct.
            unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer) };
        }
    }
}

/// One block of instructions for each call. It leaves alone what plainly changes no file: a write to stdio, and an open
/// that neither creates nor truncates.
fn program() -> Vec<sock_filter> {
    let instruction = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| instruction(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let argument = |place: usize| load(offset_of!(libc::seccomp_data, args) + 8 * place);
    let end = |verdict: u32| instruction(BPF_RET, verdict, 0, 0);
    let (allow, report) = (end(libc::SECCOMP_RET_ALLOW), end(libc::SECCOMP_RET_USER_NOTIF));
    let allow_unless = |test: u32, value: u32| [instruction(BPF_JMP | test, value, 1, 0), allow];

    let mut program = vec![load(offset_of!(libc::seccomp_data, arch))];
    program.extend(allow_unless(BPF_JEQ, ARCHITECTURE.unwrap_or_default()));
    program.push(load(offset_of!(libc::seccomp_data, nr)));
    let mut add = |number: c_long, block: &[sock_filter]| {
        program.push(instruction(BPF_JMP | BPF_JEQ, number as u32, 0, block.len() as u8));
        program.extend(block);
    };
    add(libc::SYS_io_uring_setup, &[end(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32)]);
    for &(number, operation, place) in CALLS {
        let mut block = Vec::new();
        if let Place::Descriptor(descriptor) = place {
            block.push(argument(descriptor));
            block.extend(allow_unless(BPF_JGT, libc::STDERR_FILENO as u32));
        }
        if number == libc::SYS_write {
            block.extend([argument(2), instruction(BPF_JMP | BPF_JEQ, UNREPORTED_SIZE, 0, 1), allow]);
        }
        if operation == Create {
            block.push(argument(place.of_the_flags()));
            block.extend(allow_unless(BPF_JSET, (libc::O_CREAT | libc::O_TRUNC) as u32));
        }
        block.push(report);
        add(number, &block);
    }
    program.push(allow);
    program
}

impl Place {
    fn of_the_flags(self) -> usize {
        match self {
            Self::Descriptor(first) | Self::Path(first) => first + 1,
            Self::PathAt(first) => first + 2,
        }
    }
}

/// What a waiting call would do to which file.
fn change(call: &libc::seccomp_notif) -> Option<(Operation, PathBuf)> {
    let &(_, operation, place) = CALLS.iter().find(|(number, ..)| *number == c_long::from(call.data.nr))?;
    let (thread, arguments) = (PathBuf::from(format!("/proc/{}", call.pid)), call.data.args);
    let descriptor = |place: usize| match arguments[place] as RawFd {
        libc::AT_FDCWD => thread.join("cwd"),
        descriptor => thread.join(format!("fd/{descriptor}")),
    };
    let path = match place {
        Place::Descriptor(place) => {
            // A file without a name is no later life's data.
            fs::metadata(descriptor(place)).ok().filter(|file| file.is_file() && file.nlink() > 0)?;
            fs::read_link(descriptor(place)).ok()?
        }
        Place::Path(place) => path_in(&thread, &thread.join("cwd"), arguments[place])?,
        Place::PathAt(place) => path_in(&thread, &descriptor(place), arguments[place + 1])?,
    };
    let operation = match (operation, fs::metadata(&path)) {
        _ if ["/dev", "/proc", "/sys"].iter().any(|folder| path.starts_with(folder)) => return None,
        (Create, Ok(file)) if file.len() > 0 && arguments[place.of_the_flags()] as i32 & libc::O_TRUNC != 0 => Truncate,
        (Create, Ok(_)) | (Remove, Err(_)) => return None,
        (operation, _) => operation,
    };
    Some((operation, path))
}

/// The path at an address of the thread's, which may be relative to the folder that a link in `/proc` leads to.
fn path_in(thread: &Path, folder: &Path, address: u64) -> Option<PathBuf> {
    let mut bytes = [0; libc::PATH_MAX as usize];
    let length = File::open(thread.join("mem")).ok()?.read_at(&mut bytes, address).ok()?;
    let path = Path::new(OsStr::from_bytes(CStr::from_bytes_until_nul(&bytes[..length]).ok()?.to_bytes()));
    let path = if path.is_absolute() { path.into() } else { fs::read_link(folder).ok()?.join(path) };
    Some(crate::sys::files::resolved(&path))
}
