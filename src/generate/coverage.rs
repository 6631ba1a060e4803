//! Counts the pairs among fault, moment and traffic that runs have brought together.

use super::{IDLE_TIME, Palette};
use crate::model::{Covered, Fault, HandshakeMode, IdStyle, Pause, RequestKind, Scenario, Step, When, WriteStyle};
use std::collections::BTreeSet;

/// What is going on when a fault lands. Several can hold at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Moment {
    BeforeStart,
    MidHandshake,
    AfterIdling,
    MidRequest,
    MidFrame,
    MidReply,
    DuringShutdown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Traffic {
    NoRequest,
    Request(RequestKind),
    Burst,
    StringId,
    SplitWrite,
    Notification,
    Cancellation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pair {
    FaultAt(Fault, Moment),
    FaultWith(Fault, Traffic),
    MomentWith(Moment, Traffic),
}

pub struct Coverage {
    possible: BTreeSet<Pair>,
    seen: BTreeSet<Pair>,
}

impl Coverage {
    pub fn new(palette: Palette) -> Self {
        Self { possible: possible_pairs(palette), seen: BTreeSet::new() }
    }

    pub fn add(&mut self, scenario: &Scenario) {
        self.seen.extend(pairs(scenario).intersection(&self.possible));
    }

    pub fn covered(&self) -> Covered {
        Covered { pairs: self.seen.len(), possible: self.possible.len() }
    }
}

pub(super) fn pairs(scenario: &Scenario) -> BTreeSet<Pair> {
    let mut pairs = BTreeSet::new();
    let traffic = traffic(scenario);
    for (fault, moments) in landings(scenario) {
        pairs.extend(traffic.iter().map(|traffic| Pair::FaultWith(fault, *traffic)));
        for moment in moments {
            pairs.insert(Pair::FaultAt(fault, moment));
            pairs.extend(traffic.iter().map(|traffic| Pair::MomentWith(moment, *traffic)));
        }
    }
    pairs
}

/// Half a frame is a moment, not traffic.
pub(super) fn traffic(scenario: &Scenario) -> BTreeSet<Traffic> {
    let of_step = |step: &Step| match *step {
        Step::Request { kind, count, id, write } if write != WriteStyle::Partial => vec![
            Some(Traffic::Request(kind)),
            (count > 1).then_some(Traffic::Burst),
            (id == IdStyle::String).then_some(Traffic::StringId),
            (write == WriteStyle::Split).then_some(Traffic::SplitWrite),
        ],
        Step::Notify {} => vec![Some(Traffic::Notification)],
        Step::Cancel { .. } => vec![Some(Traffic::Cancellation)],
        _ => Vec::new(),
    };
    let mut traffic: BTreeSet<Traffic> = scenario.steps.iter().flat_map(of_step).flatten().collect();
    if !traffic.iter().any(|traffic| matches!(traffic, Traffic::Request(_))) {
        traffic.insert(Traffic::NoRequest);
    }
    traffic
}

/// Each fault step, with the moments that the steps before it aim for.
pub(super) fn landings(scenario: &Scenario) -> Vec<(Fault, BTreeSet<Moment>)> {
    use Moment::*;
    let mut now = BTreeSet::from_iter(scenario.steps.contains(&Step::Start {}).then_some(BeforeStart));
    let mut landings = Vec::new();
    for step in &scenario.steps {
        let idles = matches!(step, Step::Wait { pause: Pause::Fixed(time) } if *time >= IDLE_TIME);
        if idles || step.when() == When::Answered {
            now.retain(|moment| !matches!(moment, MidRequest | MidReply));
        }
        now.extend(idles.then_some(AfterIdling));
        now.extend(matches!(step.when(), When::Replying | When::Blocked).then_some(MidReply));
        // Those two are laid over a finished run, and aim for no moment.
        if let Some(fault) = step.fault().filter(|fault| ![Fault::BadFrame, Fault::Sigkill].contains(fault)) {
            let moments = if now.contains(&BeforeStart) { BTreeSet::from([BeforeStart]) } else { now.clone() };
            landings.push((fault, moments));
            now.extend(fault.ends_the_server().then_some(DuringShutdown));
        }
        match step {
            Step::Start {} => now.remove(&BeforeStart),
            Step::Handshake { mode: HandshakeMode::Begun } => now.insert(MidHandshake),
            Step::Request { write: WriteStyle::Partial | WriteStyle::Unterminated, .. } => now.insert(MidFrame),
            Step::Request { .. } => now.insert(MidRequest),
            Step::Shutdown {} => now.insert(DuringShutdown),
            _ => false,
        };
    }
    landings
}

pub(super) fn possible_pairs(palette: Palette) -> BTreeSet<Pair> {
    use {Moment::*, Traffic::*};
    let moments = [BeforeStart, MidHandshake, AfterIdling, MidRequest, MidFrame, MidReply, DuringShutdown];
    let mut all_traffic = vec![NoRequest, Burst, StringId, SplitWrite];
    all_traffic.extend(palette.kinds().into_iter().map(Request));
    all_traffic.extend([Notification, Cancellation].into_iter().filter(|_| palette.has_notifications()));
    let mut pairs = BTreeSet::new();
    for fault in palette.faults() {
        pairs.extend(moments.map(|moment| Pair::FaultAt(fault, moment)));
        pairs.extend(all_traffic.iter().map(|traffic| Pair::FaultWith(fault, *traffic)));
    }
    for moment in moments {
        pairs.extend(all_traffic.iter().map(|traffic| Pair::MomentWith(moment, *traffic)));
    }
    pairs.retain(|pair| match *pair {
        Pair::FaultAt(fault, BeforeStart) => fault == Fault::Eof || fault.breaks_an_output(),
        Pair::FaultAt(Fault::ExitRequest, MidHandshake | MidFrame) | Pair::MomentWith(MidRequest, NoRequest) => false,
        Pair::MomentWith(MidHandshake, traffic) => traffic == NoRequest,
        _ => true,
    });
    pairs
}
