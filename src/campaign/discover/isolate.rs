//! Decides which files the trials work on, and makes the control runs there.
//!
//! The first control runs are a *rehearsal*: they run in a private copy without a network, where they can harm nothing.
//! Most servers do well there, and never see the real files. Any other gets one *ordinary session* on them, which is what
//! a host would give it: a handshake, EOF, and a signal only after a long wait. That session has three uses:
//!
//! - A launcher such as `npx` fills its cache once, and not in every trial.
//! - A server that renews a token at its start keeps the new one. In a copy it would be thrown away.
//! - It shows how the server behaves outside a copy.
//!
//! The control runs are then made again, with a network. If the server misses a folder or a socket, the copy is widened.
//! If it still behaves differently than outside, there is no copy.

use super::control::{self, Patience};
use super::dialects::{self, Discovery, Reach};
use crate::campaign::executor::WarmStarts;
use crate::campaign::interference::{self, CopyError};
use crate::campaign::isolation::{self, Isolation};
use crate::campaign::request::{Setup, User};
use crate::campaign::runner::Runner;
use crate::campaign::{layout, unjudged};
use crate::container::Container;
use crate::driver::Spec;
use crate::model::{Abandoned, Change, History, Status, Survey, shorten};
use crate::sys::private_copy::Layout;
use std::time::Duration;

/// A start that writes files and takes longer than this is probably filling a cache.
const SLOW_START: Duration = Duration::from_secs(1);
/// npm writes a file there at every start.
const NPM_LOGS: &str = "/.npm/_logs";
/// How long the ordinary session waits for a server that has read its handshake and gone to sleep.
const SESSION_PATIENCE: Duration = Duration::from_secs(10);
const MOST_WIDENINGS: usize = 3;
/// A flaky server can end in one way outside and in another inside, so it gets a few tries to match.
const COMPARISONS: usize = 3;

/// How a server took its handshake and then EOF.
#[derive(Clone, Copy, PartialEq)]
enum Behaviour {
    Silent,
    Refuses,
    Stays,
    Exits(Status),
}

/// What the ordinary session showed. Without one, nothing is known of the outside.
#[derive(Default)]
struct Outside {
    /// `None` also if the server did not answer, as when the user's own copy holds its lock.
    behaviour: Option<Behaviour>,
    errors: Vec<CopyError>,
}

/// Control runs in one layout.
struct Attempt<'a> {
    runner: Runner<'a>,
    layout: Layout,
    discovery: Discovery,
    /// How the server behaved differently than outside, if it did.
    difference: Option<String>,
}

/// `layouts` are those to try, or what rules out a private copy.
pub async fn isolate<'a>(
    setup: &'a Setup<'a>,
    executor: &'a WarmStarts<'a>,
    layouts: Result<Vec<Layout>, String>,
    user: &dyn User,
) -> (Runner<'a>, Discovery) {
    let server = setup.server;
    let mut notes = Vec::new();
    let isolation = match server.in_place && !server.needs_a_copy {
        true => Isolation::InPlace,
        false => {
            let obstacle = match in_a_copy(setup, executor, layouts, &mut notes).await {
                Ok(Attempt { runner, discovery, .. }) => return (runner, Discovery { notes, ..discovery }),
                Err(obstacle) => setup.redactor.redact(&obstacle),
            };
            tracing::info!("no private copy, because {obstacle}");
            if server.needs_a_copy {
                let controls = Err(unjudged::because(format!("there is no private copy: {obstacle}")));
                let discovery =
                    Discovery { controls, sightings: Vec::new(), histories: Vec::new(), notes, reach: Reach::Open };
                return (Runner::new(setup, executor, Isolation::Gentle { obstacle }), discovery);
            }
            setup.seat.take_the_turn().await;
            executor.plain.await_the_session().await;
            if server.may_run_in_place || server.launch().uses_scratch() || user.consents(&obstacle).await {
                notes.extend(cfg!(target_os = "linux").then(|| format!("No private copy was made: {obstacle}.")));
                Isolation::InPlace
            } else {
                Isolation::Gentle { obstacle }
            }
        }
    };
    setup.seat.take_the_turn().await;
    let runner = Runner::new(setup, executor, isolation);
    let discovery = Discovery { notes, ..dialects::discover(&runner).await };
    (runner, discovery)
}

/// Fails with what rules out a private copy. Whatever reached past the copy goes into `notes`.
async fn in_a_copy<'a>(
    setup: &'a Setup<'a>,
    executor: &'a WarmStarts<'a>,
    layouts: Result<Vec<Layout>, String>,
    notes: &mut Vec<String>,
) -> Result<Attempt<'a>, String> {
    let rehearsal = rehearse(setup, executor, layouts?).await?;
    let online = Layout { is_offline: false, ..rehearsal.layout.clone() };
    let (mut outside, was_sealed) = (Outside::default(), rehearsal.is_self_contained());
    // Such as a UDP port or an abstract socket, with which a server keeps a second copy from starting.
    let holds_an_address = rehearsal.surveys().any(|survey| !survey.is_self_contained);
    // What follows runs with a network, where another server's trials may hold the same port.
    if rehearsal.has_to_be_repeated() || rehearsal.is_in_trouble() || !online.sockets.is_empty() {
        setup.seat.take_the_turn().await;
    }
    if let Some(reason) = rehearsal.reason_for_a_session().filter(|_| !setup.server.needs_a_copy) {
        notes.push(format!("The server had one ordinary session on your real files, because {reason}."));
        outside = Outside::of_a_session(setup, executor, reason).await;
    }
    let attempt = async |layout, change: &str| {
        tracing::info!("the control runs again, {change}");
        Attempt::new(setup, executor, layout, &outside).await
    };
    let mut best = match rehearsal.has_to_be_repeated() {
        true => attempt(online, "with a network").await,
        false => Attempt { runner: runner_in(setup, executor, &online, &outside), layout: online, ..rehearsal },
    };
    // The server of the session may have been holding a lock or a port.
    if best.is_in_trouble() && executor.plain.await_the_session().await {
        best = attempt(best.layout, "now that the ordinary session has ended").await;
    }
    for _ in 0..MOST_WIDENINGS {
        let refused_write = best.discovery.histories.iter().find_map(|it| CopyError::ReadOnly.line_in(it));
        let Some(wider) = refused_write.and_then(|line| layout::with_folders_in(&best.layout, &line)) else { break };
        best = attempt(wider, "with a folder that the server could not write to").await;
    }
    if let Some(wider) = layout::with_every_socket(&best.layout).filter(|_| best.is_in_trouble()) {
        let with_sockets = attempt(wider, "with every socket reachable").await;
        let helps = with_sockets.trouble() < best.trouble();
        let who =
            if helps { "The server needs a socket, so trials" } else { "In case it needs a socket, one control run" };
        notes.push(format!("{who} could reach those on this machine. What a program behind one writes is real."));
        best = if helps { with_sockets } else { best };
    }
    if best.discovery.controls.iter().flatten().any(|control| !control.failed_calls.is_empty()) {
        notes.push("A call failed in the private copy. If it works elsewhere, try {scratch} or --in-place.".into());
    }
    let has_outside_help = !setup.server.allow_process.is_empty() || Container::is_run_by(&setup.server.command);
    best.discovery.reach = match () {
        () if has_outside_help || best.surveys().next().is_none() || best.surveys().any(|it| it.listens) => Reach::Open,
        () if holds_an_address || !best.layout.sockets.is_empty() => Reach::Open,
        () if was_sealed => Reach::Sealed,
        () => Reach::Outgoing,
    };
    best.difference.take().map_or(Ok(best), Err)
}

/// Makes the control runs offline, in the first layout that the machine can mount.
async fn rehearse<'a>(
    setup: &'a Setup<'a>,
    executor: &'a WarmStarts<'a>,
    layouts: Vec<Layout>,
) -> Result<Attempt<'a>, String> {
    let mut obstacle = "there is no temporary folder to keep one in".to_owned();
    for layout in layouts {
        tracing::info!("a rehearsal: the control runs in a copy with no network, kept in {}", layout.store.display());
        let attempt = Attempt::new(setup, executor, Layout { is_offline: true, ..layout }, &Outside::default()).await;
        match attempt.discovery.histories.first().and_then(History::abandoned) {
            Some(Abandoned::NoCopy(why) | Abandoned::Harness(why)) => {
                obstacle = format!("setting one up failed: {why}")
            }
            _ => return Ok(attempt),
        }
    }
    Err(obstacle)
}

fn runner_in<'a>(setup: &'a Setup, executor: &'a WarmStarts, layout: &Layout, outside: &Outside) -> Runner<'a> {
    Runner::new(setup, executor, Isolation::Private { layout: layout.clone(), usual_errors: outside.errors.clone() })
}

/// A handshake and EOF, with no request between them.
fn bare_session(setup: &Setup) -> Spec {
    let patience = Patience { handshake: Some(SESSION_PATIENCE), known: None };
    Spec { verify: None, ..control::spec(setup, &dialects::opening(setup.server), Vec::new(), patience) }
}

impl Behaviour {
    fn of(history: &History) -> Self {
        match history.own_exit() {
            _ if !history.spoke() => Self::Silent,
            _ if history.abandoned().is_some() => Self::Refuses,
            Some(exit) if history.overdue().is_none() && !history.leaves_processes() => Self::Exits(exit.status),
            _ => Self::Stays,
        }
    }

    fn in_words(self) -> String {
        match self {
            Self::Silent => "does not answer".into(),
            Self::Refuses => "refuses the handshake".into(),
            Self::Stays => "leaves a process running after EOF".into(),
            Self::Exits(status) => format!("exits ({status}) at EOF"),
        }
    }
}

impl Outside {
    async fn of_a_session(setup: &Setup<'_>, executor: &WarmStarts<'_>, reason: &str) -> Self {
        let Some(spec) = isolation::gentle(&bare_session(setup)) else { return Self::default() };
        tracing::info!("cold start, on the real files: the one ordinary session, because {reason}");
        match executor.run_the_session(&spec).await {
            Some(history) => Self {
                behaviour: Some(Behaviour::of(&history)).filter(|behaviour| *behaviour != Behaviour::Silent),
                errors: CopyError::all_in(&history),
            },
            None => Self { behaviour: Some(Behaviour::Stays), errors: Vec::new() },
        }
    }

    /// How the control runs in a copy differ from the session, if they do.
    async fn difference(&self, runner: &Runner<'_>, histories: &[History]) -> Option<String> {
        if let Some(line) = histories.iter().find_map(|history| interference::copy_error(history, &self.errors)) {
            return Some(format!("inside one, the server meets this error: {}", shorten(&line, 200)));
        }
        let (outside, mut inside) = (self.behaviour?, Behaviour::of(histories.first()?));
        // A control run does more than the session did, so it may end differently for that reason.
        for _ in 0..COMPARISONS {
            if inside == outside {
                return None;
            }
            let why = "to compare the server in a copy with the ordinary session";
            inside = Behaviour::of(&runner.execute(&bare_session(runner.setup), &why).await);
        }
        let (there, here) = (outside.in_words(), inside.in_words());
        (inside != outside).then(|| format!("the server {there} outside one, but {here} inside"))
    }
}

impl<'a> Attempt<'a> {
    async fn new(setup: &'a Setup<'a>, executor: &'a WarmStarts<'a>, layout: Layout, outside: &Outside) -> Self {
        tracing::debug!("a private copy of {:?} and {:?}", layout.folders, layout.optional_folders);
        let runner = runner_in(setup, executor, &layout, outside);
        let discovery = dialects::discover(&runner).await;
        let difference = outside.difference(&runner, &discovery.histories).await;
        Self { runner, layout, discovery, difference }
    }

    fn has_tried_the_network(&self) -> bool {
        self.discovery.histories.iter().any(|history| history.copy.used_the_network)
    }

    fn surveys(&self) -> impl Iterator<Item = &Survey> {
        self.discovery.histories.iter().filter(|history| history.abandoned().is_none()).filter_map(History::survey)
    }

    /// Whether a rehearsal went well, with nothing that a private copy does not keep to itself.
    fn is_self_contained(&self) -> bool {
        !self.has_tried_the_network() && !self.is_in_trouble() && self.surveys().all(|it| it.is_self_contained)
    }

    /// Whether it used up the start-up timeout. Each further start would do that again.
    fn has_timed_out(&self) -> bool {
        self.discovery.histories.first().and_then(History::abandoned) == Some(&Abandoned::HandshakeUnanswered)
    }

    fn reason_for_a_session(&self) -> Option<&'static str> {
        let first = self.discovery.histories.first()?;
        let is_usual = [Behaviour::Exits(Status::SUCCESS), Behaviour::Stays].contains(&Behaviour::of(first));
        let may_be_cached = |change: &Change| !change.path().to_string_lossy().contains(NPM_LOGS);
        match () {
            () if self.has_tried_the_network() => Some("it uses the network"),
            () if self.has_timed_out() => None,
            () if first.charged_start > SLOW_START && first.copy.changes.iter().any(may_be_cached) => {
                Some("it may fill a cache")
            }
            () if !is_usual || self.difference.is_some() => Some("it did badly in a private copy"),
            () => None,
        }
    }

    /// Whether a rehearsal could have gone otherwise with a network, or after the session.
    fn has_to_be_repeated(&self) -> bool {
        self.reason_for_a_session().is_some() || (self.is_in_trouble() && !self.has_timed_out())
    }

    fn is_in_trouble(&self) -> bool {
        self.trouble().contains(&true)
    }

    /// The signs that the server misses something in this layout. The worst comes first, so that two lists compare.
    fn trouble(&self) -> [bool; 5] {
        let Discovery { controls, histories, .. } = &self.discovery;
        let failed_a_request = |first: &History| first.abandoned().is_none() && !first.served();
        [
            controls.is_err(),
            self.difference.is_some(),
            histories.first().is_some_and(failed_a_request),
            controls.iter().flatten().any(|control| !control.failed_calls.is_empty() || control.left_early),
            histories.iter().any(interference::was_refused_a_connection),
        ]
    }
}
