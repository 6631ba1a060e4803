use super::escalates;
use super::evidence::{Evidence, violation};
use crate::model::{Action, Ending, Impact, Level, Manner, Observation, Part, Played, RuleId};
use crate::rules::rule::Rule;
use crate::rules::violation::{Outcome, Violation};

pub const RULE: Rule = Rule {
    id: RuleId::new("no-orphans"),
    holds_when: "within the grace after the client has gone, so has the server",
    levels: "convention",
    why: "Launchers such as npx stay between client and server and pass no signal on, so a signal to one pid ends the \
          launcher alone. A process group of its own solves that, but takes the server out of the reach of Ctrl-C.",
    clause: "No specification speaks of launchers or of a server's children.",
    exceptions: &[
        "It is advice after SIGTERM, SIGKILL or a crash of the client.",
        "It is advice after Ctrl-C when the server ignores SIGINT.",
        "It is advice for the child of a server that exited by itself.",
        "If the client hangs, what counts is whatever outlived the process that it spawned.",
        "A process that the client never killed on its own close counts against `escalates` alone.",
    ],
    fix: "Start the server in a process group of its own and signal the group, on close and in handlers for SIGINT, \
          SIGTERM and the client's own exit.",
    exercised_by: "a cell in which the client exits, or a host ends a session",
    impact: Impact::Leak,
    ..Rule::USUAL
};

pub fn check(evidence: &Evidence) -> Option<Outcome> {
    let broken = broken(evidence);
    let has_ended_a_session = evidence.habits.is_a_host && evidence.started().any(|who| evidence.is_due(who));
    let is_exercised = broken.is_some() || evidence.status().is_some() || has_ended_a_session;
    (is_exercised && escalates::broken(evidence).is_none()).then(|| Outcome::of(broken))
}

pub fn broken(evidence: &Evidence) -> Option<Violation> {
    let position = match evidence.status() {
        Some(_) => evidence.position(|seen| *seen == Observation::GraceOver)?,
        None => evidence.overdue()?,
    };
    let mut left = evidence.running_at(position);
    let is_cut_off = |who: &Played| evidence.had_gone(who.spawn, position);
    left.retain(|who| evidence.status().is_some() || (is_cut_off(who) && evidence.is_due(*who)));
    if left.is_empty() {
        return None;
    }
    let left_by_itself = |child: &Played| {
        evidence.history.actions().any(|(_, who, action)| who.spawn == child.spawn && *action == Action::Leaving)
    };
    let (level, signature, remark, fix) = match evidence.cell.ending {
        Ending::Sigkill => (
            Level::Advice,
            "server",
            " No client can run code after SIGKILL.",
            "have a watchdog process kill the server's group",
        ),
        Ending::Sigterm => (Level::Advice, "server", "", "stop the server's process group in a handler for SIGTERM"),
        Ending::Crash => (Level::Advice, "server", "", "stop the server's process group on every way out, errors too"),
        _ if left.iter().all(|who| who.part == Part::Child && left_by_itself(who)) => (
            Level::Advice,
            "child of a server that exited",
            " The server had exited by itself, so this is first of all its own leak.",
            "signal the server's process group even when the server has exited",
        ),
        Ending::Sigint if evidence.cell.server == Manner::Stubborn => (
            Level::Advice,
            "server that ignores SIGINT",
            " This server ignores SIGINT.",
            "close in a handler for SIGINT, up to SIGKILL for the server's process group",
        ),
        _ if left.iter().all(is_cut_off) => (
            Level::Convention,
            "descendant",
            " Only the process that it spawned had gone.",
            "start the server in a process group of its own, and signal the group instead of one pid",
        ),
        Ending::Sigint => (
            Level::Convention,
            "server",
            " Ctrl-C does not reach a server in another process group.",
            "close the server in a handler for SIGINT",
        ),
        Ending::Close => (Level::Convention, "server", "", "wait for the server to go before the client exits"),
    };
    let did = match evidence.status() {
        Some(_) => "exited",
        None if evidence.habits.is_a_host => "went on",
        None => "hung",
    };
    let message = format!("The client {did} after {} and left {} running.{remark}", evidence.occasion(), named(&left));
    Some(violation(&RULE, level, signature, message, fix))
}

fn named(left: &[Played]) -> String {
    let names = [(Part::Shim, "the shim"), (Part::Server, "the server"), (Part::Child, "the server's child")];
    let present = names.into_iter().filter(|(part, _)| left.iter().any(|who| who.part == *part));
    present.map(|(_, name)| name).collect::<Vec<_>>().join(" and ")
}
