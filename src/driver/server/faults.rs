//! The faults that take more than one act: an EOF behind unwritten bytes, and the ways in which a host dies.

use super::session::Session;
use super::system::System;
use crate::driver::progress::Progress;
use crate::model::{Abandoned, EventKind, NoticedFirst, PidNamespace, Stream, WATCHDOG_PERIOD};
use crate::sys::{Pid, namespace};

/// Sends EOF after all that was queued. Behind a stalled stdout, that may be only after it resumes.
pub fn close_stdin(session: &mut Session<impl System>) -> Progress {
    if !session.stdin().is_flushed() && session.tree().has_started() {
        session.set_frozen(false)?;
        session.restart_the_grace();
        session.wait(Session::exit_deadline, |session| {
            session.stdin().is_flushed() || session.is_stuck() || session.is_over()
        })?;
        if !session.stdin().is_flushed() && session.is_stuck() {
            session.close_stdin_when_flushed();
            return Ok(());
        }
    }
    if session.stdin().is_open() && session.holding(Stream::Stdout, Session::prepare_fault)? {
        session.close_stdin_now()?;
    }
    Ok(())
}

/// Kills the host and closes its ends of the streams. `first` is which of the two the server can notice first.
pub fn kill_host(session: &mut Session<impl System>, first: NoticedFirst, keep_stderr: bool) -> Progress {
    session.discard_unwritten();
    session.record_fault(EventKind::HostKilled { stderr_closed: !keep_stderr });
    if first == NoticedFirst::Parent {
        kill_and_reap_the_host(session)?;
    }
    session.close_output(Stream::Stdout);
    if !keep_stderr {
        session.close_output(Stream::Stderr);
    }
    session.sever_stdin();
    session.tree().kill_host();
    session.restart_the_grace();
    Ok(())
}

/// Kills the host and leaves every stream open.
pub fn kill_parent(session: &mut Session<impl System>) -> Progress {
    let reused = session.tree().host.filter(|_| session.spec().scenario.pid_namespace == Some(PidNamespace::ReusedPid));
    session.record_fault(EventKind::ParentKilled);
    session.set_leeway(WATCHDOG_PERIOD);
    match reused {
        Some(host) => replace_the_host(session, host),
        None => {
            session.tree().kill_host();
            Ok(())
        }
    }
}

/// The server is frozen meanwhile, so that no watchdog sees the moment in which the pid is free.
fn replace_the_host(session: &mut Session<impl System>, host: Pid) -> Progress {
    session.set_frozen(true)?;
    kill_and_reap_the_host(session)?;
    let reused = namespace::reuse_pid(host);
    session.set_frozen(false)?;
    reused.map_err(|error| Abandoned::Unsupported(format!("could not reuse the host's pid ({error})")))
}

/// A zombie still has its pid and answers `kill(pid, 0)`, which would blind a watchdog.
fn kill_and_reap_the_host(session: &mut Session<impl System>) -> Progress {
    session.tree().kill_host();
    session.wait(Session::exit_deadline, |session| session.tree().host.is_none()).map(drop)
}
