//! The flags that `check`, `fuzz` and `replay` share.

use super::exit::Failure;
use super::expected::Expected;
use super::outputs::Outputs;
use super::values;
use crate::config::Options;
use crate::model::{Allowed, Call, Framing, Level, Protocol, SCRATCH, Verify};
use crate::sys::machine;
use clap::Args;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The shortest that a real host gives.
pub const DEFAULT_GRACE: Duration = Duration::from_secs(2);
pub const DEFAULT_STARTUP_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Flags {
    /// Take the servers from this file: a halfclose.toml, or a host's own config [default: ./halfclose.toml]
    #[arg(long, value_name = "FILE", conflicts_with = "command", help_heading = "Server")]
    pub config: Option<PathBuf>,
    /// Check only this server of the config; repeatable
    #[arg(long, value_name = "NAME", conflicts_with = "command", help_heading = "Server")]
    pub server: Vec<String>,
    /// The protocol that the server speaks [default: mcp]
    #[arg(long, help_heading = "Server")]
    pub protocol: Option<Protocol>,
    /// Check this MCP revision only [default: one for each kind of handshake that the server speaks]
    #[arg(long, value_name = "DATE", value_parser = values::mcp_revision, help_heading = "Server")]
    pub mcp_version: Option<String>,
    /// Call this MCP tool, many times over, to give the server work. In its arguments, {unique} is a
    /// new value and {TOOL.FIELD} an earlier result; repeatable
    #[arg(long, value_name = "TOOL[={json}]", value_parser = values::tool_call, help_heading = "Server")]
    call: Vec<Call>,
    /// Give the server work with this request, in any protocol; repeatable
    #[arg(long, value_name = "METHOD[={json}]", value_parser = values::request, help_heading = "Server")]
    request: Vec<Call>,
    /// Call this tool after a restart, and look in its result for each {unique} value that --call has stored
    #[arg(long, value_name = "TOOL[={json}]", value_parser = values::request, help_heading = "Server")]
    read: Option<Call>,

    /// Give the server the work of a conversation that `halfclose record` has saved
    #[arg(long, value_name = "FILE", help_heading = "Server")]
    conversation: Option<PathBuf>,

    /// Trust the server's annotations, and call each MCP tool that it marks as read-only
    #[arg(long, help_heading = "Server")]
    call_read_only: bool,
    /// Open a copy of this file in a language server; repeatable
    #[arg(long, value_name = "FILE", help_heading = "Server")]
    open: Vec<PathBuf>,
    /// How plain JSON-RPC messages are delimited [default: lines]
    #[arg(long, help_heading = "Server")]
    framing: Option<Framing>,
    /// The request that opens a plain JSON-RPC conversation
    #[arg(long, value_name = "METHOD[={json}]", value_parser = values::request, help_heading = "Server")]
    handshake: Option<Call>,
    /// Set a variable for the server. In its value, {scratch} is a new, empty folder for each trial; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = values::variable, help_heading = "Server")]
    env: Vec<(String, String)>,
    /// Start the server in this folder
    #[arg(long, value_name = "DIR", help_heading = "Server")]
    cwd: Option<PathBuf>,
    /// Run on the server's real files and not on a private copy, and accept that they can be damaged
    #[arg(long, help_heading = "Server")]
    in_place: bool,

    /// How long the server may take to exit [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = "Judging")]
    pub grace: Option<Duration>,
    /// How long the server may take to answer its handshake [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = "Judging")]
    startup_timeout: Option<Duration>,
    /// How long the host stays silent in the longest silence [default: 4s]
    #[arg(long, value_name = "TIME", value_parser = values::idle, help_heading = "Judging")]
    idle: Option<Duration>,
    /// Run this shell command after each trial, given HALFCLOSE_SCRATCH and HALFCLOSE_ANSWERED; it fails if data is lost
    #[arg(long, value_name = "CMD", value_parser = values::verify, help_heading = "Judging")]
    verify: Option<Verify>,
    /// The mildest level of finding that fails the run [default: convention]
    #[arg(long, value_name = "LEVEL", help_heading = "Judging")]
    fail_on: Option<Level>,
    /// Report this rule or finding without failing, or with from-sdk whatever the SDK does by itself; repeatable
    #[arg(long, value_name = "ID", value_parser = values::allowed, help_heading = "Judging")]
    allow: Vec<Allowed>,
    /// Let processes whose name or command line matches outlive the server, with * and ? as wildcards; repeatable
    #[arg(long, value_name = "PATTERN", help_heading = "Judging")]
    allow_process: Vec<String>,
    #[command(flatten)]
    pub expected: Expected,
    /// How many trials may use a CPU at once; 1 runs one server at a time [default: the cores]
    #[arg(long, short, value_name = "N", help_heading = "Judging")]
    jobs: Option<NonZeroUsize>,
    /// Start the server as a host would in every trial: through its launcher, never forked, and with no compile cache
    #[arg(long, help_heading = "Judging")]
    pub cold: bool,

    #[command(flatten)]
    pub outputs: Outputs,
    /// Where replay files and logs go
    #[arg(long, value_name = "DIR", default_value = ".halfclose", help_heading = "Output")]
    pub out: PathBuf,

    /// The server's command and its arguments; without one, the config's servers are checked
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

impl Flags {
    pub fn options(&self) -> Result<Options, Failure> {
        Ok(Options {
            command: self.command.clone(),
            env: self.env.clone(),
            unset: Vec::new(),
            cwd: working_folder(self.cwd.as_deref())?,
            protocol: self.protocol,
            mcp_version: self.mcp_version.clone(),
            framing: self.framing,
            handshake: self.handshake.clone(),
            calls: self.call.clone(),
            requests: self.request.clone(),
            read: self.read.clone(),
            conversation: self.conversation.clone(),
            call_read_only: self.call_read_only.then_some(true),
            in_place: self.in_place.then_some(true),
            open: self.open.clone(),
            verify: self.verify.clone(),
            idle: self.idle,
            grace: self.grace,
            startup_timeout: self.startup_timeout,
            fail_on: self.fail_on,
            allow: self.allow.clone(),
            allow_process: self.allow_process.clone(),
            expected_failures: self.expected.expected_failures.clone(),
            is_a_hosts: false,
            secrets: Vec::new(),
        })
    }

    pub fn jobs(&self) -> usize {
        self.jobs.map_or_else(machine::cores, usize::from)
    }
}

pub fn working_folder(cwd: Option<&Path>) -> Result<Option<PathBuf>, Failure> {
    match cwd {
        Some(cwd) if !cwd.is_dir() && !cwd.starts_with(SCRATCH) => {
            Err(Failure::usage(format!("--cwd {}: no such folder", cwd.display())))
        }
        _ => Ok(cwd.map(Path::to_owned)),
    }
}

pub fn folder_for_logs(out: &Path) -> Result<PathBuf, Failure> {
    match out.ancestors().find(|path| path.exists()).filter(|path| !path.is_dir()) {
        Some(file) => Err(Failure::usage(format!("--out: {} is not a folder", file.display()))),
        None => Ok(out.to_owned()),
    }
}
