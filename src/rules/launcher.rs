//! Tells the server's part in a finding from that of a launcher that stays as its parent.

use super::trial::Trial;
use crate::model::{Baseline, EventKind, Fault, Faults, Fix, FixKind, Lingering, Process};

/// Whether a process is the server itself, or a launcher on the way down to it.
pub fn leads_to_the_server(baseline: &Baseline, process: &Process) -> bool {
    baseline.chain.iter().skip(1).any(|link| link.name == process.name)
}

/// The server behind a launcher, if it outlived both the launcher and signals that reached the whole group.
pub fn outlived_its_signal<'a>(trial: &Trial<'a>) -> Option<(Faults, &'a Lingering, &'a Process)> {
    let (faults, left) = trial.events().find_map(|(position, event)| match event {
        EventKind::LeftBehind(left) => Some((trial.faults_before(position), left)),
        _ => None,
    })?;
    let server = left.processes.iter().find(|process| leads_to_the_server(trial.baseline, process))?;
    let had_it = trial.signalled_launcher().is_none() && !faults.is_empty() && faults.iter().all(Fault::is_signal);
    had_it.then_some((faults, left, server))
}

pub fn named(process: &Process) -> String {
    format!("{} (pid {})", process.name, process.pid)
}

pub fn fix(launcher: &str) -> Fix {
    FixKind::BypassLauncher.worded(match launcher {
        "cmd" => "start the server without a .cmd file in front of it".into(),
        _ => format!("start the server without {launcher}, or make it exec the server or forward signals"),
    })
}

/// For a server that missed the signal, and then stayed after EOF as well.
pub fn fix_with_eof(launcher: &str) -> Fix {
    FixKind::BypassLauncher.worded(format!("make the server exit when stdin ends, and {}", fix(launcher)))
}

pub fn who_hung(baseline: &Baseline, lingering: &Lingering) -> Option<String> {
    let (launcher, server) = (baseline.launchers.first()?, baseline.chain.last()?);
    Some(match lingering.processes.iter().skip(1).find(|process| process.name == server.name) {
        Some(server) => format!("{} had not exited, and the launcher {launcher} was waiting for it.", named(server)),
        None => format!("{} had gone; it was the launcher {launcher} that stayed.", server.name),
    })
}
