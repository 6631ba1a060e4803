//! Builds one scenario: an opening, traffic, then the faults that end it.
//!
//! Each run first settles how busy it is, then switches whole features on or off. Busy runs bring
//! rare ingredients together; calm ones keep one fault from hiding what another would have shown.

use super::dice::Dice;
use super::{IDLE_TIME, Palette, check_legal, faults};
use crate::model::{
    Capabilities, Fault, HandshakeMode, IdStyle, NoticedFirst, Pause, RequestKind, Scenario, Signal, Stdio, Step,
    Stream, Target, When, WriteStyle,
};
use std::time::Duration;

const IDLE: Step = Step::Wait { pause: Pause::Fixed(IDLE_TIME) };
/// The kernel merges a signal with an equal one that is still pending, and only Linux tells when none is.
const BETWEEN_EQUAL_SIGNALS: Step = Step::Wait { pause: Pause::Fixed(Duration::from_millis(40)) };
const STALL: Step = Step::Stall { stream: Stream::Stdout };

/// Run `index` of a seed. It depends on nothing else, so runs can be made in any order.
pub fn scenario(seed: u64, index: u64, palette: Palette) -> Scenario {
    let mut dice = Dice::new(seed, index);
    let scenario = Scenario {
        stdio: dice.pick(&[Stdio::Pipe, if palette.platform.is_windows() { Stdio::Pipe } else { Stdio::Socket }]),
        capabilities: dice.pick(&[Capabilities::None, Capabilities::Full]),
        ..Scenario::default()
    };
    let hasty = if palette.has_batch() { HandshakeMode::Batch } else { HandshakeMode::Full };
    let opening = dice.weighted(&[
        (70, Some(HandshakeMode::Full)),
        (16, Some(hasty)),
        (12, Some(HandshakeMode::Begun)),
        (2, None),
    ]);
    let density = dice.weighted(&[(4, 15), (6, 55)]);
    let faults = faults::choose(&mut dice, palette, opening, density);
    Run { dice, palette, opening, density, faults, scenario }.build()
}

struct Run {
    dice: Dice,
    palette: Palette,
    opening: Option<HandshakeMode>,
    /// The chance, in percent, that each feature is on.
    density: u32,
    /// Those that have yet to be placed.
    faults: Vec<Fault>,
    scenario: Scenario,
}

impl Run {
    fn build(mut self) -> Scenario {
        let idle = self.dice.chance(if self.density > 50 { 24 } else { 6 });
        let talks = matches!(self.opening, Some(HandshakeMode::Full | HandshakeMode::Batch));
        let mut traffic = if talks { self.traffic() } else { Vec::new() };
        let before_start = self.opening.is_none() || self.feature();
        if before_start && !self.greets_fully() && self.dice.chance(30) {
            self.end_before_start(traffic);
            return self.scenario;
        }
        if before_start {
            self.break_outputs_before_start();
        }
        if let Some(mode) = self.opening {
            self.push(Step::Handshake { mode });
        }
        let idles_first = idle && talks && self.dice.chance(65);
        if talks {
            self.disturb(&mut traffic);
        }
        for step in idles_first.then_some(IDLE).into_iter().chain(traffic) {
            self.push(step);
        }
        if talks {
            self.meet_broken_outputs();
        }
        self.last_words();
        self.finale(idle && !idles_first);
        if self.greets_fully() {
            self.garble_and_restart();
        }
        self.scenario
    }

    fn feature(&mut self) -> bool {
        self.dice.chance(self.density)
    }

    fn greets_fully(&self) -> bool {
        self.opening == Some(HandshakeMode::Full)
    }

    /// Adds the step unless the steps before it rule it out.
    fn push(&mut self, step: Step) -> bool {
        self.scenario.steps.push(step);
        let legal = check_legal(&self.scenario, self.palette.protocol).is_ok();
        if !legal {
            self.scenario.steps.pop();
        }
        legal
    }

    /// Adds the step, with the nearest ordering that is possible here.
    fn push_ordered(&mut self, step: Step) {
        if !self.push(step) {
            self.push(step.with_when(When::Consumed));
        }
    }

    /// The step that breaks an output ahead of the finale, if this run does that.
    fn early_break(&mut self, stream: Stream, percent: u32) -> Option<Step> {
        let index = self.faults.iter().position(|fault| *fault == stream.fault())?;
        self.dice.chance(percent).then(|| {
            self.faults.remove(index);
            Step::Close { stream, when: When::Now }
        })
    }

    fn traffic(&mut self) -> Vec<Step> {
        let mut kinds = self.dice.subset(self.palette.kinds(), self.density.min(45));
        if kinds.is_empty() && self.dice.chance(40) {
            kinds.push(self.dice.pick(&self.palette.kinds()));
        }
        let (burst, strings, split) = (self.feature(), self.feature(), self.feature());
        let mut steps = Vec::new();
        for kind in kinds {
            let most: u16 = if matches!(kind, RequestKind::Padded | RequestKind::Slow) { 3 } else { 30 };
            let count = if burst && self.dice.chance(75) { self.dice.roll(2..=most) } else { 1 };
            let id = if strings && self.dice.chance(85) { IdStyle::String } else { IdStyle::Number };
            let write = if split && self.dice.chance(75) { WriteStyle::Split } else { WriteStyle::Whole };
            steps.push(Step::Request { kind, count, id, write });
        }
        if self.palette.has_notifications() {
            if !steps.is_empty() && self.feature() {
                let when = self.dice.pick(&[When::Now, When::Now, When::Consumed]);
                steps.insert(self.dice.roll(1..=steps.len()), Step::Cancel { when });
            }
            if self.feature() {
                steps.insert(self.dice.roll(0..=steps.len()), Step::Notify {});
            }
        }
        steps
    }

    /// Stalls stdout and breaks outputs amid the traffic.
    fn disturb(&mut self, traffic: &mut Vec<Step>) {
        let mut earliest = 0;
        if self.dice.chance(self.density.min(45)) {
            // A host that wrote more than a pipe holds to a server that it had blocked would hang itself.
            let padded = |step: &Step| matches!(step, Step::Request { kind: RequestKind::Padded, .. });
            let place = traffic.iter().rposition(padded).map_or(0, |index| index + 1);
            traffic.insert(place, STALL);
            earliest = place + 1;
            // A stall is nothing to a server until its replies fill the buffer.
            if self.dice.chance(65) {
                let count = self.dice.roll(10..=30_u16);
                let (id, write) = (IdStyle::Number, WriteStyle::Whole);
                traffic.insert(earliest, Step::Request { kind: RequestKind::List, count, id, write });
                earliest += 1;
            }
        }
        for (stream, earliest) in [(Stream::Stdout, earliest), (Stream::Stderr, 0)] {
            if let Some(close) = self.early_break(stream, 80) {
                traffic.insert(self.dice.roll(earliest..=traffic.len()), close);
            }
        }
    }

    /// A server learns of a broken output only by writing to it, so it gets a request and the time to answer.
    fn meet_broken_outputs(&mut self) {
        let breaks = |step: &Step| step.fault().is_some_and(|fault| fault.breaks_an_output());
        let Some(last_break) = self.scenario.steps.iter().rposition(breaks) else { return };
        let asked = self.scenario.steps[last_break..].iter().any(|step| matches!(step, Step::Request { .. }));
        if !asked && self.dice.chance(90) {
            let kind = self.dice.pick(&[RequestKind::Cheap, RequestKind::List, RequestKind::Unknown]);
            self.push(Step::request(kind));
        }
        // After EOF the server still writes what it owes. Any other fault may end it first.
        if self.faults != [Fault::Eof] && self.dice.chance(50) {
            self.push(Step::AWAIT_ANSWERS);
        }
    }

    fn break_outputs_before_start(&mut self) {
        let stderr = self.early_break(Stream::Stderr, 100);
        let stdout = if self.greets_fully() { None } else { self.early_break(Stream::Stdout, 70) };
        if stderr.is_some() || stdout.is_some() {
            self.scenario.steps.extend([stderr, stdout, Some(Step::Start {})].into_iter().flatten());
        }
    }

    /// The host has said everything and left before the server runs.
    fn end_before_start(&mut self, traffic: Vec<Step>) {
        let handshake = self.opening.map(|mode| Step::Handshake { mode });
        let outputs = [Stream::Stdout, Stream::Stderr].map(|stream| self.early_break(stream, 100));
        let eof = Step::Close { stream: Stream::Stdin, when: When::Now };
        self.scenario.steps.push(Step::Start {});
        for step in handshake.into_iter().chain(traffic).chain(outputs.into_iter().flatten()).chain([eof]) {
            let place = self.scenario.steps.len() - 1;
            self.scenario.steps.insert(place, step);
            if check_legal(&self.scenario, self.palette.protocol).is_err() {
                self.scenario.steps.remove(place);
            }
        }
    }

    /// Half a frame, one without its newline, or LSP's `shutdown`: no request can follow these.
    fn last_words(&mut self) {
        let exits = self.faults.contains(&Fault::ExitRequest);
        if self.palette.has_shutdown() && self.dice.chance(if exits { 65 } else { 25 }) {
            self.push(Step::Shutdown {});
        } else if !exits && self.dice.chance(if self.density > 50 { 65 } else { 30 }) {
            let kind = self.dice.pick(&[RequestKind::Cheap, RequestKind::List]);
            let partial = Step::Request { kind, count: 1, id: IdStyle::Number, write: WriteStyle::Partial };
            let unterminated = Step::Request { kind, count: 1, id: IdStyle::Number, write: WriteStyle::Unterminated };
            // Only the end of stdin makes a message of a line without its newline.
            let stdin_ends = self.faults.iter().any(|fault| matches!(fault, Fault::Eof | Fault::HostDeath));
            if !(stdin_ends && self.dice.chance(50) && self.push(unterminated)) {
                self.push(partial);
            }
        }
    }

    fn finale(&mut self, after_idling: bool) {
        let mut when = self.first_ordering(after_idling);
        let (jitter, twice) = (self.dice.chance(40), self.feature());
        let mut faults = std::mem::take(&mut self.faults);
        if let Some(signal) = faults.iter().position(Fault::is_signal).filter(|_| twice) {
            faults.insert(signal, faults[signal]);
        }
        // Before the first response, a signal has to wait until the server is seen to read.
        let signals_wait = !self.greets_fully() && faults.iter().any(Fault::is_signal);
        let mut shutting_down = false;
        let mut previous = None;
        for fault in faults {
            if previous.replace(fault) == Some(fault) {
                self.push(BETWEEN_EQUAL_SIGNALS);
            }
            if shutting_down && jitter && self.dice.chance(50) {
                let pause = Pause::PercentOfExit(self.dice.roll(1..=90_u16));
                self.push(Step::Wait { pause });
            }
            if signals_wait && (fault.is_signal() || !shutting_down) {
                when = When::Consumed;
            }
            self.inflict(fault, std::mem::take(&mut when));
            shutting_down |= fault.ends_the_server();
        }
        if self.reader_is_stalled() {
            let pause = Pause::millis(self.dice.pick(&[20, 100, 300]));
            self.push(Step::Wait { pause });
        }
    }

    /// Now and then slips a bad frame in before a request, and starts a new copy afterwards, perhaps after SIGKILL.
    fn garble_and_restart(&mut self) {
        let (garbles, restarts) = (self.dice.chance(6), self.dice.chance(20));
        let request = self.scenario.steps.iter().position(|step| matches!(step, Step::Request { .. }));
        if let Some(place) = request.filter(|_| garbles) {
            self.scenario.steps.insert(place, Step::BadFrame {});
        }
        if restarts && self.palette.restarts {
            if let Some(Step::Signal { signal, to, .. }) =
                self.scenario.steps.last_mut().filter(|_| self.dice.chance(50))
            {
                (*signal, *to) = (Signal::Kill, Target::Group);
            }
            self.push(Step::Restart {});
        }
    }

    fn reader_is_stalled(&self) -> bool {
        let ends_stall = |step: &Step| matches!(step.fault(), Some(Fault::BrokenStdout | Fault::HostDeath));
        self.scenario.steps.contains(&STALL) && !self.scenario.steps.iter().any(ends_stall)
    }

    /// Chooses the moment of the finale's first fault, adding any wait that leads up to it.
    fn first_ordering(&mut self, after_idling: bool) -> When {
        if after_idling {
            self.push(IDLE);
            return When::Now;
        }
        let asks = |step: &Step| match step {
            Step::Request { write, .. } => matches!(write, WriteStyle::Whole | WriteStyle::Split),
            _ => matches!(step, Step::Shutdown {} | Step::Handshake { mode: HandshakeMode::Begun }),
        };
        if !self.scenario.steps.iter().any(asks) {
            return self.dice.pick(&[When::Now, When::Consumed]);
        }
        if self.dice.chance(12) {
            let pause = Pause::PercentOfService(self.dice.roll(1..=120_u16));
            self.push(Step::Wait { pause });
            return When::Now;
        }
        let settled = if self.reader_is_stalled() { When::Blocked } else { When::Answered };
        // The tail of a padded request may still fill the pipe, and a frozen server makes no room.
        let queued = if self.scenario.sends(RequestKind::Padded) { When::Now } else { When::Queued };
        self.dice.weighted(&[(2, When::Now), (3, queued), (2, When::Consumed), (7, When::Replying), (5, settled)])
    }

    fn inflict(&mut self, fault: Fault, when: When) {
        let step = match fault {
            Fault::Eof => Step::Close { stream: Stream::Stdin, when },
            Fault::BrokenStdout => Step::Close { stream: Stream::Stdout, when },
            Fault::BrokenStderr => Step::Close { stream: Stream::Stderr, when },
            Fault::Sigint => self.signal(Signal::Int, when),
            Fault::Sigterm => self.signal(Signal::Term, when),
            Fault::Sighup => self.signal(Signal::Hup, when),
            Fault::Sigkill => self.signal(Signal::Kill, when),
            Fault::BadFrame => Step::BadFrame {},
            Fault::SecondCopy => Step::SecondCopy {},
            Fault::Overlap => Step::Overlap {},
            Fault::HelperDeath => Step::KillHelper {},
            Fault::HostDeath => {
                let first = self.dice.pick(&[NoticedFirst::Streams, NoticedFirst::Parent]);
                Step::KillHost { first, keep_stderr: self.dice.chance(50), when }
            }
            Fault::ExitRequest => {
                // `exit` takes no ordering of its own.
                self.push(Step::Await { until: when });
                Step::Exit {}
            }
        };
        self.push_ordered(step);
    }

    fn signal(&mut self, signal: Signal, when: When) -> Step {
        Step::Signal { signal, to: self.dice.pick(&[Target::Pid, Target::Group]), when }
    }
}
