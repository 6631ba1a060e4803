//! Reads the goroutines that a Go program prints on SIGQUIT.

use super::build_info::BuildInfo;
use crate::model::{Obstacle, Symptom};
use crate::runtime::diagnosis::Scene;
use crate::runtime::diagnosis::clue::{Clue, Dependency, Frame};
use crate::sys::activity::Activity::Reading;
use itertools::Itertools;

const MAIN: &str = "1";

struct Goroutine<'a> {
    number: &'a str,
    state: &'a str,
    /// Each function with its `file:line`, the innermost first.
    calls: Vec<(&'a str, &'a str)>,
}

pub fn clues(dump: &str, scene: &Scene) -> Vec<Clue> {
    let build = &BuildInfo::of(&scene.program.executable);
    let dump = dump.rsplit_once("SIGQUIT: quit").map_or("", |(_, after)| after);
    let goroutines = dump.split("\n\n").filter_map(Goroutine::parse).collect_vec();
    let clue = |it: &Goroutine, obstacle, doing: &str| {
        let title = if it.number == MAIN { "the main goroutine" } else { "a goroutine" };
        let frames = it.calls.iter().filter_map(|(function, at)| frame(function, at, build));
        Clue::new(obstacle, format!("{title} {doing}")).with(frames.collect())
    };
    if scene.spinner.is_some() {
        let running = goroutines.iter().filter(|it| matches!(it.state, "running" | "runnable" | "syscall"));
        let running = running.map(|it| clue(it, None, &scene.spin_in_words())).filter(|it| !it.frames.is_empty());
        // Of several that are running, any may be innocent.
        return Vec::from_iter(running.exactly_one().ok());
    }
    let waiting = |it: &Goroutine, obstacle| clue(it, obstacle, &format!("is {}", it.doing(scene)));
    let others = goroutines.iter().filter(|it| it.number != MAIN).map(|it| waiting(it, None));
    let others = others.filter(|clue| clue.own_frame().is_some());
    let Some(main) = goroutines.iter().find(|it| it.number == MAIN) else { return Vec::new() };
    if scene.symptom == Symptom::Silent {
        return others.chain(Some(waiting(main, None)).filter(|_| !main.reads_stdin(scene))).collect();
    }
    let obstacle = match () {
        () if main.reads_stdin(scene) => Obstacle::StdinRead,
        () if main.calls("os.(*Process).Wait") => Obstacle::Child,
        () => Obstacle::Wait,
    };
    // Other goroutines do not hold a process, unless the main one waits for them.
    let main = waiting(main, Some(obstacle));
    std::iter::once(main).chain(others.filter(|_| obstacle == Obstacle::Wait)).collect()
}

impl<'a> Goroutine<'a> {
    fn parse(block: &'a str) -> Option<Self> {
        let mut lines = block.lines().skip_while(|line| !line.starts_with("goroutine "));
        let (number, rest) = lines.next()?.strip_prefix("goroutine ")?.split_once(' ')?;
        let state = rest.split_once('[')?.1.split([',', ']']).next()?;
        let calls = lines.take_while(|line| !line.starts_with("created by ")).tuple_windows();
        let calls = calls.filter_map(|(call, place): (&str, &str)| {
            let place = place.strip_prefix('\t')?;
            let end = [" +0x", " fp=0x"].iter().find_map(|mark| place.find(mark)).unwrap_or(place.len());
            Some((call.rsplit_once('(')?.0, &place[..end]))
        });
        Some(Self { number, state, calls: calls.collect() })
    }

    fn calls(&self, function: &str) -> bool {
        self.calls.iter().any(|(called, _)| *called == function)
    }

    /// The dump does not say which file is read, so one thread alone has to be reading, and that from stdin.
    fn reads_stdin(&self, scene: &Scene) -> bool {
        let reading = scene.threads.iter().filter(|thread| matches!(thread.activity, Reading(_))).exactly_one();
        self.state == "syscall"
            && self.calls("os.(*File).Read")
            && reading.is_ok_and(|thread| scene.is_reading_stdin(&thread.activity))
    }

    fn doing(&self, scene: &Scene) -> String {
        match self.state {
            _ if self.reads_stdin(scene) => "reading stdin".into(),
            _ if self.calls("os.(*Process).Wait") => "waiting for a child process".into(),
            _ if self.calls("sync.(*WaitGroup).Wait") => "waiting for a WaitGroup".into(),
            "chan receive" => "waiting to receive from a channel".into(),
            "chan send" => "waiting to send on a channel".into(),
            "select" => "waiting in a select".into(),
            "select (no cases)" => "blocked for good in an empty select".into(),
            "sleep" => "sleeping".into(),
            "IO wait" => "waiting for input or output".into(),
            other => format!("in state `{other}`"),
        }
    }
}

/// `None` for the standard library, whose packages are in no module.
fn frame(function: &str, at: &str, build: &BuildInfo) -> Option<Frame> {
    let function = function.replace("%2e", ".");
    let is_in = |module: &str| function.strip_prefix(module).is_some_and(|rest| rest.starts_with(['/', '.']));
    let modules = build.main.iter().chain(&build.dependencies).filter(|module| is_in(&module.name));
    let module = modules.max_by_key(|module| module.name.len());
    let dependency = module.filter(|module| Some(*module) != build.main.as_ref()).map(|module| {
        let inner = at.rsplit_once('@').and_then(|(_, versioned)| versioned.split_once('/'));
        Dependency { package: module.clone(), at: inner.map_or(at, |(_, inner)| inner).into() }
    });
    (module.is_some() || is_in("main")).then(|| Frame { at: at.into(), dependency })
}
