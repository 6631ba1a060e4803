//! Makes the runs of `fuzz` whose fault comes just before one of the server's changes to a file.

use super::Palette;
use super::dice::Dice;
use crate::model::{NoticedFirst, RequestKind, Scenario, Signal, Stage, Step, Store, Stream, Target, When, Write};

/// The share of runs, in percent.
const SHARE: u32 = 30;
/// The latest change of one kind that a run aims at.
const LATEST_TIME: u16 = 40;

/// Run `index` of a seed, if it is one of these.
pub fn at_a_write(seed: u64, index: u64, palette: Palette, store: &Store) -> Option<Scenario> {
    // Other dice than those of an ordinary run, whose choices would otherwise depend on this one.
    let mut dice = Dice::new(!seed, index);
    if store.writes.is_empty() || !dice.chance(SHARE) {
        return None;
    }
    let ((stage, Write { kind, time }), when) = (dice.pick(&store.writes), When::Writing);
    let latest = dice.pick(&[4, LATEST_TIME]);
    let time = if time > 1 { dice.roll(2..=latest) } else { time };
    let signal = |signal, to| Step::Signal { signal, to, when };
    let mut faults = vec![
        signal(Signal::Kill, Target::Group),
        signal(Signal::Term, Target::Group),
        signal(Signal::Int, Target::Group),
    ];
    if stage != Stage::Exit {
        faults.push(Step::Close { stream: Stream::Stdin, when });
        faults.push(Step::KillHost { first: NoticedFirst::Streams, keep_stderr: true, when });
    }
    let mut steps = vec![Step::HANDSHAKE, Step::request(RequestKind::Cheap)];
    steps.extend((stage > Stage::Start).then_some(Step::Await { until: When::Idle }));
    steps.extend((stage > Stage::Start && palette.slow).then_some(Step::request(RequestKind::Slow)));
    steps.extend((stage == Stage::Exit).then_some(store.ending));
    steps.extend([dice.pick(&faults), Step::Restart {}]);
    Some(Scenario {
        writing: Some(Write { kind, time }),
        earlier_life: store.shows_earlier_lives,
        ..Scenario::of(steps)
    })
}
