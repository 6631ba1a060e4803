//! Tells a cell's history in a few lines.

use crate::model::{ClientHistory, Deed, Lane, Mark, Moment, Part, Process, Reply, Seen, millis, shorten, signal_name};

const MOST_MOMENTS: usize = 40;

pub fn of(history: &ClientHistory) -> Vec<Moment> {
    let moment = |(at, seen): &(std::time::Duration, Seen)| {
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

fn told(history: &ClientHistory, seen: &Seen) -> Option<(Lane, String)> {
    Some(match seen {
        Seen::Played(who, deed) => {
            let name = name(who.part, who.pid);
            match deed {
                Deed::Started { .. } => (Lane::Process, format!("{name} started")),
                Deed::Asked { method, reply: Reply::Result } => (Lane::Stdin, format!("{method}, answered")),
                Deed::Asked { method, reply: Reply::Error } => {
                    (Lane::Stdin, format!("{method}, answered with an error"))
                }
                Deed::Asked { method, reply: Reply::HeldBack } => (Lane::Stdin, format!("{method}, reply held back")),
                Deed::SawEof => (Lane::Stdin, "stdin closed".into()),
                Deed::Signalled(number) => (Lane::Host, format!("{name} got {}", signal_name(*number))),
                Deed::Leaving => (Lane::Process, format!("{name} exited by itself")),
                Deed::Greeted { .. } | Deed::Expired => return None,
            }
        }
        Seen::Gone { pid } => match history.deeds().rfind(|(_, who, _)| who.pid == *pid) {
            Some((.., Deed::Leaving)) => return None,
            Some((_, who, _)) => (Lane::Process, format!("{} was killed", name(who.part, *pid))),
            None => (Lane::Process, format!("the client's child (pid {pid}) has gone")),
        },
        Seen::SignalledClient(libc::SIGINT) => (Lane::Host, "Ctrl-C to the client's process group".into()),
        Seen::SignalledClient(number) => (Lane::Host, format!("{} to the client", signal_name(*number))),
        Seen::Traced(trace) => (Lane::Stderr, shorten(&trace.headline, 160)),
        Seen::Exited { status, .. } => (Lane::Process, format!("client: {status}")),
        Seen::GraceOver => (Lane::Process, "the grace passed".into()),
        Seen::Overdue { .. } => (Lane::Process, "the deadline passed".into()),
        Seen::Abandoned(why) => (Lane::Process, why.clone()),
    })
}

fn mark(seen: &Seen) -> Option<Mark> {
    match seen {
        Seen::Played(_, Deed::Started { .. }) => Some(Mark::Started),
        Seen::SignalledClient(_) | Seen::Played(_, Deed::Signalled(_)) => Some(Mark::Fault),
        Seen::Traced(_) => Some(Mark::Trouble),
        Seen::Exited { .. } => Some(Mark::Exited),
        Seen::GraceOver => Some(Mark::LeftBehind),
        Seen::Overdue { .. } => Some(Mark::Overdue),
        _ => None,
    }
}

fn still_running(history: &ClientHistory, now: std::time::Duration, seen: &Seen) -> Vec<Process> {
    if !matches!(seen, Seen::GraceOver | Seen::Overdue { .. }) {
        return Vec::new();
    }
    let has_gone = |wanted| {
        history.events.iter().any(|(at, seen)| *at <= now && matches!(seen, Seen::Gone { pid } if *pid == wanted))
    };
    let started = history.deeds().filter(|(at, _, deed)| *at <= now && matches!(deed, Deed::Started { .. }));
    let running = started.map(|(_, who, _)| who).filter(|who| !has_gone(who.pid));
    running.map(|who| Process { pid: who.pid, name: who.part.to_string(), command: name(who.part, who.pid) }).collect()
}

fn closes(seen: &Seen) -> Vec<Lane> {
    matches!(seen, Seen::Played(_, Deed::SawEof)).then_some(Lane::Stdin).into_iter().collect()
}

fn name(part: Part, pid: i32) -> String {
    format!("{part} (pid {pid})")
}
