//! `halfclose replay`

use super::console;
use super::exit::{Exit, Failure};
use super::flags::Flags;
use super::run::Run;
use super::targets::{Target, Targets};
use super::values;
use crate::campaign::Work;
use crate::config;
use crate::model::{Call, Case, Protocol, shorten};
use crate::wire::redact::Redactor;
use std::num::NonZeroUsize;
use std::path::PathBuf;

const LONGEST_PARAMS: usize = 400;

const EXAMPLES: &str = "\
The file sets the defaults of --protocol, --mcp-version and --grace.

Examples:
  halfclose replay .halfclose/probe/eof-exit-on-eof.toml -- python server.py
  halfclose replay race.toml --repeat 50 --allow-calls -- node server.js
  git bisect run halfclose replay race.toml --bisect -- ./build-and-run.sh";

/// Show a finding again, from the file that a check has saved
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Replay {
    /// A replay file or a case
    file: PathBuf,
    /// Try at most this often [default: more often for a finding that showed more rarely]
    #[arg(long, value_name = "N")]
    repeat: Option<NonZeroUsize>,
    /// Send the requests that the file names
    #[arg(long)]
    allow_calls: bool,
    /// Exit as `git bisect run` expects: 1 for the recorded finding, 0 without it, 125 if it cannot be told
    #[arg(long)]
    bisect: bool,
    #[command(flatten)]
    flags: Flags,
}

impl Replay {
    pub fn run(mut self) -> Result<Exit, Failure> {
        let mut case = config::load_case(&self.file)?;
        if let ([only], false) = (&case.protocols[..], self.flags.command.is_empty()) {
            self.flags.protocol.get_or_insert(*only);
        }
        let mut targets = Targets::of(&self.flags, 0)?;
        targets.inputs.push(self.file.clone());
        // A replay asks whether a finding is there, so a config's expected failures must not excuse it.
        if self.flags.expected.expected_failures.is_none() {
            targets.expected.clear();
        }
        let mut run = Run::of(&self.flags, targets, 0, None)?;
        let first = run.targets.first().map(|target| target.server.protocol);
        run.keep(|protocol| case.applies_to(protocol), "the file is for another protocol");
        if let Some(protocol) = first.filter(|_| run.targets.is_empty()) {
            let fitting = case.protocols.iter().map(Protocol::to_string).collect::<Vec<_>>().join(" or ");
            return Err(Failure::usage(format!("{} is for --protocol {fitting}, not {protocol}", self.file.display())));
        }
        let named = std::mem::take(&mut case.calls);
        let sought = case.replay.as_ref().filter(|_| self.bisect);
        run.carry_out(
            |target| self.plan(target, &case, &named),
            |report| sought.map_or(report.verdict, |sought| crate::judge::look_for(sought, report)).into(),
        )
    }

    /// What the file recorded beats a config, and flags beat both.
    fn plan(&self, target: &mut Target, case: &Case, named: &[Call]) -> Result<Work, Failure> {
        let mut case = Case { calls: if self.allow_calls { named.into() } else { Vec::new() }, ..case.clone() };
        target.fit(&mut case, self.file.display())?;
        let (Target { server, settings, .. }, allowed) = (target, std::mem::take(&mut case.calls));
        if let Some(recorded) = &case.replay {
            if self.flags.grace.is_none() {
                settings.grace = recorded.grace;
            }
            if server.protocol.facts().second_era.is_some() && self.flags.mcp_version.is_none() {
                match values::mcp_revision(&recorded.revision) {
                    Ok(revision) => server.mcp_version = Some(revision),
                    Err(cause) => console::warn(&format!("{}: `revision` is ignored: {cause}", self.file.display())),
                }
            }
        }
        // The file has the calls as they were made, which for a conversation may be with other ids.
        if !allowed.is_empty() {
            server.calls.drain(..std::mem::take(&mut server.conversation_calls));
        }
        server.calls.retain(|call| !allowed.contains(call));
        server.calls.splice(..0, allowed.clone());
        if (case.scenario.needs_calls() || !named.is_empty()) && server.calls.is_empty() && !server.call_read_only {
            return Err(self.needs_calls(named));
        }
        let (path, repeat) = (self.file.clone(), self.repeat.map(usize::from));
        Ok(Work::Replay { case: Box::new(case), path, allowed, repeat })
    }

    fn needs_calls(&self, named: &[Call]) -> Failure {
        let file = self.file.display();
        if named.is_empty() {
            return Failure::usage(format!("{file} needs a call to interrupt; name one with --call or --request"));
        }
        let redactor = Redactor::default().with_calls(named);
        let lines = named.iter().map(|call| {
            let params = call.params.as_ref().map(|it| redactor.redact_json(it).to_string()).unwrap_or_default();
            format!("  {} {}\n", call.method.escape_debug(), shorten(&params, LONGEST_PARAMS))
        });
        Failure::usage(format!(
            "{file} would send:\n{}Add --allow-calls to send that, or name your own with --call or --request.",
            lines.collect::<String>()
        ))
    }
}
