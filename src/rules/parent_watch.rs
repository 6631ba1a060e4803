use super::{Outcome, Rule, Trial, deadline};
use crate::model::{Impact, Level, RuleId, Step, WATCHDOG_PERIOD, seconds};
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
        "A test for parent pid 1 never fires here, nor under systemd --user, because a subreaper adopts the server.",
        "Behind a launcher that stays, the server's parent is the launcher, so watching the parent is not enough.",
    ],
    fix: "Note the parent's pid at start-up and exit when it changes, or take the host's pid as an argument and poll \
          it. Skip the watch if that pid was never visible, as in a container.",
    exercised_by: "a trial with a kill-parent step",
    at_stake: |scenario| scenario.steps.contains(&Step::KillParent {}),
    pass_detail: |tally| Some(format!("left after {}", seconds(Duration::from_millis(tally.slowest_ms?.max(1))))),
    advice_detail: "no watchdog, which is only advice",
    impact: Impact::Leak,
    ..Rule::USUAL
};

pub fn check(trial: &Trial) -> Option<Outcome> {
    let fix = match trial.launcher() {
        Some(_) => trial.protocol.watchdog_fix_behind_a_launcher,
        None => trial.protocol.watchdog_fix,
    };
    let hang = deadline::Hang { rule: RULE.id, level: Level::Advice, fix_asleep: fix, fix_spinning: fix };
    let mut outcome = deadline::check(trial, hang)?;
    for violation in &mut outcome.violations {
        (violation.signature, violation.fix) = ("no watchdog".into(), fix.into());
        violation.message = format!(
            "The host died while a wrapper kept stdin open, and the server had not noticed after the grace and {} more.",
            seconds(WATCHDOG_PERIOD)
        );
    }
    Some(outcome)
}
