//! Ends abandoned copies as their guard would have: a grace to finish saving, SIGTERM, another grace, SIGKILL.
//!
//! The user may have taken minutes over the question, and a pid may have passed to a stranger since. So each copy is
//! first *pinned*, by the pids and start times of its processes and by its container's id, and then has to show up as
//! abandoned in a new survey. After that, nothing is looked up by a bare pid or a name.

use super::commands::{self, Role};
use super::{RunningCopy, RunningServer, State, survey};
use crate::container::Container;
use crate::guard::{Abandoned, Limits};
use crate::model::SignalName;
use crate::sys::Pid;
use crate::sys::census::{self, StdoutWatch, UserProcess};
use crate::sys::guard::Family;
use serde::Serialize;
use std::thread;
use std::time::{Duration, Instant};

/// Nothing tells how long ago a stdin ended, so the server may have only just begun to save.
const GRACE: Duration = Limits::USUAL.grace;
const POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// It left by itself, or was ended.
    Gone,
    /// It was no longer shown to be abandoned, and was not touched.
    Changed,
    /// It went on writing to a stdout that something reads, and was not touched.
    StillAnswering,
    StillRunning,
    /// It is the client of a container that could not be stopped. Killing it would only hide the container.
    ContainerStillRunning,
}

struct Pinned {
    server: Pid,
    tree: Abandoned,
    client: Option<Client>,
}

/// The client of a container engine.
struct Client {
    pid: Pid,
    family: Family,
    /// `None` if nothing tells which container is its own.
    container: Option<Container>,
}

/// Ends all abandoned copies side by side, and gives each its outcome.
pub fn end(servers: &mut [RunningServer]) -> Result<(), String> {
    let all = || servers.iter().flat_map(|server| &server.copies);
    let containers = Vec::from_iter(all().filter_map(|copy| container_of(client_of(copy)?)));
    let kept = Vec::from_iter(all().filter(|it| it.state != State::Abandoned).flat_map(|copy| copy.pids.clone()));
    let doomed = servers.iter_mut().flat_map(|server| &mut server.copies).filter(|it| it.state == State::Abandoned);
    let pinned = Vec::from_iter(doomed.map(|copy| (Pinned::of(copy, &containers, &kept), copy)));
    let identity = |copy: &RunningCopy| Vec::from_iter(copy.known.iter().map(|(it, _)| (it.pid, it.started)));
    let later = survey()?.servers.into_iter().flat_map(|server| server.copies);
    let proven = Vec::from_iter(later.filter(|copy| copy.state == State::Abandoned).map(|copy| identity(&copy)));
    let alive = Vec::from_iter(census::processes()?.iter().map(|it| (it.pid, it.started)));
    let stdouts = &StdoutWatch::new();
    thread::scope(|scope| {
        for (pinned, copy) in pinned {
            let is_alive = identity(copy).iter().any(|process| alive.contains(process));
            copy.outcome = Some(if is_alive { Outcome::Changed } else { Outcome::Gone });
            if let Some(pinned) = pinned.filter(|_| proven.contains(&identity(copy))) {
                copy.outcome = Some(Outcome::StillRunning);
                // If no thread can be had, that outcome stands.
                let _ = thread::Builder::new().spawn_scoped(scope, move || copy.outcome = Some(pinned.end(stdouts)));
            }
        }
    });
    Ok(())
}

fn client_of(copy: &RunningCopy) -> Option<&UserProcess> {
    let mut known = copy.known.iter().map(|(process, _)| process);
    known.rfind(|process| Container::is_run_by(&commands::as_invoked(&process.command)))
}

fn container_of(client: &UserProcess) -> Option<Container> {
    Container::of_client(&commands::as_invoked(&client.command))
}

impl Pinned {
    /// `containers` are those that any client claims, and `kept` the processes of the copies that are not abandoned.
    fn of(copy: &RunningCopy, containers: &[Container], kept: &[Pid]) -> Option<Self> {
        let (server, _) = copy.known.iter().find(|(_, role)| *role == Role::Server).or(copy.known.last())?;
        // A fork of the server has its command, but is judged like any other child: it may be a daemon.
        let others = copy.known.iter().filter(|(it, role)| *role == Role::Launcher || !copy.pids.contains(&it.parent));
        let (server, others) = (server.pid, Vec::from_iter(others.map(|(process, _)| process.pid)));
        let tree = Abandoned::find(server, &others, kept)?;
        let Some(client) = client_of(copy) else { return Some(Self { server, tree, client: None }) };
        // Of two clients with one `--name`, only one has the container.
        let container = container_of(client).filter(|ours| containers.iter().filter(|it| *it == ours).count() == 1);
        let container = container.map(|it| it.reached_with(&census::variables(client.pid), client.cwd.clone()));
        let container = container.and_then(|container| container.pinned().ok()?);
        let client = Client { pid: client.pid, family: Family::of(&[client.pid])?, container };
        Some(Self { server, tree, client: Some(client) })
    }

    fn end(mut self, stdouts: &StdoutWatch) -> Outcome {
        // The first wait may show a last answer or a farewell. Output in the second too means that it is still at work.
        let mut is_answering = || stdouts.sees_a_write(self.server, || _ = self.tree.leaves_within(GRACE));
        if is_answering() && is_answering() && !self.tree.leaves_within(Duration::ZERO) {
            return Outcome::StillAnswering;
        }
        if self.client.is_some_and(|client| !client.stop_the_container()) {
            return Outcome::ContainerStillRunning;
        }
        if self.tree.end(GRACE) { Outcome::Gone } else { Outcome::StillRunning }
    }
}

impl Client {
    /// Says whether it has stopped. It is never removed, because what the server has saved may be in it.
    fn stop_the_container(mut self) -> bool {
        let has_left = !self.is_there();
        match &self.container {
            Some(container) => container.stop(GRACE).is_ok(),
            // A client passes the signal on, and exits when its container does.
            None => has_left || (self.family.signal(self.pid, SignalName::Term) && self.leaves_within_the_grace()),
        }
    }

    fn is_there(&mut self) -> bool {
        self.family.look().iter().any(|relative| relative.member.pid == self.pid)
    }

    fn leaves_within_the_grace(&mut self) -> bool {
        let began = Instant::now();
        while self.is_there() {
            if began.elapsed() > GRACE {
                return false;
            }
            thread::sleep(POLL);
        }
        true
    }
}
