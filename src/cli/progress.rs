//! Shows on stderr that a run is alive: a live line for each server on a terminal, a few plain ones in a log.

use super::console::{self, Console};
use crate::campaign::Progress;
use crate::model::counted;
use crate::wire::inert;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

const REDRAW_EVERY: Duration = Duration::from_millis(120);
const LOG_EVERY: Duration = Duration::from_secs(10);

static LIVE_LINES: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints a message above the live lines.
pub fn inform(message: &str) {
    LIVE_LINES.suspend(|| console::inform(message));
}

/// Keeps the live lines hidden, so that they do not overwrite a question.
pub struct Hidden;

pub fn hide() -> Hidden {
    // Lines that cannot be cleared are only untidy.
    let _ = LIVE_LINES.clear();
    LIVE_LINES.set_draw_target(ProgressDrawTarget::hidden());
    Hidden
}

impl Drop for Hidden {
    fn drop(&mut self) {
        LIVE_LINES.set_draw_target(ProgressDrawTarget::stderr());
    }
}

/// The live line goes when this is dropped.
pub struct Meter {
    live: ProgressBar,
    /// The server's name and a colon, in a run with several.
    prefix: String,
    /// It is on a terminal, even if a question hides it for now.
    is_live: bool,
    began: Instant,
    logged: Instant,
    stage: String,
    counts: String,
}

impl Meter {
    pub fn start() -> Self {
        Self::of(None)
    }

    pub fn of(server: Option<String>) -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").expect("the template is valid");
        let live = LIVE_LINES.add(ProgressBar::new_spinner()).with_style(style).with_finish(ProgressFinish::AndClear);
        if !live.is_hidden() {
            live.enable_steady_tick(REDRAW_EVERY);
        }
        let now = Instant::now();
        let prefix = server.map(|name| format!("{}: ", inert::text(&name))).unwrap_or_default();
        Self {
            is_live: !live.is_hidden(),
            live,
            prefix,
            began: now,
            logged: now,
            stage: String::new(),
            counts: String::new(),
        }
    }

    pub fn show(&mut self, progress: Progress) {
        match progress {
            Progress::Stage(stage) => self.stage = inert::text(&stage),
            Progress::Finding { id, message } => {
                return inform(&format!("{}found {id}: {message}", self.prefix));
            }
            Progress::Trial { done, planned, findings } => {
                self.stage.clear();
                self.counts = counts(done, planned, findings, self.began.elapsed());
            }
        }
        let parts = [self.counts.as_str(), &self.stage];
        let line =
            self.prefix.clone() + &parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ");
        if self.is_live {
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
