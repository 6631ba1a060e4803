//! `halfclose client`

use super::exit::{Exit, Failure};
use super::expected::Expected;
use super::flags::{DEFAULT_GRACE, DEFAULT_STARTUP_TIMEOUT, folder_for_logs, working_folder};
use super::outputs::Outputs;
use super::progress::Meter;
use super::run::supervised;
use super::targets::files_named_in;
use crate::campaign::client::{self, DEFAULT_DEADLINE, Job};
use crate::config::{check_placeholders, values};
use crate::model::{Allowed, Cell, Level, Report, SERVER_PLACEHOLDER, Selection};
use crate::specimen::client::{PLAYED_FLAG, SPECIMEN_CLIENT, play, specimen_client};
use crate::sys::{backend, lineage, machine};
use futures_util::FutureExt;
use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;
use wildmatch::WildMatch;

const EXAMPLES: &str = "\
The client has to spawn {server}, make a request such as tools/list, close and exit.
A cell is named SHAPE/SERVER/ENDING:
  shapes   direct, shell, shim, child
  servers  polite, slow, ignores-eof, stubborn
  endings  close, sigint, sigterm, sigkill, crash

Examples:
  halfclose client -- python client.py {server}
  halfclose client --only 'shim/*/close' --env MCP_SERVER={server} -- node client.js";

/// Check how an MCP client stops its server, with halfclose playing the server
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Client {
    /// Run only the cells whose names match, with * and ? as wildcards; repeatable
    #[arg(long, value_name = "PATTERN")]
    only: Vec<String>,
    /// Add a variable to the environment that the client inherits; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = values::variable, help_heading = "Client")]
    env: Vec<(String, String)>,
    /// Start the client in this folder
    #[arg(long, value_name = "DIR", help_heading = "Client")]
    cwd: Option<PathBuf>,

    /// How long the server may outlive the client [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = "Judging")]
    grace: Option<Duration>,
    /// How long the client may take to stop its server and exit [default: 30s]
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
        let (checked, signalled) = supervised(async |stop| {
            let meter = RefCell::new(Meter::start());
            client::run(&job, &|progress| meter.borrow_mut().show(progress), stop.map(drop)).await
        })?;
        let mut report = Report { clients: vec![checked], ..Report::new(0, Vec::new()) };
        let applied = known.iter().try_for_each(|known| known.apply(&mut report));
        let exit = signalled.unwrap_or_else(|| report.clients[0].verdict.into());
        let delivered = sinks.deliver(&report, &[]).and(applied);
        delivered.map(|()| exit).map_err(|failure| Failure { exit: signalled.unwrap_or(failure.exit), ..failure })
    }

    fn job(&self) -> Result<Job, Failure> {
        let mut texts = self.command.iter().chain(self.env.iter().map(|(_, value)| value)).map(String::as_str);
        check_placeholders(texts.clone(), &[SERVER_PLACEHOLDER]).map_err(Failure::usage)?;
        if !texts.any(|text| text.contains(SERVER_PLACEHOLDER)) {
            return Err(Failure::usage(
                "{server} is in no argument and no --env value, so the client cannot find the played server\n\
                 for example: halfclose client -- python client.py {server}",
            ));
        }
        let times =
            [("--grace", self.grace), ("--deadline", self.deadline), ("--startup-timeout", self.startup_timeout)];
        let given = times
            .into_iter()
            .filter_map(|(flag, time)| Some([flag.into(), humantime::format_duration(time?).to_string()]));
        let longer_deadline = self.deadline.filter(|time| *time > DEFAULT_DEADLINE).map(Selection::Deadline);
        Ok(Job {
            command: self.command.clone(),
            env: self.env.clone(),
            cwd: working_folder(self.cwd.as_deref())?,
            cells: matching(&self.only)?,
            selection: self.only.iter().cloned().map(Selection::Only).chain(longer_deadline).collect(),
            grace: self.grace.unwrap_or(DEFAULT_GRACE),
            deadline: self.deadline.unwrap_or(DEFAULT_DEADLINE),
            startup_timeout: self.startup_timeout.unwrap_or(DEFAULT_STARTUP_TIMEOUT),
            jobs: self.jobs.map_or_else(machine::cores, usize::from),
            fail_on: self.fail_on,
            allow: self.allow.clone(),
            out: folder_for_logs(&self.out)?,
            judging_flags: given.flatten().collect(),
        })
    }
}

fn matching(only: &[String]) -> Result<Vec<Cell>, Failure> {
    let mut cells = Cell::all();
    let matches = |pattern: &String, cell: &Cell| WildMatch::new(pattern).matches(&cell.to_string());
    if let Some(pattern) = only.iter().find(|pattern| !cells.iter().any(|cell| matches(pattern, cell))) {
        let message = format!("--only '{pattern}' matches no cell; they are named like shim/ignores-eof/close");
        return Err(Failure::usage(format!("{message}, and `halfclose client --help` lists the words")));
    }
    cells.retain(|cell| only.is_empty() || only.iter().any(|pattern| matches(pattern, cell)));
    Ok(cells)
}
