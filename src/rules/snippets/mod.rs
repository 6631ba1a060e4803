//! The code that a report prints: one short piece for one cause, on the SDKs that `ci/fixes` tries it on.
//!
//! No piece ends the process or sets a limit on a call, so none can cut the server's own work short. One that makes a
//! cleanup run on a new ending comes with the piece that saves by renaming, since a host may kill the server in it.

use super::{exit_on_eof, exit_on_host_death, keeps_state, no_crash, no_orphans, restarts};
use crate::model::{Fault, Finding, FixKind, Language, Package, RuleId};
use itertools::Itertools;

pub struct Snippet {
    pub title: &'static str,
    pub code: &'static str,
    language: Language,
    /// Each with a major version.
    sdks: &'static [(&'static str, u32)],
    rules: &'static [RuleId],
    /// Whether a finding under one of those rules has the cause that this mends.
    mends: fn(&Finding) -> bool,
}

const NODE_SDK_1: (&str, u32) = ("@modelcontextprotocol/sdk", 1);
const NODE_SDKS: &[(&str, u32)] = &[NODE_SDK_1, ("@modelcontextprotocol/server", 2)];
const MCP_GO: &[(&str, u32)] = &[("github.com/mark3labs/mcp-go", 1)];
const OF_A_CLEANUP: &[RuleId] = &[keeps_state::RULE.id, no_orphans::RULE.id, restarts::RULE.id];
/// Not orphans: a child that lives keeps Node from emitting `beforeExit`.
const OF_A_CLEANUP_OR_A_TIMER: &[RuleId] =
    &[keeps_state::RULE.id, restarts::RULE.id, exit_on_eof::RULE.id, exit_on_host_death::RULE.id];

static SNIPPETS: [Snippet; 6] = [
    Snippet {
        title: "Clean up after EOF",
        code: include_str!("eof.mjs"),
        language: Language::TypeScript,
        sdks: NODE_SDKS,
        rules: OF_A_CLEANUP_OR_A_TIMER,
        mends: misses_eof,
    },
    Snippet {
        title: "Save by renaming",
        code: include_str!("save.mjs"),
        language: Language::TypeScript,
        sdks: NODE_SDKS,
        rules: OF_A_CLEANUP_OR_A_TIMER,
        mends: |found| found.fix.kind == FixKind::SaveByRenaming || misses_eof(found),
    },
    Snippet {
        title: "Survive a broken output",
        code: include_str!("outputs.mjs"),
        language: Language::TypeScript,
        sdks: &[NODE_SDK_1],
        rules: &[no_crash::RULE.id],
        mends: |found| found.signature == "broken pipe" && found.faults.iter().any(Fault::breaks_an_output),
    },
    Snippet {
        title: "Clean up after a signal",
        code: include_str!("signals.go"),
        language: Language::Go,
        sdks: MCP_GO,
        rules: OF_A_CLEANUP,
        mends: misses_a_signal,
    },
    Snippet {
        title: "Survive a broken output",
        code: include_str!("outputs.go"),
        language: Language::Go,
        sdks: MCP_GO,
        rules: OF_A_CLEANUP,
        mends: |found| skips_its_cleanup(found, Fault::breaks_an_output),
    },
    Snippet {
        title: "Save by renaming",
        code: include_str!("save.go"),
        language: Language::Go,
        sdks: MCP_GO,
        rules: OF_A_CLEANUP,
        mends: |found| found.fix.kind == FixKind::SaveByRenaming || misses_a_signal(found),
    },
];

fn skips_its_cleanup(found: &Finding, after: fn(&Fault) -> bool) -> bool {
    found.fix.kind == FixKind::Cleanup && OF_A_CLEANUP.contains(&found.rule) && found.faults.iter().any(after)
}

fn misses_eof(found: &Finding) -> bool {
    found.fix.kind == FixKind::UnrefTimers
        || (found.faults == [Fault::Eof].into() && skips_its_cleanup(found, |_| true))
}

/// A broken output counts too: in Go it is SIGPIPE, and then an error from `ServeStdio`.
fn misses_a_signal(found: &Finding) -> bool {
    skips_its_cleanup(found, |fault| matches!(fault, Fault::Sigint | Fault::Sigterm) || fault.breaks_an_output())
}

pub fn for_rule(rule: RuleId, language: Language) -> impl Iterator<Item = &'static Snippet> {
    SNIPPETS.iter().filter(move |it| it.language == language && it.rules.contains(&rule))
}

/// Code for another SDK, or for another major version, might not compile or might do something else.
pub fn for_finding(found: &Finding, all: &[Finding], sdk: &Package) -> Vec<&'static Snippet> {
    let is_tested = |it: &Snippet| sdk.major().is_some_and(|major| it.sdks.contains(&(&sdk.name, major)));
    let candidates = found.language.into_iter().flat_map(|language| for_rule(found.rule, language));
    // A crash may be all that ends a server which stays after EOF, and without it the server would leak.
    let stays = |other: &Finding| other.rule == exit_on_eof::RULE.id && !(other.failing && misses_eof(other));
    let would_leak = found.rule == no_crash::RULE.id && all.iter().any(stays);
    candidates.filter(|it| is_tested(it) && (it.mends)(found) && !would_leak).collect()
}

impl Snippet {
    pub fn tested_on(&self) -> String {
        self.sdks.iter().map(|(name, major)| format!("{name} {major}.x")).join(" and ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_piece_is_short_says_where_it_goes_and_neither_exits_nor_times_out() {
        for Snippet { code, .. } in &SNIPPETS {
            let lines = code.lines().filter(|line| !line.starts_with("//")).collect_vec();
            assert!(code.starts_with("//") && lines.len() <= 15, "{code}");
            for banned in ["exit(", "Exit(", "Fatal", "kill", "Timeout", "time."] {
                assert!(!lines.concat().contains(banned), "{banned} in {code}");
            }
        }
    }
}
