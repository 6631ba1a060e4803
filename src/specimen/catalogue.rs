//! Every named way to run the specimen, and the findings that it has to give.

use crate::model::{Level, Platform, Protocol};
use serde::Serialize;
use std::sync::LazyLock;

/// Names the folder in which a specimen keeps its files.
pub const STATE_VARIABLE: &str = "SPECIMEN_STATE";
const HAS_EVERY_NOTE: &str = match Platform::CURRENT {
    Platform::Windows => concat!(
        r#"(for /f "usebackq" %n in ("%HALFCLOSE_SCRATCH%\notes") do @if %n geq %HALFCLOSE_ANSWERED% exit 0)"#,
        " & if %HALFCLOSE_ANSWERED% gtr 0 (exit 1) else (exit 0)"
    ),
    _ => r#"test "$(cat "$HALFCLOSE_SCRATCH/notes" || echo 0)" -ge "$HALFCLOSE_ANSWERED""#,
};
const ADD_NOTE: &str = r#"add_note={"text":"{unique}"}"#;
const QUICK_CALL: &str = r#"slow={"ms":0}"#;
const LONG_CALL: &str = r#"slow={"ms":1500}"#;

/// The cases and the findings with these in their names are about what this platform lacks.
const LACKED: &[&str] = match Platform::CURRENT {
    Platform::Linux => &[],
    Platform::MacOs => &["writing"],
    Platform::Windows => &["writing", "sigterm", "socket", "claude"],
};

/// Only Linux counts what these leave behind, in halfclose and in a repro script.
const ONLY_ON_LINUX: [Quirk; 3] = [Quirk::LeaksThreads, Quirk::LeaksDescriptors, Quirk::LeavesZombies];

/// One way to run the specimen, and what `check` has to say about it.
#[derive(Serialize)]
pub struct Specimen {
    pub name: &'static str,
    pub about: &'static str,
    pub protocol: Protocol,
    /// Exactly the ids of the failing findings; empty for a near miss.
    pub findings: &'static [&'static str],
    /// The level at which they fail.
    pub fail_on: Level,
    /// The cases that `demo` runs on it: few, and enough to show the first finding or the near miss.
    pub cases: &'static [&'static str],
    /// The `--call` that it needs, if any.
    pub call: Option<&'static str>,
    /// The `--read` that shows what it stores, if any.
    pub read: Option<&'static str>,
    /// Whether it keeps files, and so needs [`STATE_VARIABLE`] set to a scratch folder.
    pub has_state: bool,
    /// The command that checks those files, if any.
    pub verify: Option<&'static str>,
    #[serde(skip)]
    pub(super) quirk: Quirk,
}

impl Specimen {
    /// Whether its defect keeps a CPU busy for as long as a trial waits.
    pub fn spins(&self) -> bool {
        matches!(self.quirk, Quirk::SpinsOnEof | Quirk::LoopsOnEpipe | Quirk::PollsWhenIdle)
    }
}

/// Those that can show their defect or near miss on this platform.
pub fn catalogue() -> &'static [Specimen] {
    static HERE: LazyLock<Vec<Specimen>> = LazyLock::new(|| {
        let shared = |names: &[&'static str]| -> &'static [&'static str] {
            Vec::from_iter(names.iter().copied().filter(|name| !LACKED.iter().any(|it| name.contains(it)))).leak()
        };
        let is_seen = |it: &&Specimen| Platform::CURRENT == Platform::Linux || !ONLY_ON_LINUX.contains(&it.quirk);
        let there = CATALOGUE.iter().filter(is_seen).map(|it| Specimen {
            findings: shared(it.findings),
            cases: shared(it.cases),
            ..*it
        });
        there.filter(|specimen| !specimen.cases.is_empty()).collect()
    });
    &HERE
}

pub(super) fn as_json() -> String {
    format!("{:#}", serde_json::json!({ "version": 1, "specimens": catalogue() }))
}

/// Declares each quirk together with its entry, so that neither can exist without the other.
macro_rules! specimens {
    ($($quirk:ident, $name:literal, $protocol:ident, $about:literal, $cases:tt $(calling $call:tt)? $(reading $read:literal)? $(with_state $has_state:literal)? $(verified_by $verify:ident)? => $findings:tt $(at $level:ident)?;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Quirk {
            $($quirk),+
        }

        const CATALOGUE: &[Specimen] = &[$(Specimen {
            name: $name,
            about: $about,
            protocol: Protocol::$protocol,
            findings: &$findings,
            fail_on: [$(Level::$level,)? Level::Convention][0],
            cases: &$cases,
            call: [$(Some($call),)? None][0],
            read: [$(Some($read),)? None][0],
            has_state: [$($has_state,)? false][0],
            verify: [$(Some($verify),)? None][0],
            quirk: Quirk::$quirk,
        }),+];
    };
}

specimens! {
    Correct, "correct", Mcp,
        "Does everything right",
        ["eof-idle", "eof-burst"] => [];

    // Defects
    IgnoresEof, "ignores-eof", Mcp,
        "Stays asleep after stdin ends",
        ["eof-idle"] => ["eof:exit-on-eof", "host-death:exit-on-host-death"];
    SpinsOnEof, "spins-on-eof", Mcp,
        "Spins, waiting for the rest, when stdin ends inside a frame",
        ["eof-mid-frame"] => ["eof:exit-on-eof"];
    MissesSocketEof, "misses-socket-eof", Mcp,
        "Sees EOF on a pipe and misses it on a socket",
        ["eof-idle-socket"] => ["eof:exit-on-eof"];
    DropsReplies, "drops-replies", Mcp,
        "Abandons the requests in flight at EOF",
        ["eof-burst"] => ["eof:answers-before-eof"];
    ExitsBeforeFlush, "exits-before-flush", Mcp,
        "Exits at EOF while a slow reader still has replies to take",
        ["eof-slow-reader"] => ["eof:answers-before-eof"];
    PanicsOnEpipe, "panics-on-epipe", Mcp,
        "Panics when stdout is closed",
        ["broken-stdout"] => ["broken-stdout:no-crash"];
    LoopsOnEpipe, "loops-on-epipe", Mcp,
        "Logs a failed write to a closed stderr, which fails, for ever",
        ["broken-both"] => ["broken-stderr+broken-stdout:exit-on-eof"];
    AbortsOnBrokenStderr, "aborts-on-broken-stderr", Mcp,
        "Aborts when it cannot log a request",
        ["broken-stderr"] => ["broken-stderr:no-crash"];
    PanicsInThread, "panics-in-thread", Mcp,
        "A worker thread panics at EOF, and the status is still 0",
        ["eof-idle"] => ["eof:no-crash"];
    AbortsOnEof, "aborts-on-eof", Mcp,
        "Aborts at EOF without a word",
        ["eof-idle"] => ["eof:no-crash"];
    FailsOnEof, "fails-on-eof", Mcp,
        "Takes EOF for an error and exits 1",
        ["eof-idle"] => ["eof:exit-code"];
    FailsOnSigterm, "fails-on-sigterm", Mcp,
        "Exits 1 on SIGTERM",
        ["sigterm"] => ["sigterm:exit-code"];
    IgnoresSigterm, "ignores-sigterm", Mcp,
        "Ignores SIGTERM",
        ["sigterm"] => ["sigterm:exit-on-signal"];
    BlockedRead, "blocked-read", Mcp,
        "Logs a shutdown on SIGINT, but stays in its read of stdin",
        ["sigint"] => ["sigint:exit-on-signal"];
    SurvivesHost, "survives-host", Mcp,
        "Hangs at EOF if its parent has died",
        ["host-death"] => ["host-death:exit-on-host-death"];
    NoWatchdog, "no-watchdog", Mcp,
        "Does not notice a dead host while stdin stays open",
        ["parent-watch"] => ["host-death:parent-watch"] at Advice;
    LeavesChild, "leaves-child", Mcp,
        "Starts a clean-up job at EOF and leaves it running",
        ["eof-idle"] => ["eof:no-orphans"];
    LeaksDaemon, "leaks-daemon", Mcp,
        "Leaves a daemon with its own session, none of the user's environment and no stdio",
        ["eof-idle"] => ["eof:no-orphans", "host-death:no-orphans", "sigint:no-orphans", "sigterm:no-orphans"];
    ExitsWhenIdle, "exits-when-idle", Mcp,
        "Exits after 0.6 s without a request",
        ["idle-second"] => ["none:stays-alive"];
    Banner, "banner", Mcp,
        "Prints a banner on stdout",
        ["eof-idle"] => ["none:clean-stdout"];
    Farewell, "farewell", Mcp,
        "Prints a farewell on stdout at EOF",
        ["eof-idle"] => ["eof:clean-stdout"];
    AnswersTwice, "answers-twice", Mcp,
        "Answers its first request twice",
        ["eof-idle"] => ["none:valid-responses"];
    AnswersUnasked, "answers-unasked", Mcp,
        "Answers an id that was never sent",
        ["eof-idle"] => ["none:valid-responses"];
    IdAsString, "id-as-string", Mcp,
        "Answers the list request with \"2\" for the id 2",
        ["eof-idle"] => ["none:valid-responses"];
    NullResult, "null-result", Mcp,
        "Answers `ping` with a null result",
        ["eof-idle"] => ["none:valid-responses"];
    ErrorAsText, "error-as-text", Mcp,
        "Sends a string where an error object belongs",
        ["eof-idle"] => ["none:valid-responses"];
    AsksInModernEra, "asks-in-modern-era", Mcp,
        "Sends a request of its own in the stateless MCP revision",
        ["eof-idle"] => ["none:clean-stdout"];
    AbortsOnLarge, "aborts-on-large", Mcp,
        "Aborts on a request of more than 32 kB",
        ["eof-idle"] => ["none:no-crash"];
    DiesOnUnknown, "dies-on-unknown", Mcp,
        "Exits 1 on an unknown method, like some older SDKs",
        ["eof-idle"] => ["none:stays-alive"];
    IgnoresUnknown, "ignores-unknown", Mcp,
        "Never answers an unknown method, like some older SDKs",
        ["eof-idle"] => ["none:keeps-serving"];
    SurvivesPanic, "survives-panic", Mcp,
        "Survives a thread's panic at start-up, and exits 7 at EOF",
        ["eof-idle"] => ["none:no-crash", "eof:exit-code"];
    SlowSigtermInCall, "slow-sigterm-in-call", Mcp,
        "Drops a running call on SIGTERM, and needs 7 s to exit",
        ["sigterm-slow-request"] calling "slow" => ["sigterm:exit-on-signal"];
    OrphanInCall, "orphan-in-call", Mcp,
        "Drops a running call at EOF, and leaves its worker for 7 s",
        ["eof-slow-request"] calling "slow" => ["eof:no-orphans", "eof:answers-before-eof"];
    TimerAfterCall, "timer-after-call", Mcp,
        "Stays after stdin ends, but only once a tool has run",
        ["restart-after-eof"] calling "slow" => ["eof:exit-on-eof"];
    DeafAfterCancel, "deaf-after-cancel", Mcp,
        "Answers nothing until EOF once a running call is cancelled",
        ["cancel-then-continue"] calling "slow" => ["none:keeps-serving"];
    WaitsForSubscription, "waits-for-subscription", Mcp,
        "Waits at EOF for a subscription to end",
        ["subscription-eof"] => ["eof:exit-on-eof"];
    AbortsOnBadFrame, "aborts-on-bad-frame", Mcp,
        "Aborts on a line that is not JSON",
        ["bad-frame"] => ["bad-frame:no-crash"];
    BlocksOnStderr, "blocks-on-stderr", Mcp,
        "Logs each request, and blocks when nobody reads that",
        ["stalled-stderr"] => ["none:keeps-serving"] at Advice;
    StaleLock, "stale-lock", Mcp,
        "Removes its lock file on every way out, and cannot start while one is there",
        ["restart-after-sigkill"] with_state true => ["sigkill:restarts"];
    EndsOlderCopy, "ends-older-copy", Mcp,
        "Quits when a newer copy starts",
        ["second-copy"] with_state true => ["second-copy:coexists"];
    CrashesBesideCopy, "crashes-beside-copy", Mcp,
        "Panics if another copy holds its lock",
        ["second-copy"] with_state true => ["second-copy:coexists"];
    LosesStateOnSigterm, "loses-state-on-sigterm", Mcp,
        "Saves its notes on every way out but SIGTERM",
        ["restart-after-sigterm"] calling "slow" with_state true verified_by HAS_EVERY_NOTE => ["sigterm:keeps-state"];
    LosesStateOnSigint, "loses-state-on-sigint", Mcp,
        "Saves its notes on every way out but Ctrl-C",
        ["restart-after-sigint"] calling "slow" with_state true verified_by HAS_EVERY_NOTE => ["sigint:keeps-state"];
    SavesInPlace, "saves-in-place", Mcp,
        "Empties its file to save, and takes an empty file for no notes",
        ["sigkill-writing"] calling ADD_NOTE reading "list_notes" with_state true => ["sigkill:keeps-state", "sigterm:keeps-state"];
    RefusesTornFile, "refuses-torn-file", Mcp,
        "Empties its file to save, and fails each call once that was cut short",
        ["sigkill-writing"] calling ADD_NOTE reading "list_notes" with_state true => ["sigkill:restarts", "sigterm:restarts"];
    RewritesAtStart, "rewrites-at-start", Mcp,
        "Empties its file and writes it again at each start",
        ["sigkill-writing-at-start"] calling ADD_NOTE reading "list_notes" with_state true => ["sigkill:keeps-state", "sigterm:keeps-state"];
    SavesWithoutALock, "saves-without-a-lock", Mcp,
        "Reads, changes and renames its file with no lock",
        ["overlap"] calling ADD_NOTE reading "list_notes" with_state true => ["overlap:keeps-state", "second-copy:keeps-state"];
    CachesItsStore, "caches-its-store", Mcp,
        "Reads its file once, and so writes over what another copy has saved",
        ["second-copy-leaves-first"] calling ADD_NOTE reading "list_notes" with_state true => ["second-copy:keeps-state"];
    LocksInFirstCall, "locks-in-first-call", Mcp,
        "Makes a lock file in its first call, and fails each call while an old one is there",
        ["restart-after-sigkill"] calling ADD_NOTE reading "list_notes" with_state true => ["sigkill:restarts"];
    WipesSibling, "wipes-sibling", Mcp,
        "Clears a shared folder at its start, which an older copy needs for its calls",
        ["second-copy-leaves-first"] calling ADD_NOTE reading "list_notes" with_state true => ["second-copy:coexists"];
    SavesTooLate, "saves-too-late", Mcp,
        "Saves 1.5 s into its cleanup, which is after one host has sent SIGKILL",
        ["as-claude-code"] calling ADD_NOTE reading "list_notes" with_state true => ["sigkill:keeps-state"];
    PollsWhenIdle, "polls-when-idle", Mcp,
        "Keeps a CPU busy for good after a few calls",
        ["long-life"] calling "slow" => ["none:rests"] at Advice;
    LeaksThreads, "leaks-threads", Mcp,
        "Starts a thread for each call, and never ends it",
        ["long-life"] calling QUICK_CALL => ["none:no-pile-up"];
    LeaksDescriptors, "leaks-descriptors", Mcp,
        "Opens a file for each call, and never closes it",
        ["long-life"] calling QUICK_CALL => ["none:no-pile-up"];
    LeavesZombies, "leaves-zombies", Mcp,
        "Starts a short job for each call, and never waits for it",
        ["long-life"] calling "slow" => ["none:no-pile-up"];
    IgnoresCancel, "ignores-cancel", Mcp,
        "Answers a call that was cancelled long before",
        ["cancel-then-wait"] calling LONG_CALL => ["none:stops-on-cancel"];
    UselessWithoutHelper, "useless-without-helper", Mcp,
        "Stays, and fails each call, once its helper has been killed",
        ["helper-death"] calling QUICK_CALL => ["helper-death:keeps-serving"] at Advice;
    SplitsALine, "splits-a-line", Mcp,
        "Sends a notification with a raw newline between its members",
        ["eof-idle"] => ["none:clean-stdout"];
    EchoesCancel, "echoes-cancel", Mcp,
        "Sends each cancellation back to its host",
        ["cancel-races"] => ["none:clean-stdout"];
    AbortsOnEmptyCancel, "aborts-on-empty-cancel", Mcp,
        "Aborts on a cancellation that has no id",
        ["cancel-races"] => ["none:no-crash"];
    LspDropsCancelled, "lsp-drops-cancelled", Lsp,
        "Never answers a request that was cancelled",
        ["cancel-races"] => ["none:keeps-serving"];
    LspServesFirst, "lsp-serves-first", Lsp,
        "Serves a request that comes before `initialize`",
        ["lsp-request-first"] => ["none:follows-lifecycle"];
    LspServesAfterShutdown, "lsp-serves-after-shutdown", Lsp,
        "Serves a request that comes after `shutdown`",
        ["lsp-request-after-shutdown"] => ["none:follows-lifecycle"];
    LspSpeaksEarly, "lsp-speaks-early", Lsp,
        "Publishes diagnostics before it has answered `initialize`",
        ["eof-idle"] => ["none:follows-lifecycle"];
    LspNeedsItsHost, "lsp-needs-its-host", Lsp,
        "Quits if it cannot see the process that `initialize` names",
        ["lsp-hidden-host"] => ["none:stays-alive"] at Advice;
    LspBareLineFeed, "lsp-bare-line-feed", Lsp,
        "Ends its headers with LF alone",
        ["eof-idle"] => ["none:clean-stdout"];
    LspIgnoresExit, "lsp-ignores-exit", Lsp,
        "Stays until EOF after `exit`",
        ["lsp-shutdown-exit"] => ["exit-request:exit-on-request"];
    LspAlwaysZero, "lsp-always-zero", Lsp,
        "Exits 0 on an `exit` that no `shutdown` came before",
        ["lsp-exit-alone"] => ["exit-request:exit-code"];
    LspExitsOnShutdown, "lsp-exits-on-shutdown", Lsp,
        "Exits on `shutdown`, without waiting for `exit`",
        ["lsp-shutdown-pause"] => ["none:stays-alive"];

    // Near misses
    SlowStart, "slow-start", Mcp,
        "Takes 3 s to start",
        ["eof-before-start"] => [];
    SlowExit, "slow-exit", Mcp,
        "Exits 1 s after EOF",
        ["eof-idle", "host-death"] => [];
    LateReplies, "late-replies", Mcp,
        "Answers late and out of order, also after EOF",
        ["eof-burst"] => [];
    LargeReply, "large-reply", Mcp,
        "Answers the list request with 400 kB",
        ["eof-slow-reader"] => [];
    AlarmingWords, "alarming-words", Mcp,
        "Writes \"panic\", \"fatal\" and \"Traceback\" on stderr, in prose",
        ["eof-idle"] => [];
    LoggedTraceback, "logged-traceback", Mcp,
        "Logs a Python traceback for an error that it handled",
        ["eof-idle"] => [];
    Exits143, "exits-143", Mcp,
        "Exits 143 on SIGTERM, as the JVM does",
        ["sigterm"] => [];
    CleansUpOnSigterm, "cleans-up-on-sigterm", Mcp,
        "Takes 0.5 s to clean up on SIGTERM, then exits 0",
        ["sigterm"] => [];
    HelperFollows, "helper-follows", Mcp,
        "Has a helper that leaves 0.3 s after it",
        ["eof-idle"] => [];
    SlowWatchdog, "slow-watchdog", Mcp,
        "Looks for its host only every 3 s",
        ["parent-watch"] => [];
    FailsOnHostDeath, "fails-on-host-death", Mcp,
        "Exits 1 when its host has died",
        ["host-death"] => [];
    QuitsOnBrokenStderr, "quits-on-broken-stderr", Mcp,
        "Exits quietly, with stdin open, when it cannot log a request",
        ["broken-stderr"] => [];
    Chatty, "chatty", Mcp,
        "Sends a notification before each reply, and writes frames in pieces",
        ["eof-burst"] => [];
    AsksClient, "asks-client", Mcp,
        "Sends requests of its own, and holds lists back until they are answered",
        ["full-capabilities"] => [];
    SingleCopy, "single-copy", Mcp,
        "Holds a lock, so that a second copy exits 1",
        ["eof-idle", "sigterm"] => [];
    LegacyOnly, "legacy-only", Mcp,
        "Speaks only the MCP revisions with `initialize`",
        ["eof-idle"] => [];
    ModernOnly, "modern-only", Mcp,
        "Speaks only the stateless MCP revision",
        ["eof-idle"] => [];
    IgnoresProbe, "ignores-probe", Mcp,
        "Never answers the probe for the stateless MCP revision",
        ["eof-idle"] => [];
    DiesOnProbe, "dies-on-probe", Mcp,
        "Exits 1 on the probe for the stateless MCP revision",
        ["eof-idle"] => [];
    RefusesLarge, "refuses-large", Mcp,
        "Answers a request of more than 32 kB with an error",
        ["eof-large-and-split"] => [];
    UnevenList, "uneven-list", Mcp,
        "Takes 3 s over a list that is its first request, which the control run never sees",
        ["eof-burst"] => [];
    FinishesCallOnSigterm, "finishes-call-on-sigterm", Mcp,
        "Answers a running call after SIGTERM, then exits",
        ["sigterm-slow-request"] calling "slow" => [];
    QuitsOnBadFrame, "quits-on-bad-frame", Mcp,
        "Exits 1, with a message, on a line that is not JSON",
        ["bad-frame"] => [];
    LocksItsState, "locks-its-state", Mcp,
        "Holds a lock that the system releases, and refuses a second copy with a message",
        ["restart-after-sigkill", "second-copy"] with_state true => [];
    SavesOnTheWayOut, "saves-on-the-way-out", Mcp,
        "Saves its notes on every way out, so that only SIGKILL loses them",
        ["restart-after-sigterm", "restart-after-sigkill"] calling "slow" with_state true verified_by HAS_EVERY_NOTE => [];
    RenamesUnderALock, "renames-under-a-lock", Mcp,
        "Reads, changes and renames its file under a lock",
        ["sigkill-writing", "overlap", "second-copy-leaves-last"] calling ADD_NOTE reading "list_notes" with_state true => [];
    AppendsToAJournal, "appends-to-a-journal", Mcp,
        "Adds each note to its file with one write",
        ["sigkill-writing", "overlap"] calling ADD_NOTE reading "list_notes" with_state true => [];
    KeepsNotesInMemory, "keeps-notes-in-memory", Mcp,
        "Stores nothing on disk, so that no ending is to blame",
        ["restart-after-sigterm"] calling ADD_NOTE reading "list_notes" with_state true => [];
    IndexesForAWhile, "indexes-for-a-while", Mcp,
        "Keeps a CPU busy for 2 s after a few calls, and then rests",
        ["long-life"] calling "slow" => [] at Advice;
    GrowsAPool, "grows-a-pool", Mcp,
        "Adds a thread for each call until it has 16",
        ["long-life"] calling QUICK_CALL => [] at Advice;
    LegacyIgnoresCancel, "legacy-ignores-cancel", Mcp,
        "Answers a cancelled call, in the revisions that allow it",
        ["cancel-then-wait"] calling LONG_CALL => [];
    ReplacesItsHelper, "replaces-its-helper", Mcp,
        "Starts another helper when a call finds the first one dead",
        ["helper-death"] calling QUICK_CALL => [] at Advice;
    WarnsOfEmptyCancel, "warns-of-empty-cancel", Mcp,
        "Logs an error for a cancellation that has no id, and serves on",
        ["cancel-races"] => [];
    EndsSubscription, "ends-subscription", Mcp,
        "Cancels each subscription, which is all that it may cancel",
        ["subscription-eof"] => [];
    LspIgnoresCancel, "lsp-ignores-cancel", Lsp,
        "Answers a cancelled request late, with its result",
        ["cancel-races"] => [];
    LspLogsEarly, "lsp-logs-early", Lsp,
        "Sends a log message before each reply, also before that to `initialize`",
        ["lsp-request-first", "lsp-request-after-shutdown"] => [];
    LspFailsOnEof, "lsp-fails-on-eof", Lsp,
        "Exits 1 at an EOF that no `shutdown` came before",
        ["eof-idle"] => [];
    LspSlowExit, "lsp-slow-exit", Lsp,
        "Exits 1 s after `exit`",
        ["lsp-shutdown-exit"] => [];
}
