//! Turns what holds a process, each with its stack, into the reasons that a report shows.

use crate::model::{Obstacle, Package, Reason};
use itertools::Itertools;

const MOST_REASONS: usize = 6;

pub struct Clue {
    pub obstacle: Option<Obstacle>,
    pub what: String,
    /// The innermost first, without the runtime's own.
    pub frames: Vec<Frame>,
    /// The stack is that of a pool's worker, and does not show who asked for the work.
    pub is_pooled: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// `file:line`.
    pub at: String,
    /// `None` in the server's own code.
    pub dependency: Option<Dependency>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dependency {
    pub package: Package,
    /// `file:line` within the package.
    pub at: String,
}

impl Clue {
    pub fn new(obstacle: impl Into<Option<Obstacle>>, what: impl Into<String>) -> Self {
        Self { obstacle: obstacle.into(), what: what.into(), frames: Vec::new(), is_pooled: false }
    }

    pub fn with(self, frames: Vec<Frame>) -> Self {
        Self { frames, ..self }
    }

    pub fn pooled(self, is_pooled: bool) -> Self {
        Self { is_pooled, ..self }
    }

    pub fn own_frame(&self) -> Option<&Frame> {
        self.frames.iter().find(|frame| frame.dependency.is_none())
    }

    fn innermost_dependency(&self) -> Option<&Dependency> {
        self.frames.first()?.dependency.as_ref()
    }

    fn reason(&self) -> Reason {
        let what = match (self.innermost_dependency(), self.own_frame()) {
            (Some(inner), Some(_)) => format!("{}, inside {} ({})", self.what, inner.package, inner.at),
            (Some(inner), None) => format!("{}, inside {}", self.what, inner.package),
            (None, _) => self.what.clone(),
        };
        Reason { what, at: self.own_frame().or(self.frames.first()).map(|frame| frame.at.clone()) }
    }
}

/// Of several samples of one thread, the stack whose innermost frame was seen most often.
pub fn most_seen(samples: impl Iterator<Item = Vec<Frame>>) -> Vec<Frame> {
    let samples = samples.filter(|frames| !frames.is_empty()).collect_vec();
    let counts = samples.iter().map(|frames| &frames[0]).counts();
    samples.iter().max_by_key(|frames| counts[&frames[0]]).cloned().unwrap_or_default()
}

/// Those in the server's own code come first.
pub fn reasons(mut clues: Vec<Clue>) -> Vec<Reason> {
    let blame = blame(&clues);
    clues.sort_by_key(|clue| clue.own_frame().is_none());
    let all = clues.iter().map(Clue::reason).collect_vec();
    let counts = all.iter().counts();
    let counted = |reason: &Reason| match counts[reason] {
        1 => reason.clone(),
        count => Reason { what: format!("{} ({count} times)", reason.what), ..reason.clone() },
    };
    let mut reasons = all.iter().unique().map(counted).collect_vec();
    if reasons.len() > MOST_REASONS + 1 {
        let what = format!("and {} more", reasons.len() - MOST_REASONS);
        reasons.splice(MOST_REASONS.., [Reason { what, at: None }]);
    }
    reasons.extend(blame);
    reasons
}

/// Names the dependencies if a cause is certain, and no clue has a frame of the server's own.
fn blame(clues: &[Clue]) -> Option<Reason> {
    use Obstacle::{ChildOnStdin, HeldStdin, IgnoredSignal};
    if clues.iter().any(|clue| clue.is_pooled && !clue.frames.is_empty()) {
        return None;
    }
    let obstacles = clues.iter().filter_map(|clue| clue.obstacle).collect_vec();
    let is_in_the_code = obstacles.iter().all(|it| !matches!(it, ChildOnStdin | HeldStdin | IgnoredSignal));
    let frames = clues.iter().flat_map(|clue| &clue.frames);
    let packages: Option<Vec<_>> = frames.map(|frame| Some(&frame.dependency.as_ref()?.package)).collect();
    let packages = packages.filter(|all| !all.is_empty() && !obstacles.is_empty() && is_in_the_code)?;
    let names = packages.into_iter().unique().join(" and ");
    // A handle that a dependency has made for the server is the server's to close.
    let proviso = match obstacles.iter().all(|it| *it == Obstacle::StdinRead) {
        true => String::new(),
        false => format!("the server has to close what it opens through {names}. If it does, "),
    };
    let what = format!("no frame is the server's own: {proviso}the bug is in {names}");
    Some(Reason { what, at: None })
}
