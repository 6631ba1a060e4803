//! Collects the events of a trial, in bounded memory and without secrets.

use crate::model::{Event, EventKind, History, Process, Reason, StrayKind, shorten};
use crate::wire::redact::Redactor;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::{Duration, Instant};

const MOST_SORTS: usize = 100;
const LONGEST_TEXT: usize = 400;

pub struct Recorder<'a> {
    wall_clock: Box<dyn Fn() -> Instant + 'a>,
    began: Instant,
    events: Vec<Event>,
    sorts: HashMap<String, usize>,
    ignores_output_from: Option<Duration>,
    pub strays: BTreeMap<StrayKind, usize>,
    pub redactor: &'a Redactor,
}

impl<'a> Recorder<'a> {
    pub fn new(redactor: &'a Redactor) -> Self {
        Self::with_clock(redactor, Instant::now)
    }

    pub fn with_clock(redactor: &'a Redactor, wall_clock: impl Fn() -> Instant + 'a) -> Self {
        let (events, sorts, strays) = Default::default();
        Self {
            began: wall_clock(),
            wall_clock: Box::new(wall_clock),
            events,
            sorts,
            strays,
            ignores_output_from: None,
            redactor,
        }
    }

    pub fn now(&self) -> Duration {
        (self.wall_clock)() - self.began
    }

    pub fn since_the_last_event(&self) -> Duration {
        self.now().saturating_sub(self.events.last().map_or(Duration::ZERO, |event| event.at))
    }

    pub fn record(&mut self, event: EventKind) {
        self.record_at(self.now(), event);
    }

    pub fn record_at(&mut self, at: Duration, event: EventKind) {
        let is_output = matches!(
            event,
            EventKind::Answered(_)
                | EventKind::Asked { .. }
                | EventKind::Told { .. }
                | EventKind::Stray { .. }
                | EventKind::Traced(_)
        );
        if !(is_output && self.ignores_output_from.is_some_and(|from| at >= from)) {
            self.events.push(Event { at, kind: event });
        }
    }

    /// Drops what the server prints from now on, because what our own signals make it print is no evidence.
    pub fn ignore_output(&mut self) {
        self.ignores_output_from = self.ignores_output_from.or(Some(self.now()));
    }

    /// A server can cause some sorts of event without end. Says whether one more is worth keeping.
    pub fn has_room_for(&mut self, sort: &str) -> bool {
        if self.sorts.len() < MOST_SORTS && !self.sorts.contains_key(sort) {
            self.sorts.insert(sort.into(), 0);
        }
        self.sorts.get_mut(sort).is_some_and(|count| {
            *count += 1;
            *count <= History::MOST_OF_A_SORT
        })
    }

    pub fn count_stray(&mut self, kind: StrayKind) {
        if self.ignores_output_from.is_none() {
            *self.strays.entry(kind).or_default() += 1;
        }
    }

    /// Resets the counts, so that a flood before a fault cannot crowd out what follows it.
    pub fn make_room(&mut self) {
        self.sorts.clear();
    }

    /// The text redacted and shortened.
    pub fn quote(&self, text: &str) -> String {
        shorten(&self.redacted(text), LONGEST_TEXT)
    }

    fn redacted(&self, text: &str) -> String {
        // Cut generously first: the text can be as large as a frame, and a secret can straddle the end.
        self.redactor.redact(&shorten(text, 100 * LONGEST_TEXT))
    }

    pub fn quote_process(&self, process: Process) -> Process {
        // The server may have given its child a secret that only it knows.
        let command = shorten(&self.redacted(&process.command), 10 * LONGEST_TEXT);
        let command = Redactor::default().with_scripts([&command]).replace(&command, |_| "[hidden]".into());
        Process { name: self.quote(&process.name), command: shorten(&command, LONGEST_TEXT), ..process }
    }

    /// Its place is given from the working folder, if it lies below that.
    pub fn quote_reason(&self, Reason { what, at }: Reason) -> Reason {
        let here = std::env::current_dir().unwrap_or_default();
        let from_here =
            |at: String| Path::new(&at).strip_prefix(&here).map_or(at.clone(), |it| it.display().to_string());
        Reason { what: self.quote(&what), at: at.map(|at| from_here(self.quote(&at))) }
    }

    pub fn events(&self) -> &[Event] {
        &self.events
    }

    pub fn into_events(mut self) -> Vec<Event> {
        // A trace is recorded when it ends, with the time when it began.
        self.events.sort_by_key(|event| event.at);
        self.events
    }
}
