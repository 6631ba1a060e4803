//! Compares what the orderly endings do to a scratch folder. It stands in where nothing can look inside the files.

use super::ending;
use super::trial::{Evidence, Trial, in_words};
use crate::model::{Change, Fault, OrderlyEnding, shorten};
use itertools::Itertools;
use std::mem::discriminant;

const ORDERLY: [Fault; 4] = [Fault::Eof, Fault::ExitRequest, Fault::Sigint, Fault::Sigterm];
const MOST_NAMED: usize = 4;

/// What a trial's ending did, if the server had no request open and left by itself after one orderly fault.
pub fn orderly_ending(evidence: Evidence) -> Option<OrderlyEnding> {
    ending_of(&Trial::new(evidence))
}

fn ending_of(trial: &Trial) -> Option<OrderlyEnding> {
    let fault = ending::of(trial).into_iter().exactly_one().ok().filter(|fault| ORDERLY.contains(fault))?;
    let changes = trial.history.changes.clone().filter(|_| trial.own_exit.is_some() && trial.history.served())?;
    Some(OrderlyEnding { fault, acknowledged: trial.history.acknowledged().count(), changes })
}

/// This trial's ending, and in words what another does that it does not. `None` if there is none to compare it with.
pub fn compare(trial: &Trial) -> Option<(Fault, Option<String>)> {
    let own = ending_of(trial)?;
    let others =
        trial.baseline.endings.iter().filter(|it| it.fault != own.fault && it.acknowledged == own.acknowledged);
    let (other, undone) = others.map(|it| (it, undone(&it.changes, &own.changes))).max_by_key(|(_, it)| it.len())?;
    let difference = (!undone.is_empty()).then(|| {
        let nothing = ["does not", "does neither", "does none of that"][undone.len().min(3) - 1];
        let (other, this) = (in_words([other.fault]), in_words([own.fault]));
        format!("In the scratch folder, {other} {}; {this} {nothing}.", described(&undone))
    });
    Some((own.fault, difference))
}

/// The changes of another ending that this one lacks. Names can be random, so a like change at the same depth counts.
fn undone<'a>(theirs: &'a [Change], own: &[Change]) -> Vec<&'a Change> {
    let shape = |change: &Change| (discriminant(change), change.path().components().count());
    let mut spare: Vec<_> = own.iter().filter(|change| !theirs.contains(change)).map(shape).collect();
    let mut has_a_match =
        |change| spare.iter().position(|it| *it == shape(change)).map(|it| spare.remove(it)).is_some();
    theirs.iter().filter(|change| !own.contains(change) && !has_a_match(change)).collect()
}

fn described(changes: &[&Change]) -> String {
    let named = changes.iter().take(MOST_NAMED).map(|change| {
        let verb = if matches!(change, Change::Wrote(_)) { "writes" } else { "removes" };
        format!("{verb} {}", shorten(&change.path().to_string_lossy(), 80))
    });
    named.chain((changes.len() > MOST_NAMED).then(|| "more".into())).join(" and ")
}
