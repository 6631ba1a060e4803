//! Finds the dialects that a server speaks, each in a process of its own.

use super::control::{Control, Failure, Manner, control};
use super::runner::Runner;
use super::unjudged;
use crate::model::{Abandoned, History, RequestKind, Unjudged};
use crate::protocol::{FIRST_MODERN_MCP, RequestCatalog};
use futures_util::FutureExt;
use std::time::Duration;
use tokio::sync::Notify;

const LEAST_PATIENCE: Duration = Duration::from_millis(1500);

pub async fn discover(runner: &Runner<'_>) -> Result<Vec<Control>, Unjudged> {
    let server = runner.server;
    let mut first = RequestCatalog { handshake: server.handshake.clone(), ..RequestCatalog::opening(server.protocol) };
    first.requests.insert(RequestKind::Slow, server.calls.clone());
    if server.protocol.facts().is_user_defined {
        first.dialect.framing = server.framing;
    }
    if let Some(revision) = &server.mcp_version {
        first.dialect.revision = revision.clone();
    }
    let mut modern = first.clone();
    modern.dialect.revision = FIRST_MODERN_MCP.into();

    let (mut controls, failed) = match first_contact(runner, first).await {
        Ok(control) => (vec![control], None),
        Err(Failure::Handshake(history)) => (Vec::new(), Some(history)),
        Err(Failure::Other(unjudged)) => return Err(unjudged),
    };
    let tries_both_eras = server.protocol.facts().second_era.is_some() && server.mcp_version.is_none();
    if tries_both_eras && failed.as_ref().is_none_or(unjudged::was_listening) {
        let legacy = controls.first().map(|control| &control.subject.baseline);
        let patience = LEAST_PATIENCE + legacy.map_or(Duration::ZERO, |baseline| baseline.startup);
        let manner = Manner { patience: Some(patience), hangs: legacy.is_some_and(|baseline| baseline.exit.is_none()) };
        match (control(runner, modern, manner, &Notify::new()).await, controls.first_mut()) {
            (Ok(control), _) => controls.push(control),
            (Err(Failure::Handshake(_)), _) => {}
            (Err(Failure::Other(unjudged)), None) => return Err(unjudged),
            (Err(Failure::Other(unjudged)), Some(legacy)) => {
                legacy.notes.push(format!("MCP {FIRST_MODERN_MCP} was not checked: {}", unjudged.message));
            }
        }
    }
    match failed.filter(|_| controls.is_empty()) {
        Some(history) => Err(unjudged::failed_handshake(runner, &history, LEAST_PATIENCE).await),
        None => Ok(controls),
    }
}

/// A server of another protocol may wait for ever, so its silence is looked into before the timeout.
async fn first_contact(runner: &Runner<'_>, catalog: RequestCatalog) -> Result<Control, Failure> {
    let silent = Notify::new();
    let other_protocol = async || unjudged::other_protocol(runner, LEAST_PATIENCE).await.map(Failure::Other);
    if runner.settings.jobs == 1 {
        let impatient = Manner { patience: Some(LEAST_PATIENCE), ..Manner::default() };
        let outcome = control(runner, catalog.clone(), impatient, &silent).await;
        let is_silent = |history: &History| history.abandoned() == Some(&Abandoned::HandshakeUnanswered);
        if !matches!(&outcome, Err(Failure::Handshake(history)) if is_silent(history))
            || silent.notified().now_or_never().is_none()
        {
            return outcome;
        }
        return match other_protocol().await {
            Some(failure) => Err(failure),
            None => control(runner, catalog, Manner::default(), &silent).await,
        };
    }
    let meanwhile = async {
        silent.notified().await;
        match other_protocol().await {
            Some(failure) => failure,
            None => std::future::pending().await,
        }
    };
    let outcome = tokio::select! {
        outcome = control(runner, catalog, Manner::default(), &silent) => outcome,
        failure = meanwhile => Err(failure),
    };
    runner.wardens.wait_for_sweeps().await;
    outcome
}
