//! The entry point of a guardian and its wardens. Their stdin is the lifeline and their stdout carries notices.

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
        let Err(why) = serve() else { return ExitCode::SUCCESS };
        tell(&Notice::Done(Box::new(History::only(why))));
        ExitCode::FAILURE
    })
}

/// Makes this process a guardian or a warden.
pub(super) fn prepare() -> io::Result<Reaper> {
    let reaper = Reaper::install()?;
    spawn::mark_stray_descriptors();
    Ok(reaper)
}

/// `None` once the lifeline has closed. An empty line was meant to end a pause that ended first.
pub(super) fn next_plan<T: serde::de::DeserializeOwned>() -> io::Result<Option<T>> {
    let line = io::stdin().lines().find(|line| !line.as_ref().is_ok_and(String::is_empty));
    line.map(|line| Ok(serde_json::from_str(&line?)?)).transpose()
}

/// Each trial gets a new warden, so that no server meets what another left under its parent's pid.
fn serve() -> Result<(), Abandoned> {
    let guardian = prepare()?;
    while let Some(plan) = next_plan::<Plan>()? {
        match guardian::fork_a_warden(&guardian)? {
            Role::Guardian { warden_was_killed: false } => {}
            Role::Guardian { warden_was_killed: true } => return Err(Abandoned::ParentSignalled),
            Role::Warden => {
                drop(guardian);
                let history = Trial::new(&plan, &Reaper::install()?)?.run();
                tell(&Notice::Done(Box::new(history)));
                break;
            }
        }
    }
    Ok(())
}

/// All notices but the last fit the pipe together, so a checker that is stopped blocks no trial.
pub(super) fn tell(notice: &impl serde::Serialize) {
    let line = serde_json::to_string(notice).expect("notices have only string keys") + "\n";
    // A checker that has gone has closed the lifeline too.
    let _ = io::stdout().write_all(line.as_bytes());
}
