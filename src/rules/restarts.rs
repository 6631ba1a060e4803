use super::ending;
use super::rule::{Rule, Topic};
use super::sign::Sign;
use super::torn;
use super::trial::{Trial, failure_of, last_words, occasion};
use super::violation::{Outcome, Violation};
use crate::model::{Fault, FixKind, History, Impact, RuleId, Scenario};

pub const RULE: Rule = Rule {
    id: RuleId::new("restarts"),
    holds_when: "after any ending, a new copy starts and answers",
    levels: "convention",
    why: "Hosts start a server again and again, and some end it with SIGKILL every time. A lock file or half-written \
          state that keeps the next copy from starting takes the server away until somebody finds the file.",
    clause: "No specification asks for it. MCP (Lifecycle, Shutdown) tells clients to use SIGKILL when a server is slow \
             to leave, so every server meets it.",
    exceptions: &[
        "The new copy starts once every process of the old one has gone, and has three times the usual start-up time \
         and 10 s more.",
        "It is not judged where both copies leave unasked, with the same status and after as many answers.",
        "A server that halfclose had to end is judged by the signal that ended it.",
    ],
    fix: "Hold a lock that the system releases, such as flock or a listening socket, or take over a lock file whose \
          owner has gone. Write state to a new file and rename it over the old one. Run one cleanup on every ending.",
    exercised_by: "a trial with a restart step",
    topic: Topic::State,
    at_stake: Scenario::restarts,
    impact: Impact::Outage,
    consequence: Some("cannot start again"),
    ..Rule::USUAL
};

pub fn check(trial: &Trial) -> Option<Outcome> {
    // A first copy that never answered may not have got as far as its state, or may itself be a victim.
    let next = trial.history.restart.as_deref().filter(|_| trial.history.spoke())?;
    if next.served() {
        return Some(Outcome::default());
    }
    if leaves_in_the_same_way(trial.history, next) {
        return None;
    }
    let ending = ending::of(trial);
    let fix = match ending.contains(&Fault::Sigkill) {
        true => FixKind::SurviveSigkill.worded(
            "no cleanup runs after SIGKILL, so take over a lock whose owner has gone, and save state by renaming",
        ),
        false => {
            FixKind::Cleanup.worded("run your cleanup on this ending too, and take over a lock whose owner has gone")
        }
    };
    let fix = torn::fix(trial.history, &next.stderr).unwrap_or(fix);
    let message = format!("The server ended {}, and the next copy {}.", occasion(&ending), failure_of(next));
    Some(Outcome::of([Violation {
        excerpt: last_words(next),
        needs_confirming: true,
        ..Violation::convention(&RULE, ending, "does not start again", message, fix).shown_by(Sign::NextCopyFails)
    }]))
}

/// Whether both copies left unasked, with the same status and after as many answers. Then no leftover is to blame.
fn leaves_in_the_same_way(first: &History, next: &History) -> bool {
    let way = |copy: &History| (copy.left_early(), copy.own_exit().map(|exit| exit.status), copy.responses().count());
    first.left_early() && way(first) == way(next)
}
