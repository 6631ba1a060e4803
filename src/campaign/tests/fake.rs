//! A server without a process: it turns each spec into the history that a real one would leave.

use crate::campaign::executor::{Executor, Watch};
use crate::driver::{Notice, Spec};
use crate::model::*;
use crate::sys::private_copy::Layout;
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, join};
use std::cell::{Cell, RefCell};
use std::time::Duration;

const GREETING: &str = r#"{"protocolVersion":"2025-06-18","capabilities":{}}"#;

/// What the fake knows when it decides how a trial ends.
pub struct Situation {
    pub faults: Faults,
    /// Another copy ran at the same time.
    pub is_crowded: bool,
}

pub enum Behaviour {
    Exits,
    Hangs,
    Aborts,
    /// It exits, and no copy can start afterwards.
    StrandsItsLock,
}

pub struct Fake {
    behaviour: Box<dyn Fn(&Situation) -> Behaviour>,
    /// A second copy cannot start.
    pub holds_a_lock: bool,
    /// Its control runs show that it shares nothing beyond files.
    pub is_self_contained: bool,
    /// How many trials gave it only a part of the grace.
    pub short_waits: Cell<usize>,
    is_stranded: Cell<bool>,
    running: Cell<usize>,
    /// Each scenario that was run, and whether another was running when it began.
    pub log: RefCell<Vec<(Scenario, bool)>>,
    /// Each spec that ran without a private copy.
    pub on_real_files: RefCell<Vec<Spec>>,
}

impl Fake {
    pub fn new(behaviour: impl Fn(&Situation) -> Behaviour + 'static) -> Self {
        let (holds_a_lock, is_self_contained, short_waits, is_stranded, running, log, on_real_files) =
            Default::default();
        Self {
            behaviour: Box::new(behaviour),
            holds_a_lock,
            is_self_contained,
            short_waits,
            is_stranded,
            running,
            log,
            on_real_files,
        }
    }

    async fn live(&self, spec: &Spec) -> History {
        let is_second = self.running.replace(self.running.get() + 1) > 0;
        self.log.borrow_mut().push((spec.scenario.clone(), is_second));
        let can_start = !(self.is_stranded.get() || (self.holds_a_lock && is_second));
        let starts = self.log.borrow().len();
        tokio::task::yield_now().await;
        self.short_waits.update(|count| count + usize::from(spec.baseline.is_known_to_hang));
        let mut events = match can_start {
            true => self.serve(&spec.scenario, is_second || self.log.borrow().len() > starts),
            false => dead_start(&spec.scenario),
        };
        self.running.set(self.running.get() - 1);
        if self.is_self_contained {
            events.push(EventKind::Surveyed(Survey { is_self_contained: true, ..Survey::default() }));
        }
        let events = events.into_iter().map(|kind| Event { at: Duration::ZERO, kind }).collect();
        History { events, stderr: if can_start { "" } else { "the lock is taken" }.into(), ..History::default() }
    }

    fn serve(&self, scenario: &Scenario, is_crowded: bool) -> Vec<EventKind> {
        let mut events = Vec::new();
        for step in &scenario.steps {
            match *step {
                Step::Handshake { .. } => events.extend(exchange(1, None)),
                Step::Request { kind, .. } => events.extend(exchange(events.len() as i64, Some(kind))),
                Step::Close { stream, .. } => events.push(EventKind::Closed(stream)),
                Step::SecondCopy {} => events.push(EventKind::SecondCopyStarted),
                Step::Signal { signal, to, .. } => events.push(EventKind::Signalled { signal, to }),
                Step::Escalate { .. } if events.contains(&EventKind::Closed(Stream::Stdin)) => {}
                Step::Escalate { signal: Force::Kill, .. } => events.push(EventKind::Escalated(EscalationStep::Kill)),
                _ => {}
            }
        }
        if !events.iter().filter_map(EventKind::fault).any(|fault| fault.ends_the_server()) {
            events.push(EventKind::Closed(Stream::Stdin));
        }
        let behaviour = (self.behaviour)(&Situation { faults: scenario.faults(), is_crowded });
        self.is_stranded.set(self.is_stranded.get() || matches!(behaviour, Behaviour::StrandsItsLock));
        let (charged, wall, spinning, processes) = Default::default();
        events.push(match behaviour {
            Behaviour::Exits | Behaviour::StrandsItsLock => exit(Status::SUCCESS),
            Behaviour::Aborts => exit(Status::Signal(SignalName::Abrt)),
            Behaviour::Hangs => EventKind::Overdue(Lingering { charged, wall, spinning, processes }),
        });
        events.extend(matches!(events.last(), Some(EventKind::Exited { .. })).then_some(EventKind::Emptied));
        events
    }
}

fn exchange(id: i64, kind: Option<RequestKind>) -> [EventKind; 2] {
    let request = Request { id: Id::Number(id), kind, label: "ping".into(), terminated: true };
    let response = Response { id: Some(Id::Number(id)), result: Some(GREETING.into()), ..Response::default() };
    [EventKind::Sent(request), EventKind::Answered(response)]
}

/// Where stdin is closed first, it looks just like a prompt exit at EOF.
fn dead_start(scenario: &Scenario) -> Vec<EventKind> {
    let eof = (!scenario.awaits_handshake()).then_some(EventKind::Closed(Stream::Stdin));
    eof.into_iter().chain([exit(Status::SUCCESS)]).collect()
}

fn exit(status: Status) -> EventKind {
    EventKind::Exited { status, after: Duration::ZERO }
}

impl Executor for Fake {
    fn run<'a>(&'a self, spec: &'a Spec, layout: Option<&'a Layout>, watch: Watch<'a>) -> LocalBoxFuture<'a, History> {
        watch(&Notice::Idle);
        self.on_real_files.borrow_mut().extend(layout.is_none().then(|| spec.clone()));
        let lives = async {
            let mut history = match &spec.second_copy {
                Some(second) => {
                    let (first, second) = join(self.live(spec), self.live(&second.spec)).await;
                    History { second_copy: Some(Box::new(second)), ..first }
                }
                None => self.live(spec).await,
            };
            if let Some(next) = &spec.restart {
                history.restart = Some(Box::new(self.live(next).await));
            }
            history
        };
        lives.boxed_local()
    }
}
