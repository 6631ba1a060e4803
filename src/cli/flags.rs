//! The flags that `check`, `fuzz` and `replay` share.

use super::exit::Failure;
use super::expected::Expected;
use super::outputs::Outputs;
use super::values;
use crate::campaign::{Server, Settings};
use crate::model::{Call, Framing, Level, Protocol};
use crate::sys::machine;
use clap::Args;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

/// The shortest that a real host gives.
pub const DEFAULT_GRACE: Duration = Duration::from_secs(2);
pub const DEFAULT_STARTUP_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Flags {
    /// The protocol that the server speaks [default: mcp]
    #[arg(long, help_heading = "Server")]
    pub protocol: Option<Protocol>,
    /// Check this MCP revision only [default: one from each era that the server speaks]
    #[arg(long, value_name = "DATE", value_parser = values::mcp_revision, help_heading = "Server")]
    pub mcp_version: Option<String>,
    /// Allow this MCP tool call, many times over, as the slow request; repeatable
    #[arg(long, value_name = "TOOL[={json}]", value_parser = values::tool_call, help_heading = "Server")]
    call: Vec<Call>,
    /// Allow this request, many times over, as the slow request; repeatable
    #[arg(long, value_name = "METHOD[={json}]", value_parser = values::request, help_heading = "Server")]
    request: Vec<Call>,
    /// How plain JSON-RPC messages are delimited [default: lines]
    #[arg(long, help_heading = "Server")]
    framing: Option<Framing>,
    /// The request that opens a plain JSON-RPC conversation
    #[arg(long, value_name = "METHOD[={json}]", value_parser = values::request, help_heading = "Server")]
    handshake: Option<Call>,
    /// Add a variable to the environment that the server inherits; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = values::variable, help_heading = "Server")]
    env: Vec<(String, String)>,
    /// Start the server in this folder
    #[arg(long, value_name = "DIR", help_heading = "Server")]
    cwd: Option<PathBuf>,

    /// How long the server may take to exit [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = "Judging")]
    pub grace: Option<Duration>,
    /// How long the server may take to answer its handshake [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = "Judging")]
    startup_timeout: Option<Duration>,
    /// The mildest level of finding that fails the run
    #[arg(long, value_name = "LEVEL", default_value = "convention", help_heading = "Judging")]
    fail_on: Level,
    /// Report this rule or finding without failing; repeatable
    #[arg(long, value_name = "ID", value_parser = values::rule_or_finding, help_heading = "Judging")]
    allow: Vec<String>,
    /// Let processes whose name or command line matches outlive the server, with * and ? as wildcards; repeatable
    #[arg(long, value_name = "PATTERN", help_heading = "Judging")]
    allow_process: Vec<String>,
    #[command(flatten)]
    pub expected: Expected,
    /// How many trials may use a CPU at once; 1 runs one server at a time [default: the cores]
    #[arg(long, short, value_name = "N", help_heading = "Judging")]
    jobs: Option<NonZeroUsize>,

    #[command(flatten)]
    pub outputs: Outputs,
    /// Where replay files and logs go
    #[arg(long, value_name = "DIR", default_value = ".halfclose", help_heading = "Output")]
    out: PathBuf,

    /// The server's command and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl Flags {
    pub fn server(&self) -> Result<Server, Failure> {
        let protocol = self.protocol.unwrap_or_default();
        let bound_to_a_protocol = [
            ("--mcp-version", self.mcp_version.is_some(), Protocol::Mcp, ""),
            ("--call", !self.call.is_empty(), Protocol::Mcp, "; use --request 'METHOD={json}'"),
            ("--framing", self.framing.is_some(), Protocol::Jsonrpc, ""),
            ("--handshake", self.handshake.is_some(), Protocol::Jsonrpc, ""),
        ];
        for (flag, given, needed, instead) in bound_to_a_protocol {
            if given && protocol != needed {
                return Err(Failure::usage(format!("{flag} is for --protocol {needed}, not {protocol}{instead}")));
            }
        }
        if let Some(cwd) = self.cwd.as_ref().filter(|cwd| !cwd.is_dir()) {
            return Err(Failure::usage(format!("--cwd {}: no such folder", cwd.display())));
        }
        Ok(Server {
            command: self.command.clone(),
            env: self.env.clone(),
            cwd: self.cwd.clone(),
            protocol,
            mcp_version: self.mcp_version.clone(),
            framing: self.framing.unwrap_or_default(),
            handshake: self.handshake.clone(),
            allow_process: self.allow_process.clone(),
            calls: [&self.call[..], &self.request].concat(),
            measure_rates: self.expected.update_expected_failures,
            ..Server::default()
        })
    }

    pub fn settings(&self, seed: u64) -> Result<Settings, Failure> {
        if let Some(file) = self.out.ancestors().find(|path| path.exists()).filter(|path| !path.is_dir()) {
            return Err(Failure::usage(format!("--out: {} is not a folder", file.display())));
        }
        Ok(Settings {
            grace: self.grace.unwrap_or(DEFAULT_GRACE),
            startup_timeout: self.startup_timeout.unwrap_or(DEFAULT_STARTUP_TIMEOUT),
            jobs: self.jobs.map_or_else(machine::cores, usize::from),
            seed,
            fail_on: self.fail_on,
            allow: self.allow.clone(),
            out: Some(self.out.clone()),
        })
    }
}
