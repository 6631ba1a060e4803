//! The stdio servers that run on this machine now, for `halfclose ps`.
//!
//! A *copy* is one start of a config entry: the processes that [`commands`] ties to the entry, and their descendants.
//! A copy is *abandoned* only with proof: it belongs to an entry, its stdin is a pipe or a socket, and the kernel shows
//! the other end closed, so that no host can ever speak to it again. A name, an age or a dead parent proves nothing.
//! [`end`] takes only abandoned copies.

mod commands;
mod end;
mod entries;

pub use commands::is_what_a_package_runner_names;
pub use end::{Outcome, end};
pub use entries::Origin;

use crate::sys::census::{self, UserProcess};
use crate::sys::{Pid, guard};
use crate::wire::redact::Redactor;
use commands::{Role, Stages};
use entries::{Entries, Match};
use itertools::Itertools;
use serde::Serialize;
use std::collections::HashMap;
use std::time::Duration;

/// A guard starts its keeper at once, but a busy machine may be slow about it.
const KEEPER_DELAY: Duration = Duration::from_secs(10);
/// A process with one of these in its command line is listed even without an entry.
const SIGNS_OF_A_SERVER: [&str; 4] = ["mcp", "modelcontextprotocol", "--stdio", "language-server"];

pub struct Survey {
    pub servers: Vec<RunningServer>,
    /// Why a config could not be read, for each such one.
    pub unread: Vec<String>,
}

/// The copies of one command.
#[derive(Serialize)]
pub struct RunningServer {
    /// Each entry with this command. Nothing tells which of them started a copy.
    pub entries: Vec<Origin>,
    /// As shell words, without secrets.
    pub command: String,
    pub copies: Vec<RunningCopy>,
}

#[derive(Clone, Serialize)]
pub struct RunningCopy {
    pub state: State,
    /// Parents first.
    pub pids: Vec<Pid>,
    pub age_seconds: u64,
    /// Resident memory, in which a page that processes share counts for each.
    pub memory_bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// The processes that are known by their command. The others are their descendants.
    #[serde(skip)]
    known: Vec<(UserProcess, Role)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// The other end of its stdin is open.
    InUse,
    Abandoned,
    /// Its stdin has ended, and its guard will end it. A second SIGTERM from us could cut its cleanup short.
    Guarded,
    /// It has no entry, it may be a daemon, its stdin is no pipe or socket, or the kernel does not tell.
    Unknown,
}

pub fn survey() -> Result<Survey, String> {
    let (keepers, processes): (Vec<_>, Vec<_>) =
        census::processes()?.into_iter().partition(|process| commands::is_a_guard(&process.command));
    let mut entries = Entries::new();
    let mut servers: Vec<RunningServer> = Vec::new();
    for Group { entry, members, known } in grouped(processes, &mut entries) {
        let (first, is_known) = (&members[0], entry.is_some());
        let is_its_keeper = |keeper: &UserProcess| {
            keeper.age.abs_diff(first.age) < KEEPER_DELAY && entry.as_ref().is_some_and(|it| it.covers(keeper))
        };
        // A server may start its own command again as a daemon, which has no use for stdin and serves others.
        let may_be_a_daemon = || first.session == first.pid && guard::takes_clients(first.pid);
        let state = match first.stdin.and_then(|stdin| census::has_lost_its_writer(first.pid, stdin)) {
            Some(false) => State::InUse,
            Some(true) if census::is_guarded(first.pid) && keepers.iter().any(is_its_keeper) => State::Guarded,
            Some(true) if is_known && !may_be_a_daemon() => State::Abandoned,
            _ => State::Unknown,
        };
        let copy = RunningCopy {
            state,
            pids: members.iter().map(|member| member.pid).collect(),
            age_seconds: first.age.as_secs(),
            memory_bytes: members.iter().map(|member| member.resident_bytes).sum(),
            outcome: None,
            known,
        };
        let words = entry.as_ref().map_or(&first.command, |entry| &entry.command);
        let redactor = Redactor::new(census::variables(first.pid), words).with(entries.secrets());
        let command = words.iter().map(|word| redactor.shell_word(word)).join(" ");
        let origins = entry.map(|entry| entry.origins).unwrap_or_default();
        match servers.iter_mut().find(|known| known.entries == origins && (is_known || known.command == command)) {
            Some(server) => server.copies.push(copy),
            None => servers.push(RunningServer { entries: origins, command, copies: vec![copy] }),
        }
    }
    servers.sort_by_key(|server| (server.entries.is_empty(), server.entries.clone()));
    Ok(Survey { servers, unread: entries.unread })
}

/// The processes of one copy.
struct Group {
    entry: Option<Match>,
    members: Vec<UserProcess>,
    known: Vec<(UserProcess, Role)>,
}

/// Parents come first in `processes`.
fn grouped(processes: Vec<UserProcess>, entries: &mut Entries) -> Vec<Group> {
    let (mut groups, mut group_of) = (Vec::<Group>::new(), HashMap::<Pid, usize>::new());
    for process in processes {
        let is_piped = process.stdin.is_some() || process.stdout.is_some() || process.cwd.is_none();
        let entry = is_piped.then(|| entries.matching(&process, &Stages::of_process(&process.command))).flatten();
        let above = group_of.get(&process.parent).copied();
        let has_this_entry = |at: &usize| {
            groups[*at].entry.as_ref().zip(entry.as_ref()).is_some_and(|(its, ours)| its.origins == ours.origins)
        };
        let shares_stdin = |at: &usize| process.stdin.is_some() && groups[*at].members[0].stdin == process.stdin;
        // A worker that a server has forked is part of it, whatever its stdin. So is one that has lost its parent.
        let joined = match entry {
            None => above,
            Some(_) => above.filter(has_this_entry).or((0..groups.len()).filter(has_this_entry).find(shares_stdin)),
        };
        let role = entry.as_ref().map(|entry| entry.role);
        let at = match joined {
            Some(at) => at,
            None if entry.is_some() || looks_like_a_server(&process) => {
                groups.push(Group { entry, members: Vec::new(), known: Vec::new() });
                groups.len() - 1
            }
            None => continue,
        };
        group_of.insert(process.pid, at);
        groups[at].known.extend(role.map(|role| (process.clone(), role)));
        groups[at].members.push(process);
    }
    groups
}

fn looks_like_a_server(process: &UserProcess) -> bool {
    let has_a_sign = |word: &String| SIGNS_OF_A_SERVER.iter().any(|sign| word.contains(sign));
    process.stdin.is_some() && process.stdout.is_some() && process.command.iter().any(has_a_sign)
}
