use super::rule::{Rule, Topic};
use super::sign::Sign;
use super::trial::{Trial, last_lines, occasion_and_change};
use super::violation::{Outcome, Violation};
use super::{ending, hosts, orderly_endings, torn};
use crate::model::{
    Change, EventKind, Fault, Faults, Fix, FixKind, History, Impact, Level, RequestKind, RuleId, Signal, Status, Store,
    counted,
};
use itertools::Itertools;

pub const RULE: Rule = Rule {
    id: RuleId::new("keeps-state"),
    holds_when: "what the server acknowledged survives its ending, a second copy, and calls that overlap",
    levels: "convention",
    why: "A server that saves late has to save on every way out, one that saves in place can be ended with its file \
          empty, and one that reads, changes and writes without a lock drops what was written meanwhile. Each loses work \
          that its user was told is stored.",
    clause: "No specification asks for it.",
    exceptions: &[
        "Only your --read or --verify can tell what was lost. A read has to show each {unique} value that was \
         acknowledged, and the command has to exit with 0.",
        "Losing what an earlier life had stored fails after any ending.",
        "Losing this life's own writes is advice after SIGHUP, and after a SIGKILL that came with no warning.",
        "A server that halfclose or a host had to end is judged by the signal that ended it.",
        "Nothing is judged by a read that lacks the values when nothing is wrong.",
        "With {scratch} and no check of yours, it is advice where one orderly ending writes or removes a file and \
         another does not.",
        "With none of these, a report leaves this rule out.",
    ],
    fix: "Save before you answer, or send EOF, signals and a broken output through one cleanup that saves. Write a \
          new file and rename it, so that no ending leaves half of one. Hold a lock from the read to the rename.",
    exercised_by: "a --read that shows the values, --verify, or {scratch} and a trial that starts the server again",
    topic: Topic::State,
    pass_detail: |tally| {
        (tally.vacuous == tally.exercised)
            .then(|| "its endings touch the same files; --read or --verify can look inside".into())
    },
    impact: Impact::Loss,
    consequence: Some("loses data"),
    is_optional: true,
    ..Rule::USUAL
};

/// The signature of a loss of data that was there before the server started.
pub const EARLIER_DATA: &str = "loses earlier data";
const FIX: &str = "send every ending through the one cleanup that saves, or save before you answer";
const MOST_NAMED: usize = 3;

/// What one of the user's checks found missing.
struct Loss {
    is_earlier_data: bool,
    signature: &'static str,
    /// A sentence on how the loss showed.
    evidence: String,
    /// What the `--verify` command printed.
    output: String,
    sign: Sign,
}

pub fn check(trial: &Trial) -> Option<Outcome> {
    let race = race(trial).ok().filter(|_| trial.got_to_its_files())?;
    let mut checks = [by_the_read(trial), by_the_command(trial, race.is_some())].into_iter().flatten().peekable();
    if checks.peek().is_some() {
        let loss = checks.flatten().min_by_key(|loss| !loss.is_earlier_data);
        return Some(Outcome::of(loss.map(|loss| violation(trial, loss, race))));
    }
    let (fault, difference) = orderly_endings::compare(trial)?;
    let advice =
        |message| Violation::advice(&RULE, [fault].into(), "endings differ", message, FixKind::Cleanup.worded(FIX));
    Some(Outcome { vacuous: true, ..Outcome::of(difference.map(advice)) })
}

/// The fault by which writes met each other, if one did. It fails where a loss could be either that or the ending's.
fn race(trial: &Trial) -> Result<Option<Fault>, ()> {
    let (history, mut ending) = (trial.history, ending::of(trial));
    let race = [Fault::Overlap, Fault::SecondCopy].into_iter().find(|fault| ending.remove(fault));
    let store = trial.baseline.store.as_ref().filter(|store| !store.saves_on_a_timer);
    let orderly = Faults::from_iter(store.and_then(|store| store.ending.fault()));
    match race {
        Some(_) if ending == orderly => Ok(race),
        None if !had_calls_in_flight_together(history) => Ok(None),
        _ => Err(()),
    }
}

fn had_calls_in_flight_together(history: &History) -> bool {
    let calls = history.requests().filter(|(_, request)| request.kind == Some(RequestKind::Slow));
    calls.tuple_windows().any(|((_, one), (next, _))| history.timed_response_to(one).is_none_or(|(at, _)| at > next))
}

/// `None` if no read can tell.
fn by_the_read(trial: &Trial) -> Option<Option<Loss>> {
    let (history, Store { readable, .. }) = (trial.history, trial.baseline.store.as_ref()?);
    let shown = history.restart.as_ref()?.read_back.as_ref()?;
    let earlier = Vec::from_iter(history.earlier.iter().flat_map(|life| life.stored_values()));
    let own =
        Vec::from_iter(history.stored_values().chain(history.second_copy.iter().flat_map(|it| it.stored_values())));
    if history.lives().flat_map(History::stored_values).count() > *readable || earlier.len() + own.len() == 0 {
        return None;
    }
    let loss = |values: &[&String], is_earlier_data| {
        let missing = Vec::from_iter(values.iter().filter(|value| !shown.contains(**value)));
        let whose = if is_earlier_data { "an earlier copy had stored" } else { "had been acknowledged" };
        let more = if missing.len() > MOST_NAMED { ", …" } else { "" };
        let (count, named) = (counted(values.len(), "value"), missing.iter().take(MOST_NAMED).join(", "));
        (!missing.is_empty()).then(|| Loss {
            is_earlier_data,
            signature: "loses acknowledged writes",
            evidence: format!("The next copy's read lacked {} of {count} that {whose} ({named}{more}).", missing.len()),
            output: String::new(),
            sign: Sign::ReadLacksValues { only_earlier: is_earlier_data },
        })
    };
    Some(loss(&earlier, true).or_else(|| loss(&own, false)))
}

/// `None` if there is no `--verify` command, or it cannot count the calls of several copies.
fn by_the_command(trial: &Trial, is_a_race: bool) -> Option<Option<Loss>> {
    let counts_them = trial.baseline.store.as_ref().is_some_and(|store| store.verifies_other_lives);
    let verified = trial.history.verified.as_ref().filter(|_| counts_them || !is_a_race)?;
    let earlier = trial.history.earlier.iter().flat_map(|life| life.acknowledged()).count();
    let calls = match verified.misses_earlier_data {
        true => format!("even for the {} of an earlier copy", counted(earlier, "call")),
        false => format!("for {}", counted(verified.answered, "acknowledged call")),
    };
    Some((verified.status != Status::SUCCESS).then(|| Loss {
        is_earlier_data: verified.misses_earlier_data,
        signature: "verify fails",
        evidence: format!("Then the --verify command failed with {}, {calls}.", verified.status),
        output: verified.output.clone(),
        sign: Sign::VerifyFails { only_earlier: verified.misses_earlier_data },
    }))
}

fn violation(trial: &Trial, loss: Loss, race: Option<Fault>) -> Violation {
    let faults = race.map_or_else(|| ending::of(trial), |race| [race].into());
    let what = match (race, trial.history.held()) {
        (None, _) => format!("The server ended {}.", occasion_and_change(&faults, trial.history)),
        (Some(Fault::Overlap), _) => "Several calls were sent together, and the server ended in order.".into(),
        (_, None) => "Two copies took turns to write, and both ended in order.".into(),
        (_, Some(change)) => {
            format!("A second copy wrote just before the first would {}. Both ended in order.", change.in_words())
        }
    };
    let is_excused = !loss.is_earlier_data && faults.contains(&Fault::Sigkill) && !was_warned(trial);
    let (message, fix) = (format!("{what} {}", loss.evidence), fix(trial, &loss, &faults));
    let signature = if loss.is_earlier_data { EARLIER_DATA } else { loss.signature };
    Violation {
        level: if is_excused { Level::Advice } else { Level::Convention },
        excerpt: last_lines(&loss.output),
        ..Violation::convention(&RULE, faults, signature, message, fix).shown_by(loss.sign)
    }
}

/// Whether a violation fails only because the server was warned before it was killed.
pub fn needs_a_warning(violation: &Violation) -> bool {
    violation.rule == RULE.id && violation.signature != EARLIER_DATA && violation.level > Level::Advice
}

/// Whether SIGKILL came from a host, or from halfclose, that had first asked the server to leave and waited.
fn was_warned(trial: &Trial) -> bool {
    let is_a_bare_kill = |event: &EventKind| matches!(event, EventKind::Signalled { signal: Signal::Kill, .. });
    !hosts::kills_outright(trial.scenario()) && !trial.history.events.iter().any(|event| is_a_bare_kill(&event.kind))
}

fn fix(trial: &Trial, loss: &Loss, faults: &Faults) -> Fix {
    if faults.contains(&Fault::Overlap) {
        return FixKind::SerialiseCalls
            .worded("let one call at a time read, change and save, as with a mutex or a queue");
    } else if faults.contains(&Fault::SecondCopy) {
        return FixKind::LockAcrossCopies
            .worded("read the file anew for each change, and hold a file lock from that read until it is saved");
    }
    let saved_as_it_ended = trial.history.changes.iter().flatten().any(|change| matches!(change, Change::Wrote(_)));
    torn::fix(trial.history, &loss.output).unwrap_or_else(|| match faults.contains(&Fault::Sigkill) {
        _ if loss.is_earlier_data => {
            "never take the old data away before the new is in place, and never take a damaged file for an empty one"
                .into()
        }
        true => FixKind::SurviveSigkill.worded("no cleanup runs after SIGKILL, so save before you answer"),
        false if saved_as_it_ended => {
            "it does write on this ending, so make that write hold every answered call".into()
        }
        false => FixKind::Cleanup.worded(FIX),
    })
}
