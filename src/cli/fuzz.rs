//! `halfclose fuzz`

use super::exit::{Exit, Failure};
use super::flags::Flags;
use super::run::Run;
use super::values;
use crate::campaign::Work;
use crate::model::Shard;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

const DEFAULT_TIME: Duration = Duration::from_secs(60);

const EXAMPLES: &str = "\
Examples:
  halfclose fuzz -- python server.py
  halfclose fuzz --time 5m --allow sigint:no-crash -- python server.py
  halfclose fuzz --seed 1234 --runs 500 -- node server.js";

/// Try random steps to find rarer failures, and shrink each to a small file
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Fuzz {
    /// Stop after this many runs
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    runs: Option<u64>,
    /// Stop after this long, shrinking included, for each server [default: 1m, unless --runs is given]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    time: Option<Duration>,
    /// Repeat the scenarios of an earlier run of this version [default: a fresh seed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Run part K of N, for a CI matrix; `halfclose report` merges the parts
    #[arg(long, value_name = "K/N", value_parser = values::shard, requires = "seed")]
    shard: Option<Shard>,
    #[command(flatten)]
    flags: Flags,
}

impl Fuzz {
    pub fn run(self) -> Result<Exit, Failure> {
        let seed = self.seed.unwrap_or_else(fresh_seed);
        let run = Run::prepare(&self.flags, seed, self.shard)?;
        run.console().print(&format!("seed {seed}\n"))?;
        let time = self.time.or(self.runs.is_none().then_some(DEFAULT_TIME));
        run.carry_out(|_| Ok(Work::Fuzz { runs: self.runs, time }), |report| report.verdict.into())
    }
}

/// Short enough to type.
fn fresh_seed() -> u64 {
    RandomState::new().hash_one(()) >> 32
}
