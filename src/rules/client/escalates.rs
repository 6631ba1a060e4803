use super::evidence::{Evidence, violation};
use crate::model::{Action, Cell, Ending, Impact, RuleId, seconds};
use crate::rules::rule::Rule;
use crate::rules::violation::{Outcome, Violation};

pub const RULE: Rule = Rule {
    id: RuleId::new("escalates"),
    holds_when: "on the client's own close, the process that it spawned is gone within 30 s, even if that ignores EOF \
                 and SIGTERM",
    levels: "should in MCP; convention in LSP and ACP",
    why: "Many servers miss the end of stdin, because a timer or a thread keeps them alive, and some catch SIGTERM and \
          then hang. A client that only asks leaves one of them behind for every connection.",
    clause: "MCP (Lifecycle, Shutdown): the client SHOULD send SIGTERM if the server does not exit in a reasonable \
             time, and then SIGKILL. 2026-07-28 (stdio) asks for force, and names the same two signals.",
    exceptions: &[
        "Only the client's own child counts here. What runs behind a shim is a matter for `no-orphans`.",
        "`--deadline` changes the 30 s.",
    ],
    fix: "Put a time limit on each wait: after closing stdin send SIGTERM, and after that SIGKILL.",
    exercised_by: "a cell that ends with the client's own close, and whose server ignores EOF",
    impact: Impact::Leak,
    ..Rule::USUAL
};

pub fn concerns(cell: Cell) -> bool {
    cell.ending == Ending::Close && cell.server.ignores_eof()
}

pub fn check(evidence: &Evidence) -> Option<Outcome> {
    (!evidence.habits.is_a_host || evidence.started().any(|who| evidence.is_due(who)))
        .then(|| Outcome::of(broken(evidence)))
}

pub fn broken(evidence: &Evidence) -> Option<Violation> {
    let overdue = evidence.overdue().filter(|_| concerns(evidence.cell))?;
    let spawn = evidence
        .started()
        .filter(|who| evidence.is_due(*who))
        .map(|who| who.spawn)
        .find(|spawn| !evidence.had_gone(*spawn, overdue))?;
    let last_signal = evidence.history.actions().rev().find_map(|(_, who, action)| match action {
        Action::Signalled(signal) if who.spawn == spawn => Some(signal),
        _ => None,
    });
    let (signature, did, fix) = match last_signal {
        None => {
            ("no signal", "sent it no signal".into(), "send SIGTERM, then SIGKILL, to a server that stays after EOF")
        }
        Some(name) => ("no SIGKILL", format!("stopped at {name}"), "send SIGKILL to a server that stays after SIGTERM"),
    };
    let limit = seconds(evidence.deadline);
    let message = format!("{limit} after the client began to close, the process that it spawned still ran. It {did}.");
    Some(violation(&RULE, evidence.should_in_mcp(), signature, message, fix))
}
