use super::ending;
use super::rule::{Rule, Topic};
use super::sign::Sign;
use super::torn;
use super::trial::{Evidence, Trial, in_words, last_lines, occasion};
use super::violation::{Outcome, Violation};
use crate::model::{Change, Fault, FixKind, Impact, Level, OrderlyEnding, RuleId, Status, Verified, counted, shorten};
use itertools::Itertools;
use std::mem::discriminant;

pub const RULE: Rule = Rule {
    id: RuleId::new("keeps-state"),
    holds_when: "what the server acknowledged survives its ending",
    levels: "convention",
    why: "A server that saves late has to save on every way out. One that saves only at EOF loses its user's work \
          under a host that signals, and one that saves only on a signal loses it under a host that closes stdin.",
    clause: "No specification asks for it.",
    exceptions: &[
        "Only your --verify command can tell what was lost. It fails an ending with any status but 0.",
        "It is advice after SIGKILL or SIGHUP, and after a signal that comes before the first response.",
        "A server that halfclose had to end is judged by the signal that ended it.",
        "With {scratch} and no --verify, it is advice where one orderly ending writes or removes a file and another \
         does not.",
        "With neither, a report leaves this rule out.",
    ],
    fix: "Save before you answer, or send EOF, signals and a broken output through one cleanup that saves. Write a \
          new file and rename it, so that no ending leaves half of one.",
    exercised_by: "--verify, or {scratch} and a trial with a restart step",
    topic: Topic::State,
    pass_detail: |tally| {
        (tally.vacuous == tally.exercised).then(|| "its endings touch the same files; --verify can look inside".into())
    },
    impact: Impact::Loss,
    consequence: Some("loses data"),
    ..Rule::USUAL
};

const FIX: &str = "send every ending through the one cleanup that saves, or save before you answer";
const ORDERLY: [Fault; 4] = [Fault::Eof, Fault::ExitRequest, Fault::Sigint, Fault::Sigterm];
const MOST_NAMED: usize = 4;

pub fn check(trial: &Trial) -> Option<Outcome> {
    if !trial.history.spoke() || trial.history.second_copy.is_some() {
        return None;
    }
    match &trial.history.verified {
        Some(verified) => Some(Outcome::of((verified.status != Status::SUCCESS).then(|| lost(trial, verified)))),
        None => compare(trial),
    }
}

fn lost(trial: &Trial, verified: &Verified) -> Violation {
    let ending = ending::of(trial);
    let message = format!(
        "The server acknowledged {} and ended {}. Then the --verify command failed with {}.",
        counted(trial.history.acknowledged, "call"),
        occasion(&ending),
        verified.status,
    );
    let is_killed = ending.contains(&Fault::Sigkill);
    let saved_as_it_ended = trial.history.changes.iter().flatten().any(|change| matches!(change, Change::Wrote(_)));
    let fix = torn::fix(trial.history, &verified.output).unwrap_or_else(|| match is_killed {
        true => FixKind::SurviveSigkill.worded("no cleanup runs after SIGKILL, so save before you answer"),
        false if saved_as_it_ended => {
            "it does write on this ending, so make that write hold every answered call".into()
        }
        false => FixKind::Cleanup.worded(FIX),
    });
    let level = if is_killed { Level::Advice } else { Level::Convention };
    let violation = Violation::convention(&RULE, ending, "verify fails", message, fix).shown_by(Sign::VerifyFails);
    Violation { level, excerpt: last_lines(&verified.output), ..violation }
}

/// What a trial's ending did, if the server had no request open and left by itself after one orderly fault.
pub fn orderly_ending(evidence: Evidence) -> Option<OrderlyEnding> {
    ending_of(&Trial::new(evidence))
}

fn ending_of(trial: &Trial) -> Option<OrderlyEnding> {
    let fault = ending::of(trial).into_iter().exactly_one().ok().filter(|fault| ORDERLY.contains(fault))?;
    let changes = trial.history.changes.clone().filter(|_| trial.own_exit.is_some() && trial.history.served())?;
    Some(OrderlyEnding { fault, acknowledged: trial.history.acknowledged, changes })
}

fn compare(trial: &Trial) -> Option<Outcome> {
    let own = ending_of(trial)?;
    let others =
        trial.baseline.endings.iter().filter(|it| it.fault != own.fault && it.acknowledged == own.acknowledged);
    let (other, undone) = others.map(|it| (it, undone(&it.changes, &own.changes))).max_by_key(|(_, it)| it.len())?;
    let advice = (!undone.is_empty()).then(|| {
        let nothing = ["does not", "does neither", "does none of that"][undone.len().min(3) - 1];
        let (other, this) = (in_words([other.fault]), in_words([own.fault]));
        let message = format!("In the scratch folder, {other} {}; {this} {nothing}.", described(&undone));
        Violation::advice(&RULE, [own.fault].into(), "endings differ", message, FixKind::Cleanup.worded(FIX))
    });
    Some(Outcome { vacuous: true, ..Outcome::of(advice) })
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
