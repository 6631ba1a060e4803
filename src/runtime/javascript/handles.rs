//! What keeps Node's event loop alive or busy, as told by `preload.cjs`.

use super::packages::Packages;
use crate::model::{Obstacle, Symptom, seconds};
use crate::runtime::diagnosis::Scene;
use crate::runtime::diagnosis::clue::{Clue, Frame, most_seen};
use crate::sys::Pid;
use itertools::Itertools;
use serde::Deserialize;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Dump {
    script: PathBuf,
    handles: Vec<Handle>,
    /// The main thread's stack at several moments.
    samples: Vec<Vec<Place>>,
}

#[derive(Deserialize)]
struct Handle {
    kind: String,
    frames: Vec<Place>,
    /// In seconds.
    age: f64,
    /// A timer's, in milliseconds.
    period: Option<f64>,
    pid: Option<Pid>,
    /// An address, or the name of a signal.
    name: Option<String>,
}

#[derive(Deserialize, PartialEq)]
struct Place {
    file: String,
    line: u32,
}

pub fn clues(dump: &str, scene: &Scene) -> Vec<Clue> {
    let dump: Dump = serde_json::from_str(dump).unwrap_or_default();
    let packages = Packages::of_script(&dump.script);
    let frames = |places: &Vec<Place>| -> Vec<Frame> {
        places.iter().map(|place| packages.frame(&place.file, place.line)).collect()
    };
    if let Some(spinner) = scene.spinner {
        let is_main = scene.threads.first().is_none_or(|main| main.id == spinner);
        let stack = Some(most_seen(dump.samples.iter().map(frames))).filter(|stack| is_main && !stack.is_empty());
        let what = format!("the main thread {}", scene.spin_in_words());
        return Vec::from_iter(stack.map(|stack| Clue::new(None, what).with(stack)));
    }
    if let Some(stack) = dump.samples.iter().all_equal_value().ok().filter(|stack| !stack.is_empty()) {
        return vec![Clue::new(None, "the main thread is blocked in a synchronous call").with(frames(stack))];
    }
    // A child's pipes are created with it, and close with it.
    let is_a_childs = |pipe: &Handle| dump.handles.iter().any(|it| it.kind == "child" && it.frames == pipe.frames);
    let handles = dump.handles.iter().filter(|handle| !(handle.kind == "pipe" && is_a_childs(handle)));
    let handles = handles.sorted_by_key(|handle| (handle.kind != "signal", handle.kind != "stdin"));
    handles.filter_map(|handle| Some(whose(clue(handle, scene)?.with(frames(&handle.frames))))).collect()
}

/// An author can change only a timer or a handler that their own code has set.
fn whose(clue: Clue) -> Clue {
    let obstacle = match clue.obstacle {
        _ if clue.frames.first().is_some_and(|frame| frame.dependency.is_none()) => clue.obstacle,
        Some(Obstacle::Interval) => Some(Obstacle::Timer),
        Some(Obstacle::Handler) => None,
        other => other,
    };
    Clue { obstacle, ..clue }
}

fn clue(handle: &Handle, scene: &Scene) -> Option<Clue> {
    let period = || Some(seconds(Duration::try_from_secs_f64(handle.period? / 1000.0).ok()?));
    let named = |word: &str| handle.name.as_ref().map(|name| format!(" {word} {name}")).unwrap_or_default();
    let (obstacle, thing) = match handle.kind.as_str() {
        "signal" => {
            let signal = scene.signals.iter().find(|signal| Some(signal.to_string()) == handle.name)?;
            return Some(Clue::new(
                Obstacle::Handler,
                format!("the {signal} handler that is set here did not end the process"),
            ));
        }
        "interval" => (Obstacle::Interval, format!("a timer that repeats every {}", period()?)),
        "timer" => (Obstacle::Timer, format!("a timer of {}", period()?)),
        "child" => (Obstacle::Child, format!("the child `{}`", scene.child(handle.pid?)?.command)),
        "stdin" if !scene.is_stdin_closed => (Obstacle::StdinRead, "the reading of stdin".into()),
        "socket" => (Obstacle::Handle, format!("a connection{}", named("to"))),
        "fetch" => (Obstacle::Handle, format!("a connection{}, last used by this `fetch`,", named("to"))),
        "listener" => (Obstacle::Handle, format!("a listening socket{}", named("on"))),
        "pipe" => (Obstacle::Handle, "a pipe or Unix socket".into()),
        "watcher" => (Obstacle::Handle, "a file watcher".into()),
        "worker" => (Obstacle::Handle, "a worker thread".into()),
        _ => return None,
    };
    match scene.symptom {
        Symptom::Restless => None,
        Symptom::Stays => Some(Clue::new(obstacle, format!("{thing} keeps the event loop alive"))),
        Symptom::Silent => (handle.age <= scene.silence.as_secs_f64())
            .then(|| Clue::new(None, format!("{thing} was started after the request, and is still there"))),
    }
}
