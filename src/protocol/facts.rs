//! What differs between protocols, as data, so that no other module has to ask which one it is.

use super::{acp, jsonrpc, lsp, mcp};
use crate::model::{Dialect, Framing, Level, Protocol};

pub struct Facts {
    /// As people write it.
    pub name: &'static str,
    /// Those that halfclose speaks. It offers the first.
    pub revisions: &'static [&'static str],
    /// A revision with another opening, which has to be tried in a process of its own.
    pub second_era: Option<&'static str>,
    pub framing: Framing,
    /// The framing and the handshake are the user's to choose.
    pub is_user_defined: bool,
    /// Servers list tools, which `--call` names.
    pub has_tools: bool,
    /// The client opens documents, which `--open` names.
    pub has_documents: bool,
    pub has_notifications: bool,
    /// The client may go on without waiting for the reply to its opening.
    pub has_batch_handshake: bool,
    /// A conversation ends with `shutdown` and `exit`, so any ordinary status fits a bare EOF, and 1 is no failure.
    pub has_exit_request: bool,
    /// A cancelled request still has to be answered.
    pub answers_cancelled: bool,
    /// The server may send requests of its own.
    pub server_may_ask: bool,
    /// All that a server may send before it has answered the handshake, where the protocol limits that.
    pub early_methods: Option<&'static [&'static str]>,
    /// The `result` of every response is a JSON object.
    pub results_are_objects: bool,
    /// Its SDKs have tested code that mends some findings.
    pub has_sdk_fixes: bool,
    pub exit_on_eof_level: Level,
    pub lost_reply_level: Level,
    pub stray_output_level: Level,
    /// That of a message about a cancelled request, where such a request is owed no answer.
    pub after_cancel_level: Level,
    /// How a server should watch its host.
    pub watchdog_fix: &'static str,
    /// The same where the server's parent is a launcher, which outlives the host.
    pub watchdog_fix_behind_a_launcher: &'static str,
}

impl Facts {
    /// What holds unless a protocol says otherwise.
    pub(super) const USUAL: Self = Self {
        name: "",
        revisions: &[],
        second_era: None,
        framing: Framing::Lines,
        is_user_defined: false,
        has_tools: false,
        has_documents: false,
        has_notifications: true,
        has_batch_handshake: false,
        has_exit_request: false,
        answers_cancelled: true,
        server_may_ask: true,
        early_methods: None,
        results_are_objects: false,
        has_sdk_fixes: false,
        exit_on_eof_level: Level::Convention,
        lost_reply_level: Level::Convention,
        stray_output_level: Level::Convention,
        after_cancel_level: Level::Advice,
        watchdog_fix: "exit when the parent's pid changes (a test for pid 1 is not enough)",
        watchdog_fix_behind_a_launcher: "the parent is a launcher that stays, so take the host's pid as an argument \
                                         ({host_pid} here), and exit once that process has gone or its start time has changed",
    };

    pub fn may_come_early(&self, method: &str) -> bool {
        self.early_methods.is_none_or(|allowed| allowed.contains(&method))
    }

    /// The flag with which the user allows a request.
    pub fn call_flag(&self) -> &'static str {
        if self.has_tools { "--call" } else { "--request" }
    }
}

impl Protocol {
    /// Those with a handshake of their own, by which a server's protocol can be told.
    pub const RECOGNISABLE: [Self; 3] = [Self::Lsp, Self::Mcp, Self::Acp];

    pub fn facts(self) -> &'static Facts {
        match self {
            Self::Mcp => &mcp::FACTS,
            Self::Lsp => &lsp::FACTS,
            Self::Acp => &acp::FACTS,
            Self::Jsonrpc => &jsonrpc::FACTS,
        }
    }
}

impl Dialect {
    /// Those of its protocol, in its era.
    pub fn facts(&self) -> &'static Facts {
        if mcp::is_modern(self) { &mcp::MODERN_FACTS } else { self.protocol.facts() }
    }
}
