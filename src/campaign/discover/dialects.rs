//! The control runs: finds the dialects that a server speaks, each in a process of its own.

use super::control::{Failure, Patience, Seen, control};
use super::handshake;
use crate::campaign::capacity;
use crate::campaign::profile::{Control, Sighting};
use crate::campaign::request::Server;
use crate::campaign::runner::Runner;
use crate::model::{Abandoned, Baseline, History, RequestKind, TrialId, Unjudged};
use crate::protocol::RequestCatalog;
use futures_util::FutureExt;
use futures_util::future::maybe_done;
use std::future::pending;
use std::time::Duration;
use tokio::sync::Notify;

const LEAST_PATIENCE: Duration = Duration::from_millis(1500);

pub struct Discovery {
    pub controls: Result<Vec<Control>, Unjudged>,
    /// What went wrong in any control run, also if the server cannot be judged further.
    pub sightings: Vec<Sighting>,
    /// Each control run, in order.
    pub histories: Vec<History>,
    /// What the user should know of where the runs were made.
    pub notes: Vec<String>,
    pub reach: Reach,
}

/// What a trial could have in common with others.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Reach {
    /// Nothing: it has a private copy, and the server uses no network, socket or lock.
    Sealed,
    /// Whatever the server connects to. It has a private copy, and listens on no port.
    Outgoing,
    /// Anything, such as a port or the real files, and so also with the trials of another server.
    #[default]
    Open,
}

pub async fn discover(runner: &Runner<'_>) -> Discovery {
    let mut seen = Seen::default();
    let controls = controls(runner, &mut seen).await;
    Discovery { controls, sightings: seen.sightings, histories: seen.histories, notes: Vec::new(), reach: Reach::Open }
}

/// What is said to a server of which nothing is known yet.
pub fn opening(server: &Server) -> RequestCatalog {
    let mut catalog = RequestCatalog {
        handshake: server.handshake.clone(),
        documents: server.documents.clone(),
        recorded: server.recorded.clone(),
        ..RequestCatalog::opening(server.protocol)
    };
    catalog.requests.insert(RequestKind::Slow, server.calls.clone());
    catalog.requests.insert(RequestKind::Read, Vec::from_iter(server.read.clone()));
    if server.protocol.facts().is_user_defined {
        catalog.dialect.framing = server.framing;
    }
    if let Some(revision) = &server.mcp_version {
        catalog.dialect.revision = revision.clone();
    }
    catalog
}

async fn controls(runner: &Runner<'_>, seen: &mut Seen) -> Result<Vec<Control>, Unjudged> {
    let server = runner.setup.server;
    let (facts, catalog) = (server.protocol.facts(), opening(server));
    let in_the_second_era = async |handshake, known: Option<&Baseline>, seen: &mut Seen| {
        let mut catalog = catalog.clone();
        catalog.dialect.revision = facts.second_era.filter(|_| server.mcp_version.is_none())?.into();
        Some(control(runner, catalog, Patience { handshake: Some(handshake), known }, &Notify::new(), seen).await)
    };
    // Copies without a network cannot take each other's port, so there the two eras need not wait for each other.
    let is_offline = runner.isolation.layout().is_some_and(|layout| layout.is_offline && layout.sockets.is_empty());
    let may_run_ahead = is_offline
        && runner.may_overlap()
        && server.reruns.is_empty()
        && capacity::campaigns(runner.setup.settings.jobs) > 1;
    let mut ahead = Box::pin(maybe_done(async {
        let mut seen = Seen::default();
        let second = if may_run_ahead { in_the_second_era(LEAST_PATIENCE, None, &mut seen).await } else { None };
        // How long to wait for a silent server depends on the first era's start.
        second.filter(|second| !is_silent(second)).map(|second| (second, seen))
    }));
    let first = tokio::select! {
        biased;
        first = first_contact(runner, catalog.clone(), seen) => first,
        never = ahead.as_mut().then(|()| pending()) => never,
    };
    let (may_try_again, baseline) = match &first {
        // One era is enough for the few trials of a gentle run.
        Ok(_) if runner.isolation.is_gentle() => (false, None),
        Ok(control) => (!covers_the_reruns(control, &server.reruns), Some(&control.subject.baseline)),
        Err(Failure::Handshake(history)) => (handshake::was_listening(history), None),
        Err(failure) => (matches!(failure, Failure::Revision(_)), None),
    };
    if may_try_again {
        ahead.as_mut().await;
    }
    let made_ahead = ahead.as_mut().take_output().flatten();
    drop(ahead);
    let second = match made_ahead {
        _ if !may_try_again => None,
        Some((second, Seen { sightings, histories })) => {
            seen.sightings.extend(sightings);
            seen.histories.extend(histories);
            Some(second)
        }
        None => {
            let limit = LEAST_PATIENCE + baseline.map_or(Duration::ZERO, |baseline| baseline.startup);
            in_the_second_era(limit, baseline, seen).await
        }
    };
    // The other era's opening is only a probe, so a server may refuse it, ignore it or leave.
    match (first, second.filter(|second| !matches!(second, Err(Failure::Handshake(_))))) {
        (Ok(first), Some(Ok(second))) => Ok(vec![first, second]),
        (Ok(only), None) | (Err(Failure::Handshake(_)), Some(Ok(only))) => Ok(vec![only]),
        (Ok(mut only), Some(Err(failure))) | (Err(failure), Some(Ok(mut only))) => {
            let why = reason(runner, failure).await.message;
            only.notes.push(format!("One of the two kinds of {} handshake was not checked: {why}.", facts.name));
            Ok(vec![only])
        }
        (Err(_), Some(Err(failure))) | (Err(failure), None) => Err(reason(runner, failure).await),
    }
}

fn is_silent(outcome: &Result<Control, Failure>) -> bool {
    matches!(outcome, Err(Failure::Handshake(history)) if history.abandoned() == Some(&Abandoned::HandshakeUnanswered))
}

/// Whether this is a rerun of what failed, and all of that was in this control run's revision.
fn covers_the_reruns(control: &Control, reruns: &[TrialId]) -> bool {
    !reruns.is_empty() && reruns.iter().all(|id| id.revision.as_deref() == Some(control.subject.revision()))
}

async fn reason(runner: &Runner<'_>, failure: Failure) -> Unjudged {
    match failure {
        Failure::Handshake(history) => handshake::explain(runner, &history, LEAST_PATIENCE).await,
        Failure::Revision(unjudged) | Failure::Other(unjudged) => unjudged,
    }
}

/// A server of another protocol may wait for ever, so its silence is looked into before the timeout.
async fn first_contact(runner: &Runner<'_>, catalog: RequestCatalog, seen: &mut Seen) -> Result<Control, Failure> {
    let silent = Notify::new();
    let other_protocol = async || handshake::other_protocol(runner, LEAST_PATIENCE).await.map(Failure::Other);
    // On real files, a slow server must not be cut short and greeted in other protocols on a mere suspicion.
    if runner.isolation.is_gentle() {
        return control(runner, catalog, Patience::default(), &silent, seen).await;
    }
    if !runner.may_overlap() {
        let impatient = Patience { handshake: Some(LEAST_PATIENCE), ..Patience::default() };
        let outcome = control(runner, catalog.clone(), impatient, &silent, seen).await;
        if !is_silent(&outcome) || silent.notified().now_or_never().is_none() {
            return outcome;
        }
        return match other_protocol().await {
            Some(failure) => Err(failure),
            None => control(runner, catalog, Patience::default(), &silent, seen).await,
        };
    }
    let meanwhile = async {
        silent.notified().await;
        match other_protocol().await {
            Some(failure) => failure,
            None => pending().await,
        }
    };
    let outcome = tokio::select! {
        outcome = control(runner, catalog, Patience::default(), &silent, seen) => outcome,
        failure = meanwhile => Err(failure),
    };
    runner.executor.plain.settle().await;
    outcome
}
