//! Runs one cell of the client matrix against one fresh client, under a warden, and only records.

mod cast;
mod stage;
mod trial;

use super::handle::Wardens;
use super::plan::Launch;
use super::warden::{next_plan, prepare, tell};
use crate::model::{Cell, ClientHistory};
use crate::wire::redact::Redactor;
use serde::{Deserialize, Serialize};
use std::io;
use std::process::ExitCode;
use std::time::Duration;
use trial::ClientTrial;

pub const CLIENT_WARDEN_FLAG: &str = "--internal-client-warden";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClientPlan {
    /// With `{server}` still in it.
    pub launch: Launch,
    pub cell: Cell,
    pub grace: Duration,
    pub deadline: Duration,
    pub startup_timeout: Duration,
    pub redactor: Redactor,
}

#[derive(Serialize, Deserialize)]
enum ClientNotice {
    /// Everything is asleep, so the cell needs no CPU slot. Sent once.
    Idle,
    /// Sent last, after the sweep.
    Done(Box<ClientHistory>),
}

impl Wardens {
    pub async fn run_cell(&self, plan: &ClientPlan, mut on_idle: impl FnMut()) -> ClientHistory {
        let mut warden = match self.start_as(CLIENT_WARDEN_FLAG, plan).await {
            Ok(warden) => warden,
            Err(error) => return harness_failure(error),
        };
        loop {
            match warden.next_line().await {
                Some(ClientNotice::Idle) => on_idle(),
                Some(ClientNotice::Done(history)) => return *history,
                None => return harness_failure(io::Error::other("the process that ran the trial died")),
            }
        }
    }
}

/// The entry point of a client's warden.
pub fn serve_as_warden() -> ExitCode {
    let history = prepare().and_then(|reaper| {
        let plan = next_plan()?.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(ClientTrial::new(&plan, &reaper)?.run())
    });
    tell(&ClientNotice::Done(Box::new(history.unwrap_or_else(harness_failure))));
    ExitCode::SUCCESS
}

fn harness_failure(error: io::Error) -> ClientHistory {
    ClientHistory::only(crate::model::Abandoned::from(error).to_string())
}
