//! `halfclose check`

use super::exit::{Exit, Failure};
use super::failed::Record;
use super::flags::Flags;
use super::run::Run;
use super::targets::Target;
use super::values;
use crate::campaign::Work;
use crate::config;
use crate::model::{Case, Protocol, RequestKind, Selection, Shard};
use std::collections::BTreeSet;
use std::path::PathBuf;
use wildmatch::WildMatch;

pub const DEFAULT_RUNS: u64 = 20;

/// `--installed` chooses its own servers and cases, and calls no tool.
const NOT_WITH_INSTALLED: [&str; 20] = [
    "failed",
    "command",
    "config",
    "only",
    "host",
    "cases",
    "runs",
    "bisect",
    "shard",
    "protocol",
    "call",
    "request",
    "read",
    "conversation",
    "call_read_only",
    "open",
    "verify",
    "framing",
    "handshake",
    "expected_failures",
];

/// `--failed` chooses its own trials, and they are too few to tell a race from a steady finding.
const NOT_WITH_FAILED: [&str; 7] = ["only", "host", "runs", "seed", "shard", "bisect", "update_expected_failures"];

const EXAMPLES: &str = r#"Examples:
  halfclose check -- python server.py
  halfclose check --call 'search={"query":"x"}' -- node server.js
  halfclose check --call 'add_note={"text":"{unique}"}' --read list_notes -- node server.js
  halfclose check --protocol lsp -- ruff server
  halfclose check --config .mcp.json   the servers in a host's config
  halfclose check --installed          which servers of this machine's hosts leak"#;

/// End a server in every way that a real host does, and report what goes wrong
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// Run only these cases of `halfclose list`, with * and ? as wildcards; repeatable
    #[arg(long, value_name = "PATTERN")]
    only: Vec<String>,
    /// Only stop the server as this host does; `halfclose list` names them; repeatable
    #[arg(long, value_name = "NAME")]
    host: Vec<String>,
    /// Run only what failed in the last check
    #[arg(long, conflicts_with_all = NOT_WITH_FAILED)]
    failed: bool,
    /// Add the case files in this folder; repeatable
    #[arg(long, value_name = "DIR")]
    cases: Vec<PathBuf>,
    /// Send the requests that those case files name
    #[arg(long, requires = "cases")]
    allow_calls: bool,
    /// How many generated runs follow the cases [default: 20, or 0 with --only or --host]
    #[arg(long, value_name = "N")]
    runs: Option<u64>,
    /// The seed of the generated runs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Exit as `git bisect run` expects: 0 good, 1 bad, 125 cannot be judged
    #[arg(long)]
    bisect: bool,
    /// Run part K of N, for a CI matrix; `halfclose report` merges the parts
    #[arg(long, value_name = "K/N", value_parser = values::shard, conflicts_with = "bisect")]
    shard: Option<Shard>,
    /// See which servers in the configs of this machine's hosts leak, and whether the guard stops that
    #[arg(long, conflicts_with_all = NOT_WITH_INSTALLED)]
    installed: bool,
    /// Start those servers without asking first
    #[arg(long, requires = "installed")]
    yes: bool,
    #[command(flatten)]
    flags: Flags,
}

impl Check {
    pub fn run(self) -> Result<Exit, Failure> {
        if self.installed {
            return super::installed::run(&self.flags, self.yes);
        }
        let mut run = Run::prepare(&self.flags, self.seed, self.shard)?;
        let record = self.failed.then(|| Record::load(&self.flags.out));
        if let Some(record) = &record {
            run.keep_the_failed(record);
            if run.targets.is_empty() {
                let out = self.flags.out.display();
                return Err(Failure::usage(format!(
                    "--failed: {out} records no failure; run a whole check, without it"
                )));
            }
        }
        let protocols: Vec<Protocol> = run.targets.iter().map(|target| target.server.protocol).collect();
        let mut cases = matching(with_built_in(&self.cases)?, &self.only, &self.host, &protocols)?;
        for case in cases.iter_mut().filter(|case| !(self.allow_calls && case.scenario.sends(RequestKind::Slow))) {
            case.calls.clear();
        }
        let runs = self.runs.unwrap_or(if self.only.is_empty() && self.host.is_empty() { DEFAULT_RUNS } else { 0 });
        run.keep(|protocol| runs > 0 || cases.iter().any(|case| case.applies_to(protocol)), "no chosen case applies");
        run.carry_out(|target| self.plan(target, &cases, runs, record.as_ref()), |report| report.verdict.into())
    }

    fn plan(&self, target: &mut Target, cases: &[Case], runs: u64, failed: Option<&Record>) -> Result<Work, Failure> {
        let mut cases: Vec<Case> =
            cases.iter().filter(|case| case.applies_to(target.server.protocol)).cloned().collect();
        failed.map_or(Ok(()), |record| record.narrow(target, &mut cases))?;
        cases.iter_mut().try_for_each(|case| target.fit(case, format!("the case {}", case.name)))?;
        let Target { server, selection, .. } = target;
        selection.extend(self.only.iter().cloned().map(Selection::Only));
        selection.extend(self.host.iter().cloned().map(Selection::Host));
        selection.extend(self.runs.filter(|runs| *runs < DEFAULT_RUNS).map(Selection::Runs));
        for call in cases.iter().flat_map(|case| &case.calls) {
            if !server.calls.contains(call) {
                server.calls.push(call.clone());
                server.case_calls.push(call.clone());
            }
        }
        Ok(Work::Check { cases, runs: if failed.is_some() { 0 } else { runs } })
    }
}

/// The built-in cases, then those in the folders.
fn with_built_in(folders: &[PathBuf]) -> Result<Vec<Case>, Failure> {
    let mut cases = config::built_in_cases();
    for folder in folders {
        for case in config::load_cases(folder)? {
            if cases.iter().any(|known| known.name == case.name) {
                let (folder, name) = (folder.display(), case.name);
                return Err(Failure::usage(format!("{folder}: there is already a case named {name}; rename the file")));
            }
            cases.push(case);
        }
    }
    Ok(cases)
}

fn matching(
    mut cases: Vec<Case>,
    only: &[String],
    hosts: &[String],
    protocols: &[Protocol],
) -> Result<Vec<Case>, Failure> {
    if protocols.is_empty() {
        return Ok(Vec::new());
    }
    cases.retain(|case| protocols.iter().any(|protocol| case.applies_to(*protocol)));
    let protocol = Vec::from_iter(BTreeSet::from_iter(protocols.iter().map(Protocol::to_string))).join(" or ");
    let matches = |pattern: &String, case: &Case| WildMatch::new(pattern).matches(&case.name);
    if let Some(pattern) = only.iter().find(|pattern| !cases.iter().any(|case| matches(pattern, case))) {
        let message = format!("--only '{pattern}' matches no {protocol} case; `halfclose list` shows their names");
        return Err(Failure::usage(message));
    }
    let copies = |host: &String, case: &Case| case.hosts().any(|name| name.eq_ignore_ascii_case(host));
    if let Some(host) = hosts.iter().find(|host| !cases.iter().any(|case| copies(host, case))) {
        let known: BTreeSet<&str> = cases.iter().flat_map(Case::hosts).map(String::as_str).collect();
        let known = if known.is_empty() { "none".into() } else { Vec::from_iter(known).join(", ") };
        return Err(Failure::usage(format!("--host '{host}' is not known; the {protocol} hosts are: {known}")));
    }
    if !(only.is_empty() && hosts.is_empty()) {
        cases.retain(|case| {
            only.iter().any(|pattern| matches(pattern, case)) || hosts.iter().any(|host| copies(host, case))
        });
    }
    for case in cases.iter_mut().filter(|case| !only.iter().any(|pattern| matches(pattern, case))) {
        let is_named = |name: &&String| hosts.is_empty() || hosts.iter().any(|host| host.eq_ignore_ascii_case(name));
        case.set_hosts(case.hosts().filter(is_named).cloned().collect());
    }
    Ok(cases)
}
