//! The host's ends of a server's stdin, stdout and stderr.

use super::{Pid, Waitable, backend};
use crate::model::{Endpoint, Stdio, Stream};
use crate::sys::activity::ChannelId;
use crate::sys::streams::{ReadEnd, WriteEnd};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{Shutdown, setsockopt, shutdown, sockopt};
use nix::sys::stat::Mode;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixStream;
use std::path::Path;

/// The least that Linux grants. With it, even small replies fill a stalled stdout.
const SMALL_BUFFER: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Pipe,
    Socket,
    File,
}

/// The end of a stream that a child gets.
pub struct ChildEnd(pub(super) OwnedFd);

impl ChildEnd {
    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }
}

pub struct Writer {
    file: File,
    kind: Kind,
    channel: ChannelId,
}

pub struct Reader {
    file: File,
    kind: Kind,
    /// The server shares a file's position, so the reader keeps its own.
    offset: u64,
}

/// A reading and a writing end, both blocking, as a server expects its own to be.
fn channel(stdio: Stdio, endpoint: Endpoint) -> io::Result<(OwnedFd, OwnedFd, Kind)> {
    let file = match (endpoint, stdio) {
        (Endpoint::Host, Stdio::Pipe) => {
            let (read, write) = io::pipe()?;
            return Ok((read.into(), write.into(), Kind::Pipe));
        }
        (Endpoint::Host, Stdio::Socket) => {
            let (read, write) = UnixStream::pair()?;
            return Ok((read.into(), write.into(), Kind::Socket));
        }
        (Endpoint::File, _) => tempfile::tempfile()?,
        (Endpoint::Null, _) => File::options().read(true).write(true).open("/dev/null")?,
    };
    Ok((file.try_clone()?.into(), file.into(), Kind::File))
}

fn set_nonblocking(fd: BorrowedFd) -> io::Result<()> {
    let flags = OFlag::from_bits_retain(fcntl(fd, FcntlArg::F_GETFL)?);
    fcntl(fd, FcntlArg::F_SETFL(flags | OFlag::O_NONBLOCK))?;
    Ok(())
}

#[cfg(target_os = "linux")]
type Request = libc::Ioctl;
#[cfg(target_os = "macos")]
type Request = libc::c_ulong;

#[cfg(target_os = "linux")]
fn free_disk_space(file: &File, up_to: u64) {
    use nix::fcntl::{FallocateFlags, fallocate};
    let punch = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
    let _ = fallocate(file, punch, 0, up_to as libc::off_t);
}

#[cfg(target_os = "macos")]
fn free_disk_space(file: &File, up_to: u64) {
    const WHOLE_BLOCKS: u64 = 64 << 10;
    let fp_length = (up_to - up_to % WHOLE_BLOCKS) as libc::off_t;
    let hole = libc::fpunchhole_t { fp_flags: 0, reserved: 0, fp_offset: 0, fp_length };
    // SAFETY: `hole` outlives the call, which only reads it.
    unsafe { libc::fcntl(file.as_raw_fd(), libc::F_PUNCHHOLE, &raw const hole) };
}

fn queued_bytes(file: &File, request: Request) -> usize {
    let mut count: libc::c_int = 0;
    // SAFETY: both requests that are passed here write one int.
    let status = unsafe { libc::ioctl(file.as_raw_fd(), request, &mut count) };
    if status == 0 { count.max(0) as usize } else { 0 }
}

fn would_block(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}

/// macOS gives ENOTCONN for a socket whose peer is closing at that moment.
fn peer_is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset | io::ErrorKind::NotConnected)
}

fn has_no_reader(file: &File) -> bool {
    poll(&mut [PollFd::new(file.as_fd(), PollFlags::empty())], PollTimeout::ZERO) == Ok(1)
}

pub fn is_named_pipe(kind: std::fs::FileType) -> bool {
    kind.is_fifo()
}

impl WriteEnd for Writer {
    fn open(stdio: Stdio, endpoint: Endpoint) -> io::Result<(Self, ChildEnd)> {
        let (server, host, kind) = channel(stdio, endpoint)?;
        if kind != Kind::File {
            set_nonblocking(host.as_fd())?;
        }
        let server = File::from(server);
        let channel = ChannelId(server.metadata()?.ino());
        Ok((Writer { file: host.into(), kind, channel }, ChildEnd(server.into())))
    }

    fn channel(&self) -> ChannelId {
        self.channel
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<Option<usize>> {
        match self.file.write(bytes) {
            Ok(count) => Ok(Some(count)),
            Err(error) if would_block(&error) => Ok(Some(0)),
            Err(error) if peer_is_gone(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn is_consumed(&self) -> bool {
        match self.kind {
            _ if !backend::sees_reads() || has_no_reader(&self.file) => true,
            Kind::Pipe => queued_bytes(&self.file, libc::FIONREAD) == 0,
            Kind::Socket => queued_bytes(&self.file, libc::TIOCOUTQ) == 0,
            Kind::File => true,
        }
    }

    fn end(mut self) -> io::Result<Option<Self>> {
        match self.kind {
            Kind::Pipe => Ok(None),
            Kind::File => self.file.rewind().map(|()| None),
            Kind::Socket => match shutdown(self.file.as_raw_fd(), Shutdown::Write) {
                Ok(()) | Err(nix::Error::ENOTCONN) => Ok(Some(self)),
                Err(error) => Err(error.into()),
            },
        }
    }

    fn waitable(&self) -> Waitable<'_> {
        Waitable::write(self.file.as_fd())
    }
}

impl ReadEnd for Reader {
    fn open(stdio: Stdio, endpoint: Endpoint, small: bool) -> io::Result<(Self, ChildEnd)> {
        let (host, server, kind) = channel(stdio, endpoint)?;
        match kind {
            #[cfg(target_os = "linux")]
            Kind::Pipe if small && backend::shrinks_pipes() => {
                fcntl(&server, FcntlArg::F_SETPIPE_SZ(SMALL_BUFFER as i32))?;
            }
            Kind::Socket if small => setsockopt(&server, sockopt::SndBuf, &SMALL_BUFFER)?,
            _ => {}
        }
        if kind != Kind::File {
            set_nonblocking(host.as_fd())?;
        }
        Ok((Reader { file: host.into(), kind, offset: 0 }, ChildEnd(server)))
    }

    fn named(path: &Path) -> io::Result<Self> {
        nix::unistd::mkfifo(path, Mode::S_IRUSR | Mode::S_IWUSR)?;
        let file = File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        Ok(Self { file, kind: Kind::Pipe, offset: 0 })
    }

    fn reopen(pid: Pid, output: Stream) -> Option<Self> {
        let path = format!("/proc/{pid}/fd/{}", if output == Stream::Stderr { 2 } else { 1 });
        std::fs::read_link(&path).ok().filter(|target| target.to_string_lossy().starts_with("pipe:"))?;
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
        Some(Self { file, kind: Kind::Pipe, offset: 0 })
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        if self.kind == Kind::File {
            return self.read_file(buffer).map(Some);
        }
        match self.file.read(buffer) {
            Ok(0) => Ok(None),
            Ok(count) => Ok(Some(count)),
            Err(error) if would_block(&error) => Ok(Some(0)),
            Err(error) if peer_is_gone(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn unread_bytes(&self) -> usize {
        match self.kind {
            Kind::File => self.file.metadata().map_or(0, |file| file.len().saturating_sub(self.offset) as usize),
            _ => queued_bytes(&self.file, libc::FIONREAD),
        }
    }

    fn waitable(&self) -> Option<Waitable<'_>> {
        (self.kind != Kind::File).then(|| Waitable::read(self.file.as_fd()))
    }
}

impl Reader {
    fn read_file(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        if count == buffer.len() {
            // Endless output must not fill the disk. Not every file system can do this.
            free_disk_space(&self.file, self.offset);
        }
        Ok(count)
    }
}
