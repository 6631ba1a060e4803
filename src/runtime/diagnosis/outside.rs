//! What can be said of a process in any runtime.

use super::Scene;
use super::clue::Clue;
use crate::model::{Obstacle, Symptom};
use crate::sys::Pid;
use crate::sys::activity::{Activity, Socket};

/// So many calls in a moment, with fewer bytes than calls, are a loop that gets nowhere.
const MANY_CALLS: u64 = 10;

/// The kind of a spin, and words that complete "while".
pub fn spin(scene: &Scene) -> Option<(Obstacle, &'static str)> {
    let in_vain = |calls: u64, bytes: u64| scene.spinner.is_some() && calls >= MANY_CALLS && bytes < calls;
    if in_vain(scene.io.writes, scene.io.bytes_written) {
        Some((Obstacle::SpinOnFailedWrite, "its writes keep failing"))
    } else if in_vain(scene.io.reads, scene.io.bytes_read) && scene.is_stdin_closed {
        Some((Obstacle::SpinOnEmptyRead, "its reads keep returning nothing"))
    } else {
        None
    }
}

/// What explains a hang whatever the server's code does.
pub fn certain_causes(scene: &Scene) -> Vec<Clue> {
    let mut clues = Vec::new();
    for other in &scene.neighbours {
        if other.holds_stdin && scene.is_stdin_closed {
            let what = format!("EOF has not reached the server, because `{}` holds its stdin open", other.command);
            clues.push(Clue::new(Obstacle::HeldStdin, what));
        }
        if other.reads_stdin && scene.symptom == Symptom::Silent {
            clues.push(Clue::new(
                Obstacle::ChildOnStdin,
                format!("the child `{}` reads the server's stdin", other.command),
            ));
        }
    }
    for signal in scene.signals.iter().filter(|signal| scene.ignored_signals.contains(signal)) {
        clues.push(Clue::new(Obstacle::IgnoredSignal, format!("{signal} is set to be ignored")));
    }
    clues
}

/// Facts that may or may not be the cause. Most are left out once the runtime has named something.
pub fn circumstances(scene: &Scene, inside: &[Clue]) -> Vec<Clue> {
    let mut clues = if inside.is_empty() { threads(scene) } else { Vec::new() };
    let awaits_a_child = scene.threads.iter().any(|thread| thread.activity == Activity::AwaitingChild);
    if inside.is_empty() || (awaits_a_child && inside.iter().all(|clue| clue.obstacle != Some(Obstacle::Child))) {
        let children = scene.neighbours.iter().filter(|other| other.is_child);
        clues.extend(children.map(|child| Clue::new(None, format!("the child `{}` is still running", child.command))));
    }
    if inside.is_empty() {
        clues.extend(scene.sockets.iter().map(|socket| match socket {
            Socket::Listening(address) => Clue::new(None, format!("the server still listens on {address}")),
            Socket::Connected(address) => Clue::new(None, format!("the server is still connected to {address}")),
        }));
    }
    clues
}

/// The idle threads of a pool or of a runtime are left out, since every process has them.
fn threads(scene: &Scene) -> Vec<Clue> {
    let clues = scene.threads.iter().enumerate().filter_map(|(index, thread)| {
        let name = if index == 0 { "the main thread".into() } else { format!("thread `{}`", thread.name) };
        if let Some(spinner) = scene.spinner {
            return (thread.id == spinner).then(|| Clue::new(None, format!("{name} {}", scene.spin_in_words())));
        }
        if let Activity::Joining(joined) = thread.activity {
            return Some(Clue::new(None, format!("{name} is joining {}", joined_thread(scene, joined))));
        }
        let is_telling = match thread.activity {
            Activity::Parked | Activity::Polling(_) | Activity::Sleeping | Activity::AwaitingSignal => index == 0,
            _ => true,
        };
        let obstacle = match thread.activity {
            Activity::AwaitingChild if index == 0 => Some(Obstacle::Child),
            _ if scene.symptom == Symptom::Stays && scene.is_reading_stdin(&thread.activity) => {
                Some(Obstacle::StdinRead)
            }
            _ => None,
        };
        let doing = scene.in_words(&thread.activity).filter(|_| is_telling)?;
        Some(Clue::new(obstacle, format!("{name} is {doing}")))
    });
    clues.collect()
}

fn joined_thread(scene: &Scene, id: Pid) -> String {
    // A thread that was given no name has that of its process.
    let name = scene.threads.iter().find(|thread| thread.id == id && thread.name != scene.threads[0].name);
    let name = name.map_or("another thread".into(), |thread| format!("thread `{}`", thread.name));
    scene.in_words(scene.activity(id)).map_or(name.clone(), |doing| format!("{name}, which is {doing}"))
}
