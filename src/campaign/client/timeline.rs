//! Tells a cell's history in a few lines.

use crate::model::{
    Action, ClientHistory, Lane, Mark, Moment, Observation, Part, Process, Reply, SignalName, millis, shorten,
};

const MOST_MOMENTS: usize = 40;

pub fn of(history: &ClientHistory) -> Vec<Moment> {
    let moment = |(at, seen): &(std::time::Duration, Observation)| {
        told(history, seen).map(|(lane, text)| Moment {
            at_ms: millis(*at),
            lane,
            text,
            mark: mark(seen),
            closes: closes(seen),
            processes: still_running(history, *at, seen),
            ..Moment::default()
        })
    };
    let mut moments: Vec<Moment> = history.events.iter().filter_map(moment).collect();
    // A shim and its server see the same end of stdin.
    moments.dedup_by(|later, earlier| later.lane == Lane::Stdin && later.text == earlier.text);
    moments.split_off(moments.len().saturating_sub(MOST_MOMENTS))
}

fn told(history: &ClientHistory, seen: &Observation) -> Option<(Lane, String)> {
    Some(match seen {
        Observation::Played(who, action) => {
            let name = name(who.part, who.pid);
            match action {
                Action::Started { .. } => (Lane::Process, format!("{name} started")),
                Action::Asked { method, reply: Reply::Result } => (Lane::Stdin, format!("{method}, answered")),
                Action::Asked { method, reply: Reply::Error } => {
                    (Lane::Stdin, format!("{method}, answered with an error"))
                }
                Action::Asked { method, reply: Reply::HeldBack } => (Lane::Stdin, format!("{method}, reply held back")),
                Action::SawEof => (Lane::Stdin, "stdin closed".into()),
                Action::Signalled(signal) => (Lane::Host, format!("{name} got {signal}")),
                Action::Leaving => (Lane::Process, format!("{name} exited by itself")),
                Action::Greeted { .. } | Action::Expired => return None,
            }
        }
        Observation::Gone { pid } => match history.actions().rfind(|(_, who, _)| who.pid == *pid) {
            Some((.., Action::Leaving)) => return None,
            Some((_, who, _)) => (Lane::Process, format!("{} was killed", name(who.part, *pid))),
            None => (Lane::Process, format!("the client's child (pid {pid}) has gone")),
        },
        Observation::SignalledClient(SignalName::Int) => (Lane::Host, "Ctrl-C to the client's process group".into()),
        Observation::SignalledClient(signal) => (Lane::Host, format!("{signal} to the client")),
        Observation::Traced(trace) => (Lane::Stderr, shorten(&trace.headline, 160)),
        Observation::Exited { status, .. } => (Lane::Process, format!("client: {status}")),
        Observation::GraceOver => (Lane::Process, "the grace passed".into()),
        Observation::Overdue { .. } => (Lane::Process, "the deadline passed".into()),
        Observation::Abandoned(why) => (Lane::Process, why.clone()),
    })
}

fn mark(seen: &Observation) -> Option<Mark> {
    match seen {
        Observation::Played(_, Action::Started { .. }) => Some(Mark::Started),
        Observation::SignalledClient(_) | Observation::Played(_, Action::Signalled(_)) => Some(Mark::Fault),
        Observation::Traced(_) => Some(Mark::Trouble),
        Observation::Exited { .. } => Some(Mark::Exited),
        Observation::GraceOver => Some(Mark::LeftBehind),
        Observation::Overdue { .. } => Some(Mark::Overdue),
        _ => None,
    }
}

fn still_running(history: &ClientHistory, now: std::time::Duration, seen: &Observation) -> Vec<Process> {
    if !matches!(seen, Observation::GraceOver | Observation::Overdue { .. }) {
        return Vec::new();
    }
    let has_gone = |wanted| {
        history
            .events
            .iter()
            .any(|(at, seen)| *at <= now && matches!(seen, Observation::Gone { pid } if *pid == wanted))
    };
    let started = history.actions().filter(|(at, _, action)| *at <= now && matches!(action, Action::Started { .. }));
    let running = started.map(|(_, who, _)| who).filter(|who| !has_gone(who.pid));
    running.map(|who| Process { pid: who.pid, name: who.part.to_string(), command: name(who.part, who.pid) }).collect()
}

fn closes(seen: &Observation) -> Vec<Lane> {
    matches!(seen, Observation::Played(_, Action::SawEof)).then_some(Lane::Stdin).into_iter().collect()
}

fn name(part: Part, pid: i32) -> String {
    format!("{part} (pid {pid})")
}
