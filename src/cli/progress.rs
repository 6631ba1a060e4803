//! Shows on stderr that a run is alive: one live line on a terminal, a few plain ones in a log.

use super::console::{self, Console};
use crate::campaign::Progress;
use crate::model::counted;
use crate::wire::inert;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::time::{Duration, Instant};

const REDRAW_EVERY: Duration = Duration::from_millis(120);
const LOG_EVERY: Duration = Duration::from_secs(10);

/// The live line goes when this is dropped.
pub struct Meter {
    live: ProgressBar,
    began: Instant,
    logged: Instant,
    stage: String,
    counts: String,
}

impl Meter {
    pub fn start() -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").expect("the template is valid");
        let live = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
        if !live.is_hidden() {
            live.enable_steady_tick(REDRAW_EVERY);
        }
        let now = Instant::now();
        Self { live, began: now, logged: now, stage: String::new(), counts: String::new() }
    }

    pub fn show(&mut self, progress: Progress) {
        match progress {
            Progress::Stage(stage) => self.stage = inert::text(&stage),
            Progress::Finding { id, message } => {
                return self.live.suspend(|| console::inform(&format!("found {id}: {message}")));
            }
            Progress::Trial { done, planned, findings } => {
                self.stage.clear();
                self.counts = counts(done, planned, findings, self.began.elapsed());
            }
        }
        let parts = [self.counts.as_str(), &self.stage];
        let line = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ");
        if !self.live.is_hidden() {
            self.live.set_message(line);
        } else if self.logged.elapsed() >= LOG_EVERY {
            self.logged = Instant::now();
            // A run is worth more than its progress.
            let _ = Console::Stderr.print(&format!("halfclose: {line}\n"));
        }
    }
}

fn counts(done: usize, planned: Option<usize>, findings: usize, elapsed: Duration) -> String {
    let trials = planned.map_or_else(|| counted(done, "trial"), |all| format!("{done} of {}", counted(all, "trial")));
    let rate = done as f64 / elapsed.as_secs_f64().max(0.001);
    format!("{trials} · {rate:.1} a second · {}", counted(findings, "distinct finding"))
}
