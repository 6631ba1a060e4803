//! One cell from the client's spawn to the sweep.

use super::cast::Cast;
use super::stage::Stage;
use super::{ClientNotice, ClientPlan};
use crate::driver::clock::Clock;
use crate::driver::family::Family;
use crate::driver::listener::Stderr as Log;
use crate::driver::recorder::Recorder;
use crate::driver::warden::tell;
use crate::model::*;
use crate::sys::reaper::Reaper;
use crate::sys::wait::{self, Interest};
use crate::sys::{lineage, stdio};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

const SAMPLE_PERIOD: Duration = Duration::from_millis(15);
/// Dozens of cells may sit out their deadline together.
const SLEEPY_SAMPLE_PERIOD: Duration = Duration::from_millis(100);
const IDLE_AFTER: Duration = Duration::from_millis(30);
const MOST_EVENTS: usize = 2000;

/// Why a cell cannot be judged.
struct Stopped(String);

impl<T: Into<Abandoned>> From<T> for Stopped {
    fn from(why: T) -> Self {
        Self(why.into().to_string())
    }
}

pub struct ClientTrial<'a> {
    plan: &'a ClientPlan,
    stage: Stage,
    cast: Cast,
    family: Family<'a>,
    clock: Clock,
    /// Keeps the time, and the stack traces in the client's output.
    recorder: Recorder<'a>,
    events: Vec<(Duration, Observation)>,
    outputs: [Log; 2],
    client_ends: Option<[OwnedFd; 3]>,
    /// Of the command, which may be a launcher that leaves before the client.
    status: Option<Status>,
    /// The charged times at which the ending began, and at which the client had gone.
    anchor: Duration,
    gone_at: Option<Duration>,
    /// The server in use has had EOF or a signal, or has gone.
    is_closing: bool,
    footprint: Footprint,
    told_idle: bool,
    sampled: Instant,
}

impl<'a> ClientTrial<'a> {
    pub fn new(plan: &'a ClientPlan, reaper: &'a Reaper) -> io::Result<Self> {
        let (_, stdin) = stdio::input(Stdio::Pipe, Endpoint::Null)?;
        let (out_reader, stdout) = stdio::output(Stdio::Pipe, Endpoint::Host, false)?;
        let (err_reader, stderr) = stdio::output(Stdio::Pipe, Endpoint::Host, false)?;
        Ok(Self {
            plan,
            stage: Stage::build(plan, wall_clock_cap(plan))?,
            cast: Cast::default(),
            family: Family::new(reaper),
            clock: Clock::default(),
            recorder: Recorder::new(&plan.redactor),
            events: Vec::new(),
            outputs: [Log::new(out_reader), Log::new(err_reader)],
            client_ends: Some([stdin, stdout, stderr]),
            status: None,
            anchor: Duration::ZERO,
            gone_at: None,
            is_closing: false,
            footprint: Footprint::default(),
            told_idle: false,
            sampled: Instant::now(),
        })
    }

    pub fn run(mut self) -> ClientHistory {
        let watched = self.connect().and_then(|()| self.end_the_client()).and_then(|()| self.see_it_out());
        let swept = self.family.reaper.sweep().map_err(Stopped::from);
        if let Err(Stopped(why)) = watched.and(swept) {
            self.record(Observation::Abandoned(self.plan.redactor.redact(&why)));
        }
        let [stdout, stderr] = self.outputs.map(|mut log| {
            log.close(&mut self.recorder);
            self.plan.redactor.redact(&log.output.into_text())
        });
        let recorded = self.recorder.into_events();
        self.events
            .extend(select!(recorded, (at, EventKind::Traced(trace)) => (at, Observation::Traced(trace.clone()))));
        self.events.sort_by_key(|(at, _)| *at);
        ClientHistory { events: self.events, stdout, stderr, footprint: self.footprint }
    }

    fn connect(&mut self) -> Result<(), Stopped> {
        let ends = self.client_ends.take().expect("a client starts once");
        self.family.start(&self.stage.fill_in(&self.plan.launch), ends, false)?;
        while self.cast.in_use.is_none() {
            let wanted = match self.cast.was_spawned {
                true => "make a request beyond the handshake, such as tools/list",
                false => "spawn the server",
            };
            match self.status.filter(|_| self.gone_at.is_some()) {
                Some(status) => return Err(Stopped(format!("the client stopped ({status}) and did not {wanted}"))),
                None if self.clock.charged >= self.plan.startup_timeout => {
                    let limit = seconds(self.plan.startup_timeout);
                    return Err(Stopped(format!("the client did not {wanted} within {limit} (--startup-timeout)")));
                }
                None => self.pump()?,
            }
        }
        self.footprint = self.family.footprint();
        Ok(())
    }

    fn end_the_client(&mut self) -> Result<(), Stopped> {
        let ending = self.plan.cell.ending;
        let Some(signal) = ending.signal() else { return Ok(()) };
        let is_sent = match self.cast.client {
            _ if self.is_closing => false,
            _ if ending == Ending::Sigint => self.family.signal(Target::Group, signal),
            // A signal to its launcher would show how that behaves, and not the client.
            Some(client) if Some(client) != self.family.server => {
                lineage::signal_descendant(client, signal).map(|()| true)?
            }
            _ => self.family.signal(Target::Pid, signal),
        };
        if is_sent {
            self.record(Observation::SignalledClient(signal));
        }
        self.anchor = self.clock.charged;
        Ok(())
    }

    fn see_it_out(&mut self) -> Result<(), Stopped> {
        let Cell { server, ending, .. } = self.plan.cell;
        let grace = self.plan.grace + if server == Manner::Slow { SLOW_EXIT } else { Duration::ZERO };
        let (mut is_grace_over, mut is_overdue) = (false, false);
        loop {
            let has_gone = self.gone_at.is_some();
            let is_left_behind = !self.cast.played.is_empty();
            if is_left_behind && !is_grace_over && self.gone_at.is_some_and(|at| self.clock.charged >= at + grace) {
                is_grace_over = true;
                self.record(Observation::GraceOver);
            }
            let output_open = self.outputs.iter().any(|log| log.output.is_read());
            let is_owed = !has_gone
                || (ending.is_orderly() && output_open)
                || (ending == Ending::Close && !self.cast.spawned.is_empty());
            if is_owed && !is_overdue && self.clock.charged >= self.anchor + self.plan.deadline {
                if ending == Ending::Close && !self.is_closing && !has_gone {
                    let limit = seconds(self.plan.deadline);
                    return Err(Stopped(format!(
                        "the client did not close within {limit} of its request; it has to close and exit by itself"
                    )));
                }
                is_overdue = true;
                self.record(Observation::Overdue { output_open });
            }
            if (!is_owed || is_overdue) && (!has_gone || !is_left_behind || is_grace_over) {
                return Ok(());
            }
            self.pump()?;
        }
    }

    /// Waits until something happens or a sample is due, and deals with it.
    fn pump(&mut self) -> Result<(), Stopped> {
        let period = if self.clock.quiet > 2 * SLEEPY_SAMPLE_PERIOD { SLEEPY_SAMPLE_PERIOD } else { SAMPLE_PERIOD };
        let lifeline = io::stdin();
        let [stdout, stderr] = self.outputs.each_ref().map(|log| log.output.pollable());
        let watched =
            [Some(lifeline.as_fd()), Some(self.family.reaper.fd()), Some(self.stage.pollable()), stdout, stderr];
        let [checker, signalled, ..] =
            wait::for_any(watched.map(|fd| fd.map(Interest::Read)), period.saturating_sub(self.sampled.elapsed()))?;
        if checker || (signalled && self.family.reaper.take_stop_request()?) {
            return Err(Abandoned::Interrupted.into());
        }
        if self.recorder.now() > wall_clock_cap(self.plan) {
            return Err(starved());
        }
        if self.events.len() > MOST_EVENTS {
            return Err(Stopped("the client keeps spawning or signalling servers without end".into()));
        }
        if self.sampled.elapsed() >= period {
            self.sample();
        }
        self.catch_up()
    }

    fn sample(&mut self) {
        self.family.look();
        let interval = std::mem::replace(&mut self.sampled, Instant::now()).elapsed();
        self.clock.advance(interval, self.family.threads());
        if !self.told_idle && self.cast.in_use.is_some() && self.clock.quiet >= IDLE_AFTER {
            self.told_idle = true;
            tell(&ClientNotice::Idle);
        }
    }

    /// Looks for exits first, so that all that a process told or wrote is on record before its exit.
    fn catch_up(&mut self) -> Result<(), Stopped> {
        self.status = self.family.reap().or(self.status);
        let client_left = !self.cast.client.is_some_and(lineage::is_running);
        let departed = self.cast.departed();
        for (who, action) in self.stage.hear()? {
            self.hear(who, action)?;
        }
        for log in &mut self.outputs {
            log.read(&mut self.recorder)?;
        }
        for pid in departed {
            self.cast.forget(pid);
            self.record(Observation::Gone { pid });
            if self.cast.in_use.is_some_and(|server| server.spawn == pid || server.pid == pid) {
                self.begin_closing();
            }
        }
        if let Some(status) = self.status.filter(|_| client_left && self.gone_at.is_none()) {
            self.sample();
            self.gone_at = Some(self.clock.charged);
            self.record(Observation::Exited { status, after: self.clock.charged.saturating_sub(self.anchor) });
        }
        Ok(())
    }

    fn hear(&mut self, who: Played, mut action: Action) -> Result<(), Stopped> {
        let was_asked = self.cast.in_use.is_some();
        self.cast.learn(who, &action);
        match &mut action {
            Action::Expired => return Err(starved()),
            Action::Asked { method, .. } => {
                *method = self.recorder.quote(method);
                // A client may use several servers in turn, but it has only one signal or error to answer for.
                if self.plan.cell.ending == Ending::Close || !was_asked {
                    (self.anchor, self.is_closing) = (self.clock.charged, false);
                }
            }
            Action::Greeted { name, version, revision } => {
                name.iter_mut().chain(version).chain([revision]).for_each(|text| *text = self.recorder.quote(text));
            }
            Action::SawEof | Action::Signalled(_)
                if self.cast.in_use.is_some_and(|server| server.spawn == who.spawn) =>
            {
                self.begin_closing();
            }
            _ => {}
        }
        self.record(Observation::Played(who, action));
        Ok(())
    }

    fn begin_closing(&mut self) {
        if !std::mem::replace(&mut self.is_closing, true) && self.plan.cell.ending == Ending::Close {
            self.anchor = self.clock.charged;
        }
    }

    fn record(&mut self, seen: Observation) {
        self.events.push((self.recorder.now(), seen));
    }
}

fn wall_clock_cap(plan: &ClientPlan) -> Duration {
    (plan.startup_timeout + plan.deadline + plan.grace) * 4 + Duration::from_secs(10)
}

fn starved() -> Stopped {
    Stopped("the client was stopped or got too little CPU time to be judged".into())
}
