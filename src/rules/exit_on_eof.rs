use super::deadline::{self, Cue, Hang};
use super::rule::Rule;
use super::trial::Trial;
use super::violation::Outcome;
use crate::model::{Fault, Impact, RuleId};

pub const RULE: Rule = Rule {
    id: RuleId::new("exit-on-eof"),
    holds_when: "the server exits within the grace after stdin ends",
    levels: "should in MCP 2026-07-28, otherwise convention",
    why: "Closing stdin is how most hosts ask a server to stop, and all that a host which crashed can do. A server \
          that stays delays every shutdown until the host kills it, and where nobody kills it, copies pile up.",
    clause: "MCP 2026-07-28, stdio transport, Shutdown: a server SHOULD exit promptly when its stdin ends. Earlier \
             revisions (Lifecycle, Shutdown) only tell the client to close stdin and wait. LSP 3.17, ACP 1 and \
             JSON-RPC 2.0 say nothing of EOF.",
    exceptions: &[
        "Start-up and service time that is still owed is added to the grace. Before the handshake is answered, so are two \
         more graces.",
        "Time spent waiting for a CPU, or for a stalled reader, is not charged.",
        "A hang in a trial that also kills the host is charged to exit-on-host-death.",
        "It is advice where stdin is a file or /dev/null, or stdout is a file.",
    ],
    fix: "Treat the end of stdin as the order to shut down: finish the requests already read, stop timers, watchers \
          and connection pools, flush stdout, then exit. A read of zero bytes is EOF, not a blank line.",
    exercised_by: "a trial that closes stdin and leaves both outputs open",
    at_stake: |scenario| scenario.faults().contains(&Fault::Eof),
    impact: Impact::Leak,
    ..Rule::USUAL
};

pub fn check(trial: &Trial) -> Option<Outcome> {
    let hang = Hang {
        rule: &RULE,
        cue: Cue::Eof,
        level: trial.protocol.exit_on_eof_level,
        fix_asleep: "when stdin ends, finish the replies that are owed, run the server's cleanup, and exit",
        fix_spinning: "leave the read loop on a read of zero bytes, and never retry a write that failed",
    };
    deadline::check(trial, hang)
}
