//! The container of a trial whose command is `docker run`: it is marked, judged once its client has gone, and removed.
//!
//! The supervisor marks the command, so that it knows the container too. Both it and the worker remove it, and so it
//! goes whichever of the two is killed.

use super::session::Session;
use super::system::System;
use crate::container::{Container, MARK};
use crate::driver::progress::Progress;
use crate::driver::spec::{Launch, Spec};
use crate::model::{Abandoned, EventKind, Lingering, Process};
use crate::sys::machine;
use std::io;
use std::time::{Duration, Instant};

/// Each question starts the engine's client.
const POLL: Duration = Duration::from_millis(250);
/// Stands for the label in reports, where its random name would make each trial's process look like a new one.
const LABEL_VARIABLE: &str = "HALFCLOSE_LABEL";

/// Marks the command of the trial and that of its restart, if they run a container.
pub fn mark(spec: &mut Spec) -> Vec<Container> {
    Container::mark(&mut spec.launch.command);
    let Some(container) = of(&spec.launch) else { return Vec::new() };
    let label = spec.launch.command.iter().find_map(|word| word.strip_prefix(MARK)).unwrap_or_default();
    spec.redactor = spec.redactor.clone().with([&(LABEL_VARIABLE.into(), label.into())]);
    [container].into_iter().chain(spec.restart.iter_mut().flat_map(|next| mark(next))).collect()
}

/// `None` unless the command has been marked.
pub fn of(launch: &Launch) -> Option<Container> {
    let container = Container::of_marked(&launch.command)?;
    let inherited = machine::environment().filter(|(name, _)| !launch.unset.contains(name));
    Some(container.reached_with(&Vec::from_iter(inherited.chain(launch.env.iter().cloned())), launch.cwd.clone()))
}

/// Records it as left behind if it outlives its client by the grace. That is wall time, since we cannot see it work.
pub fn judge(session: &mut Session<impl System>, container: &Container) -> Progress {
    if session.conversation().greeting.is_none() || !session.is_down_to_excused() {
        return Ok(());
    }
    let (began, limit) = (session.now(), session.spec().grace + session.spec().extra_time);
    loop {
        // The time is taken first, so that a slow engine does not count against the server.
        let wall = session.since(began);
        if container.running().map_err(|error| failure("ask whether the container runs", &error))?.is_none() {
            return Ok(());
        }
        if wall >= limit {
            let lingering = Lingering { charged: wall, wall, spinning: false, processes: vec![Process::container()] };
            session.record(EventKind::LeftBehind(lingering));
            return Ok(());
        }
        session.pump_for(POLL, |_| false)?;
    }
}

/// On the user's real files, `signals_after` is the time that it gets before SIGTERM, and again before SIGKILL.
pub fn remove(container: &Container, signals_after: Option<Duration>) -> Result<(), Abandoned> {
    let end = || {
        if let Some(patience) = signals_after {
            let began = Instant::now();
            while began.elapsed() < patience && container.running()?.is_some() {
                std::thread::sleep(POLL);
            }
            container.stop(patience)?;
        }
        container.remove()
    };
    end().map_err(|error| failure("remove the container", &error))
}

fn failure(what: &str, error: &io::Error) -> Abandoned {
    Abandoned::Harness(format!("cannot {what}: {error}"))
}
