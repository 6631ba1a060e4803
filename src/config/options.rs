//! What one source, the flags or a file, says about a server.

use crate::model::{Allowed, Call, Framing, Level, Protocol, Verify};
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    /// The variables that the server does not inherit.
    pub unset: Vec<String>,
    pub cwd: Option<PathBuf>,
    pub protocol: Option<Protocol>,
    pub mcp_version: Option<String>,
    pub framing: Option<Framing>,
    pub handshake: Option<Call>,
    pub calls: Vec<Call>,
    pub requests: Vec<Call>,
    /// Its `method` is as the user wrote it, which in MCP is the name of a tool.
    pub read: Option<Call>,
    pub conversation: Option<PathBuf>,
    pub call_read_only: Option<bool>,
    pub in_place: Option<bool>,
    pub open: Vec<PathBuf>,
    pub verify: Option<Verify>,
    pub idle: Option<Duration>,
    pub grace: Option<Duration>,
    pub startup_timeout: Option<Duration>,
    pub fail_on: Option<Level>,
    pub allow: Vec<Allowed>,
    pub allow_process: Vec<String>,
    pub expected_failures: Option<PathBuf>,
    /// They come from the config of a host, whose servers hold somebody's real data.
    pub is_a_hosts: bool,
    /// Names and values to redact, whatever they look like.
    pub secrets: Vec<(String, String)>,
}

/// An option that only one protocol has.
pub struct Bound {
    pub flag: &'static str,
    pub key: &'static str,
    pub protocol: Protocol,
}

impl Options {
    /// These, with `below` filling the gaps. Excuses and variables add up; requests replace each other.
    pub fn over(self, mut below: Self) -> Self {
        let names_requests = !(self.calls.is_empty() && self.requests.is_empty() && self.conversation.is_none());
        below.env.retain(|(name, _)| self.env.iter().all(|(own, _)| own != name));
        Self {
            command: if self.command.is_empty() { below.command } else { self.command },
            env: [below.env, self.env].concat(),
            unset: [below.unset, self.unset].concat(),
            cwd: self.cwd.or(below.cwd),
            protocol: self.protocol.or(below.protocol),
            mcp_version: self.mcp_version.or(below.mcp_version),
            framing: self.framing.or(below.framing),
            handshake: self.handshake.or(below.handshake),
            calls: if names_requests { self.calls } else { below.calls },
            requests: if names_requests { self.requests } else { below.requests },
            read: if names_requests { self.read } else { self.read.or(below.read) },
            conversation: if names_requests { self.conversation } else { below.conversation },
            call_read_only: self.call_read_only.or(below.call_read_only),
            in_place: self.in_place.or(below.in_place),
            open: if self.open.is_empty() { below.open } else { self.open },
            verify: self.verify.or(below.verify),
            idle: self.idle.or(below.idle),
            grace: self.grace.or(below.grace),
            startup_timeout: self.startup_timeout.or(below.startup_timeout),
            fail_on: self.fail_on.or(below.fail_on),
            allow: [below.allow, self.allow].concat(),
            allow_process: [below.allow_process, self.allow_process].concat(),
            expected_failures: self.expected_failures.or(below.expected_failures),
            is_a_hosts: self.is_a_hosts || below.is_a_hosts,
            secrets: [below.secrets, self.secrets].concat(),
        }
    }

    /// The first option given that none of these protocols has.
    pub fn misfit(&self, protocols: &[Protocol]) -> Option<Bound> {
        let bound = [
            (self.mcp_version.is_some(), "--mcp-version", "mcp-version", Protocol::Mcp),
            (!self.calls.is_empty(), "--call", "calls", Protocol::Mcp),
            (self.call_read_only == Some(true), "--call-read-only", "call-read-only", Protocol::Mcp),
            (!self.open.is_empty(), "--open", "open", Protocol::Lsp),
            (self.framing.is_some(), "--framing", "framing", Protocol::Jsonrpc),
            (self.handshake.is_some(), "--handshake", "handshake", Protocol::Jsonrpc),
        ];
        let misfit = bound.into_iter().find(|(given, .., protocol)| *given && !protocols.contains(protocol));
        misfit.map(|(_, flag, key, protocol)| Bound { flag, key, protocol })
    }

    /// Without the options of other protocols.
    pub fn fitted_to(mut self, protocol: Protocol) -> Self {
        let facts = protocol.facts();
        if !facts.has_tools {
            (self.mcp_version, self.calls, self.call_read_only) = (None, Vec::new(), None);
        }
        if !facts.has_documents {
            self.open.clear();
        }
        if !facts.is_user_defined {
            (self.framing, self.handshake) = (None, None);
        }
        Self { protocol: Some(protocol), ..self }
    }
}
