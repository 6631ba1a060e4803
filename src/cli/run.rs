//! Runs a campaign and delivers its report.

use super::console::Console;
use super::exit::{Exit, Failure};
use super::expected::Known;
use super::flags::Flags;
use super::outputs::Sinks;
use super::progress::Meter;
use crate::campaign::{self, Server, Settings, Work};
use crate::model::{Report, ServerReport};
use crate::sys::machine;
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, Shared};
use std::cell::RefCell;

/// Resolves, in every clone, to the signal that asked halfclose to stop.
pub type Stop = Shared<LocalBoxFuture<'static, i32>>;

/// Does work that starts processes, and says which signal cut it short, if one did.
pub fn supervised<T>(work: impl AsyncFnOnce(Stop) -> T) -> Result<(T, Option<Exit>), Failure> {
    let cannot_start = |error| Failure::broken(format!("cannot set up its event loop: {error}"));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
    runtime.block_on(async {
        let stop = machine::stop_request().map_err(cannot_start)?.boxed_local().shared();
        let signalled = || stop.clone().now_or_never().map(Exit::Signalled);
        if let Err(message) = campaign::self_test().await {
            return Err(Failure { exit: signalled().unwrap_or(Exit::Broken), message });
        }
        let result = work(stop.clone()).await;
        Ok((result, signalled()))
    })
}

/// A run whose flags have all been checked.
pub struct Run {
    pub server: Server,
    settings: Settings,
    sinks: Sinks,
    known: Option<Known>,
    pub selection: Vec<String>,
}

impl Run {
    pub fn prepare(flags: &Flags, seed: u64) -> Result<Self, Failure> {
        let sinks = flags.outputs.open()?;
        let selection = flags.mcp_version.iter().map(|version| format!("--mcp-version {version}")).collect();
        Ok(Self {
            server: flags.server()?,
            settings: flags.settings(seed)?,
            sinks,
            known: flags.expected.load()?,
            selection,
        })
    }

    /// Where text for people goes.
    pub fn console(&self) -> Console {
        self.sinks.console()
    }

    pub fn carry_out(&self, work: &Work, conclude: impl FnOnce(&ServerReport) -> Exit) -> Result<Exit, Failure> {
        let (outcome, signalled) = supervised(async |stop| {
            let meter = RefCell::new(Meter::start());
            let show = |progress| meter.borrow_mut().show(progress);
            campaign::run(&self.server, &self.settings, work, &show, stop.map(drop)).await
        })?;
        let mut report = Report::new(self.settings.seed, vec![outcome.report]);
        report.servers[0].selection = self.selection.clone();
        let applied = self.known.iter().try_for_each(|known| known.apply(&mut report));
        let exit = signalled.unwrap_or_else(|| conclude(&report.servers[0]));
        let delivered = self.sinks.deliver(&report, &outcome.timeline).and(applied);
        delivered.map(|()| exit).map_err(|failure| Failure { exit: signalled.unwrap_or(failure.exit), ..failure })
    }
}
