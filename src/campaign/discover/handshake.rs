//! Says why a handshake failed, and which flag would mend it.

use super::control::{self, Patience};
use crate::campaign::runner::Runner;
use crate::campaign::unjudged::{because, with_output};
use crate::model::{Abandoned, History, Protocol, Unjudged, seconds};
use crate::protocol::{METHOD_NOT_FOUND, RequestCatalog};
use std::time::Duration;

/// Whether another opening could fare better: the server ran, and answered or left.
pub fn was_listening(history: &History) -> bool {
    matches!(history.abandoned(), None | Some(Abandoned::HandshakeRefused(_) | Abandoned::HandshakeForeign))
}

pub async fn explain(runner: &Runner<'_>, history: &History, patience: Duration) -> Unjudged {
    if was_listening(history)
        && let Some(unjudged) = other_protocol(runner, patience).await
    {
        return unjudged;
    }
    let message = match (history.abandoned(), history.own_exit()) {
        (Some(Abandoned::HandshakeUnanswered), _) => format!(
            "the server did not answer the handshake within {}. Check that the command serves on stdio \
             (many need a flag such as --stdio) and flushes its replies, or raise --startup-timeout",
            seconds(runner.setup.settings.startup_timeout)
        ),
        (Some(why), _) => why.to_string(),
        (None, Some(exit)) => {
            let cause = super::early_exit::likely_cause(history, exit.status);
            let cause = cause.map(|cause| format!(". The likely cause is that {cause}")).unwrap_or_default();
            format!("the server stopped ({}) before it answered the handshake{cause}", exit.status)
        }
        (None, None) => Abandoned::HandshakeUnanswered.to_string(),
    };
    with_output(message, history)
}

/// Greets fresh copies of the server in each other protocol.
pub async fn other_protocol(runner: &Runner<'_>, patience: Duration) -> Option<Unjudged> {
    let (server, patience) = (runner.setup.server, Patience { handshake: Some(patience), known: None });
    let mut plain = None;
    for other in Protocol::RECOGNISABLE.into_iter().filter(|other| *other != server.protocol) {
        let catalog = RequestCatalog::opening(other);
        let why = format!("to see whether the server speaks {}", other.facts().name);
        let history = runner.execute(&control::spec(runner.setup, &catalog, Vec::new(), patience), &why).await;
        if control::introduction(&catalog, &history).is_some() {
            let name = other.facts().name;
            return Some(because(format!("the server speaks {name}: use --protocol {other}")));
        }
        if matches!(history.abandoned(), Some(Abandoned::HandshakeRefused(error)) if error.code == METHOD_NOT_FOUND) {
            plain = Some(catalog.dialect.framing);
        }
    }
    let framing = plain.filter(|framing| !server.protocol.facts().is_user_defined || *framing != server.framing)?;
    Some(because(format!("the server has no `initialize`: use --protocol jsonrpc --framing {framing}")))
}
