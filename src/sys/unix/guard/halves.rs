//! Forks a guard into its front and its keeper, and carries signals one way and the status the other.

use crate::model::{SignalName, Status};
use crate::sys::guard::{Half, News, Outcome};
use crate::sys::tree::{Reaped, TreeControl};
use crate::sys::unix::reaper::Reaper;
use crate::sys::unix::signal_numbers::{name_of, number_of};
use crate::sys::unix::signals::Signals;
use crate::sys::unix::{Waitable, machine, misbehave, tracker, wait};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::Signal;
use nix::unistd::{ForkResult, fork};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

/// One that the guard was started to ignore, as by `nohup`, stays ignored.
const UNLESS_IGNORED: [Signal; 5] = [Signal::SIGINT, Signal::SIGHUP, Signal::SIGQUIT, Signal::SIGUSR1, Signal::SIGUSR2];
/// A host that signals a whole tree reaches both halves within this time, in either order.
const BROADCAST_SPREAD: Duration = Duration::from_millis(10);
/// The front can be late in passing its copy on.
const BROADCAST_MEMORY: Duration = Duration::from_millis(200);
/// A front that has been stopped does not answer.
const LONGEST_CATCH_UP: Duration = Duration::from_millis(200);

/// The front sends the number of a signal, or `CAUGHT_UP`. The keeper sends two bytes, of which the first is one of
/// the others.
const CAUGHT_UP: u8 = 0;
const CATCH_UP: u8 = 0;
const EXIT_WITH: u8 = 1;
const DIE_BY: u8 = 2;
/// Added to either, if the keeper is about to exit and the front should reap it.
const IS_LAST: u8 = 4;

pub struct Front {
    pub tree: Reaper,
    keeper: nix::unistd::Pid,
    link: UnixStream,
}

pub struct Keeper {
    pub tree: Reaper,
    link: UnixStream,
    heard: std::cell::RefCell<Heard>,
}

#[derive(Default)]
struct Heard {
    news: Vec<News>,
    /// The last signal that came to the keeper itself.
    direct: Option<(SignalName, Instant)>,
    is_front_gone: bool,
}

pub fn ends_a_process(signal: SignalName) -> bool {
    !matches!(signal, SignalName::Usr1 | SignalName::Usr2)
}

/// Only for a single-threaded process. It returns in both halves.
pub fn split() -> io::Result<Half> {
    let wanted = UNLESS_IGNORED.into_iter().filter(|signal| !machine::is_ignored(*signal as i32));
    let watched: Vec<Signal> = wanted.chain([Signal::SIGTERM, Signal::SIGCHLD]).collect();
    let tree = Reaper::with(Signals::watch_for(&watched)?)?;
    let (front_end, keeper_end) = UnixStream::pair()?;
    // SAFETY: the caller is single-threaded, so the child may do anything.
    if let ForkResult::Parent { child } = unsafe { fork() }? {
        tracker::with(|tracker| tracker.session = child.as_raw());
        return Ok(Half::Front(Front { tree, keeper: child, link: front_end }));
    }
    // A session of its own is out of reach of a kill of the front's group, and of the terminal.
    nix::unistd::setsid()?;
    // Under another name, it also outlives a kill of every process that is called halfclose.
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_name(c"guard-keeper")?;
    let tree = Reaper::with(Signals::watch_for(&watched)?)?;
    keeper_end.set_nonblocking(true)?;
    Ok(Half::Keeper(Keeper { tree, link: keeper_end, heard: Default::default() }))
}

impl Front {
    /// Passes signals to the keeper until that has a status, or has died.
    pub fn attend(&self) -> io::Result<Outcome> {
        let sources = [self.link.as_fd(), self.tree.signals.fd()].map(|fd| Some(Waitable::read(fd)));
        loop {
            let has_word = wait::for_any(&sources, wait::FOR_EVER)?[0];
            while let Some(number) = self.tree.signals.take()? {
                match number {
                    libc::SIGCHLD => while matches!(self.tree.reap(), Reaped::Child(..)) {},
                    _ => self.tell(number as u8),
                }
            }
            let mut word = [0; 2];
            match has_word.then(|| (&self.link).read_exact(&mut word)) {
                None => {}
                Some(Err(_)) => return Ok(Outcome::KeeperDied),
                Some(Ok(())) if word[0] == CATCH_UP => self.tell(CAUGHT_UP),
                Some(Ok(())) => return Ok(Outcome::EndAs(self.accept(word))),
            }
        }
    }

    /// A keeper that has died shows in the next read.
    fn tell(&self, byte: u8) {
        let _ = (&self.link).write_all(&[byte]);
    }

    fn accept(&self, [kind, number]: [u8; 2]) -> Status {
        if kind & IS_LAST != 0 {
            let _ = nix::sys::wait::waitpid(self.keeper, None);
        }
        if kind & DIE_BY == 0 { Status::Code(number.into()) } else { Status::Signal(name_of(number.into())) }
    }
}

impl Keeper {
    /// Ready when there may be news, or a process has ended.
    pub fn waitables(&self) -> [Option<Waitable<'_>>; 2] {
        let link = (!self.heard.borrow().is_front_gone).then(|| Waitable::read(self.link.as_fd()));
        [link, Some(Waitable::read(self.tree.signals.fd()))]
    }

    pub fn news(&self) -> io::Result<Vec<News>> {
        self.listen()?;
        Ok(std::mem::take(&mut self.heard.borrow_mut().news))
    }

    /// Like [`Self::news`], but sure to have every signal that was sent before now.
    ///
    /// EOF comes straight to the keeper, and would overtake a signal that the host sent just before it.
    pub fn all_news(&self) -> io::Result<Vec<News>> {
        let began = Instant::now();
        if (&self.link).write_all(&[CATCH_UP, 0]).is_ok() {
            while !self.listen()? && began.elapsed() < LONGEST_CATCH_UP {
                wait::for_any(&self.waitables(), LONGEST_CATCH_UP.saturating_sub(began.elapsed()))?;
            }
        }
        self.news()
    }

    /// Lets the front end with this status. With `is_last`, this process must exit next.
    pub fn release_the_front(&self, status: Status, is_last: bool) {
        let [kind, number] = match status {
            Status::Code(code) => [EXIT_WITH, code as u8],
            Status::Signal(signal) => [DIE_BY, number_of(signal) as u8],
            Status::Unknown => [EXIT_WITH, 0],
        };
        // A front that was killed needs no status.
        let _ = (&self.link).write_all(&[kind | if is_last { IS_LAST } else { 0 }, number]);
    }

    /// Says whether the front has caught up, or gone.
    fn listen(&self) -> io::Result<bool> {
        let (mut heard, mut caught_up, mut byte) = (self.heard.borrow_mut(), false, [0]);
        self.take_direct_signals(&mut heard)?;
        while !heard.is_front_gone {
            match (&self.link).read_exact(&mut byte) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(_) => {
                    heard.is_front_gone = true;
                    heard.news.push(News::FrontKilled);
                }
                Ok(()) if byte == [CAUGHT_UP] => caught_up = true,
                Ok(()) => self.take_passed_signal(name_of(byte[0].into()), &mut heard)?,
            }
        }
        Ok(caught_up || heard.is_front_gone)
    }

    /// A server that has had a signal from the host must not get it twice: many take a second as "skip the cleanup".
    fn take_passed_signal(&self, signal: SignalName, heard: &mut Heard) -> io::Result<()> {
        std::thread::sleep(BROADCAST_SPREAD);
        self.take_direct_signals(heard)?;
        if heard.direct.take_if(|(direct, at)| *direct == signal && at.elapsed() < BROADCAST_MEMORY).is_none() {
            heard.news.push(News::Signal(signal));
        }
        Ok(())
    }

    fn take_direct_signals(&self, heard: &mut Heard) -> io::Result<()> {
        while let Some(number) = self.tree.signals.take()? {
            if number != libc::SIGCHLD {
                heard.direct = Some((name_of(number), Instant::now()));
                heard.news.push(News::Broadcast(name_of(number)));
            }
        }
        Ok(())
    }
}

/// Ends this process as the server ended.
pub fn end_as(status: Status) -> ! {
    match status {
        Status::Signal(signal) => {
            // A core dump of ours would only hide the server's.
            let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
            #[cfg(target_os = "linux")]
            let _ = nix::sys::prctl::set_dumpable(false);
            misbehave::die_by(signal)
        }
        Status::Code(code) => std::process::exit(code),
        Status::Unknown => std::process::exit(0),
    }
}
