//! Runs a server so that it cannot leak. `docs/guard.md` says what a user sees.
//!
//! ```text
//! host ─► front ─► keeper ─► server ─► its descendants
//! ```
//!
//! The keeper relays the streams and ends the server. The front only passes on signals and the status.

mod backlog;
mod conversation;
mod ending;
mod log;
mod processes;
mod relay;
mod speaker;
mod verdict;
mod watch;

pub use ending::Limits;

use crate::model::Status;
use crate::sys::guard::{self, Half, Host, Inlet, Keeper, Outcome, Outlet};
use crate::sys::tree::NativeTree;
use processes::Processes;
use relay::{HostEnds, Relay, ServerEnds};
use std::convert::Infallible;
use std::ffi::OsString;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use watch::Watch;

/// As in a shell.
const CANNOT_START: Status = Status::Code(127);
/// As for every command that cannot do its work.
const BROKEN: Status = Status::Code(3);

pub struct Settings {
    pub command: Vec<OsString>,
    pub limits: Limits,
    pub excused: Vec<String>,
    pub watches_the_host: bool,
}

/// Returns only if the guard cannot be set up. No server has been started then.
pub fn run(settings: &Settings) -> io::Result<Infallible> {
    let host = settings.watches_the_host.then(Host::find).flatten();
    let (ends, stdio) = ServerEnds::open()?;
    match guard::split()? {
        Half::Front(front) => {
            // It keeps the server's outputs open, so that even the keeper's death is no EPIPE.
            let ends = ends.without_stdin();
            drop((stdio, host, Inlet::stdin(), Outlet::stdout()));
            match front.attend() {
                Ok(Outcome::EndAs(status)) => guard::end_as(status),
                Ok(Outcome::KeeperDied) | Err(_) => rescue(settings, &front.tree, Some(ends), "its keeper has died"),
            }
        }
        Half::Keeper(keeper) => {
            let mut processes = Processes::new(&keeper.tree, &settings.excused);
            if let Err(message) = processes.start(&settings.command, stdio, ends.stdin_channel()) {
                relay::say(&message);
                leave(&keeper, CANNOT_START);
            }
            let relay = Relay::new(HostEnds::all(), Some(ends));
            let watch = Watch::new(settings.limits, processes, relay, Some(&keeper), host);
            match catch_unwind(AssertUnwindSafe(|| watch.run())) {
                Ok(Ok(status)) => leave(&keeper, status),
                Ok(Err(error)) => rescue(settings, &keeper.tree, None, &error.to_string()),
                Err(_) => rescue(settings, &keeper.tree, None, "it has a bug"),
            }
        }
    }
}

fn leave(keeper: &Keeper, status: Status) -> ! {
    keeper.release_the_front(status, true);
    guard::end_as(Status::SUCCESS)
}

/// Ends the processes that a failure of the guard's own has left, with the same chances to clean up.
fn rescue(settings: &Settings, tree: &NativeTree, ends: Option<ServerEnds>, why: &str) -> ! {
    let mut relay = Relay::new(HostEnds::only_stderr(), ends);
    relay.say(&format!("ending the server, because {why}"));
    let mut processes = Processes::new(tree, &settings.excused);
    processes.inherit();
    if Watch::new(settings.limits, processes, relay, None, None).run().is_err() {
        let _ = crate::sys::tree::TreeControl::sweep(tree);
    }
    guard::end_as(BROKEN)
}

/// Whether a server's command already runs it behind `halfclose guard`.
pub fn is_started_by(command: &[String]) -> bool {
    let is_ours = |program| {
        std::path::Path::new(program).file_name().is_some_and(|name| name.to_string_lossy().starts_with("halfclose"))
    };
    command.windows(2).any(|words| is_ours(&words[0]) && words[1] == "guard")
}
