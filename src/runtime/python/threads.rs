//! Which of CPython's threads and tasks hold it, as told by `halfclose_preload.py`.

use super::packages::Packages;
use crate::model::{Obstacle, Symptom};
use crate::runtime::diagnosis::Scene;
use crate::runtime::diagnosis::clue::{Clue, Frame, most_seen};
use crate::sys::Pid;
use crate::sys::activity::Activity;
use itertools::Itertools;
use serde::Deserialize;

pub const MODULE: &str = "halfclose_preload";

#[derive(Default, Deserialize)]
struct Dump {
    /// The folder of the standard library.
    library: String,
    threads: Vec<Thread>,
    tasks: Vec<Vec<Place>>,
    handlers: Vec<Handler>,
}

#[derive(Deserialize)]
struct Thread {
    name: String,
    id: Option<Pid>,
    main: bool,
    daemon: bool,
    /// Its stack at several moments.
    samples: Vec<Vec<Place>>,
}

#[derive(Deserialize)]
struct Handler {
    signal: String,
    place: Place,
}

#[derive(Deserialize)]
struct Place {
    file: String,
    line: u32,
    function: String,
}

pub fn clues(dump: &str, scene: &Scene) -> Vec<Clue> {
    let mut dump: Dump = serde_json::from_str(dump).unwrap_or_default();
    dump.threads.sort_by(|one, other| (!one.main, &one.name).cmp(&(!other.main, &other.name)));
    Reading { packages: Packages::new(&scene.program, &dump.library), dump: &dump, scene }.clues()
}

impl Thread {
    fn stack(&self) -> &[Place] {
        self.samples.last().map_or(&[], Vec::as_slice)
    }

    fn is_in(&self, file: &str, functions: &[&str]) -> bool {
        self.stack().iter().any(|place| place.file.ends_with(file) && functions.contains(&place.function.as_str()))
    }

    /// Whether it runs an event loop, and no callback of that loop holds it.
    fn is_an_idle_loop(&self) -> bool {
        let is_polling = |stack: &Vec<Place>| {
            stack.first().is_some_and(|top| top.file.ends_with("/selectors.py") || top.file.contains("/asyncio/"))
        };
        let is_a_loop = self.stack().iter().any(|place| place.file.contains("/asyncio/"));
        is_a_loop && self.samples.iter().filter(|stack| is_polling(stack)).count() * 2 > self.samples.len()
    }

    fn is_pooled(&self) -> bool {
        !self.main && (self.is_in("/futures/thread.py", &["_worker"]) || self.is_in("/_backends/_asyncio.py", &["run"]))
    }

    fn title(&self) -> String {
        if self.main { "the main thread".into() } else { format!("thread `{}`", self.name) }
    }
}

struct Reading<'a> {
    dump: &'a Dump,
    scene: &'a Scene,
    packages: Packages<'a>,
}

impl Reading<'_> {
    fn clues(&self) -> Vec<Clue> {
        let Some((main, others)) = self.dump.threads.split_first().filter(|(first, _)| first.main) else {
            return Vec::new();
        };
        if let Some(spinner) = self.scene.spinner {
            return self.spin(spinner);
        }
        let mut clues = self.handlers();
        let own_handlers = |clues: Vec<Clue>| clues.into_iter().filter(|clue| clue.own_frame().is_some());
        if main.is_in("/threading.py", &["_shutdown"]) {
            return own_handlers(clues).chain(self.blockers(others)).collect();
        }
        if others.iter().any(|thread| thread.is_in("/asyncio/base_events.py", &["_do_shutdown"])) {
            return own_handlers(clues).chain(self.executor_work(others)).collect();
        }
        let stays = self.scene.symptom == Symptom::Stays;
        if !main.is_an_idle_loop() {
            let obstacle = match self.activity(main) {
                Activity::AwaitingChild => Some(Obstacle::Child),
                _ => self.stdin_read(main).or(stays.then_some(Obstacle::Wait)),
            };
            // A main thread that reads stdin during a silent call is only waiting for the next request.
            if stays || !self.scene.is_reading_stdin(self.activity(main)) {
                clues.push(self.doing(main, obstacle));
            }
        }
        let is_joining = main.is_in("/threading.py", &["join"]);
        for thread in others {
            let clue = self.doing(thread, self.stdin_read(thread).filter(|_| !thread.daemon));
            if clue.obstacle.is_some() || (clue.own_frame().is_some() && (is_joining || !stays)) {
                clues.push(clue);
            }
        }
        if main.is_an_idle_loop() {
            clues.extend(self.tasks());
        }
        clues
    }

    /// An event loop that spins is mostly seen in the loop's own code, so its tasks are named too.
    fn spin(&self, spinner: Pid) -> Vec<Clue> {
        let Some(thread) = self.dump.threads.iter().find(|it| it.id == Some(spinner)) else { return Vec::new() };
        let clue = Clue::new(None, format!("{} {}", thread.title(), self.scene.spin_in_words()));
        let mut clues = vec![clue.with(self.usual_frames(thread))];
        if thread.is_an_idle_loop() || clues[0].frames.is_empty() {
            clues.extend(self.tasks());
        }
        clues
    }

    /// The interpreter has run its last line, and waits for every thread that is no daemon.
    fn blockers(&self, threads: &[Thread]) -> Vec<Clue> {
        let blockers = threads.iter().filter(|thread| !thread.daemon);
        let blockers = blockers.map(|thread| self.awaited(thread, "blocks the exit because it is no daemon"));
        // The idle workers of a pool are told to leave, one pool after another.
        let (idle, busy): (Vec<_>, Vec<_>) =
            blockers.partition(|clue| clue.frames.is_empty() && clue.obstacle == Some(Obstacle::Thread));
        if busy.is_empty() { idle } else { busy }
    }

    /// `asyncio.run` has cancelled every task. It now waits for what they gave to its pool of threads, which no
    /// cancellation stops.
    fn executor_work(&self, threads: &[Thread]) -> Vec<Clue> {
        let busy =
            threads.iter().filter(|it| it.name.starts_with("asyncio_") && it.is_in("/futures/thread.py", &["run"]));
        let why = "`asyncio.run` waits for this work from `to_thread` or `run_in_executor`";
        busy.map(|thread| self.awaited(thread, why)).collect()
    }

    /// A thread that has to end before the process can.
    fn awaited(&self, thread: &Thread, why: &str) -> Clue {
        let clue = self.doing(thread, self.stdin_read(thread).or(Some(Obstacle::Thread)));
        Clue { what: format!("{}, and {why}", clue.what), ..clue }
    }

    fn handlers(&self) -> Vec<Clue> {
        let was_sent = |handler: &&Handler| self.scene.signals.iter().any(|it| it.to_string() == handler.signal);
        let clues = self.dump.handlers.iter().filter(was_sent).map(|handler| {
            let what = format!("this {} handler did not end the process", handler.signal);
            let clue = Clue::new(None, what).with(self.frames(std::slice::from_ref(&handler.place)));
            Clue { obstacle: clue.own_frame().map(|_| Obstacle::Handler), ..clue }
        });
        clues.filter(|clue| !clue.frames.is_empty()).collect()
    }

    fn tasks(&self) -> Vec<Clue> {
        let clues = self.dump.tasks.iter().filter_map(|stack| {
            let innermost = stack.iter().find(|place| self.packages.frame(&place.file, place.line).is_some())?;
            let what = format!("an asyncio task is pending in `{}`", innermost.function);
            Some(Clue::new(None, what).with(self.frames(stack)))
        });
        clues.sorted_by_cached_key(|clue| (clue.what.clone(), clue.frames[0].at.clone())).collect()
    }

    fn activity(&self, thread: &Thread) -> &Activity {
        thread.id.map_or(&Activity::Unknown, |id| self.scene.activity(id))
    }

    fn stdin_read(&self, thread: &Thread) -> Option<Obstacle> {
        let is_in_the_way = self.scene.symptom == Symptom::Stays && self.scene.is_reading_stdin(self.activity(thread));
        is_in_the_way.then_some(Obstacle::StdinRead)
    }

    fn doing(&self, thread: &Thread, obstacle: Option<Obstacle>) -> Clue {
        let doing = self.scene.in_words(self.activity(thread)).unwrap_or("still running");
        Clue::new(obstacle, format!("{} is {doing}", thread.title()))
            .with(self.usual_frames(thread))
            .pooled(thread.is_pooled())
    }

    fn usual_frames(&self, thread: &Thread) -> Vec<Frame> {
        most_seen(thread.samples.iter().map(|stack| self.frames(stack)))
    }

    fn frames(&self, stack: &[Place]) -> Vec<Frame> {
        stack.iter().filter_map(|place| self.packages.frame(&place.file, place.line)).collect()
    }
}
