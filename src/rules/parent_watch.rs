use super::deadline::{self, Cue, Hang};
use super::rule::Rule;
use super::trial::Trial;
use super::violation::Outcome;
use crate::model::{Finding, Impact, Level, PidNamespace, RuleId, Step, TrialReport, WATCHDOG_PERIOD, seconds};
use std::time::Duration;

pub const RULE: Rule = Rule {
    id: RuleId::new("parent-watch"),
    holds_when: "the server exits when the host dies while a wrapper keeps stdin open",
    levels: "advice",
    why: "EOF comes only when the last copy of stdin's other end closes. If a wrapper or a sibling of the server \
          holds one, a dead host sends no EOF and no signal, and only a server that watches the host can notice.",
    clause: "LSP 3.17, Initialize, says that a server should exit when the process named by processId has gone. MCP, \
             ACP and JSON-RPC have nothing like it.",
    exceptions: &[
        "The server has the grace plus 3 s, so a watchdog may poll that seldom.",
        "An exit counts only if a twin trial, whose host lives, shows that the server would have stayed.",
        "{host_pid} in an argument or an --env value becomes the host's pid. LSP servers get it as processId.",
        "A test for parent pid 1 never fires under systemd --user or another subreaper. The case parent-watch-pid-1 \
         lets it fire, and the other rules judge that exit.",
        "A watchdog that polls a pid is fooled when another process takes that pid, as in parent-watch-pid-reused.",
        "Those two cases need Linux's user and pid namespaces, and are skipped elsewhere.",
        "Behind a launcher that stays, the server's parent is the launcher, so watching the parent is not enough.",
    ],
    fix: "Note the parent's pid at start-up and exit when it changes, or take the host's pid as an argument and poll \
          it, together with that process's start time. Skip the watch if that pid was never visible, as in a container.",
    exercised_by: "a trial that kills the host and leaves stdin open",
    at_stake: |scenario| scenario.steps.contains(&Step::KillParent {}),
    pass_detail: |tally| Some(format!("left after {}", seconds(Duration::from_millis(tally.slowest_ms?.max(1))))),
    advice_detail: Some("it can miss its host's death, which is only advice"),
    impact: Impact::Leak,
    ..Rule::USUAL
};

const NO_WATCHDOG: &str = "no watchdog";
const REUSED_PID: &str = "reused pid";
const TELL_THE_HOST_APART: &str = "a pid alone does not tell the host from a stranger. Compare that process's start time \
                                   too, or wait on a handle to it, such as a pidfd";

pub(super) fn check(trial: &Trial) -> Option<Outcome> {
    let fix = match trial.launcher() {
        Some(_) => trial.protocol.watchdog_fix_behind_a_launcher,
        None => trial.protocol.watchdog_fix,
    };
    let hang = Hang { rule: &RULE, cue: Cue::ParentDeath, level: Level::Advice, fix_asleep: fix, fix_spinning: fix };
    let mut outcome = deadline::check(trial, hang)?;
    let late = format!("the server had not noticed after the grace and {} more", seconds(WATCHDOG_PERIOD));
    let (signature, fix, message) = match trial.pid_namespace() {
        Some(PidNamespace::ReusedPid) => {
            (REUSED_PID, TELL_THE_HOST_APART, format!("The host died and another process took its pid, and {late}."))
        }
        _ => (NO_WATCHDOG, fix, format!("The host died while a wrapper kept stdin open, and {late}.")),
    };
    for violation in &mut outcome.violations {
        (violation.signature, violation.fix, violation.message) = (signature.into(), fix.into(), message.clone());
    }
    Some(outcome)
}

/// Whether the rule's other finding explains this one: a server without a watchdog misses a reused pid too.
pub fn is_explicable(signature: &str) -> bool {
    signature == REUSED_PID
}

/// Adds to a "no watchdog" finding if the server did exit when pid 1 adopted it. It then has a watchdog that only
/// tests for parent pid 1.
pub fn name_a_wait_for_init(findings: &mut [Finding], trials: &[TrialReport]) {
    for finding in findings.iter_mut().filter(|it| it.rule == RULE.id && it.signature == NO_WATCHDOG) {
        let left_under_init = |trial: &TrialReport| {
            let has_evidence = trial.reached && trial.inconclusive.is_none() && (RULE.at_stake)(&trial.scenario);
            let is_under_init = trial.scenario.pid_namespace == Some(PidNamespace::InitAdopts);
            has_evidence && is_under_init && !finding.trials.contains(&trial.id)
        };
        if trials.iter().any(left_under_init) {
            finding.message += " It does notice if pid 1 adopts it, but under systemd --user another process does.";
        }
    }
}
