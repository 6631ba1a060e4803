use super::rule::{Rule, Topic};
use super::trial::Trial;
use super::violation::{Outcome, Violation};
use crate::model::{EventKind, Faults, Load, RuleId, roughly, select, shorten};

pub const RULE: Rule = Rule {
    id: RuleId::new("rests"),
    holds_when: "a server with nothing to do uses next to no CPU",
    levels: "advice",
    why: "A host keeps its servers all day, one for each window, and most of that time they have no work. A loop that \
          polls or spins then drains a battery and slows everything else.",
    clause: "No specification asks for it.",
    exceptions: &[
        "One second in which the server and its children use under 5% of a CPU is rest.",
        "It has three graces to get there, which is 6 s. That time begins anew while it gains memory or reads files, as when it loads or \
         indexes. One that still does so after 45 s is not judged.",
    ],
    fix: "Block on the next event, such as a read of stdin or a file watcher. Poll only where nothing else works, and \
          then seldom.",
    exercised_by: "a trial that leaves the server at rest, as long-life does",
    topic: Topic::Resources,
    consequence: Some("keeps a CPU busy while it has no work"),
    ..Rule::USUAL
};

pub fn check(trial: &Trial) -> Option<Outcome> {
    let load = select!(trial.history.events, (_, EventKind::Watched(load)) => load).next()?;
    Some(Outcome::of(load.as_ref().map(restless)))
}

fn restless(Load { percent, watched_for, child }: &Load) -> Violation {
    let message = format!(
        "With no request open, the server used at least {percent}% of a CPU for {}.{}",
        roughly(*watched_for),
        child.as_ref().map_or(String::new(), |it| format!(" Its child `{}` has used most.", shorten(&it.command, 80))),
    );
    let fix = "wait for the next event in a call that blocks, and do not poll for it";
    Violation::advice(&RULE, Faults::new(), "busy", message, fix)
}
