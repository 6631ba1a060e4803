//! A mark that every descendant of a server inherits, by which the keeper knows an orphan for the server's.
//!
//! The keeper is no ancestor of the server, so it adopts nothing. On Linux the mark is an enormous value of the limit
//! on file locks, which the kernel stopped enforcing in 2.4.25. Unlike a variable, it survives a cleared environment
//! and a changed process title. Elsewhere it is a variable.

use crate::sys::unix::listing::{self, LiveProcess};
#[cfg(target_os = "linux")]
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit, rlim_t, setrlimit};
use std::process::Command;

const VARIABLE: &str = "HALFCLOSE_GUARD";

pub enum Mark {
    #[cfg(target_os = "linux")]
    Limit(rlim_t),
    Variable(String),
}

impl Mark {
    /// One that no other server has.
    pub fn of(leader: &LiveProcess) -> Self {
        #[cfg(target_os = "linux")]
        if !crate::sys::backend::chosen().portable
            && getrlimit(Resource::RLIMIT_LOCKS).is_ok_and(|(_, hard)| hard == RLIM_INFINITY)
            // A pid has at most 22 bits.
            && let Ok(value) = rlim_t::try_from(1 << 62 | u128::from(leader.started) << 22 | leader.pid as u128)
        {
            return Self::Limit(value);
        }
        Self::Variable(format!("{}-{}", leader.pid, leader.started))
    }

    /// For a command that this process is about to become.
    pub fn put_on(&self, command: &mut Command) {
        match self {
            // Without it, the guard can only end less.
            #[cfg(target_os = "linux")]
            Self::Limit(value) => drop(setrlimit(Resource::RLIMIT_LOCKS, *value, RLIM_INFINITY)),
            Self::Variable(value) => drop(command.env(VARIABLE, value)),
        }
    }

    /// Whether one system call shows the process to be a stranger, which keeps a look at all of them cheap.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub fn rules_out(&self, pid: crate::sys::Pid) -> bool {
        match self {
            #[cfg(target_os = "linux")]
            Self::Limit(value) => match lock_limit(pid) {
                Ok(limit) => limit != *value,
                Err(error) => error != nix::Error::ESRCH,
            },
            Self::Variable(_) => false,
        }
    }

    pub fn is_on(&self, process: &LiveProcess) -> bool {
        match self {
            #[cfg(target_os = "linux")]
            Self::Limit(value) => lock_limit(process.pid) == Ok(*value),
            Self::Variable(value) => {
                let pair = format!("{VARIABLE}={value}");
                listing::environment(process.pid).split(|byte| *byte == 0).any(|it| it == pair.as_bytes())
            }
        }
    }
}

/// Whether a process bears the mark of any guard.
pub fn is_guarded(pid: crate::sys::Pid) -> bool {
    #[cfg(target_os = "linux")]
    if lock_limit(pid).is_ok_and(|limit| u128::from(limit) >> 62 == 1) {
        return true;
    }
    let start = format!("{VARIABLE}=");
    listing::environment(pid).split(|byte| *byte == 0).any(|pair| pair.starts_with(start.as_bytes()))
}

#[cfg(target_os = "linux")]
fn lock_limit(pid: crate::sys::Pid) -> nix::Result<rlim_t> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: with no new limit, the call only fills in `limit`.
    nix::Error::result(unsafe { libc::prlimit(pid, libc::RLIMIT_LOCKS, std::ptr::null(), &mut limit) })?;
    Ok(limit.rlim_cur)
}
