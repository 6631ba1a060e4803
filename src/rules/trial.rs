//! Facts about one history that several rules share. A position is an index into its events.

use crate::model::{
    Abandoned, Baseline, CallResult, Dialect, Endpoint, EscalationStep, Event, EventKind, Exit, Fault, Faults, History,
    Id, PidNamespace, Request, Response, Scenario, Signal, Target, When, select, shorten,
};
use crate::protocol::Facts;
use std::collections::HashSet;
use std::time::Duration;

const EXCERPT_LINES: usize = 5;
const EXCERPT_WIDTH: usize = 200;

/// What the rules are given. Each sees it through a [`Trial`].
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub scenario: &'a Scenario,
    pub history: &'a History,
    pub baseline: &'a Baseline,
    pub dialect: &'a Dialect,
    pub grace: Duration,
    /// For how long each real host that ever gives up waits for the handshake's answer.
    pub start_limits: &'a [(String, Duration)],
}

pub struct Trial<'a> {
    pub evidence: Evidence<'a>,
    pub baseline: &'a Baseline,
    pub protocol: &'static Facts,
    pub history: &'a History,
    /// The events that most rules judge. They stop where halfclose forces the server to exit, starts a second copy or
    /// lets calls overlap.
    events: &'a [Event],
    /// The server's exit and its position, if it came in time and without the ladder.
    pub own_exit: Option<(usize, Exit)>,
    answered: HashSet<&'a Id>,
    given_up: HashSet<&'a Id>,
}

impl<'a> Trial<'a> {
    pub fn new(evidence: Evidence<'a>) -> Self {
        let all = evidence.history.events.as_slice();
        let forced = all.iter().position(|event| match event.kind {
            EventKind::Escalated(step) => step != EscalationStep::CloseStdin,
            EventKind::Signalled { signal, .. } => signal == Signal::Kill,
            _ => matches!(event.kind, EventKind::SecondCopyStarted | EventKind::Overlapped),
        });
        let events = &all[..forced.unwrap_or(all.len())];
        let in_time =
            events.iter().take_while(|event| !matches!(event.kind, EventKind::Overdue(_) | EventKind::Escalated(_)));
        Self {
            evidence,
            baseline: evidence.baseline,
            history: evidence.history,
            protocol: evidence.dialect.facts(),
            events,
            own_exit: in_time.enumerate().find_map(|(position, event)| Some((position, event.exit()?))),
            given_up: evidence.history.unanswered().collect(),
            answered: evidence.history.responses().filter_map(|(_, response)| response.id.as_ref()).collect(),
        }
    }

    /// The same view of another copy's history, such as the one that a restart started.
    pub fn of_copy(&self, history: &'a History) -> Self {
        Self::new(Evidence { history, ..self.evidence })
    }

    pub fn scenario(&self) -> &'a Scenario {
        self.evidence.scenario
    }

    /// Whether the server got far enough to have touched its files. One that left without a word may be the victim of
    /// an earlier trial.
    pub fn got_to_its_files(&self) -> bool {
        self.history.spoke()
            || self.history.held().is_some()
            || self.has(|it| *it == EventKind::Ordering { when: When::Consumed, reached: true })
    }

    pub fn hides_the_host(&self) -> bool {
        self.evidence.scenario.hidden_host
    }

    pub fn pid_namespace(&self) -> Option<PidNamespace> {
        self.evidence.scenario.pid_namespace
    }

    pub fn events(&self) -> impl DoubleEndedIterator<Item = (usize, &'a EventKind)> + use<'a> {
        self.events.iter().map(|event| &event.kind).enumerate()
    }

    pub fn first(&self, wanted: impl Fn(&EventKind) -> bool) -> Option<usize> {
        self.events.iter().position(|event| wanted(&event.kind))
    }

    pub fn has(&self, wanted: impl Fn(&EventKind) -> bool) -> bool {
        self.first(wanted).is_some()
    }

    /// Closing stdin on the ladder counts as EOF.
    pub fn faults_before(&self, position: usize) -> Faults {
        let fault = |event: &EventKind| {
            if *event == EventKind::Escalated(EscalationStep::CloseStdin) { Some(Fault::Eof) } else { event.fault() }
        };
        self.events[..position].iter().filter_map(|event| fault(&event.kind)).collect()
    }

    pub fn faults(&self) -> Faults {
        self.faults_before(self.events.len())
    }

    pub fn requests(&self) -> impl Iterator<Item = (usize, &'a Request)> + use<'a> {
        self.events().filter_map(|(position, event)| match event {
            EventKind::Sent(request) => Some((position, request)),
            _ => None,
        })
    }

    pub fn is_answered(&self, request: &Request) -> bool {
        self.answered.contains(&request.id)
    }

    pub fn was_given_up(&self, request: &Request) -> bool {
        self.given_up.contains(&request.id)
    }

    /// Whether the server answered a request that was sent after this position, or only began to answer after it.
    /// Any other answer may have been on its way already.
    pub fn served_after(&self, position: usize) -> bool {
        let began_later =
            self.first_response().is_some_and(|first| first > position && self.faults_before(first).is_empty());
        began_later || self.requests().any(|(sent, request)| sent > position && self.is_answered(request))
    }

    pub fn first_response(&self) -> Option<usize> {
        self.first(|event| matches!(event, EventKind::Answered(_)))
    }

    /// LSP's `shutdown`.
    pub fn shutdown(&self) -> Option<(usize, &'a Request)> {
        self.requests().find(|(_, request)| request.kind.is_none() && request.label == "shutdown")
    }

    /// The statuses that LSP allows after `exit`. A server that had not accepted `shutdown` by then may use either.
    pub fn codes_due_on_exit(&self) -> &'static [i32] {
        let Some(exit) = self.first(|event| *event == EventKind::ExitRequested { after_shutdown: true }) else {
            return &[1];
        };
        let accepted = self.shutdown().and_then(|(_, shutdown)| {
        self.first(
            |event| matches!(event, EventKind::Answered(Response { id: Some(id), error: None, .. }) if *id == shutdown.id),
        )
    });
        if accepted.is_some_and(|accepted| accepted < exit) { &[0] } else { &[0, 1] }
    }

    /// Whether the input stopped before the end of a frame.
    pub fn input_ends_inside_a_frame(&self) -> bool {
        self.has(is_unfinished_frame)
    }

    /// The exit, also where it took the closing of stdin on the ladder.
    pub fn unforced_exit(&self) -> Option<(usize, Exit)> {
        self.events.iter().enumerate().find_map(|(position, event)| Some((position, event.exit()?)))
    }

    /// Whether a host escalated while the server still had time to exit, so that its own ending is unknown.
    pub fn was_cut_short(&self) -> bool {
        self.events.len() < self.history.events.len()
            && !self.has(|event| matches!(event, EventKind::Overdue(_) | EventKind::Exited { .. }))
    }

    pub fn had_descendants(&self) -> bool {
        select!(self.history.events, (_, EventKind::Surveyed(survey)) => survey).any(|it| it.descendants > 0)
    }

    pub fn last_escalation(&self) -> Option<EscalationStep> {
        self.history.events.iter().rev().find_map(|event| match event.kind {
            EventKind::Escalated(rung) => Some(rung),
            _ => None,
        })
    }

    pub fn was_sent_sigterm(&self) -> bool {
        let is_sigterm = |event: &EventKind| {
            *event == EventKind::Escalated(EscalationStep::Terminate) || event.fault() == Some(Fault::Sigterm)
        };
        self.history.events.iter().any(|event| is_sigterm(&event.kind))
    }

    /// Whether it left before any fault or any response, as a second copy does when it finds a lock.
    pub fn exited_early(&self) -> bool {
        self.own_exit
            .is_some_and(|(position, _)| self.faults_before(position).is_empty() || self.first_response().is_none())
    }

    /// The process that was spawned, if it is not the real server.
    pub fn launcher(&self) -> Option<&'a str> {
        self.baseline.launchers.first().map(String::as_str)
    }

    /// The launcher, if a signal went to it and not to the server behind it.
    pub fn signalled_launcher(&self) -> Option<&'a str> {
        self.launcher().filter(|_| self.has(|event| matches!(event, EventKind::Signalled { to: Target::Pid, .. })))
    }

    /// Why the way in which this trial ended the server is one that servers need not handle.
    pub fn advice_only(&self) -> Option<&'static str> {
        let scenario = self.evidence.scenario;
        let signal = self.first(|event| matches!(event, EventKind::Signalled { .. }));
        if signal.is_some_and(|signal| self.first_response().is_none_or(|response| signal < response)) {
            Some("the signal came before the first response")
        } else if self.faults().contains(&Fault::Sighup) {
            Some("hosts do not send SIGHUP")
        } else if self.faults().contains(&Fault::Sigint) && self.baseline.launchers.iter().any(|name| name == "cmd") {
            Some("after Ctrl-C, cmd.exe may ask on stdout whether to end its script, and wait for an answer")
        } else if scenario.hidden_host {
            Some("only a host in another pid namespace, as outside a container, names a pid that cannot be seen")
        } else if scenario.stdin != Endpoint::Host {
            Some("hosts do not give a server a file or /dev/null as stdin")
        } else if scenario.stdout != Endpoint::Host {
            Some("hosts do not give a server a file as stdout")
        } else {
            None
        }
    }

    pub fn last_unindented_stderr_line(&self) -> Option<&'a str> {
        self.evidence.history.stderr.lines().rfind(|line| line.starts_with(|first: char| !first.is_whitespace()))
    }

    pub fn last_stderr_lines(&self) -> Vec<String> {
        last_words(self.history)
    }
}

/// The end of a copy's stderr. It starts with the line that names its last error, which Node prints far above the end.
pub fn last_words(copy: &History) -> Vec<String> {
    let mut lines = last_lines(&copy.stderr);
    let since_it_served = copy.events.iter().rev().take_while(|event| !matches!(event.kind, EventKind::Answered(_)));
    let mut errors = since_it_served.filter_map(|event| match &event.kind {
        EventKind::Traced(trace) => Some(&trace.headline),
        _ => None,
    });
    if let Some(error) = errors.next().filter(|error| !lines.iter().any(|line| line.contains(*error))) {
        lines.splice(..usize::from(lines.len() == EXCERPT_LINES), [error.clone()]);
    }
    lines
}

pub fn last_lines(text: &str) -> Vec<String> {
    let mut last = excerpt(text.lines().rev().filter(|line| !line.trim().is_empty()));
    last.reverse();
    last
}

/// How a copy of the server failed to serve, in words that follow its name.
pub fn failure_of(copy: &History) -> String {
    match (copy.abandoned(), copy.own_exit()) {
        (Some(Abandoned::HandshakeRefused(error)), _) => format!("refused the handshake with {error}"),
        (Some(Abandoned::CannotSpawn(cause)), _) => format!("could not be started ({cause})"),
        (Some(_), _) => "never answered its handshake".into(),
        (None, Some(exit)) if copy.left_early() => format!("ended with {} instead of serving", exit.status),
        _ => "left a request unanswered".into(),
    }
}

/// A call that failed, in words that follow a copy's name. A parser's error quotes what it could not read, which is the
/// user's data, so nothing in double quotes is kept.
pub fn failed_call(result: &CallResult) -> String {
    let error = result.failure.as_deref().and_then(|failure| failure.lines().next()).unwrap_or_default();
    let error = match (error.split_once('"'), error.rsplit_once('"')) {
        (Some((before, _)), Some((start, after))) if start.len() > before.len() => format!("{before}\"…\"{after}"),
        (Some((before, _)), _) => format!("{before}\"…"),
        _ => error.into(),
    };
    format!("failed `{}` ({})", result.label, shorten(&error, 160))
}

/// `after SIGKILL, just before it would write to notes.json`.
pub fn occasion_and_change(faults: &Faults, history: &History) -> String {
    let held =
        history.held().map(|change| format!(", which came just before it would {}", shorten(&change.in_words(), 200)));
    occasion(faults) + &held.unwrap_or_default()
}

pub fn is_unfinished_frame(event: &EventKind) -> bool {
    matches!(event, EventKind::SentPartOfAFrame | EventKind::Sent(Request { terminated: false, .. }))
}

pub fn excerpt<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    lines.take(EXCERPT_LINES).map(|line| shorten(line.trim_end(), EXCERPT_WIDTH)).collect()
}

/// `SIGINT`, `a broken stdout and EOF`.
pub fn in_words(faults: impl IntoIterator<Item = Fault>) -> String {
    // EOF usually comes last.
    let mut faults = Vec::from_iter(faults);
    faults.sort_by_key(|fault| *fault == Fault::Eof);
    let words = faults.into_iter().map(|fault| match fault {
        Fault::BadFrame => "a frame that is not JSON",
        Fault::BrokenStderr => "a broken stderr",
        Fault::BrokenStdout => "a broken stdout",
        Fault::Eof => "EOF",
        Fault::ExitRequest => "the exit notification",
        Fault::HelperDeath => "the death of a helper",
        Fault::HostDeath => "the host's death",
        Fault::Overlap => "calls that overlapped",
        Fault::SecondCopy => "a second copy",
        Fault::Sighup => "SIGHUP",
        Fault::Sigint => "SIGINT",
        Fault::Sigkill => "SIGKILL",
        Fault::Sigterm => "SIGTERM",
    });
    match words.collect::<Vec<_>>().as_slice() {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        words => words.concat(),
    }
}

/// `after SIGINT`, or that nothing had been done to the server.
///
/// EOF is named only on its own. It follows every other fault at once, so it can come before an exit is seen that
/// it had no part in.
pub fn occasion(faults: &Faults) -> String {
    match faults.is_empty() {
        true => "while nothing was wrong".into(),
        false => {
            format!("after {}", in_words(faults.iter().copied().filter(|it| *it != Fault::Eof || faults.len() == 1)))
        }
    }
}
