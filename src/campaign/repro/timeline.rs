//! Condenses a history into the few lines that tell its story.

use super::narration::describe;
use crate::campaign::cause::Example;
use crate::model::{
    EscalationStep, Event, EventKind, History, Id, Lane, Mark, Moment, Process, Response, Stream, counted, millis,
    select,
};
use crate::rules::{self, Topic};
use std::collections::HashSet;
use std::time::Duration;

const KEPT_AT_START: usize = 9;
const KEPT_AT_END: usize = 15;
/// Requests that are further apart than this are not one burst.
const BURST_GAP: Duration = Duration::from_millis(100);

/// A finding about state also shows what came beside and after the server's life.
pub fn of_example(example: &Example) -> Vec<Moment> {
    match rules::topic(example.violation.rule) {
        Topic::State => with_sequels(&example.history),
        _ => of(&example.history),
    }
}

pub fn with_sequels(history: &History) -> Vec<Moment> {
    let mut moments = of(history);
    let own = moments.len();
    let mut end = moments.last().map_or(0, |moment| moment.at_ms);
    let mut add = |at_ms, text| moments.push(Moment { at_ms, text, ..Moment::default() });
    let outcome = |copy: &History| if copy.served() { "answered".into() } else { rules::failure_of(copy) };
    if let Some(copy) = &history.earlier {
        add(
            0,
            format!(
                "an earlier copy has acknowledged {} and ended in order",
                counted(copy.acknowledged().count(), "call")
            ),
        );
    }
    if let Some(copy) = &history.second_copy {
        let began = select!(history.events, (at, EventKind::SecondCopyStarted) => millis(at)).next().unwrap_or(end);
        add(began + millis(copy.length()), format!("the second copy {}", outcome(copy)));
    }
    if let Some(verified) = &history.verified {
        add(end, format!("--verify gives {}", verified.status));
    }
    if let Some(copy) = &history.restart {
        add(end, "the next copy starts".into());
        end += millis(copy.length());
        add(end, format!("the next copy {}", outcome(copy)));
    }
    let earlier = usize::from(history.earlier.is_some());
    moments[..own + earlier].rotate_right(earlier);
    moments.sort_by_key(|moment| moment.at_ms);
    moments
}

pub fn of(history: &History) -> Vec<Moment> {
    let spawn = select!(history.events, (at, EventKind::Started { .. }) => at).next().unwrap_or_default();
    let mut groups: Vec<Group> = Vec::new();
    for event in &history.events {
        let Some((lane, text)) = describe(history, &event.kind) else { continue };
        match group_to_join(&mut groups, event, &text) {
            Some(group) => group.events.push(event),
            None => groups.push(Group { lane, text, events: vec![event] }),
        }
    }
    let answered = history.responses().filter_map(|(_, response)| response.id.as_ref());
    let settled = answered.chain(select!(history.events, (_, EventKind::Cancelled { id }) => id)).collect();
    let server = select!(history.events, (_, EventKind::Started { pid }) => *pid).next();
    without_the_middle(groups.iter().map(|group| group.moment(spawn, server, &settled)).collect())
}

/// Events that share one line.
struct Group<'a> {
    lane: Lane,
    /// Describes the first of them.
    text: String,
    events: Vec<&'a Event>,
}

impl Group<'_> {
    fn latest(&self) -> &Event {
        self.events[self.events.len() - 1]
    }

    /// `settled` holds the requests that were answered or cancelled.
    fn moment(&self, spawn: Duration, server: Option<i32>, settled: &HashSet<&Id>) -> Moment {
        let (first, count) = (self.events[0], self.events.len());
        let (at, text) = match first.kind {
            _ if count == 1 => (first.at, self.text.clone()),
            EventKind::Answered(_) => {
                let errors =
                    select!(self.events, (_, EventKind::Answered(Response { error: Some(_), .. })) => ()).count();
                let errors = if errors == 0 { String::new() } else { format!(" ({})", counted(errors, "error")) };
                (self.latest().at, format!("{count} responses{errors}"))
            }
            EventKind::Stray { .. } => (first.at, format!("{}, and {} more", self.text, count - 1)),
            _ => (first.at, format!("{count} × {}", self.text)),
        };
        let requests = select!(self.events, (_, EventKind::Sent(request)) => request);
        Moment {
            at_ms: millis(at.saturating_sub(spawn)),
            lane: self.lane,
            text,
            mark: mark(&first.kind),
            unanswered: requests.filter(|request| !settled.contains(&request.id)).count(),
            closes: closes(&first.kind),
            processes: alive(&first.kind).iter().filter(|process| Some(process.pid) != server).cloned().collect(),
        }
    }
}

fn mark(event: &EventKind) -> Option<Mark> {
    match event {
        EventKind::Started { .. } => Some(Mark::Started),
        EventKind::Stray { .. } | EventKind::Traced(_) => Some(Mark::Trouble),
        EventKind::Exited { .. } => Some(Mark::Exited),
        EventKind::Overdue(_) => Some(Mark::Overdue),
        EventKind::LeftBehind(_) => Some(Mark::LeftBehind),
        EventKind::Emptied => Some(Mark::Emptied),
        _ => event.fault().map(|_| Mark::Fault),
    }
}

fn closes(event: &EventKind) -> Vec<Lane> {
    match event {
        EventKind::Closed(Stream::Stdin) | EventKind::Escalated(EscalationStep::CloseStdin) => vec![Lane::Stdin],
        EventKind::Closed(Stream::Stdout) => vec![Lane::Stdout],
        EventKind::Closed(Stream::Stderr) => vec![Lane::Stderr],
        EventKind::HostKilled { stderr_closed: true } => vec![Lane::Host, Lane::Stdin, Lane::Stdout, Lane::Stderr],
        EventKind::HostKilled { stderr_closed: false } => vec![Lane::Host, Lane::Stdin, Lane::Stdout],
        EventKind::ParentKilled => vec![Lane::Host],
        _ => Vec::new(),
    }
}

fn alive(event: &EventKind) -> &[Process] {
    match event {
        EventKind::Overdue(lingering) | EventKind::LeftBehind(lingering) => &lingering.processes,
        _ => &[],
    }
}

fn group_to_join<'g, 'a>(groups: &'g mut [Group<'a>], event: &Event, text: &str) -> Option<&'g mut Group<'a>> {
    if let EventKind::Sent(request) = &event.kind {
        // Early responses overtake the rest of a burst, and do not end it.
        let traffic = |group: &&mut Group| matches!(group.latest().kind, EventKind::Sent(_) | EventKind::Answered(_));
        return groups.iter_mut().rev().take_while(traffic).find(|group| {
            matches!(&group.latest().kind, EventKind::Sent(earlier) if earlier.kind == request.kind)
                && group.text == text
                && event.at.saturating_sub(group.latest().at) <= BURST_GAP
        });
    }
    groups.last_mut().filter(|group| match (&group.latest().kind, &event.kind) {
        (EventKind::Answered(_), EventKind::Answered(_)) => true,
        (EventKind::Stray { kind: earlier, .. }, EventKind::Stray { kind, .. }) => earlier == kind,
        // The pause between two signals matters.
        (_, EventKind::Signalled { .. }) => false,
        _ => group.text == text,
    })
}

pub fn without_the_middle(mut moments: Vec<Moment>) -> Vec<Moment> {
    if moments.len() > KEPT_AT_START + 1 + KEPT_AT_END {
        let middle = KEPT_AT_START..moments.len() - KEPT_AT_END;
        let text = format!("… {} left out", counted(middle.len(), "line"));
        let dropped = &moments[middle.clone()];
        let gap = Moment {
            at_ms: dropped[0].at_ms,
            text,
            unanswered: dropped.iter().map(|moment| moment.unanswered).sum(),
            closes: dropped.iter().flat_map(|moment| moment.closes.clone()).collect(),
            ..Moment::default()
        };
        moments.splice(middle, [gap]);
    }
    moments
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Id, RequestKind, Status};
    use crate::model::{Lingering, Request};

    fn request(id: i64) -> EventKind {
        let kind = Some(RequestKind::List);
        EventKind::Sent(Request { id: Id::Number(id), kind, label: "tools/list".into(), terminated: true })
    }

    fn response(id: i64) -> EventKind {
        EventKind::Answered(Response { id: Some(Id::Number(id)), bytes: 9, ..Response::default() })
    }

    fn moments(events: impl IntoIterator<Item = (u64, EventKind)>) -> Vec<Moment> {
        let events =
            events.into_iter().map(|(ms, event)| Event { at: Duration::from_millis(ms), kind: event }).collect();
        of(&History { events, ..History::default() })
    }

    fn lines(events: impl IntoIterator<Item = (u64, EventKind)>) -> Vec<String> {
        moments(events).iter().map(|moment| format!("{} {}", moment.at_ms, moment.text)).collect()
    }

    const STARTED: EventKind = EventKind::Started { pid: 7 };
    const EXITED: EventKind = EventKind::Exited { status: Status::SUCCESS, after: Duration::ZERO };

    #[test]
    fn a_burst_is_one_line_even_where_responses_overtake_it() {
        let mut events = vec![(100, STARTED)];
        events.extend(
            (0..20).flat_map(|id| [(101, request(id))].into_iter().chain((id < 3).then(|| (101, response(id))))),
        );
        events.extend((3..11).map(|id| (114, response(id))));
        events.extend([(115, EventKind::Closed(Stream::Stdin)), (312, EXITED), (312, EventKind::Emptied)]);
        assert_eq!(
            lines(events),
            ["0 started", "1 20 × tools/list", "14 11 responses", "15 stdin closed", "212 exit 0"]
        );
    }

    #[test]
    fn a_request_is_unanswered_unless_it_was_answered_or_cancelled() {
        let events =
            [STARTED, request(1), request(2), request(3), response(1), EventKind::Cancelled { id: Id::Number(2) }];
        let unanswered: Vec<_> =
            moments(events.map(|event| (0, event))).iter().map(|moment| moment.unanswered).collect();
        assert_eq!(unanswered, [0, 1, 0, 0]);
    }

    #[test]
    fn the_server_is_not_among_its_descendants() {
        let processes = [7, 8].map(|pid| Process { pid, name: "sh".into(), command: "sh".into() }).to_vec();
        let lingering = Lingering { charged: Duration::ZERO, wall: Duration::ZERO, spinning: false, processes };
        let overdue = moments([(0, STARTED), (9, EventKind::Overdue(lingering))]).remove(1);
        assert_eq!((overdue.mark, overdue.processes.len(), overdue.processes[0].pid), (Some(Mark::Overdue), 1, 8));
    }

    #[test]
    fn steps_before_the_spawn_are_at_zero() {
        let events = [(3, request(1)), (9, STARTED), (20, response(1)), (21, EventKind::Emptied)];
        assert_eq!(lines(events), ["0 tools/list", "0 started", "11 response to tools/list"]);
    }

    #[test]
    fn a_long_story_keeps_its_start_and_its_end() {
        let exchanges = (1..=40).flat_map(|id| [request(id), response(id)].map(|event| (id as u64 * 1000, event)));
        let lines = lines([(0, STARTED)].into_iter().chain(exchanges).chain([(50_000, EXITED)]));
        assert_eq!(lines.len(), 25);
        assert_eq!([&lines[0], &lines[9], &lines[24]], ["0 started", "5000 … 58 lines left out", "50000 exit 0"]);
    }
}
