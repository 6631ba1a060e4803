//! Decides which files a client's cells work on, and makes the plain run there.
//!
//! A real host has settings, sessions and tokens, and the cells kill it about a hundred times. So each cell gets a private
//! copy, and that has no network if the client can do without one: a token that is renewed in a copy would be lost. A
//! client that needs the network first has one ordinary session on the real files, as a server would.

use super::cells::{CellRun, CellRunner};
use crate::campaign::interference::{self, CopyError};
use crate::campaign::isolation::Isolation;
use crate::campaign::layout;
use crate::campaign::request::User;
use crate::model::{Cell, shorten};
use crate::sys::private_copy::Layout;

const MOST_WIDENINGS: usize = 3;

/// Returns the isolation with the plain run that was made in it. What reached past a copy goes into `notes`.
pub async fn isolate(runner: &CellRunner<'_>, user: &dyn User, notes: &mut Vec<String>) -> (Isolation, CellRun) {
    let client = &runner.job.client;
    let isolation = match client.in_place {
        true => Isolation::InPlace,
        false => match in_a_copy(runner, notes).await {
            Ok(found) => return found,
            Err(obstacle) => {
                let obstacle = runner.redactor.redact(&obstacle);
                notes.push(format!("No private copy was made: {obstacle}."));
                let has_consent = client.may_run_in_place || user.consents(&obstacle).await;
                if has_consent { Isolation::InPlace } else { Isolation::Gentle { obstacle } }
            }
        },
    };
    let plain = runner.run(Cell::PLAIN, &isolation).await;
    (isolation, plain)
}

/// Fails with what rules out a private copy.
async fn in_a_copy(runner: &CellRunner<'_>, notes: &mut Vec<String>) -> Result<(Isolation, CellRun), String> {
    let private = |layout: &Layout| Isolation::Private { layout: layout.clone(), usual_errors: Vec::new() };
    let (mut layout, mut plain) = rehearse(runner, private).await?;
    if plain.history.abandoned().is_some() && plain.copy.used_the_network {
        notes.push("The client needs the network, so it had one ordinary session on your real files.".into());
        runner.run(Cell::PLAIN, &Isolation::Gentle { obstacle: String::new() }).await;
        layout.is_offline = false;
        plain = runner.run(Cell::PLAIN, &private(&layout)).await;
    }
    for _ in 0..MOST_WIDENINGS {
        let refused_write = CopyError::ReadOnly.line_in(&plain.output());
        let Some(wider) = refused_write.and_then(|line| layout::with_folders_in(&layout, &line)) else { break };
        (plain, layout) = (runner.run(Cell::PLAIN, &private(&wider)).await, wider);
    }
    match interference::copy_error(&plain.output(), &[]) {
        Some(line) => Err(format!("inside one, the client meets this error: {}", shorten(&line, 200))),
        None => Ok((private(&layout), plain)),
    }
}

/// Makes the plain run offline, in the first layout that the machine can mount.
async fn rehearse(runner: &CellRunner<'_>, private: fn(&Layout) -> Isolation) -> Result<(Layout, CellRun), String> {
    let mut obstacle = "there is no temporary folder to keep one in".to_owned();
    for layout in layout::candidates(&runner.job.client)? {
        let layout = Layout { is_offline: true, ..layout };
        match runner.try_to_run(Cell::PLAIN, &private(&layout)).await {
            Ok(plain) => return Ok((layout, plain)),
            Err(why) => obstacle = format!("setting one up failed: {why}"),
        }
    }
    Err(obstacle)
}
