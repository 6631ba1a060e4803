//! Reads the threads that a JVM prints on SIGQUIT.

use super::jars::Jars;
use crate::model::{Obstacle, Symptom};
use crate::runtime::diagnosis::Scene;
use crate::runtime::diagnosis::clue::{Clue, Dependency, Frame};
use crate::sys::Pid;
use itertools::Itertools;

const RUNTIME_PACKAGES: [&str; 6] = ["java.", "javax.", "jdk.", "sun.", "com.sun.", "kotlin."];

struct Thread<'a> {
    name: &'a str,
    id: Option<Pid>,
    is_daemon: bool,
    /// Each method with what stands in its brackets, the innermost first.
    calls: Vec<(&'a str, &'a str)>,
}

pub fn clues(dump: &str, scene: &Scene) -> Vec<Clue> {
    let dump = dump.rsplit_once("Full thread dump").map_or("", |(_, after)| after);
    let (threads, jars) = (dump.split("\n\n").filter_map(Thread::parse).collect_vec(), Jars::of(&scene.program));
    let clue = |thread: &Thread, obstacle, doing: String| {
        let frames = thread.calls.iter().filter_map(|(method, source)| frame(method, source, &jars));
        Clue::new(obstacle, format!("thread `{}` {doing}", thread.name))
            .with(frames.collect())
            .pooled(thread.calls("java.util.concurrent.ThreadPoolExecutor.runWorker"))
    };
    if scene.spinner.is_some() {
        let spinner = threads.iter().filter(|thread| thread.id == scene.spinner);
        return spinner.map(|thread| clue(thread, None, scene.spin_in_words())).collect();
    }
    let doing = |thread: &Thread| format!("is {}", thread.doing(scene));
    if scene.symptom == Symptom::Silent {
        let busy = threads.iter().filter(|thread| !thread.reads_stdin(scene));
        return busy.map(|it| clue(it, None, doing(it))).filter(|clue| clue.own_frame().is_some()).collect();
    }
    // Once the exit has begun, only the hooks hold it up. The dump does not say which threads those are.
    if threads.iter().any(|thread| thread.calls("java.lang.ApplicationShutdownHooks.runHooks")) {
        let candidates = threads.iter().filter(|it| it.name != "main" && !it.is_daemon && !it.reads_stdin(scene));
        let candidates = candidates.map(|it| clue(it, None, doing(it))).filter(|clue| !clue.frames.is_empty());
        return [Clue::new(None, "a shutdown hook has not finished")].into_iter().chain(candidates).collect();
    }
    let blockers = threads.iter().filter(|thread| !thread.is_daemon).map(|thread| {
        let obstacle = if thread.reads_stdin(scene) { Obstacle::StdinRead } else { Obstacle::Thread };
        clue(thread, Some(obstacle), format!("{}, and blocks the exit because it is no daemon", doing(thread)))
    });
    blockers.collect()
}

impl<'a> Thread<'a> {
    /// `None` for a thread of the JVM's own, which runs no Java code.
    fn parse(block: &'a str) -> Option<Self> {
        let mut lines = block.lines().skip_while(|line| !line.starts_with('"'));
        let (name, facts) = lines.next()?[1..].rsplit_once("\" #")?;
        let id = facts.split_whitespace().find_map(|fact| fact.strip_prefix("nid="));
        let id = id.and_then(|id| id.strip_prefix("0x").map_or(id.parse(), |hex| Pid::from_str_radix(hex, 16)).ok());
        let calls =
            lines.filter_map(|line| line.strip_prefix("\tat ")?.strip_suffix(')')?.split_once('(')).collect_vec();
        (!calls.is_empty()).then(|| Self { name, id, is_daemon: facts.contains(" daemon "), calls })
    }

    fn calls(&self, method: &str) -> bool {
        self.calls.iter().any(|(called, _)| *called == method)
    }

    fn reads_stdin(&self, scene: &Scene) -> bool {
        self.id.is_some_and(|id| scene.is_reading_stdin(scene.activity(id)))
    }

    fn doing(&self, scene: &Scene) -> &'static str {
        if self.calls("java.util.concurrent.ThreadPoolExecutor.getTask") {
            "idle in an executor that was not shut down"
        } else if self.calls("java.lang.Thread.sleep") {
            "sleeping"
        } else {
            self.id.and_then(|id| scene.in_words(scene.activity(id))).unwrap_or("still running")
        }
    }
}

/// `None` for the runtime's own code, and for code without a line.
fn frame(method: &str, source: &str, jars: &Jars) -> Option<Frame> {
    let (class, _) = method.rsplit_once('.').filter(|_| !RUNTIME_PACKAGES.iter().any(|it| method.starts_with(it)))?;
    let file_and_line = source.rsplit('/').next().filter(|place| place.contains(':'))?;
    let folder = class.rsplit_once('.').map(|(package, _)| package.replace('.', "/") + "/").unwrap_or_default();
    let dependency = jars.dependency_with(class).map(|package| Dependency { package, at: file_and_line.into() });
    Some(Frame { at: folder + file_and_line, dependency })
}
