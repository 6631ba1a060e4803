//! The moves that make a scenario simpler. Each removes a step or makes one plainer, so shrinking ends.

use super::check_legal;
use crate::model::{
    Capabilities, Endpoint, HandshakeMode, IdStyle, NoticedFirst, Pause, Protocol, RequestKind, Scenario, Stdio, Step,
    Target, When, WriteStyle,
};
use std::collections::HashSet;
use std::time::Duration;

/// Below this, halving a wait changes less than the scheduler does.
const SHORTEST_WAIT: Duration = Duration::from_millis(10);
const SMALLEST_PERCENT: u16 = 10;

/// Legal scenarios that are one move simpler, the boldest move first.
pub fn simpler(scenario: &Scenario, protocol: Protocol) -> Vec<Scenario> {
    let with_steps = |steps| Scenario { steps, ..scenario.clone() };
    let candidates = (fewer_steps(&scenario.steps).into_iter().map(with_steps))
        .chain(plainer_wiring(scenario))
        .chain(plainer_steps(&scenario.steps).map(with_steps));
    let may_signal_blindly = signals_blindly(scenario);
    let mut seen = HashSet::from([scenario.clone()]);
    candidates
        .filter(|candidate| check_legal(candidate, protocol).is_ok())
        .filter(|candidate| may_signal_blindly || !signals_blindly(candidate))
        .filter(|candidate| seen.insert(candidate.clone()))
        .collect()
}

/// Whether a signal may land while the runtime is still loading, which is no longer the same bug.
pub(super) fn signals_blindly(scenario: &Scenario) -> bool {
    let mut written = false;
    for step in &scenario.steps {
        if *step == Step::HANDSHAKE || (written && !matches!(step.when(), When::Now | When::Queued)) {
            return false;
        }
        if matches!(step, Step::Signal { .. }) {
            return true;
        }
        written |= step.writes();
    }
    false
}

fn fewer_steps(steps: &[Step]) -> Vec<Vec<Step>> {
    let keeping = |keep: fn(&Step) -> bool| steps.iter().copied().filter(keep).collect();
    let mut lists: Vec<Vec<Step>> = vec![
        keeping(|step| {
            matches!(step, Step::Start {} | Step::Handshake { .. } | Step::Restart {}) || step.fault().is_some()
        }),
        keeping(|step| !matches!(step, Step::Stall { .. } | Step::Resume { .. } | Step::Wait { .. })),
    ];
    // Runs are counted from the end, because little is legal without the handshake at the front.
    let sizes = std::iter::successors(Some(steps.len() / 2), |size| Some(size / 2)).take_while(|size| *size > 1);
    for size in sizes.chain([1]) {
        let ends = (1..=steps.len()).rev().step_by(size);
        lists.extend(ends.map(|end| [&steps[..end.saturating_sub(size)], &steps[end..]].concat()));
    }
    for (index, pair) in steps.windows(2).enumerate() {
        if let [Step::Await { until }, next] = *pair
            && next.when() == When::Now
        {
            lists.push([&steps[..index], &[next.with_when(until)], &steps[index + 2..]].concat());
        }
    }
    lists
}

fn plainer_wiring(scenario: &Scenario) -> [Scenario; 4] {
    [
        Scenario { stdio: Stdio::Pipe, ..scenario.clone() },
        Scenario { capabilities: Capabilities::None, ..scenario.clone() },
        Scenario { stdin: Endpoint::Host, ..scenario.clone() },
        Scenario { stdout: Endpoint::Host, ..scenario.clone() },
    ]
}

fn plainer_steps(steps: &[Step]) -> impl Iterator<Item = Vec<Step>> {
    steps.iter().enumerate().flat_map(move |(index, step)| {
        plainer(*step).into_iter().map(move |plain| [&steps[..index], &[plain], &steps[index + 1..]].concat())
    })
}

/// May include the step itself, where a field already has its default.
fn plainer(step: Step) -> Vec<Step> {
    let at_once = step.with_when(When::Now);
    match step {
        Step::Handshake { .. } => vec![Step::Handshake { mode: HandshakeMode::Full }],
        Step::Request { kind, count, id, write } => vec![
            Step::request(RequestKind::Cheap),
            Step::Request { kind, count: 1, id, write },
            Step::Request { kind, count: count.div_ceil(2), id, write },
            Step::Request { kind: RequestKind::Cheap, count, id, write },
            Step::Request { kind, count, id: IdStyle::Number, write },
            Step::Request { kind, count, id, write: WriteStyle::Whole },
        ],
        Step::Signal { signal, when, .. } => vec![Step::Signal { signal, to: Target::Pid, when }, at_once],
        Step::KillHost { keep_stderr, when, .. } => {
            vec![Step::KillHost { first: NoticedFirst::Streams, keep_stderr, when }, at_once]
        }
        Step::Wait { pause } => {
            let orderings = [When::Answered, When::Consumed, When::Replying, When::Blocked];
            let shorter = halved(pause).map(|pause| Step::Wait { pause });
            orderings.into_iter().map(|until| Step::Await { until }).chain(shorter).collect()
        }
        _ => vec![at_once],
    }
}

fn halved(pause: Pause) -> Option<Pause> {
    match pause {
        Pause::Fixed(time) if time > SHORTEST_WAIT => Some(Pause::millis(time.as_millis() as u64 / 2)),
        Pause::PercentOfExit(percent) if percent > SMALLEST_PERCENT => Some(Pause::PercentOfExit(percent / 2)),
        Pause::PercentOfService(percent) if percent > SMALLEST_PERCENT => Some(Pause::PercentOfService(percent / 2)),
        _ => None,
    }
}
