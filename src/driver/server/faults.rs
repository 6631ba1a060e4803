//! What the host can do to a server: close or stall its streams, signal it, freeze it, and die.

use super::phase::Phase;
use super::session::Session;
use crate::driver::Progress;
use crate::driver::output::{Mode, Output};
use crate::driver::plan::Notice;
use crate::model::{Abandoned, EventKind, NoticedFirst, PidNamespace, Stream, WATCHDOG_PERIOD};
use crate::sys::{Pid, namespace};
use std::time::{Duration, Instant};

const FREEZE_LIMIT: Duration = Duration::from_secs(2);

impl Session<'_, '_> {
    /// Records all that has happened so far. Says whether there is still a server to apply a fault to.
    pub fn prepare_fault(&mut self) -> Progress<bool> {
        if self.plan.watches_scratch && self.phase == Phase::Serving {
            self.before_the_fault = self.folders.snapshot();
        }
        self.catch_up().map(|()| !self.is_over())
    }

    /// Does `work` without reading stdout, so that a reply which has begun stays unread.
    pub fn holding_stdout<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let mode = self.stdout.output.mode;
        self.stdout.output.mode = if mode == Mode::Read { Mode::Held } else { mode };
        let result = work(self);
        self.stdout.output.mode = mode;
        result
    }

    pub fn record_fault(&mut self, event: EventKind) {
        let phase = event.fault().map_or(self.phase, Phase::after);
        self.enter(phase);
        self.recorder.record(event);
        self.recorder.make_room();
    }

    /// Moves to the phase that a fault brings about. A control run surveys the tree just before its first.
    pub fn enter(&mut self, phase: Phase) {
        if self.phase == Phase::Serving && self.is_control_run() {
            self.survey();
        }
        self.phase.advance(phase);
        self.tree.clock.quiet = Duration::ZERO;
        if phase.is_ending() {
            self.restart_the_grace();
        }
    }

    pub fn restart_the_grace(&mut self) {
        self.anchor = self.charged_at_most();
        self.tree.clock.forget_the_load();
    }

    /// Sends EOF after all that was queued. Behind a stalled stdout, that may be only after it resumes.
    pub fn close_stdin(&mut self) -> Progress {
        if !self.stdin.is_flushed() && self.tree.has_started() {
            self.set_frozen(false)?;
            self.restart_the_grace();
            self.wait(Self::exit_deadline, |session| {
                session.stdin.is_flushed() || session.is_stuck() || session.is_over()
            })?;
            if !self.stdin.is_flushed() && self.is_stuck() {
                self.stdin.close_when_flushed();
                return Ok(());
            }
        }
        if self.stdin.is_open() && self.holding_stdout(Self::prepare_fault)? {
            self.close_stdin_now()?;
        }
        Ok(())
    }

    pub fn close_stdin_now(&mut self) -> Progress {
        if self.stdin.is_open() {
            self.stdin.discard(&mut self.recorder);
            self.record_fault(EventKind::Closed(Stream::Stdin));
            self.stdin.end(&mut self.recorder)?;
        }
        Ok(())
    }

    pub fn close_output(&mut self, stream: Stream) {
        match stream {
            Stream::Stderr => self.stderr.close(&mut self.recorder),
            _ => self.stdout.close(&mut self.recorder),
        }
        self.output(stream).mode = Mode::Closed;
    }

    pub fn output(&mut self, stream: Stream) -> &mut Output {
        if stream == Stream::Stderr { &mut self.stderr.output } else { &mut self.stdout.output }
    }

    pub fn set_stalled(&mut self, stream: Stream, stalled: bool) {
        let (from, to, event) = match stalled {
            true => (Mode::Read, Mode::Stalled, EventKind::Stalled(stream)),
            false => (Mode::Stalled, Mode::Read, EventKind::Resumed(stream)),
        };
        if self.output(stream).mode == from {
            self.output(stream).mode = to;
            self.recorder.record(event);
            self.restart_the_grace();
            self.tree.clock.quiet = Duration::ZERO;
        }
    }

    pub fn set_frozen(&mut self, frozen: bool) -> Progress {
        if frozen != self.tree.is_frozen() {
            self.tree.set_frozen(frozen);
            let began = Instant::now();
            while self.tree.is_frozen() && !self.tree.is_still() && began.elapsed() < FREEZE_LIMIT {
                self.pump(began.elapsed() / 4)?;
            }
        }
        Ok(())
    }

    pub fn kill_host(&mut self, first: NoticedFirst, keep_stderr: bool) -> Progress {
        self.stdin.discard(&mut self.recorder);
        self.record_fault(EventKind::HostKilled { stderr_closed: !keep_stderr });
        if first == NoticedFirst::Parent {
            self.tree.kill_host();
            // A zombie still answers `kill(pid, 0)`, which would blind a watchdog.
            self.wait(Self::exit_deadline, |session| session.tree.host.is_none())?;
        }
        self.close_output(Stream::Stdout);
        if !keep_stderr {
            self.close_output(Stream::Stderr);
        }
        self.stdin.sever(&mut self.recorder);
        self.tree.kill_host();
        self.restart_the_grace();
        Ok(())
    }

    /// Keeps serving while the checker runs a second copy. The wait outlasts this one, whose folder the second uses.
    pub fn await_second_copy(&mut self) -> Progress {
        self.record_fault(EventKind::SecondCopyStarted);
        self.lifeline.tell(Notice::Paused { scratch: self.folders.scratch.clone() });
        self.pump_for(Duration::MAX, |session| session.lifeline.take_wakeup())
    }

    /// Kills the host and leaves every stream open.
    pub fn kill_parent(&mut self) -> Progress {
        let reused = self.tree.host.filter(|_| self.plan.scenario.pid_namespace == Some(PidNamespace::ReusedPid));
        self.record_fault(EventKind::ParentKilled);
        self.leeway = WATCHDOG_PERIOD;
        match reused {
            Some(host) => self.replace_the_host(host),
            None => {
                self.tree.kill_host();
                Ok(())
            }
        }
    }

    /// The server is frozen meanwhile, so that no watchdog sees the moment in which the pid is free.
    fn replace_the_host(&mut self, host: Pid) -> Progress {
        self.set_frozen(true)?;
        self.tree.kill_host();
        self.wait(Self::exit_deadline, |session| session.tree.host.is_none())?;
        let reused = namespace::reuse_pid(host);
        self.set_frozen(false)?;
        reused.map_err(|error| Abandoned::Unsupported(format!("could not reuse the host's pid ({error})")))
    }
}
