//! Which files the trials of a run work on, and so what may be done to the server.

use super::interference::CopyError;
use crate::driver::Spec;
use crate::model::{Endpoint, HandshakeMode, IsolationKind, Scenario, Step, Stream};
use crate::sys::private_copy::Layout;
use std::time::Duration;

/// How long after EOF a server on the user's real files gets its first signal. It errs long, because waiting
/// costs only time, and a save that is cut short cannot be undone.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Decided once, before any trial.
#[derive(Clone, Debug)]
pub enum Isolation {
    /// Each trial works on a copy of the user's files that is thrown away, so anything may be done to the server.
    Private {
        layout: Layout,
        /// The errors that the server meets outside a copy too, which are therefore not the copy's doing.
        usual_errors: Vec<CopyError>,
    },
    /// Trials work on the real files, and the user has accepted that those can be damaged.
    InPlace,
    /// Trials work on the real files without that consent. The server gets only what any host does to it.
    Gentle {
        /// Why there is no private copy.
        obstacle: String,
    },
}

impl Isolation {
    pub fn kind(&self) -> IsolationKind {
        match self {
            Self::Private { .. } => IsolationKind::Private,
            Self::InPlace => IsolationKind::InPlace,
            Self::Gentle { .. } => IsolationKind::Gentle,
        }
    }

    pub fn is_gentle(&self) -> bool {
        self.kind() == IsolationKind::Gentle
    }

    /// Why a scenario may not run even with the user's consent, if it may not.
    pub fn rules_out(&self, scenario: &Scenario) -> Option<&'static str> {
        match self.layout() {
            None if scenario.needs_a_private_copy() => Some("needs a private copy"),
            Some(layout) if scenario.skips_a_day() && !layout.sockets.is_empty() => {
                Some("needs a server that works without a socket")
            }
            _ => None,
        }
    }

    pub fn layout(&self) -> Option<&Layout> {
        if let Self::Private { layout, .. } = self { Some(layout) } else { None }
    }
}

/// Whether a scenario is an ordinary session: a whole handshake, traffic, and an end by EOF or by LSP's `exit`.
pub fn is_ordinary(scenario: &Scenario) -> bool {
    let is_harmless = |step: &Step| match step {
        Step::Handshake { mode } => *mode == HandshakeMode::Full,
        Step::Close { stream, .. } => *stream == Stream::Stdin,
        Step::Request { .. } | Step::Notify {} | Step::Await { .. } | Step::Wait { .. } => true,
        Step::Shutdown {} | Step::Exit {} | Step::Restart {} => true,
        _ => false,
    };
    let has_a_usual_host = scenario.stdin == Endpoint::Host && scenario.pid_namespace.is_none();
    let is_undisturbed = scenario.held_stage().is_none() && !scenario.earlier_life;
    has_a_usual_host && is_undisturbed && scenario.awaits_handshake() && scenario.steps.iter().all(is_harmless)
}

/// The spec as it may run on real files without consent, or `None` if it is no ordinary session.
pub fn gentle(spec: &Spec) -> Option<Spec> {
    // Such a step only cuts short the wait for a server that is known to stay.
    let scenario = spec.scenario.without_steps(|step| matches!(step, Step::Escalate { .. }));
    let restart = match &spec.restart {
        Some(next) => Some(Box::new(gentle(next)?)),
        None => None,
    };
    let is_allowed = is_ordinary(&scenario) && spec.probe.is_none();
    is_allowed.then(|| Spec { scenario, restart, signals_after: Some(PATIENCE), ..spec.clone() })
}
