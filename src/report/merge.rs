//! Joins saved reports. The shards of one server become one run, and everything else sits side by side.

use super::{section, words};
use crate::generate::{Coverage, Palette};
use crate::judge;
use crate::model::{Covered, Origin, Report, SCHEMA_VERSION, ServerReport, Shard, TrialSource, shorten};
use itertools::Itertools;
use std::collections::HashSet;

/// More could only come from a damaged file, and each missing one is listed.
const MOST_SHARDS: usize = 100_000;

/// A report, and the name of its file for errors.
pub struct Source {
    pub name: String,
    pub report: Report,
}

/// What one file says about one server.
struct Part<'a> {
    file: &'a str,
    origin: Origin,
    shard: Option<Shard>,
    server: &'a ServerReport,
}

/// `sources` is not empty.
pub fn merge(sources: &[Source]) -> Result<Report, String> {
    let first = &sources[0].report;
    Ok(Report {
        schema_version: SCHEMA_VERSION,
        time: sources.iter().map(|source| source.report.time.clone()).max().unwrap_or_default(),
        shard: None,
        servers: side(sources, |report| &report.servers)?,
        clients: side(sources, |report| &report.clients)?,
        skipped_servers: sources.iter().flat_map(|source| &source.report.skipped_servers).unique().cloned().collect(),
        ..first.clone()
    })
}

fn side(sources: &[Source], list: fn(&Report) -> &[ServerReport]) -> Result<Vec<ServerReport>, String> {
    let mut runs: Vec<Vec<Part>> = Vec::new();
    for Source { name, report } in sources {
        if report.shard.is_some_and(|Shard { index, of }| !(1..=of).contains(&index) || of > MOST_SHARDS) {
            return Err(format!("{name}: its shard is not K/N with K from 1 to N, and N at most {MOST_SHARDS}"));
        }
        for server in list(report) {
            let origin = server.origin.clone().unwrap_or_else(|| section::origin(report));
            let part = Part { file: name, origin, shard: report.shard, server };
            match runs.iter_mut().find(|run| run.iter().all(|other| other.is_a_shard_beside(&part))) {
                Some(run) => run.push(part),
                None => runs.push(vec![part]),
            }
        }
    }
    let usual = section::origin(&sources[0].report);
    let whole = |mut run: Vec<Part>| {
        run.sort_by_key(|part| part.shard.map(|shard| shard.index));
        let server = if run[0].shard.is_some() { join(&run)? } else { run[0].server.clone() };
        Ok(ServerReport { origin: Some(run[0].origin.clone()).filter(|origin| *origin != usual), ..server })
    };
    runs.into_iter().map(whole).collect()
}

impl Part<'_> {
    fn is_a_shard_beside(&self, other: &Self) -> bool {
        let (one, two) = (self.server, other.server);
        // A server that did not start could not tell its name.
        let is_nameless =
            |server: &ServerReport| server.error.is_some() && server.name == shorten(&server.command.join(" "), 200);
        self.shard.and(other.shard).is_some()
            && self.origin.platform == other.origin.platform
            && (&one.command, one.protocol, one.mode) == (&two.command, two.protocol, two.mode)
            && (one.name == two.name || is_nameless(one) || is_nameless(two))
    }

    /// What all shards of one run have in common. `None` where this one could not know.
    fn setup(&self) -> [(&'static str, Option<String>); 10] {
        let server = self.server;
        let if_started = |value: String| (server.error.is_none() && !server.revisions.is_empty()).then_some(value);
        [
            ("number of shards", self.shard.map(|shard| shard.of.to_string())),
            ("seed", Some(self.origin.seed.clone())),
            ("halfclose version", Some(self.origin.tool_version.clone())),
            ("server version", if_started(server.version.clone().unwrap_or_default())),
            ("protocol revisions", if_started(server.revisions.join(", "))),
            ("selection of cases", Some(server.selection.iter().join(" "))),
            ("allowed calls", Some(server.calls.join(", "))),
            ("allowed processes", Some(server.allowed_processes.join(", "))),
            ("grace", Some(words::time(server.grace_ms))),
            ("--fail-on", Some(server.fail_on.to_string())),
        ]
    }

    fn conflict_with(&self, other: &Self) -> Option<String> {
        let mut setups = self.setup().into_iter().zip(other.setup());
        let difference = setups.find_map(|((what, one), (_, two))| {
            let (one, two) = one.zip(two).filter(|(one, two)| one != two)?;
            Some(format!("they differ in {what} ({one:?} and {two:?})"))
        });
        let twice = self.shard.filter(|_| self.shard == other.shard);
        difference.or(twice.map(|Shard { index, of }| format!("both are shard {index}/{of}")))
    }
}

fn join(run: &[Part]) -> Result<ServerReport, String> {
    let mut trials = HashSet::new();
    for (place, part) in run.iter().enumerate() {
        let name = &part.server.name;
        if let Some((earlier, why)) = run[..place].iter().find_map(|one| Some((one.file, one.conflict_with(part)?))) {
            return Err(format!("cannot merge {earlier} and {} for {name}: {why}", part.file));
        }
        // Each shard has a control run of its own.
        let mut dealt = part.server.trials.iter().filter(|trial| trial.id.source != TrialSource::Control);
        if let Some(trial) = dealt.find(|trial| !trials.insert(&trial.id)) {
            return Err(format!(
                "cannot merge {} for {name}: another shard also ran {}; give every shard the same flags",
                part.file, trial.id
            ));
        }
    }
    let of = run[0].shard.map_or(1, |shard| shard.of);
    let all = (1..=of).map(|index| Shard { index, of });
    let missing = all.filter(|shard| run.iter().all(|part| part.shard != Some(*shard))).collect();
    let mut whole = judge::add_up(run.iter().map(|part| part.server.clone()).collect(), missing);
    let best_shard = run.iter().filter_map(|part| part.server.coverage).max_by_key(|covered| covered.pairs);
    whole.coverage = best_shard.map(|best_shard| coverage(&whole, best_shard));
    whole.notes.extend(words::missing(&whole).map(|missing| format!("This is not the whole run, with {missing}.")));
    Ok(whole)
}

/// Shards share pairs, so they are counted anew. A long shard lists only some trials and may know of more.
fn coverage(whole: &ServerReport, best_shard: Covered) -> Covered {
    // That platform has every fault, and only the pairs that were seen are counted.
    let (protocol, platform) = (whole.protocol, crate::model::Platform::Linux);
    let mut coverage = Coverage::new(Palette { protocol, slow: !whole.calls.is_empty(), restarts: false, platform });
    let judged = whole.trials.iter().filter(|trial| trial.reached && trial.inconclusive.is_none());
    judged.for_each(|trial| coverage.add(&trial.scenario));
    Covered { pairs: coverage.covered().pairs.min(best_shard.possible).max(best_shard.pairs), ..best_shard }
}
