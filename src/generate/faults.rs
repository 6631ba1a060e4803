//! Chooses the faults of one run, and their order.

use super::Palette;
use super::dice::Dice;
use crate::model::{Fault, HandshakeMode};

/// The share of runs, in percent, with one fault only. A signal ends most servers at once, and
/// would hide what they do about anything else.
const SINGLE_FAULT: u32 = 25;

pub fn choose(dice: &mut Dice, palette: Palette, opening: Option<HandshakeMode>, density: u32) -> Vec<Fault> {
    let mut possible = palette.faults();
    possible.retain(|fault| match fault {
        Fault::ExitRequest => opening == Some(HandshakeMode::Full),
        // Nothing would show that the server has got as far as installing its handlers.
        _ if fault.is_signal() => opening.is_some(),
        _ => true,
    });
    let mut faults = match dice.chance(SINGLE_FAULT) {
        true => {
            possible.extend([Fault::Eof, Fault::BrokenStdout]);
            vec![dice.pick(&possible)]
        }
        false => dice.subset(possible, density.clamp(20, 50)),
    };
    if !faults.iter().any(Fault::ends_the_server) {
        faults.push(Fault::Eof);
    }
    // `exit` needs stdin, and a dead host has no stream left to close.
    move_behind(&mut faults, Fault::Eof, |other| other == Fault::ExitRequest);
    move_behind(&mut faults, Fault::HostDeath, |other| !other.is_signal());
    faults
}

fn move_behind(faults: &mut [Fault], fault: Fault, goes_first: impl Fn(Fault) -> bool) {
    let from = faults.iter().position(|other| *other == fault);
    let to = faults.iter().rposition(|other| goes_first(*other));
    if let (Some(from), Some(to)) = (from, to)
        && from < to
    {
        faults[from..=to].rotate_left(1);
    }
}
