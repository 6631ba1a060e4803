use super::deadline::{self, Cue, Hang};
use super::rule::Rule;
use super::trial::Trial;
use super::violation::Outcome;
use crate::model::{Impact, Level, RuleId, Step};

pub const RULE: Rule = Rule {
    id: RuleId::new("exit-on-host-death"),
    holds_when: "the server exits within the grace after its host is killed and the host's ends close",
    levels: "convention",
    why: "A host that crashes or is killed sends no signal and never comes back to clean up. All three streams break \
          at once, so a server that logs its way out can fail on the log line and stay for good, often on a full core.",
    clause: "No specification asks for it in MCP, ACP or JSON-RPC. LSP 3.17, Initialize, says that a server should \
             exit when the process named by processId has gone, but sets no time, so the grace is a convention there \
             too.",
    exceptions: &[
        "Any exit status that is not a crash will do.",
        "Start-up and service time that is still owed is added to the grace.",
    ],
    fix: "Finish running writes and exit when stdin ends, even if stdout and stderr are dead. Handle write errors on both outputs, and never \
          report a failed write by writing again.",
    exercised_by: "a trial that kills the host",
    at_stake: |scenario| scenario.steps.iter().any(|step| matches!(step, Step::KillHost { .. })),
    impact: Impact::Leak,
    ..Rule::USUAL
};

pub fn check(trial: &Trial) -> Option<Outcome> {
    let hang = Hang {
        rule: &RULE,
        cue: Cue::HostDeath,
        level: Level::Convention,
        fix_asleep: "shut down when stdin ends, even if stdout and stderr can no longer be written",
        fix_spinning: "exit on EOF or EPIPE without logging to the dead stream",
    };
    deadline::check(trial, hang)
}
