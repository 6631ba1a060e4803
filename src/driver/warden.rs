//! The entry point of a warden process. Its stdin is the lifeline and its stdout carries notices.

use super::plan::{Notice, Plan, WARDEN_FLAG};
use super::trial::Trial;
use crate::model::{Abandoned, History};
use crate::sys::guardian::{self, Role};
use crate::sys::reaper::Reaper;
use crate::sys::spawn;
use std::io::{self, Write};
use std::process::ExitCode;

/// `None` unless this process was started as a warden.
pub fn serve_if_warden() -> Option<ExitCode> {
    (std::env::args_os().nth(1)? == WARDEN_FLAG).then(|| {
        let why = match guardian::fork_a_warden() {
            Ok(Role::Warden) => None,
            Ok(Role::Guardian { warden_was_killed: false }) => return ExitCode::SUCCESS,
            Ok(Role::Guardian { warden_was_killed: true }) => Some(Abandoned::ParentSignalled),
            Err(error) => Some(Abandoned::from(error)),
        };
        if let Some(why) = why {
            tell(&Notice::Done(Box::new(History::only(why))));
            return ExitCode::FAILURE;
        }
        let history = serve().unwrap_or_else(|error| History::only(Abandoned::Harness(error.to_string())));
        tell(&Notice::Done(Box::new(history)));
        ExitCode::SUCCESS
    })
}

/// Makes this process a warden, and reads its plan.
pub(super) fn prepare<T: serde::de::DeserializeOwned>() -> io::Result<(Reaper, T)> {
    let reaper = Reaper::install()?;
    spawn::mark_stray_descriptors();
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    Ok((reaper, serde_json::from_str(&line)?))
}

fn serve() -> io::Result<History> {
    let (reaper, plan): (_, Plan) = prepare()?;
    let history = Trial::new(&plan, &reaper).map(Trial::run);
    reaper.sweep()?;
    history
}

/// All notices but the last fit the pipe together, so a checker that is stopped blocks no trial.
pub(super) fn tell(notice: &impl serde::Serialize) {
    let line = serde_json::to_string(notice).expect("notices have only string keys") + "\n";
    // A checker that has gone has closed the lifeline too.
    let _ = io::stdout().write_all(line.as_bytes());
}
