//! Explains a hang from what the system shows of a process, and from its runtime's own dump where there is one.

pub(super) mod clue;
mod outside;
pub(super) mod probe;
pub(super) mod scene;
#[cfg(test)]
mod tests;

pub use probe::{Addition, Dump, Mailbox};
pub use scene::{Neighbour, Scene};

use super::{go, javascript, jvm, python};
use crate::model::{Diagnosis, Language, Obstacle};
use clue::Clue;
use itertools::Itertools;

pub fn explain(scene: &Scene, dump: Option<(Language, &str)>) -> Diagnosis {
    let inside = dump.map(|(language, dump)| read(language, dump, scene)).unwrap_or_default();
    let mut clues = outside::certain_causes(scene);
    let circumstances = outside::circumstances(scene, &inside);
    clues.extend(inside);
    clues.extend(circumstances);
    let spin = outside::spin(scene).map(|(obstacle, _)| obstacle);
    let mut obstacles = spin.into_iter().chain(clues.iter().filter_map(|clue| clue.obstacle)).unique().collect_vec();
    // What a wait is for says more than the wait.
    if obstacles.len() > 1 {
        obstacles.retain(|obstacle| *obstacle != Obstacle::Wait);
    }
    Diagnosis { symptom: scene.symptom, why: clue::reasons(clues), obstacles }
}

fn read(language: Language, dump: &str, scene: &Scene) -> Vec<Clue> {
    match language {
        Language::Python => python::threads::clues(dump, scene),
        Language::TypeScript => javascript::handles::clues(dump, scene),
        Language::Go => go::goroutines::clues(dump, scene),
        Language::Java => jvm::threads::clues(dump, scene),
        Language::Rust => Vec::new(),
    }
}
