use super::rule::{Rule, Topic};
use super::sign::Sign;
use super::trial::Trial;
use super::violation::{Outcome, Violation};
use super::{no_crash, silence};
use crate::model::{Exit, Faults, Impact, RuleId, seconds};

pub const RULE: Rule = Rule {
    id: RuleId::new("stays-alive"),
    holds_when: "the server keeps running while stdin is open and nothing is wrong",
    levels: "convention",
    why: "A host keeps one server for a whole conversation, with long silences in it. A server that leaves when idle, \
          or whose parent check misfires, loses its state and fails the next request.",
    clause: "No specification forbids it: MCP (Lifecycle, Shutdown; in 2026-07-28 the stdio transport) lets a server \
             close stdout and exit. LSP 3.17, Shutdown Request, describes shutdown as asking the server not to exit \
             yet.",
    exceptions: &[
        "A quiet exit after a broken output or a bad frame is fine.",
        "A crash is reported by no-crash alone, unless it comes in a skipped day.",
        "A silent host is sat out for the time given with --idle. A longer timer is seen only where a day can be \
         skipped, in Node and Python.",
        "It is advice where a language server leaves over a processId that it cannot see.",
    ],
    fix: "Exit only on EOF, a signal, a broken output or LSP's exit. Use no idle timeout on stdio, and skip a parent \
          check if the parent's pid was never visible.",
    exercised_by: "a trial in which the server answers a request before any fault",
    topic: Topic::Status,
    impact: Impact::Outage,
    ..Rule::USUAL
};

pub fn check(trial: &Trial) -> Option<Outcome> {
    if let Some((position, exit)) = trial.own_exit.filter(|(position, _)| trial.faults_before(*position).is_empty()) {
        let is_explained = no_crash::crashed(trial) && !trial.scenario().skips_a_day();
        return (!is_explained).then(|| Outcome::of([left(trial, position, exit)]));
    }
    trial.faults_before(trial.first_response()?).is_empty().then(Outcome::default)
}

fn left(trial: &Trial, position: usize, Exit { at, status, .. }: Exit) -> Violation {
    let (signature, moment, fix) = match trial.shutdown() {
        Some(_) => (
            format!("{status} after shutdown"),
            "after shutdown but before the exit notification",
            "answer shutdown, then keep running until exit arrives",
        ),
        None if trial.hides_the_host() => (
            status.to_string(),
            "after `initialize` named a processId that it cannot see",
            "watch the host's pid only if it was there at the start",
        ),
        None => (status.to_string(), "while nothing was wrong", "keep running until stdin ends or a signal arrives"),
    };
    let message = format!("The server ended with {status} at {}, {moment}, with stdin still open.", seconds(at))
        + &silence::before(trial, position);
    Violation {
        excerpt: trial.last_stderr_lines(),
        needs_confirming: true,
        ..Violation::convention(&RULE, Faults::new(), signature, message, fix).shown_by(Sign::LeavesEarly)
    }
}
