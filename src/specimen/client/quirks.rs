//! The specimen client's command line.

use crate::model::Protocol;
use clap::Parser;

/// A client with switchable defects, to try `halfclose client` on
#[derive(Parser)]
#[command(name = "halfclose specimen-client", no_binary_name = true)]
pub struct Flags {
    /// The server's executable
    pub server: String,
    /// The protocol to speak
    #[arg(long, default_value = "mcp")]
    pub protocol: Protocol,
    /// Behaviours to combine [default: correct]
    #[arg(value_name = "NAME")]
    quirks: Vec<Quirk>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Quirk {
    /// Leaves the server in its own process group, and signals one pid
    Attached,
    /// Stops the server only in its own close: not on a signal, nor on an error
    OnlyInClose,
    /// Sends SIGTERM with stdin still open
    SignalsFirst,
    /// Sends SIGTERM 50 ms after EOF
    Impatient,
    /// Never follows SIGTERM with SIGKILL
    NeverKills,
    /// After closing, reads the server's stdout to its end
    DrainsStdout,
    /// Panics once it has closed
    PanicsOnClose,
    /// Has no timeout, and does not notice that its server has gone
    WaitsForEver,
    /// Notices only by its timeout that its server has gone
    WaitsOutItsTimeout,
    /// Ends the copies that it no longer uses only when it exits
    ForgetsCopies,
    /// Gives the server a pipe for stderr, and never reads it
    PipesStderr,
    /// Tries `initialize` before `server/discover`
    NeverProbes,
    /// Falls back to `initialize` only on "method not found"
    FallsBackOnOneCode,
    /// Falls back to `initialize` even when the server names a version that it takes
    AlwaysFallsBack,
    /// Repeats a request that has timed out, without cancelling it
    NeverCancels,
    /// Cancels a handshake that has timed out
    CancelsHandshake,
    /// Writes a line of its log to the server's stdin
    LogsToStdin,
    /// Goes on when its handshake has timed out
    GoesOnUnanswered,
    /// Does not subscribe again after a restart
    ForgetsSubscription,
    /// Near miss: has three sessions, and then stays as a host does
    Stays,
    /// Near miss: does not start a server again that has failed. With `stays` it is a defect
    NeverRestarts,
    /// Near miss: has no timeout
    Patient,
    /// Near miss: ends a copy that has failed while it starts the next
    EndsInBackground,
    /// Near miss: gives the server a pipe for stderr, and reads it
    ReadsStderr,
    /// Near miss: knows only the MCP revisions that open with `initialize`
    LegacyOnly,
    /// Near miss: knows only MCP 2026-07-28
    ModernOnly,
    /// Near miss: logs alarming words while it closes
    AlarmingWords,
    /// Near miss: probes the era with a second process, and kills that at once
    Probes,
    /// Near miss: takes an error response in its stride
    CatchesErrors,
}

impl Flags {
    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }
}
