use super::ending;
use super::rule::{Rule, Topic};
use super::sign::Sign;
use super::torn;
use super::trial::{Trial, failed_call, failure_of, last_words, occasion_and_change};
use super::violation::{Outcome, Violation};
use crate::model::{CallResult, Fault, FixKind, History, Impact, RequestKind, RuleId, Scenario};

pub const RULE: Rule = Rule {
    id: RuleId::new("restarts"),
    holds_when: "after any ending, a new copy starts, answers, and does the work that it could do before",
    levels: "convention",
    why: "Hosts start a server again and again, and some end it with SIGKILL every time. A lock file or half-written \
          state that keeps the next copy from starting takes the server away until somebody finds the file.",
    clause: "No specification asks for it. MCP (Lifecycle, Shutdown) tells clients to use SIGKILL when a server is slow \
             to leave, so every server meets it.",
    exceptions: &[
        "The new copy starts once every process of the old one has gone, and has three times the usual start-up time \
         and 10 s more.",
        "If the server writes files, or has --read or --verify, the new copy repeats your calls. Only a call that succeeds \
         after an orderly restart is judged.",
        "After an ending in the middle of several calls, only the read and the calls with {unique} are judged, since a \
         fixed name may rightly still be taken.",
        "It is not judged where both copies leave unasked, with the same status and after as many answers.",
        "A server that halfclose had to end is judged by the signal that ended it.",
    ],
    fix: "Hold a lock that the system releases, such as flock or a listening socket, or take over a lock file whose \
          owner has gone. Write state to a new file and rename it over the old one. Run one cleanup on every ending.",
    exercised_by: "a trial that starts the server again",
    topic: Topic::State,
    at_stake: Scenario::restarts,
    impact: Impact::Outage,
    consequence: Some("cannot start again"),
    ..Rule::USUAL
};

pub fn check(trial: &Trial) -> Option<Outcome> {
    let next = trial.history.restart.as_deref().filter(|_| trial.got_to_its_files())?;
    let (signature, how, sign) = match (next.served(), failing_call(trial, next)) {
        (true, None) => return Some(Outcome::default()),
        (true, Some(failed)) => {
            let how = format!("started but {}, which works after an orderly restart", failed_call(failed));
            ("a call fails", how, Sign::NextCopyFailsACall(failed.call))
        }
        _ if leaves_in_the_same_way(trial.history, next) => return None,
        _ => ("does not start again", failure_of(next), Sign::NextCopyFails),
    };
    let ending = ending::of(trial);
    let fix = match ending.contains(&Fault::Sigkill) {
        true => FixKind::SurviveSigkill.worded(
            "no cleanup runs after SIGKILL, so take over a lock whose owner has gone, and save state by renaming",
        ),
        false => {
            FixKind::Cleanup.worded("run your cleanup on this ending too, and take over a lock whose owner has gone")
        }
    };
    let complaints = next.results.iter().filter_map(|result| result.failure.as_deref()).chain([&*next.stderr]);
    let fix = torn::fix(trial.history, &complaints.collect::<String>()).unwrap_or(fix);
    let message = format!("The server ended {}, and the next copy {how}.", occasion_and_change(&ending, trial.history));
    Some(Outcome::of([Violation {
        excerpt: last_words(next),
        needs_confirming: true,
        ..Violation::convention(&RULE, ending, signature, message, fix).shown_by(sign)
    }]))
}

/// The first call whose last try failed, though it succeeds after an orderly restart.
fn failing_call<'a>(trial: &Trial, next: &'a History) -> Option<&'a CallResult> {
    let usual = &trial.baseline.store.as_ref()?.work_after_a_restart;
    let last_tries = usual.iter().filter_map(|call| next.results.iter().rfind(|result| result.call == *call));
    let first = last_tries.filter(|result| result.failure.is_some()).min_by_key(|result| result.answered_at)?;
    // Half a workflow rightly leaves what it had made, such as a name that its last call would have freed.
    let calls = trial.history.requests().filter(|(_, request)| request.kind == Some(RequestKind::Slow)).count();
    let last_call = usual.last().copied().flatten();
    let is_finished = trial.history.results.len() >= calls
        && trial.history.acknowledged().last().map(|result| result.call) == Some(last_call);
    let is_half_done = usual.iter().flatten().count() > 1 && calls > 0 && !is_finished;
    (!is_half_done || first.call.is_none() || first.value.is_some()).then_some(first)
}

/// Whether both copies left unasked, with the same status and after as many answers. Then no leftover is to blame.
fn leaves_in_the_same_way(first: &History, next: &History) -> bool {
    let way = |copy: &History| (copy.left_early(), copy.own_exit().map(|exit| exit.status), copy.responses().count());
    first.left_early() && way(first) == way(next)
}
