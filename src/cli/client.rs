//! `halfclose client`

use super::exit::{Exit, Failure};
use super::expected::Expected;
use super::flags::{DEFAULT_GRACE, DEFAULT_STARTUP_TIMEOUT, folder_for_logs, working_folder};
use super::outputs::Outputs;
use super::person::{Person, is_in_ci};
use super::run::supervised;
use super::targets::files_named_in;
use crate::campaign::client::{self, DEFAULT_DEADLINE, Job};
use crate::campaign::{Server, Settings};
use crate::config::{check_placeholders, values};
use crate::model::{Allowed, Cell, Level, Protocol, Report, SCRATCH, SERVER_PLACEHOLDER, Selection};
use crate::specimen::client::{PLAYED_FLAG, SPECIMEN_CLIENT, play, specimen_client};
use crate::sys::{backend, lineage, machine};
use futures_util::FutureExt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;
use wildmatch::WildMatch;

const EXAMPLES: &str = "\
The client has to spawn {server} and make a request such as tools/list. Then it closes and exits,
or stays as a host does. To reach every rule, give it a timeout and let it connect again.

A cell of the matrix is named SHAPE/SERVER/ENDING:
  shapes   direct, shell, shim, child
  servers  polite, slow, ignores-eof, stubborn
  endings  close, sigint, sigterm, sigkill, crash
A cell in which the server fails is named fails/HOW:
  exits-at-once, no-handshake, slow-start, dies-in-request, closes-stdout, no-answer, not-json,
  floods-stderr; in MCP also probe-unknown, probe-refused, probe-ignored, other-version

Examples:
  halfclose client -- python client.py {server}
  halfclose client --only 'fails/*' --env MCP_SERVER={server} -- node client.js";

/// Check how a client starts, keeps and stops its server, with halfclose playing the server
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Client {
    /// Run only the cells whose names match, with * and ? as wildcards; repeatable
    #[arg(long, value_name = "PATTERN")]
    only: Vec<String>,
    /// The protocol that the client speaks: mcp, lsp or acp
    #[arg(long, default_value = "mcp", hide_possible_values = true, help_heading = "Client")]
    protocol: Protocol,
    /// Add a variable to the environment that the client inherits; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = values::variable, help_heading = "Client")]
    env: Vec<(String, String)>,
    /// Start the client in this folder
    #[arg(long, value_name = "DIR", help_heading = "Client")]
    cwd: Option<PathBuf>,
    /// Run on the client's real files and not on a private copy, and accept that they can be damaged
    #[arg(long, help_heading = "Client")]
    in_place: bool,

    /// How long the server may outlive the client [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = "Judging")]
    grace: Option<Duration>,
    /// How long the client may take to stop its server and exit, or to notice a failure [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = "Judging")]
    deadline: Option<Duration>,
    /// How long the client may take to make its request [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = "Judging")]
    startup_timeout: Option<Duration>,
    /// The mildest level of finding that fails the run
    #[arg(long, value_name = "LEVEL", default_value = "convention", help_heading = "Judging")]
    fail_on: Level,
    /// Report this rule or finding without failing; repeatable
    #[arg(long, value_name = "ID", value_parser = values::allowed, help_heading = "Judging")]
    allow: Vec<Allowed>,
    #[command(flatten)]
    expected: Expected,
    /// How many cells may use a CPU at once; 1 runs one client at a time [default: the cores]
    #[arg(long, short, value_name = "N", help_heading = "Judging")]
    jobs: Option<NonZeroUsize>,

    #[command(flatten)]
    outputs: Outputs,
    /// Where logs go
    #[arg(long, value_name = "DIR", default_value = ".halfclose", help_heading = "Output")]
    out: PathBuf,

    /// The client's command and its arguments; {server} in one becomes the path of the played server
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
}

/// `None` unless this process is one of those that checking a client starts.
pub fn serve_if_helper(args: &[String]) -> Option<ExitCode> {
    if let Some(script) = lineage::own_script().filter(|_| args.first().is_none_or(|first| first != PLAYED_FLAG)) {
        return Some(play(&[script]));
    }
    let (first, rest) = args.split_first()?;
    match first.as_str() {
        PLAYED_FLAG => Some(play(rest)),
        SPECIMEN_CLIENT => Some(specimen_client(rest)),
        _ => None,
    }
}

impl Client {
    pub fn run(self) -> Result<Exit, Failure> {
        let job = self.job()?;
        if !backend::adopts_orphans() {
            return Err(Failure::broken(
                "checking a client needs Linux or Windows: the portable back end can miss a leaked server",
            ));
        }
        let mut inputs = files_named_in(&self.command, self.cwd.as_deref());
        inputs.extend(self.expected.expected_failures.clone());
        let (sinks, known) = (self.outputs.open(&inputs)?, self.expected.load()?);
        let (checked, signalled) = supervised(async |stop| client::run(&job, &Person::new(), stop.map(drop)).await)?;
        let mut report = Report { clients: vec![checked], ..Report::new(0, Vec::new()) };
        let applied = known.iter().try_for_each(|known| known.apply(&mut report));
        let exit = signalled.unwrap_or_else(|| report.clients[0].verdict.into());
        let delivered = sinks.deliver(&report, &[]).and(applied);
        delivered.map(|()| exit).map_err(|failure| Failure { exit: signalled.unwrap_or(failure.exit), ..failure })
    }

    fn job(&self) -> Result<Job, Failure> {
        let mut texts = self.command.iter().chain(self.env.iter().map(|(_, value)| value)).map(String::as_str);
        check_placeholders(texts.clone(), &[SERVER_PLACEHOLDER, SCRATCH]).map_err(Failure::usage)?;
        if !texts.any(|text| text.contains(SERVER_PLACEHOLDER)) {
            return Err(Failure::usage(
                "{server} is in no argument and no --env value, so the client cannot find the played server\n\
                 for example: halfclose client -- python client.py {server}",
            ));
        }
        if !Protocol::RECOGNISABLE.contains(&self.protocol) {
            return Err(Failure::usage("plain JSON-RPC has no server to play; --protocol takes mcp, lsp or acp here"));
        }
        let times =
            [("--grace", self.grace), ("--deadline", self.deadline), ("--startup-timeout", self.startup_timeout)];
        let given = times
            .into_iter()
            .filter_map(|(flag, time)| Some([flag.into(), humantime::format_duration(time?).to_string()]));
        let longer_deadline = self.deadline.filter(|time| *time > DEFAULT_DEADLINE).map(Selection::Deadline);
        let protocol = (self.protocol != Protocol::Mcp).then(|| format!("--protocol={}", self.protocol));
        let in_place = self.in_place.then(|| "--in-place".into());
        Ok(Job {
            client: Server {
                command: self.command.clone(),
                env: self.env.clone(),
                cwd: working_folder(self.cwd.as_deref())?,
                protocol: self.protocol,
                in_place: self.in_place,
                may_run_in_place: is_in_ci(),
                ..Server::default()
            },
            settings: Settings {
                grace: self.grace.unwrap_or(DEFAULT_GRACE),
                startup_timeout: self.startup_timeout.unwrap_or(DEFAULT_STARTUP_TIMEOUT),
                jobs: self.jobs.map_or_else(machine::cores, usize::from),
                seed: 0,
                fail_on: self.fail_on,
                allow: self.allow.clone(),
                out: Some(folder_for_logs(&self.out)?),
            },
            cells: matching(&self.only, self.protocol)?,
            selection: self.only.iter().cloned().map(Selection::Only).chain(longer_deadline).collect(),
            deadline: self.deadline.unwrap_or(DEFAULT_DEADLINE),
            judging_flags: given.flatten().chain(protocol).chain(in_place).collect(),
        })
    }
}

/// The cells that match, and those that they are compared with.
fn matching(only: &[String], protocol: Protocol) -> Result<Vec<Cell>, Failure> {
    let all = Cell::all(protocol);
    let matches = |pattern: &String, cell: &Cell| WildMatch::new(pattern).matches(&cell.to_string());
    if let Some(pattern) = only.iter().find(|pattern| !all.iter().any(|cell| matches(pattern, cell))) {
        return Err(Failure::usage(format!(
            "--only '{pattern}' matches no cell; they are named like shim/ignores-eof/close or fails/no-answer, and \
             `halfclose client --help` lists the words"
        )));
    }
    let is_chosen = |cell: &Cell| only.is_empty() || only.iter().any(|pattern| matches(pattern, cell));
    let controls: Vec<Cell> = all.iter().copied().filter(is_chosen).filter_map(Cell::control).collect();
    Ok(all.into_iter().filter(|cell| is_chosen(cell) || controls.contains(cell)).collect())
}
