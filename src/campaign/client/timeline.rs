//! Tells a cell's history in a few lines.

use crate::campaign::repro::timeline::without_the_middle;
use crate::model::{
    Action, Cell, ClientHistory, Lane, Mark, Moment, Observation, Part, Played, Process, Reply, ServerFailure,
    SignalName, millis, shorten,
};

pub fn of(cell: Cell, history: &ClientHistory) -> Vec<Moment> {
    // A picture has one lane for stdin, which stays open as long as any copy has its own.
    let is_one_copy = history.copies().len() == 1;
    let moment = |(at, seen): &(std::time::Duration, Observation)| {
        told(cell, history, seen).map(|(lane, text)| Moment {
            at_ms: millis(*at),
            lane,
            text,
            mark: mark(seen),
            closes: if is_one_copy { closes(seen) } else { Vec::new() },
            processes: still_running(history, *at, seen),
            ..Moment::default()
        })
    };
    without_the_middle(history.events.iter().filter_map(moment).collect())
}

fn told(cell: Cell, history: &ClientHistory, seen: &Observation) -> Option<(Lane, String)> {
    Some(match seen {
        Observation::Played(who, action) => {
            let name = name(who.part, who.pid);
            match action {
                Action::Started { .. } => (Lane::Process, format!("{name} started")),
                Action::Requested { method, .. } => (Lane::Stdin, format!("{method} to {name}")),
                Action::Asked { method, reply: Reply::Error } => (Lane::Stdout, format!("an error for {method}")),
                Action::Asked { method, reply: Reply::HeldBack } => (Lane::Stdout, format!("no reply to {method}")),
                Action::Cancelled { method } => (Lane::Stdin, format!("{method} cancelled")),
                Action::Flawed { text, .. } => (Lane::Stdin, text.clone()),
                Action::Failing { .. } => (Lane::Process, format!("{name} {}", cell.failure?.in_words())),
                Action::Recovered => (Lane::Process, format!("{name} is ready")),
                Action::Released => (Lane::Stdout, format!("{name} is in use")),
                // A shim and its server see the same end of stdin.
                Action::SawEof if who.part == Part::Shim => return None,
                Action::SawEof => (Lane::Stdin, format!("stdin of {name} closed")),
                Action::SawExit => (Lane::Stdin, format!("exit to {name}")),
                Action::Signalled(signal) => (Lane::Host, format!("{name} got {signal}")),
                Action::Leaving => (Lane::Process, format!("{name} exited by itself")),
                Action::Asked { .. } | Action::Greeted { .. } | Action::Expired => return None,
            }
        }
        Observation::Gone { pid } => match history.actions().rfind(|(_, who, _)| who.pid == *pid) {
            Some((.., Action::Leaving)) => return None,
            Some((_, who, _)) if has_died(cell, history, who) => return None,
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

fn has_died(cell: Cell, history: &ClientHistory, who: Played) -> bool {
    cell.failure.is_some_and(ServerFailure::is_fatal)
        && history.time_when(who, |it| matches!(it, Action::Failing { .. })).is_some()
}

fn mark(seen: &Observation) -> Option<Mark> {
    match seen {
        Observation::Played(_, Action::Started { .. }) => Some(Mark::Started),
        Observation::SignalledClient(_) | Observation::Played(_, Action::Signalled(_) | Action::Failing { .. }) => {
            Some(Mark::Fault)
        }
        Observation::Traced(_) | Observation::Played(_, Action::Flawed { .. }) => Some(Mark::Trouble),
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
