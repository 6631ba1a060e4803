use super::deadline::{self, Cue, Hang};
use super::launcher;
use super::rule::Rule;
use super::sign::Sign;
use super::trial::{Trial, in_words};
use super::violation::{Outcome, Violation};
use crate::model::{EscalationStep, EventKind, Fault, Impact, Level, PidNamespace, RuleId, seconds};

pub const RULE: Rule = Rule {
    id: RuleId::new("exit-on-signal"),
    holds_when: "SIGINT or SIGTERM ends the server within the grace, with stdin still open",
    levels: "convention",
    why: "Ctrl-C, service managers and some hosts send a signal without closing stdin first. A server that is still \
          blocked reading stdin seems to ignore it, and is then killed with no chance to clean up.",
    clause: "No specification says how a server reacts to a signal. MCP (Lifecycle, Shutdown, up to 2025-11-25) tells \
             the client to send SIGTERM before SIGKILL.",
    exceptions: &[
        "A hang in a trial that also closes stdin, sends LSP's exit or kills the host is charged to that rule.",
        "It is advice for SIGHUP, and for a signal that comes before the first response.",
        "It is advice where the server ignores SIGTERM only as a container's pid 1, which gets no default action.",
        "It is advice where the signal went only to a launcher and everything left once stdin closed.",
    ],
    fix: "Keep the default action, or finish running writes, clean up, and then exit with 128 plus the signal's \
          number. Read stdin in a way that can be cancelled or abandoned, so that the exit does not wait for the next line.",
    exercised_by: "a trial that sends a signal and leaves every stream open",
    at_stake: |scenario| scenario.faults().iter().any(Fault::is_signal),
    impact: Impact::Leak,
    ..Rule::USUAL
};

pub const AS_PID_1: &str = "as pid 1";

pub fn check(trial: &Trial) -> Option<Outcome> {
    let hang = Hang {
        rule: &RULE,
        cue: Cue::Signal,
        level: Level::Convention,
        fix_asleep: "on the signal, finish running writes, run the server's cleanup, then exit with 128 plus the signal's number",
        fix_spinning: "on the signal, leave the main loop, clean up, then exit with 128 plus the signal's number",
    };
    if let Some((faults, left, server)) = launcher::outlived_its_signal(trial) {
        let (launcher, signals) = (trial.launcher()?, in_words(faults.iter().copied()));
        let message = format!(
            "{signals} reached the whole group. The launcher {launcher} exited, and {} later {} was still there.",
            seconds(left.charged),
            launcher::named(server),
        );
        let (state, fix) = hang.signature_and_fix(left);
        return Some(Outcome::of([Violation {
            needs_confirming: true,
            ..Violation::convention(&RULE, faults, state, message, fix).shown_by(Sign::LeavesBehind)
        }]));
    }
    let mut outcome = deadline::check(trial, hang)?;
    if trial.pid_namespace() == Some(PidNamespace::ServerIsInit) {
        return Some(Outcome::of(outcome.violations.pop().map(|hang| as_pid_1(trial, hang))));
    }
    let Some(launcher) = trial.signalled_launcher() else { return Some(outcome) };
    if trial.has(|event| matches!(event, EventKind::LeftBehind(_))) {
        // The launcher's own exit says nothing about the server, which may never have had the signal.
        return (!outcome.violations.is_empty()).then_some(outcome);
    }
    for hang in &mut outcome.violations {
        hang.message += &format!(" The signal went to the launcher {launcher}, which may not have passed it on.");
        if trial.last_escalation() == Some(EscalationStep::CloseStdin) {
            hang.level = Level::Advice;
            hang.signature = format!("launcher {launcher}");
            hang.fix = launcher::fix(launcher);
        } else {
            hang.fix.text = launcher::fix_with_eof(launcher).text;
        }
    }
    Some(outcome)
}

fn as_pid_1(trial: &Trial, hang: Violation) -> Violation {
    let who = trial.launcher().map_or("the server".into(), |launcher| format!("the launcher {launcher}"));
    let message = format!(
        "As a container's pid 1, {who} ignored SIGTERM, because the kernel drops a signal that pid 1 has no handler for. \
         `docker stop` then waits 10 s and sends SIGKILL."
    );
    let fix = "if it ships in a container, exit in a handler for SIGTERM, or run the container with --init";
    Violation::advice(&RULE, hang.faults, AS_PID_1, message, fix)
}
