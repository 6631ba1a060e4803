//! Takes the steps of a scenario, and applies its faults.

use super::listener::Output;
use super::plan::{Notice, Purpose};
use super::trial::{Progress, Trial};
use super::warden::tell;
use crate::model::{Endpoint, EventKind, Fault, NoticedFirst, Pause, Step, Stream, WATCHDOG_PERIOD, When};
use crate::sys::backend;
use std::time::{Duration, Instant};

/// Stands in for the exit time of a server that did not exit in its control run.
const USUAL_EXIT: Duration = Duration::from_millis(100);

impl Trial<'_> {
    pub fn take_steps(&mut self) -> Progress {
        let steps = &self.plan.scenario.steps;
        if !steps.contains(&Step::Start {}) {
            self.start()?;
        }
        for (index, step) in steps.iter().enumerate() {
            if self.is_over() || self.silenced {
                break;
            }
            let next = steps[index..].iter().find(|step| !step.only_writes());
            // The kernel sends SIGHUP to a stopped group whose parent dies, unless its session adopts it.
            let may_freeze = |step: &Step| backend::adopts_orphans() || step.fault() != Some(Fault::HostDeath);
            self.set_frozen(next.is_some_and(|next| next.when() == When::Queued && may_freeze(next)))?;
            self.reach(step.when())?;
            self.take(*step)?;
        }
        self.set_frozen(false)
    }

    /// Nothing is left to talk to, or the server has left without any reason.
    pub fn is_over(&self) -> bool {
        self.family.empty || (self.family.started && self.family.server.is_none() && !self.faulted)
    }

    fn take(&mut self, step: Step) -> Progress {
        match step {
            Step::Start {} => self.start()?,
            Step::Handshake { mode } => self.shake_hands(mode)?,
            Step::Request { kind, count, id, write } => self.send_requests(kind, count, id, write)?,
            Step::Notify {} => self.send_a_notification(),
            Step::Cancel { .. } => self.cancel_from(0),
            Step::Shutdown {} => self.send_shutdown(),
            Step::Exit {} => self.request_exit()?,
            Step::Close { stream: Stream::Stdin, .. } => self.close_stdin()?,
            Step::Close { stream, when } => {
                if self.prepare_fault(when)? {
                    self.close_output(stream);
                    self.record_fault(EventKind::Closed(stream));
                }
            }
            Step::Stall { stream } => self.set_stalled(stream, true),
            Step::Resume { stream } => self.set_stalled(stream, false),
            Step::Signal { signal, to, when } => {
                self.await_delivery(signal)?;
                if self.prepare_fault(when)? && self.family.signal(to, signal.name()) {
                    self.record_fault(EventKind::Signalled { signal, to });
                }
            }
            Step::KillHost { first, keep_stderr, when } => {
                if self.prepare_fault(when)? {
                    self.kill_host(first, keep_stderr)?;
                }
            }
            Step::KillParent {} => {
                if self.prepare_fault(When::Now)? {
                    self.record_fault(EventKind::ParentKilled);
                    self.family.kill_host();
                    self.leeway = WATCHDOG_PERIOD;
                }
            }
            Step::Escalate { after, signal, to, watch } => self.escalate(self.length_of(after), signal, to, watch)?,
            Step::Await { .. } => {}
            Step::Wait { pause } => self.pause(pause)?,
        }
        if step.writes() {
            self.outbox.flush(&mut self.recorder)?;
            self.clock.quiet = Duration::ZERO;
        }
        Ok(())
    }

    fn start(&mut self) -> Progress {
        if self.plan.scenario.stdin != Endpoint::Host {
            self.close_stdin_now()?;
        }
        let Some(stdio) = self.server_ends.take() else { return Ok(()) };
        let with_host = self.plan.scenario.steps.iter().any(|step| step.fault() == Some(Fault::HostDeath));
        let pid = self.family.start(&self.plan.launch, stdio, with_host)?;
        if let Some(host) = self.family.host {
            self.conversation.client.pid = host;
        }
        self.recorder.record(EventKind::Started { pid });
        Ok(())
    }

    /// Records what happened before a fault as before it. Says whether there is still a server for it.
    pub fn prepare_fault(&mut self, when: When) -> Progress<bool> {
        match when {
            When::Replying => self.prepare_fault_with_stdout_unread(),
            _ => self.catch_up().map(|()| !self.is_over()),
        }
    }

    fn prepare_fault_with_stdout_unread(&mut self) -> Progress<bool> {
        let stalled = std::mem::replace(&mut self.stdout.output.stalled, true);
        let prepared = self.prepare_fault(When::Now);
        self.stdout.output.stalled = stalled;
        prepared
    }

    pub fn record_fault(&mut self, event: EventKind) {
        let ends = event.fault().is_some_and(|fault| fault.ends_the_server());
        if !self.faulted && self.plan.purpose != Purpose::Trial {
            self.survey();
        }
        self.recorder.record(event);
        self.recorder.make_room();
        self.note_fault(ends);
    }

    pub fn note_fault(&mut self, ends_the_server: bool) {
        self.faulted = true;
        self.clock.quiet = Duration::ZERO;
        if ends_the_server {
            self.ended = true;
            self.restart_the_grace();
        }
    }

    /// The clock may lag by one sampling period, which is not to be taken from the grace.
    pub fn restart_the_grace(&mut self) {
        self.anchor = self.clock.charged + self.unsampled();
        self.clock.forget_the_load();
    }

    /// EOF follows all that was written. Behind a stalled stdout that may be only after it resumes.
    pub fn close_stdin(&mut self) -> Progress {
        if !self.outbox.is_flushed() && self.family.started {
            self.set_frozen(false)?;
            self.restart_the_grace();
            self.wait(Self::deadline, |trial| trial.outbox.is_flushed() || trial.is_stuck() || trial.is_over())?;
            self.closing = !self.outbox.is_flushed() && self.is_stuck();
        }
        if !self.closing && self.outbox.is_open() && self.prepare_fault_with_stdout_unread()? {
            self.close_stdin_now()?;
        }
        Ok(())
    }

    pub fn close_stdin_now(&mut self) -> Progress {
        self.closing = false;
        if self.outbox.is_open() {
            self.outbox.discard(&mut self.recorder);
            self.record_fault(EventKind::Closed(Stream::Stdin));
            self.outbox.end(&mut self.recorder)?;
        }
        Ok(())
    }

    fn close_output(&mut self, stream: Stream) {
        match stream {
            Stream::Stderr => self.stderr.close(&mut self.recorder),
            _ => self.stdout.close(&mut self.recorder),
        }
        self.output(stream).stalled = false;
    }

    fn output(&mut self, stream: Stream) -> &mut Output {
        if stream == Stream::Stderr { &mut self.stderr.output } else { &mut self.stdout.output }
    }

    pub fn set_stalled(&mut self, stream: Stream, stalled: bool) {
        if std::mem::replace(&mut self.output(stream).stalled, stalled) != stalled {
            self.recorder.record(if stalled { EventKind::Stalled(stream) } else { EventKind::Resumed(stream) });
            self.restart_the_grace();
            self.clock.quiet = Duration::ZERO;
        }
    }

    fn kill_host(&mut self, first: NoticedFirst, keep_stderr: bool) -> Progress {
        self.outbox.discard(&mut self.recorder);
        self.record_fault(EventKind::HostKilled { stderr_closed: !keep_stderr });
        if first == NoticedFirst::Parent {
            self.family.kill_host();
            // A zombie still answers `kill(pid, 0)`, which would blind a watchdog.
            self.wait(Self::deadline, |trial| trial.family.host.is_none())?;
        }
        self.close_output(Stream::Stdout);
        if !keep_stderr {
            self.close_output(Stream::Stderr);
        }
        self.closing = false;
        self.outbox.sever(&mut self.recorder);
        self.family.kill_host();
        self.restart_the_grace();
        Ok(())
    }

    fn length_of(&self, pause: Pause) -> Duration {
        let baseline = &self.plan.baseline;
        match pause {
            Pause::Fixed(length) => length,
            Pause::PercentOfExit(percent) => baseline.exit.unwrap_or(USUAL_EXIT) * percent.into() / 100,
            Pause::PercentOfService(percent) => {
                let kinds = self.conversation.open.iter().filter_map(|open| open.kind);
                kinds.map(|kind| baseline.service_time(kind)).max().unwrap_or_default() * percent.into() / 100
            }
        }
    }

    fn pause(&mut self, pause: Pause) -> Progress {
        let length = self.length_of(pause);
        if self.plan.purpose != Purpose::Trial {
            tell(&Notice::Paused);
        } else if length > self.plan.baseline.startup {
            self.release_the_cpu();
        }
        let began = Instant::now();
        while let Some(left) = length.checked_sub(began.elapsed()) {
            let overdue = self.ended && !self.is_stalled() && self.clock.charged >= self.deadline();
            if overdue || self.is_over() || std::mem::take(&mut self.woken) {
                break;
            }
            self.pump(left)?;
        }
        Ok(())
    }
}
