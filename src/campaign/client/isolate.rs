//! Decides which files a client's cells work on, and makes the plain run there.
//!
//! A real host has settings, sessions and tokens, and the cells kill it about a hundred times. So each cell gets a private
//! copy. That has no network, because a token that is renewed in a copy would be lost with it. There is no gentle way
//! to check a client: a host has to be ended, and may drop a failed server from its settings. So without such a copy,
//! nothing runs unless the user consents.

use super::cells::{CellRun, CellRunner};
use crate::campaign::interference::{self, CopyError};
use crate::campaign::isolation::Isolation;
use crate::campaign::request::User;
use crate::campaign::{layout, unjudged};
use crate::model::{Cell, Unjudged, shorten};
use crate::sys::private_copy::Layout;

const MOST_WIDENINGS: usize = 3;
const WAYS_OUT: &str =
    "Give each cell a new home folder with --env 'HOME={scratch}', or accept the risk with --in-place";

/// Returns the isolation with the plain run that was made in it.
pub async fn isolate(
    runner: &CellRunner<'_>,
    user: &dyn User,
    notes: &mut Vec<String>,
) -> Result<(Isolation, CellRun), Unjudged> {
    let client = &runner.job.client;
    let has_nothing_to_lose = client.may_run_in_place || client.launch().uses_scratch();
    if !client.in_place {
        let obstacle = match in_a_copy(runner, has_nothing_to_lose).await {
            Ok(found) => return Ok(found),
            Err(obstacle) => Unjudged { message: runner.redactor.redact(&obstacle.message), ..obstacle },
        };
        let no_copy = format!("No private copy was made: {}.", obstacle.message);
        if !has_nothing_to_lose && !user.consents(&obstacle.message).await {
            let message = format!("a check could damage the client's real files. {no_copy} {WAYS_OUT}");
            return Err(Unjudged { message, ..obstacle });
        }
        notes.push(no_copy);
    }
    Ok((Isolation::InPlace, runner.run(Cell::PLAIN, &Isolation::InPlace).await))
}

/// Fails with what rules out a private copy.
async fn in_a_copy(runner: &CellRunner<'_>, may_go_online: bool) -> Result<(Isolation, CellRun), Unjudged> {
    let (mut layout, mut plain) = rehearse(runner).await.map_err(unjudged::because)?;
    for _ in 0..MOST_WIDENINGS {
        let refused_write = CopyError::ReadOnly.line_in(&plain.output());
        let Some(wider) = refused_write.and_then(|line| layout::with_folders_in(&layout, &line)) else { break };
        (plain, layout) = (runner.run(Cell::PLAIN, &private(&wider)).await, wider);
    }
    if let Some(why) = plain.history.abandoned().filter(|_| plain.copy.used_the_network) {
        if !may_go_online {
            let risk = "With a network, a token that the client renews there would be lost";
            let message = format!("inside one, the client tried the network in vain, and {why}. {risk}");
            return Err(unjudged::with_output(message, &plain.output()));
        }
        layout.is_offline = false;
        plain = runner.run(Cell::PLAIN, &private(&layout)).await;
    }
    match interference::copy_error(&plain.output(), &[]) {
        Some(line) => {
            Err(unjudged::because(format!("inside one, the client meets this error: {}", shorten(&line, 200))))
        }
        None => Ok((private(&layout), plain)),
    }
}

/// Makes the plain run offline, in the first layout that the machine can mount.
async fn rehearse(runner: &CellRunner<'_>) -> Result<(Layout, CellRun), String> {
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

fn private(layout: &Layout) -> Isolation {
    Isolation::Private { layout: layout.clone(), usual_errors: Vec::new() }
}
