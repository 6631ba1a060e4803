//! Runs a campaign for each server and delivers one report.

use super::console::{self, Console};
use super::exit::{Exit, Failure};
use super::expected::Known;
use super::failed::Record;
use super::flags::Flags;
use super::outputs::Sinks;
use super::person::Person;
use super::progress;
use super::targets::{Target, Targets};
use crate::campaign::{self, Scheduler, Server, Share, Work};
use crate::model::{Call, Moment, Protocol, Report, ServerReport, Shard, SignalName, SkippedCase};
use crate::sys::{backend, machine};
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, Shared};

/// Resolves, in every clone, to the signal that asked halfclose to stop.
pub type Stop = Shared<LocalBoxFuture<'static, SignalName>>;

/// Does work that starts processes, and says which signal cut it short, if one did.
pub fn supervised<T>(work: impl AsyncFnOnce(Stop) -> T) -> Result<(T, Option<Exit>), Failure> {
    backend::validate().map_err(Failure::usage)?;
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

/// A run whose flags and files have all been checked.
pub struct Run {
    pub targets: Vec<Target>,
    known: Vec<Known>,
    /// Without its servers yet.
    report: Report,
    sinks: Sinks,
}

impl Run {
    pub fn prepare(flags: &Flags, seed: u64, shard: Option<Shard>) -> Result<Self, Failure> {
        Self::of(flags, Targets::of(flags, seed)?, seed, shard)
    }

    pub fn of(flags: &Flags, targets: Targets, seed: u64, shard: Option<Shard>) -> Result<Self, Failure> {
        let Targets { chosen: mut targets, skipped, expected, inputs } = targets;
        let sinks = flags.outputs.open(&inputs)?;
        let update = flags.expected.update_expected_failures;
        let known = match expected.is_empty() {
            true => Vec::from_iter(flags.expected.load()?),
            false => {
                expected.into_iter().map(|(path, users)| Known::load(&path, update, users)).collect::<Result<_, _>>()?
            }
        };
        for (index, target) in targets.iter_mut().enumerate() {
            target.server.share = shard.map_or_else(Share::default, |shard| Share::of(shard, index));
            target.server.expected = known.iter().find_map(|known| known.for_server(&name(target)));
        }
        Ok(Self {
            targets,
            known,
            report: Report { shard, skipped_servers: skipped, ..Report::new(seed, Vec::new()) },
            sinks,
        })
    }

    /// Where text for people goes.
    pub fn console(&self) -> Console {
        self.sinks.console()
    }

    /// Leaves out the configured servers that the work does not apply to.
    pub fn keep(&mut self, applies: impl Fn(Protocol) -> bool, reason: &str) {
        let left_out = self.targets.extract_if(.., |target| !applies(target.server.protocol));
        self.report.skipped_servers.extend(left_out.map(|target| skipped(&target, reason)));
    }

    /// Leaves out the servers that had no failure, and takes the seed that the others had.
    pub fn keep_the_failed(&mut self, record: &Record) {
        let left_out = self.targets.extract_if(.., |target| !record.has(target));
        self.report.skipped_servers.extend(left_out.map(|target| skipped(&target, "it did not fail last time")));
        self.report.seed = record.seed(&self.targets).unwrap_or_default().to_string();
    }

    /// Checks the servers, several at a time. `plan` sees them all before the first starts.
    pub fn carry_out(
        mut self,
        plan: impl FnMut(&mut Target) -> Result<Work, Failure>,
        conclude: impl Fn(&ServerReport) -> Exit,
    ) -> Result<Exit, Failure> {
        let works = self.targets.iter_mut().map(plan).collect::<Result<Vec<_>, _>>()?;
        let has_no_value =
            |server: &Server| server.read.is_some() && !server.calls.iter().any(Call::has_a_unique_value);
        if self.targets.iter().any(|target| has_no_value(&target.server)) {
            let example = r#"--call 'add_note={"text":"{unique}"}'"#;
            return Err(Failure::usage(format!(
                "--read needs a call that stores a value to look for, as in {example}"
            )));
        }
        let (timeline, signalled) = supervised(async |stop| self.check_each(&works, stop).await)?;
        let Self { targets, known, mut report, sinks } = self;
        let applied: Vec<_> = known.iter().map(|known| known.apply(&mut report)).collect();
        super::attachments::save(&mut report);
        super::failed::remember(&targets, &mut report);
        let is_sharded = report.shard.is_some();
        let mut exits = Vec::new();
        for server in &mut report.servers {
            let got_no_trial = is_sharded && server.trials_run == 0 && server.error.is_none() && !server.interrupted;
            if got_no_trial {
                server.notes.push("No trial fell to this shard, so it says nothing about the server.".into());
            }
            exits.push(if got_no_trial { Exit::Passed } else { conclude(server) });
        }
        let worst = [Exit::Failed, Exit::Unjudged, Exit::Passed].into_iter().find(|exit| exits.contains(exit));
        let delivered = applied.into_iter().fold(sinks.deliver(&report, &timeline), Result::and);
        if worst.is_none() {
            console::complain("no server was checked, because every entry was skipped");
        }
        let exit = signalled.or(worst).unwrap_or(Exit::Unjudged);
        delivered.map(|()| exit).map_err(|failure| Failure { exit: signalled.unwrap_or(failure.exit), ..failure })
    }

    /// Returns the timeline of a replay on one server.
    async fn check_each(&mut self, works: &[Work], stop: Stop) -> Vec<Moment> {
        let targets = Vec::from_iter(&self.targets);
        // A search's time is for each server, and must not pass while it waits for the others.
        let is_timed = works.iter().any(|work| matches!(work, Work::Fuzz { time: Some(_), .. }));
        let batch = Batch::of(&targets, if is_timed { 1 } else { targets.len() }, stop);
        let outcomes = batch.each(async |place| batch.campaign(targets[place], &works[place]).await).await;
        let mut timeline = Vec::new();
        for (target, outcome) in targets.iter().zip(outcomes) {
            match outcome {
                Some(outcome) => {
                    self.report.servers.push(outcome.report);
                    timeline = if works.len() == 1 { outcome.timeline } else { timeline };
                }
                None => self.report.skipped_servers.push(skipped(target, "the run was interrupted")),
            }
        }
        timeline
    }
}

/// The servers of one run, which share the machine.
pub struct Batch {
    names: Vec<String>,
    scheduler: Scheduler,
    stop: Stop,
}

impl Batch {
    /// At most `at_once` of them are under way together.
    pub fn of(targets: &[&Target], at_once: usize, stop: Stop) -> Self {
        let scheduler = Scheduler::new(targets.first().map_or(1, |target| target.settings.jobs), at_once);
        Self { names: targets.iter().map(|target| name(target)).collect(), scheduler, stop }
    }

    /// Does `work` for the place of each server, several at a time. It is `None` for those that a signal has spared.
    pub async fn each<T>(&self, work: impl AsyncFn(usize) -> T) -> Vec<Option<T>> {
        let one = async |(place, name): (usize, &String)| {
            if place > 0 && self.stop.clone().now_or_never().is_some() {
                return None;
            } else if self.names.len() > 1 {
                progress::inform(&format!("{name} ({} of {})", place + 1, self.names.len()));
            }
            Some(work(place).await)
        };
        self.scheduler.run_all(self.names.iter().enumerate().map(one)).await
    }

    /// Checks one server, and shows its progress.
    pub async fn campaign(&self, target: &Target, work: &Work) -> campaign::Outcome {
        let user = Person::watching((self.names.len() > 1).then(|| name(target)));
        let (Target { server, settings, selection }, stop) = (target, self.stop.clone().map(drop));
        let mut outcome = campaign::run(server, settings, work, &self.scheduler, &user, stop).await;
        outcome.report.selection = selection.clone();
        outcome
    }
}

fn name(target: &Target) -> String {
    target.server.configured.as_ref().map(|configured| configured.name.clone()).unwrap_or_default()
}

fn skipped(target: &Target, reason: &str) -> SkippedCase {
    SkippedCase::new(name(target), reason)
}
