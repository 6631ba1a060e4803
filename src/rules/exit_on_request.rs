use super::deadline::{self, Cue, Hang};
use super::rule::Rule;
use super::trial::Trial;
use super::violation::Outcome;
use crate::model::{Fault, Impact, Level, RuleId};

pub const RULE: Rule = Rule {
    id: RuleId::new("exit-on-request"),
    holds_when: "the server exits on LSP's exit notification, with stdin still open",
    levels: "should, in LSP only",
    why: "Some editors send exit and keep stdin open while they wait. A server that also needs EOF then stays until \
          it is killed, or for as long as the editor runs.",
    clause: "LSP 3.17, Exit Notification: the notification asks the server to exit its process, and the server should \
             exit with 0 if shutdown came before and with 1 otherwise.",
    exceptions: &[
        "A hang in a trial that also closes stdin is charged to exit-on-eof.",
        "Start-up and service time that is still owed is added to the grace.",
    ],
    fix: "End the read loop when exit arrives, and do not wait for a thread that is blocked reading stdin.",
    exercised_by: "a trial with an exit step that leaves every stream open",
    applies: |protocol| protocol.has_exit_request,
    at_stake: |scenario| scenario.faults().contains(&Fault::ExitRequest),
    impact: Impact::Leak,
    ..Rule::USUAL
};

pub fn check(trial: &Trial) -> Option<Outcome> {
    let hang = Hang {
        rule: &RULE,
        cue: Cue::ExitRequest,
        level: Level::Should,
        fix_asleep: "on the exit notification, exit without waiting for stdin to end: 0 after shutdown, otherwise 1",
        fix_spinning: "leave the message loop when the exit notification arrives",
    };
    deadline::check(trial, hang)
}
