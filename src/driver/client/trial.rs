//! One cell from the client's spawn to the sweep.

use super::plan::ClientPlan;
use super::played::PlayedProcesses;
use super::stub::Stub;
use crate::driver::lifeline::Lifeline;
use crate::driver::output::Stderr as Log;
use crate::driver::process_tree::ProcessTree;
use crate::driver::recorder::Recorder;
use crate::driver::spec::Notice;
use crate::model::{
    Abandoned, Action, Cell, ClientHistory, Ending, Endpoint, EventKind, Footprint, Manner, Observation, Played,
    SLOW_EXIT, Status, Stdio, Target, seconds, select,
};
use crate::sys::lineage;
use crate::sys::streams::{ChildEnd, ReadEnd, Reader, WriteEnd, Writer};
use crate::sys::tree::TreeControl;
use std::io;
use std::path::Path;
use std::time::Duration;

const SAMPLE_PERIOD: Duration = Duration::from_millis(15);
/// Dozens of cells may sit out their deadline together.
const SLEEPY_SAMPLE_PERIOD: Duration = Duration::from_millis(100);
const IDLE_AFTER: Duration = Duration::from_millis(30);
/// A host that redraws or polls never sleeps for long, and must not hold a CPU slot for its whole deadline.
const POLLING_AFTER: Duration = Duration::from_secs(1);
const MOST_EVENTS: usize = 5000;
/// The deadline starts anew with each server that the client starts, uses or stops. A host may open sessions without end,
/// so that holds only for so many copies, and for so many deadlines in all.
const MOST_COPIES: usize = 12;
const MOST_DEADLINES: u32 = 3;

/// Why a cell cannot be judged.
pub struct Stopped(pub String);

impl<T: Into<Abandoned>> From<T> for Stopped {
    fn from(why: T) -> Self {
        Self(match why.into() {
            Abandoned::ParentSignalled => "the client, or something else, sent its parent a fatal signal".into(),
            other => other.to_string(),
        })
    }
}

pub struct ClientTrial<'a, 'os> {
    plan: &'a ClientPlan,
    tree: &'a mut ProcessTree<'os>,
    lifeline: Lifeline,
    stub: Stub,
    played: PlayedProcesses,
    /// Keeps the time, and the stack traces in the client's output.
    recorder: Recorder<'a>,
    events: Vec<(Duration, Observation)>,
    outputs: [Log; 2],
    /// Of the command, which may be a launcher that exits before the client.
    status: Option<Status>,
    /// The charged times at which the first server started, the deadline last began, and the client had gone.
    first_start: Option<Duration>,
    anchor: Duration,
    gone_at: Option<Duration>,
    footprint: Footprint,
}

impl<'a, 'os> ClientTrial<'a, 'os> {
    pub fn run(plan: &'a ClientPlan, tree: &'a mut ProcessTree<'os>, folder: &Path) -> io::Result<ClientHistory> {
        let (_, stdin) = Writer::open(Stdio::Pipe, Endpoint::Null)?;
        let (out_reader, stdout) = Reader::open(Stdio::Pipe, Endpoint::Host, false)?;
        let (err_reader, stderr) = Reader::open(Stdio::Pipe, Endpoint::Host, false)?;
        let mut trial = Self {
            plan,
            tree,
            lifeline: Lifeline::default(),
            stub: Stub::install(folder, plan, wall_clock_cap(plan))?,
            played: PlayedProcesses::default(),
            recorder: Recorder::new(&plan.redactor),
            events: Vec::new(),
            outputs: [Log::new(out_reader), Log::new(err_reader)],
            status: None,
            anchor: Duration::ZERO,
            gone_at: None,
            first_start: None,
            footprint: Footprint::default(),
        };
        let watched = trial
            .connect([stdin, stdout, stderr])
            .and_then(|()| trial.end_the_client())
            .and_then(|()| trial.await_exit());
        Ok(trial.finish(watched))
    }

    fn finish(mut self, watched: Result<(), Stopped>) -> ClientHistory {
        let swept = self.tree.sweep(&[]).map_err(Stopped::from);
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

    /// Starts the client, and waits for its first request beyond the handshake. A server that fails may never get one.
    fn connect(&mut self, ends: [ChildEnd; 3]) -> Result<(), Stopped> {
        self.tree.start(&self.stub.fill_in(&self.plan.launch), ends, false)?;
        while !self.is_under_way() {
            let wanted = match self.played.copies() > 0 {
                true => "make a request beyond the handshake",
                false => "spawn the server",
            };
            match self.status.filter(|_| self.gone_at.is_some()) {
                Some(status) => return Err(Stopped(format!("the client stopped ({status}) and did not {wanted}"))),
                None if self.tree.clock.charged >= self.plan.startup_timeout => {
                    let limit = seconds(self.plan.startup_timeout);
                    return Err(Stopped(format!("the client did not {wanted} within {limit} (--startup-timeout)")));
                }
                None => self.pump()?,
            }
        }
        self.footprint = self.tree.footprint();
        Ok(())
    }

    fn is_under_way(&self) -> bool {
        self.played.in_use.is_some() || (self.plan.cell.failure.is_some() && self.played.copies() > 0)
    }

    fn end_the_client(&mut self) -> Result<(), Stopped> {
        let ending = self.plan.cell.ending;
        let Some(signal) = ending.signal() else { return Ok(()) };
        let is_sent = match self.played.client {
            _ if self.played.is_closing() => false,
            _ if ending == Ending::Sigint => self.tree.signal(Target::Group, signal),
            // A signal to its launcher would show how that behaves, and not the client.
            Some(client) if Some(client) != self.tree.leader => {
                self.tree.control.signal_descendant(client, signal).map(|()| true)?
            }
            _ => self.tree.signal(Target::Pid, signal),
        };
        if is_sent {
            self.record(Observation::SignalledClient(signal));
        }
        self.anchor = self.tree.clock.charged;
        Ok(())
    }

    fn await_exit(&mut self) -> Result<(), Stopped> {
        let Cell { server, ending, failure, .. } = self.plan.cell;
        let grace = self.plan.grace + if server == Manner::Slow { SLOW_EXIT } else { Duration::ZERO };
        let (mut is_grace_over, mut is_overdue) = (false, false);
        loop {
            let has_gone = self.gone_at.is_some();
            let is_left_behind = !self.played.running.is_empty();
            if is_left_behind && !is_grace_over && self.gone_at.is_some_and(|at| self.tree.clock.charged >= at + grace)
            {
                is_grace_over = true;
                self.record(Observation::GraceOver);
            }
            let output_open = self.outputs.iter().any(|log| log.output.is_read());
            let is_held =
                (ending.is_orderly() && output_open) || (ending == Ending::Close && !self.played.spawned.is_empty());
            let is_owed = !has_gone || (is_held && failure.is_none());
            if is_owed && !is_overdue && self.tree.clock.charged >= self.anchor + self.plan.deadline {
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
        let period =
            if self.tree.clock.quiet > 2 * SLEEPY_SAMPLE_PERIOD { SLEEPY_SAMPLE_PERIOD } else { SAMPLE_PERIOD };
        let streams = [self.stub.waitable(), self.outputs[0].output.waitable(), self.outputs[1].output.waitable()];
        self.lifeline.wait(self.tree, &streams, period.saturating_sub(self.tree.since_the_last_sample()))?;
        if self.recorder.now() > wall_clock_cap(self.plan) {
            return Err(starved());
        }
        if self.events.len() > MOST_EVENTS {
            return Err(Stopped(
                "the client starts or signals servers too fast to follow; have it pause between them".into(),
            ));
        }
        if self.tree.since_the_last_sample() >= period {
            self.tree.sample(false);
        }
        let clock = &self.tree.clock;
        let only_polls = clock.charged >= self.anchor + POLLING_AFTER && !clock.is_spinning();
        if self.is_under_way() && (clock.quiet >= IDLE_AFTER || only_polls) {
            self.lifeline.tell_once(Notice::Idle);
        }
        self.catch_up()
    }

    /// Looks for exits first, so that all that a process told or wrote is on record before its exit.
    fn catch_up(&mut self) -> Result<(), Stopped> {
        self.status = self.tree.reap().or(self.status);
        let client_left = !self.played.client.is_some_and(lineage::is_running);
        let departed = self.played.departed();
        for (who, action) in self.stub.read_reports()? {
            self.hear(who, action)?;
        }
        for log in &mut self.outputs {
            log.read(&mut self.recorder)?;
        }
        for pid in departed {
            self.played.forget(pid);
            self.record(Observation::Gone { pid });
            if self.played.stop(pid) {
                self.renew_the_deadline();
            }
        }
        if let Some(status) = self.status.filter(|_| client_left && self.gone_at.is_none()) {
            self.tree.sample(false);
            self.gone_at = Some(self.tree.clock.charged);
            self.record(Observation::Exited { status, after: self.tree.clock.charged.saturating_sub(self.anchor) });
        }
        Ok(())
    }

    fn hear(&mut self, who: Played, mut action: Action) -> Result<(), Stopped> {
        let was_asked = self.played.in_use.is_some();
        self.played.learn(who, &action);
        match &mut action {
            Action::Expired => return Err(starved()),
            Action::Started { .. } | Action::Recovered => self.renew_the_deadline(),
            Action::Asked { method, .. } => {
                *method = self.recorder.quote(method);
                // A client may use several servers in turn, but it has only one signal or error to answer for.
                if was_asked { self.renew_the_deadline() } else { self.anchor = self.tree.clock.charged }
            }
            Action::Failing { method } => {
                *method = method.as_ref().map(|method| self.recorder.quote(method));
                self.renew_the_deadline();
            }
            Action::Requested { method: text, .. }
            | Action::Cancelled { method: text }
            | Action::Flawed { text, .. } => {
                *text = self.recorder.quote(text);
            }
            Action::Greeted { name, version, revision } => {
                name.iter_mut().chain(version).chain([revision]).for_each(|text| *text = self.recorder.quote(text));
            }
            stop if stop.is_a_stop() && self.played.stop(who.spawn) => self.renew_the_deadline(),
            _ => {}
        }
        self.record(Observation::Played(who, action));
        Ok(())
    }

    fn renew_the_deadline(&mut self) {
        let now = self.tree.clock.charged;
        let is_early = now <= *self.first_start.get_or_insert(now) + self.plan.deadline * MOST_DEADLINES;
        if self.plan.cell.ending == Ending::Close
            && is_early
            && self.played.copies() <= MOST_COPIES
            && self.gone_at.is_none()
        {
            self.anchor = now;
        }
    }

    fn record(&mut self, seen: Observation) {
        self.events.push((self.recorder.now(), seen));
    }
}

fn wall_clock_cap(plan: &ClientPlan) -> Duration {
    (plan.startup_timeout + plan.deadline * (MOST_DEADLINES + 1) + plan.grace) * 4 + Duration::from_secs(10)
}

fn starved() -> Stopped {
    Stopped("the client was stopped or got too little CPU time to be judged".into())
}
