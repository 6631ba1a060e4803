use super::evidence::{Evidence, violation};
use crate::model::{Level, Observation, RuleId, Status, Trace, TraceShape, shorten};
use crate::rules::rule::Rule;
use crate::rules::violation::{Outcome, Violation};

pub const RULE: Rule = Rule {
    id: RuleId::new("no-crash"),
    holds_when: "the client's own close raises no unhandled error",
    levels: "convention",
    why: "Servers exit early, late or only by force. A client whose close throws on one of them skips the rest of its \
          cleanup, the other servers included.",
    clause: "No specification asks for it.",
    exceptions: &[
        "A logged stack trace counts only if the client then exits with an error.",
        "An error status without a stack trace is no crash.",
        "A trace after Ctrl-C or any other ending is not judged.",
    ],
    fix: "Expect every step of closing to fail: the pipe may be broken, and the process may be gone before the signal.",
    exercised_by: "a cell that ends with the client's own close",
    consequence: Some("crashes noisily"),
    ..Rule::USUAL
};

const FIX: &str = "catch the errors of closing: a broken pipe, a process that has gone, a wait that timed out";

pub fn check(evidence: &Evidence) -> Option<Outcome> {
    let has_closed = evidence.history.copies().iter().any(|copy| copy.stopped.is_some()) || evidence.status().is_some();
    has_closed.then(|| Outcome::of(unhandled(evidence).map(traced).or_else(|| fatal_signal(evidence.status()?))))
}

fn unhandled<'a>(evidence: &Evidence<'a>) -> Option<&'a Trace> {
    let mut traces = evidence.history.events.iter().filter_map(|(_, seen)| match seen {
        Observation::Traced(trace) if trace.shape != TraceShape::LikeAWarning => Some(trace),
        _ => None,
    });
    let certain = traces.clone().find(|trace| trace.shape == TraceShape::Unhandled);
    certain.or(traces.next_back().filter(|_| evidence.failed()))
}

fn traced(trace: &Trace) -> Violation {
    let headline = shorten(trace.headline.trim().trim_end_matches('.'), 160);
    let message = format!("The client hit an unhandled error on the way to its own close ({headline}).");
    Violation { excerpt: trace.excerpt.clone(), ..violation(&RULE, Level::Convention, &trace.signature, message, FIX) }
}

fn fatal_signal(status: Status) -> Option<Violation> {
    let name = status.fatal_signal()?.to_string();
    let message = format!("The client died of {name} on the way to its own close.");
    Some(violation(&RULE, Level::Convention, name, message, "find the abort or bad access in a debugger"))
}
