use super::evidence::{Evidence, violation};
use super::{escalates, no_orphans};
use crate::model::{Ending, Impact, Level, Observation, RuleId, seconds};
use crate::rules::rule::Rule;
use crate::rules::violation::{Outcome, Violation};

pub const RULE: Rule = Rule {
    id: RuleId::new("client-exits"),
    holds_when: "within 30 s of its close or Ctrl-C the client has exited, and nothing holds its stdout or stderr open",
    levels: "convention",
    why: "A client that waits for a server's pipes to close waits for ever once an orphan holds them. An orphan that \
          inherited the client's stderr does the same to whoever reads that, such as a pipeline or a CI job.",
    clause: "No specification asks for it.",
    exceptions: &[
        "Waiting for a process that it never killed counts against `escalates` alone.",
        "An output that is held open is advice where the orphan that holds it is advice.",
        "A host, which stays after its sessions, is judged only after Ctrl-C.",
        "`--deadline` changes the 30 s.",
    ],
    fix: "Start the server in a process group of its own and signal the group. After the last signal, close your ends \
          of its pipes instead of waiting for theirs.",
    exercised_by: "a cell that ends with the client's own close or with Ctrl-C",
    impact: Impact::Leak,
    ..Rule::USUAL
};

pub fn check(evidence: &Evidence) -> Option<Outcome> {
    let is_meant_to_stay = evidence.habits.is_a_host && evidence.cell.ending == Ending::Close;
    let took = evidence.exit().map(|(_, _, after)| after);
    (!is_meant_to_stay && escalates::broken(evidence).is_none())
        .then(|| Outcome { took, ..Outcome::of(broken(evidence)) })
}

fn broken(evidence: &Evidence) -> Option<Violation> {
    let overdue = evidence.overdue()?;
    let when = format!("{} after {}", seconds(evidence.deadline), evidence.occasion());
    if evidence.position(|seen| matches!(seen, Observation::Exited { .. })).is_none_or(|exit| exit > overdue) {
        let (signature, beside, fix) = match evidence.running_at(overdue).is_empty() {
            true => ("hangs", "though the server had gone", "find what keeps the client alive once it has closed"),
            false => (
                "hangs on the server",
                "and so was a process of the server's",
                "signal the server's whole process group, and do not wait for its pipes to close",
            ),
        };
        let message = format!("The client was still running {when}, {beside}.");
        return Some(violation(&RULE, Level::Convention, signature, message, fix));
    }
    evidence.position(|seen| *seen == Observation::Overdue { output_open: true })?;
    let level = no_orphans::broken(evidence).map_or(Level::Convention, |orphan| orphan.level);
    let signature = if level == Level::Advice { "output held by an excused orphan" } else { "output held" };
    let message = format!(
        "The client exited, but {when} a process that it left still held its stdout or stderr, so a reader would hang."
    );
    let fix = "stop all that the client started, or give the server a stderr of its own";
    Some(violation(&RULE, level, signature, message, fix))
}
