use super::rule::{Rule, Topic};
use super::sign::Sign;
use super::trial::{Trial, occasion};
use super::violation::{Outcome, Violation};
use crate::model::{
    EventKind, Fault, Faults, Fix, FixKind, History, Impact, Level, RuleId, Runtime, SignalName, Status, Stream, Trace,
    TraceShape, shorten,
};
use std::collections::{BTreeMap, BTreeSet};

pub const RULE: Rule = Rule {
    id: RuleId::new("no-crash"),
    holds_when: "there is no unhandled error, traceback, panic or fatal signal, in any thread",
    levels: "convention",
    why: "A host that goes away and a user who presses Ctrl-C are everyday events. A crash on one skips the cleanup, \
          and leaves a trace in the host's log that users report as a bug and that hides the real ones.",
    clause: "No specification asks for it. MCP (Transports, stdio) lets a server write anything to stderr, so only \
             whole traces and fatal signals count, never alarming words.",
    exceptions: &[
        "A logged trace is nothing if the control run also printed it before its end began.",
        "Any other logged trace is advice, unless the server then serves nothing more and exits with an error.",
        "Perl's `die` prints what `warn` does, so it counts only as the last line before status 3 to 125, or 255.",
        "Death by the signal that was sent is no error, and nor is the status 1 that LSP servers use on purpose.",
        "With stderr closed no trace can be seen. Status 101 or 120, which suggests one, is advice.",
        "It is advice after SIGHUP, after a signal that comes before the first response, and with files as stdio.",
    ],
    fix: "Catch the error where the server starts and treat it as a disconnect: a broken pipe on either output, an \
          interrupt, or a write to a transport that has closed. Let running handlers finish before closing it.",
    exercised_by: "a trial in which stderr stays open or the server exits by itself",
    topic: Topic::Crash,
    at_stake: |_| true,
    consequence: Some("crashes noisily"),
    ..Rule::USUAL
};

/// The statuses of a Rust panic and of Python's failed last flush.
const STATUSES_OF_UNSEEN_CRASHES: [Status; 2] = [Status::Code(101), Status::Code(120)];

/// The signatures of the traces that a server logs in normal operation: those in a control run before its first fault.
/// If the server exited early, any of its traces may be the reason, so none counts.
pub fn usual_traces(control: &History) -> BTreeSet<String> {
    let before_the_end =
        control.events.iter().take_while(|event| event.kind.fault().is_none() && !control.left_early());
    let logged = before_the_end.filter_map(|event| match &event.kind {
        EventKind::Traced(trace) if matches!(trace.shape, TraceShape::Ambiguous | TraceShape::Handled) => {
            Some(trace.signature.clone())
        }
        _ => None,
    });
    logged.collect()
}

/// Whether the server crashed, in which case other rules stay silent about the effects. A trace is no crash if the
/// server went on serving after it.
pub fn crashed(trial: &Trial) -> bool {
    ended_in_a_trace(trial) || fatal_signal(trial).is_some()
}

fn ended_in_a_trace(trial: &Trial) -> bool {
    unusual_traces(trial).any(|(severity, position, _)| severity > Severity::Logged && !trial.served_after(position))
}

pub fn check(trial: &Trial) -> Option<Outcome> {
    let could_see =
        trial.unforced_exit().is_some_and(|(_, exit)| exit.status != Status::Unknown) || !trial.has(closes_stderr);
    let violations = violations(trial);
    (could_see || !violations.is_empty()).then(|| Outcome::of(violations))
}

fn closes_stderr(event: &EventKind) -> bool {
    matches!(event, EventKind::Closed(Stream::Stderr) | EventKind::HostKilled { stderr_closed: true })
}

fn violations(trial: &Trial) -> Vec<Violation> {
    let mut violations = traces(trial);
    if !ended_in_a_trace(trial) {
        violations.extend(fatal_signal(trial).or_else(|| unseen_crash(trial)));
    }
    let stops_serving = |faults: &Faults| !faults.iter().any(|it| it.ends_the_server() || *it == Fault::BrokenStdout);
    // A crash that came before any reason to leave took the server from a host that still wanted it.
    if crashed(trial) && trial.own_exit.is_some() {
        let early = violations.iter_mut().filter(|it| it.level > Level::Advice && stops_serving(&it.faults));
        early.for_each(|violation| violation.impact = Impact::Outage);
    }
    violations
}

/// How serious a trace is, from the mildest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Severity {
    Logged,
    LoggedThenFailed,
    Unhandled,
}

/// Each trace that is not a usual one, with its severity and its position.
fn unusual_traces<'a>(trial: &'a Trial) -> impl Iterator<Item = (Severity, usize, &'a Trace)> {
    let exit = trial.unforced_exit().map(|(_, exit)| exit.status);
    let last_response = trial.events().rfind(|(_, event)| matches!(event, EventKind::Answered(_)));
    let failed = exits_with_an_error(trial);
    trial.events().filter_map(move |(position, event)| {
        let EventKind::Traced(trace) = event else { return None };
        let survived = matches!(exit, Some(Status::SUCCESS | Status::Unknown))
            || trial.was_cut_short()
            || last_response.is_some_and(|(response, _)| response > position);
        let severity = match trace.shape {
            TraceShape::Unhandled => Severity::Unhandled,
            TraceShape::LikeAWarning if died_with(trial, trace) && !trial.served_after(position) => Severity::Unhandled,
            TraceShape::LikeAWarning => return None,
            _ if trial.baseline.usual_traces.contains(&trace.signature) => return None,
            TraceShape::Ambiguous if !survived => Severity::Unhandled,
            _ if failed && !trial.served_after(position) => Severity::LoggedThenFailed,
            _ => Severity::Logged,
        };
        Some((severity, position, trace))
    })
}

fn traces(trial: &Trial) -> Vec<Violation> {
    let mut worst: BTreeMap<&str, (Severity, usize, &Trace)> = BTreeMap::new();
    for (severity, position, trace) in unusual_traces(trial) {
        let kept = worst.entry(&trace.signature).or_insert((severity, position, trace));
        if severity > kept.0 {
            *kept = (severity, position, trace);
        }
    }
    let report = |(severity, position, trace)| {
        let exit = trial.unforced_exit().filter(|_| !trial.served_after(position));
        let mut violation = traced(severity, trace, trial.faults_before(position), exit.map(|(_, exit)| exit.status));
        if severity > Severity::Logged && violation.faults == Faults::from([Fault::Eof]) {
            violation.fix = fix_after_eof(trial, position);
        }
        if is_a_childs(trial, trace, position) {
            let (headline, occasion) = (shorten(trace.headline.trim(), 160), occasion(&violation.faults));
            violation.message = format!("A child process of the server hit an error {occasion} ({headline}).");
            violation.fix = "catch the error in the child, or have the server stop that child first".into();
        }
        violation
    };
    worst.into_values().map(report).collect()
}

fn traced(severity: Severity, trace: &Trace, faults: Faults, exit: Option<Status>) -> Violation {
    let (level, did) = match severity {
        Severity::Logged => (Level::Advice, "logged a stack trace"),
        Severity::LoggedThenFailed => (Level::Convention, "logged a stack trace"),
        Severity::Unhandled => (Level::Convention, "hit an unhandled error"),
    };
    let end = exit.filter(|_| severity != Severity::Logged).map(|status| format!(" and ended with {status}"));
    let headline = shorten(trace.headline.trim().trim_end_matches('.'), 160);
    let message = format!("The server {did} {} ({headline}){}.", occasion(&faults), end.unwrap_or_default());
    let fix = match severity {
        Severity::Logged => "log an expected error in one line, without a stack trace",
        Severity::LoggedThenFailed | Severity::Unhandled => fix_after(&faults),
    };
    Violation {
        level,
        excerpt: trace.excerpt.clone(),
        ..Violation::convention(&RULE, faults, &trace.signature, message, fix)
            .shown_by(Sign::Prints(trace.headline.clone()))
    }
}

/// Children share the server's stderr. Python's `multiprocessing` names the child above its traceback, and in Node and
/// Go an uncaught error ends its process, so it is not that of a server which went on.
fn is_a_childs(trial: &Trial, trace: &Trace, position: usize) -> bool {
    let stderr = &trial.history.stderr;
    let (mut is_in_a_child, mut printers) = (false, Vec::new());
    for line in stderr.lines().filter(|line| !line.starts_with([' ', '\t']) && !line.starts_with("Traceback")) {
        printers.extend((line == trace.headline).then_some(is_in_a_child));
        is_in_a_child = line.starts_with("Process ") && line.ends_with(':');
    }
    let ends_its_process = trace.shape == TraceShape::Unhandled
        && matches!(trace.runtime, Runtime::Node | Runtime::Go)
        && !stderr.contains("UnhandledPromiseRejectionWarning");
    let went_on = trial.served_after(position) || trial.own_exit.is_some_and(|(_, it)| it.status == Status::SUCCESS);
    (!printers.is_empty() && !printers.contains(&false)) || (ends_its_process && went_on && trial.had_descendants())
}

fn fix_after(faults: &Faults) -> &'static str {
    if faults.iter().any(|fault| fault.breaks_an_output() || *fault == Fault::HostDeath) {
        "ignore a failed write to stdout or stderr, let running calls finish, and leave as at any EOF"
    } else if faults.iter().any(Fault::is_signal) {
        "catch the signal at the entry point, clean up, then exit with 128 plus the signal's number"
    } else if faults.contains(&Fault::BadFrame) {
        "catch the parse error, answer with error -32700 and a null id, and read on"
    } else if faults.is_empty() {
        "catch the error, or remove its cause"
    } else {
        "catch the error, and treat the end of the conversation as a normal end"
    }
}

/// The fix for a crash after EOF, which depends on what the server was doing.
fn fix_after_eof(trial: &Trial, crash: usize) -> Fix {
    if trial.input_ends_inside_a_frame() {
        FixKind::DropPartialFrame
            .worded("if stdin ends inside a message, drop the part that cannot be parsed, and shut down as at any EOF")
    } else if trial.requests().any(|(sent, request)| sent < crash && !trial.is_answered(request)) {
        "let running handlers finish before the transport closes, and catch the errors of closing".into()
    } else {
        "treat the end of stdin as a normal end, and catch the errors of closing".into()
    }
}

/// Whether a line is the last on stderr, before an exit status that a program hardly ever chooses itself.
///
/// Perl dies with `errno` as its status, or else with 255.
fn died_with(trial: &Trial, trace: &Trace) -> bool {
    let is_unchosen = |status| matches!(status, Status::Code(3..=125 | 255));
    let is_last =
        trial.last_unindented_stderr_line().is_some_and(|line| line.starts_with(trace.headline.trim_end_matches('…')));
    is_last && trial.own_exit.is_some_and(|(_, exit)| is_unchosen(exit.status))
}

/// Whether the exit status is an error that no fault explains. A logged trace before such an exit is a crash.
fn exits_with_an_error(trial: &Trial) -> bool {
    if trial.unforced_exit().is_some_and(|(_, exit)| exit.status.fatal_signal().is_some()) {
        return true;
    }
    let Some((position, exit)) = trial.own_exit else { return false };
    let (status, faults) = (exit.status, trial.faults_before(position));
    let deliberate = trial.protocol.has_exit_request && status == Status::Code(1);
    let explains = |fault: &Fault| match fault {
        Fault::Sighup | Fault::Sigint | Fault::Sigterm if trial.launcher().is_some() => true,
        Fault::Sighup => status.signal() == Some(SignalName::Hup),
        Fault::Sigint => status.signal() == Some(SignalName::Int),
        Fault::Sigterm => status.signal() == Some(SignalName::Term),
        Fault::BrokenStdout | Fault::BrokenStderr => status.signal() == Some(SignalName::Pipe),
        // A server can ask the kernel for any signal when its parent dies.
        Fault::HostDeath => deliberate || status.signal().is_some(),
        Fault::Eof => deliberate,
        // A server that gives up on its input may say why in a trace, and has not crashed.
        Fault::BadFrame | Fault::HelperDeath => status.is_ordinary(),
        Fault::Overlap | Fault::SecondCopy | Fault::Sigkill => false,
        Fault::ExitRequest => deliberate && trial.codes_due_on_exit().contains(&1),
    };
    !matches!(status, Status::SUCCESS | Status::Unknown) && !faults.iter().any(explains)
}

fn fatal_signal(trial: &Trial) -> Option<Violation> {
    let (position, exit) = trial.unforced_exit()?;
    let name = exit.status.fatal_signal()?.to_string();
    let faults = trial.faults_before(position);
    let message = format!("The server died of {name} {}.", occasion(&faults));
    let fix = match trial.has(closes_stderr) {
        true => "make sure that a failed write to stderr cannot abort, even in a panic hook",
        false => "find the abort or bad access in a debugger or a core dump",
    };
    Some(Violation {
        excerpt: trial.last_stderr_lines(),
        ..Violation::convention(&RULE, faults, name, message, fix).shown_by(Sign::EndsWith(exit.status))
    })
}

fn unseen_crash(trial: &Trial) -> Option<Violation> {
    let (position, exit) = trial.own_exit.filter(|(_, exit)| STATUSES_OF_UNSEEN_CRASHES.contains(&exit.status))?;
    trial.first(closes_stderr).filter(|closed| *closed < position)?;
    let message = format!(
        "The server ended with {} while stderr was closed, which suggests a Rust panic or a failed flush in Python.",
        exit.status
    );
    let fix = "ignore failed writes to stderr, and exit quietly when stdout breaks";
    Some(
        Violation::advice(&RULE, trial.faults_before(position), exit.status.to_string(), message, fix)
            .shown_by(Sign::EndsWith(exit.status)),
    )
}
