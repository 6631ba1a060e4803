//! Builds a spec, runs it on the fake, and sums up what happened. Times are in whole seconds.

use super::fake::{Fake, Script, World};
use crate::driver::process_tree::ProcessTree;
use crate::driver::server::folders::Folders;
use crate::driver::server::interpreter;
use crate::driver::spec::{Launch, Purpose, Spec};
use crate::model::*;
use crate::protocol::{self, RequestCatalog};
use std::time::Duration;

pub const EOF: Step = Step::Close { stream: Stream::Stdin, when: When::Now };

pub const CORRECT: Script = Script {
    name: "server",
    answers: usize::MAX,
    leaves_after_eof: Some(Duration::ZERO),
    ignores_sigterm: false,
    has_left_the_group: false,
    starved_until: Duration::ZERO,
    writes_until: Some(Duration::ZERO),
    starts_at: Duration::ZERO,
    polls: false,
};
pub const IGNORES_EOF: Script = Script { leaves_after_eof: None, ..CORRECT };
pub const IGNORES_ALL: Script = Script { ignores_sigterm: true, ..IGNORES_EOF };
pub const CHILD: Script = Script { name: "child", ..IGNORES_EOF };

pub const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// A handshake and then these steps, with a grace of 2 s.
pub fn spec(steps: &[Step]) -> Spec {
    let mut catalog = RequestCatalog::opening(Protocol::Mcp);
    catalog.dialect.revision = "2025-06-18".into();
    catalog.requests.insert(RequestKind::Cheap, vec![Call { method: "ping".into(), ..protocol::shutdown() }]);
    Spec {
        launch: Launch { command: vec!["server".into()], ..Launch::default() },
        scenario: Scenario::of([&[Step::HANDSHAKE], steps].concat()),
        catalog,
        baseline: Baseline::default(),
        grace: secs(2),
        startup_timeout: secs(60),
        purpose: Purpose::Trial,
        signals_after: None,
        probe: None,
        allow_process: Vec::new(),
        extra_time: Default::default(),
        known_orphans: Default::default(),
        redactor: Default::default(),
        verify: None,
        scratch: None,
        watches_scratch: false,
        fork_server: None,
        copy: None,
        lists_writes: false,
        pauses_at: None,
        earlier: None,
        restart: None,
        second_copy: None,
    }
}

pub fn behind_a_launcher(spec: Spec) -> Spec {
    Spec { baseline: Baseline { launchers: vec!["npx".into()], ..spec.baseline }, ..spec }
}

pub struct Run {
    pub history: History,
    pub world: World,
}

pub fn run(spec: &Spec, scripts: &[Script]) -> Run {
    run_in(World::of(scripts), spec)
}

pub fn run_in(world: World, spec: &Spec) -> Run {
    let (fake, folders) = (Fake::new(world), Folders::create(spec, None).unwrap());
    let history = interpreter::run(spec, &mut ProcessTree::new(&fake), &folders, fake.open()).unwrap();
    Run { history, world: fake.world.take() }
}

impl Run {
    /// The events that tell how the server ended, each after the second in which it came.
    pub fn story(&self) -> String {
        let word = |event: &EventKind| {
            Some(match event {
                EventKind::Closed(_) | EventKind::Escalated(_) | EventKind::Abandoned(_) => format!("{event:?}"),
                EventKind::TerminatedLeftovers { in_time } => format!("TerminatedLeftovers({in_time})"),
                EventKind::Signalled { signal, .. } => format!("Signalled({signal:?})"),
                EventKind::LeftBehind(left) => format!("LeftBehind({})", left.processes[0].name),
                EventKind::Overdue(_) => "Overdue".into(),
                EventKind::Unanswered { .. } => "Unanswered".into(),
                EventKind::Exited { .. } => "Exited".into(),
                _ => return None,
            })
        };
        let words =
            self.history.events.iter().filter_map(|it| Some(format!("{} {}", it.at.as_secs(), word(&it.kind)?)));
        words.collect::<Vec<_>>().join(", ")
    }

    /// Every signal that a process got, likewise.
    pub fn signals(&self) -> String {
        let words = self.world.signals.iter().map(|(at, name, signal)| format!("{} {name} {signal:?}", at.as_secs()));
        words.collect::<Vec<_>>().join(", ")
    }
}
