use super::rule::{Rule, Topic};
use super::sign::Sign;
use super::trial::Trial;
use super::violation::{Outcome, Violation};
use crate::model::{EventKind, Fault, Faults, Growth, Level, Resource, RuleId, counted, select, shorten};
use std::path::PathBuf;

pub const RULE: Rule = Rule {
    id: RuleId::new("no-pile-up"),
    holds_when: "repeating the same work does not keep adding children, zombies, descriptors or threads",
    levels: "convention",
    why: "A server may get thousands of calls in one conversation. If each leaves something behind, it fails after some \
          hours, when it reaches a limit of the system or has filled the machine.",
    clause: "No specification asks for it.",
    exceptions: &[
        "The work is your calls and the list request, one at a time. It is repeated for as long as a count grows, for at \
         most 20 s, 300 rounds or 1,000 calls.",
        "A pool that levels off passes, and so does what goes away within 12 s of the last call.",
        "It fails once more than 32 children or zombies, or 64 descriptors or threads, have been added. Steady growth \
         by at least 8 is advice. Only Linux counts descriptors.",
        "Growth in memory is advice, from 128 MiB on. A leak of under 0.5 MiB a round cannot be told from a heap that \
         warms up, and goes unseen.",
        "It is advice if each orderly exit leaves a new entry in the temporary folder. That takes a private copy to see.",
        "If a call is meant to start something, also give the call that ends it.",
    ],
    fix: "Release what a call has opened before it answers, also when it fails: wait for each child, close each file and \
          socket, and join each thread. Or open them once, and use them again.",
    exercised_by: "a trial that repeats the work, as long-life does",
    topic: Topic::Resources,
    consequence: Some("piles things up"),
    ..Rule::USUAL
};

/// Less than this says nothing of a server whose calls were too slow for more rounds.
const LEAST_GROWTH: u64 = 8;

pub fn check(trial: &Trial) -> Option<Outcome> {
    let growth = select!(trial.history.events, (_, EventKind::Repeated(growth)) => growth).next()?;
    Some(Outcome::of(growth.as_ref().and_then(piled_up).into_iter().chain(litter(trial))))
}

fn piled_up(&Growth { resource, from, to, rounds }: &Growth) -> Option<Violation> {
    let is_past_any_pool = to - from > resource.largest_pool();
    let (what, fix) = match resource {
        Resource::Children => ("its processes", "end each child when its call is done, or use one child again"),
        Resource::Zombies => ("its zombies", "wait for each child that has ended"),
        Resource::Descriptors => ("its open descriptors", "close each file, pipe and socket when its call is done"),
        Resource::Threads => ("its threads", "let each thread end with its call, or use one pool"),
        Resource::Memory => ("its memory, in MiB,", "find what keeps each call's data, and bound every cache"),
    };
    let level = match resource {
        Resource::Memory if is_past_any_pool => Level::Advice,
        _ if is_past_any_pool => Level::Convention,
        _ if resource != Resource::Memory && to - from >= LEAST_GROWTH => Level::Advice,
        _ => return None,
    };
    let doubt = if is_past_any_pool { "" } else { " The rounds stopped there, so it may yet be a large pool." };
    let rounds = counted(rounds, "round");
    let message =
        format!("In {rounds} of the same work, {what} grew from {from} to {to}, and had not fallen 12 s later.{doubt}");
    let violation = Violation::convention(&RULE, Faults::new(), resource.to_string(), message, fix);
    Some(Violation { level, ..violation.shown_by(Sign::PilesUp(resource)) })
}

/// A name that the control run left too is a cache or a lock, which does not add up.
fn litter(trial: &Trial) -> Option<Violation> {
    let (own, usual) = (&trial.history.copy.temporary, &trial.baseline.temporary);
    let only_in = |one: &[PathBuf], other: &[PathBuf]| one.iter().find(|path| !other.contains(path)).cloned();
    trial.own_exit.and(trial.baseline.exit).and(only_in(usual, own))?;
    let message = format!(
        "Each life leaves something new in the temporary folder after an orderly exit, such as {}.",
        shorten(&only_in(own, usual)?.to_string_lossy(), 120)
    );
    let fix = "remove temporary files and folders in the server's cleanup";
    Some(Violation::advice(&RULE, [Fault::Eof].into(), "temporary files", message, fix))
}
