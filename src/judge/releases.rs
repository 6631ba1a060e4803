//! Which rules and cases each release added, so that an upgrade does not fail a gate that was recorded before it.
//!
//! Whoever adds a rule or a case, or changes what a case does, names it here under a new version. A test compares these
//! tables with the names that release 0.2.0 had.

use crate::model::{FAILS, Fault, Force, Release, RuleId, Step, TrialReport};
use itertools::Itertools;

const ADDED_RULES: &[(Release, &[&str])] = &[
    (Release(0, 3, 0), &["no-pile-up", "rests", "starts-in-time", "stops-on-cancel"]),
    (Release(0, 4, 0), &["cancels", "drains-stderr", "follows-lifecycle", "negotiates", "settles"]),
];
/// What an older rule has come to look for in older cases too, as `RULE SIGNATURE`.
const ADDED_SIGNATURES: &[(Release, &[&str])] =
    &[(Release(0, 4, 0), &["clean-stdout cancellation", "keeps-serving a cancelled request"])];
const ADDED_CASES: &[(Release, &[&str])] = &[
    (
        Release(0, 3, 0),
        &[
            "as-codex",
            "as-gemini-cli",
            "as-typescript-sdk-old",
            "cancel-then-wait",
            "eof-with-call",
            "eof-writing",
            "helper-death",
            "host-death-at-helper-start",
            "host-death-before-handshake",
            "idle-for-a-day",
            "long-life",
            "overlap",
            "second-copy-leaves-first",
            "second-copy-leaves-last",
            "second-copy-writing",
            "sigkill-writing",
            "sigkill-writing-at-exit",
            "sigkill-writing-at-start",
            "sigterm-as-pid-1",
            "sigterm-at-helper-start",
            "sigterm-before-handshake",
            "sigterm-writing",
            "sigterm-writing-at-exit",
            "sigterm-writing-at-start",
        ],
    ),
    (Release(0, 4, 0), &["cancel-races", "lsp-request-after-shutdown", "lsp-request-first"]),
];
/// Earlier releases left out every trial that could strand a lock, because the lock was a real one.
const FIRST_TO_KILL_A_LOCK_HOLDER: Release = Release(0, 3, 0);
/// Earlier releases gave a client only servers that work.
const FIRST_TO_FAIL_A_CLIENT: Release = Release(0, 4, 0);

fn added_after(release: Release, table: &[(Release, &[&str])], name: &str) -> bool {
    table.iter().any(|(added, names)| *added > release && names.contains(&name))
}

/// What an earlier release would have asked of a server.
#[derive(Clone, Copy)]
pub struct Earlier {
    pub release: Release,
    pub holds_a_lock: bool,
}

impl Earlier {
    pub fn lacked_trial(self, trial: &TrialReport) -> bool {
        let scenario = &trial.scenario;
        let kills = |step: &Step| match step.fault() {
            Some(Fault::Sigint | Fault::Sigterm) => !scenario.awaits_handshake(),
            Some(Fault::Sighup | Fault::Sigkill) => true,
            _ => matches!(step, Step::Escalate { signal: Force::Kill, .. }),
        };
        let may_strand_it = scenario.pid_namespace.is_some() || scenario.steps.iter().any(kills);
        let spared_it = self.holds_a_lock && self.release < FIRST_TO_KILL_A_LOCK_HOLDER;
        trial.id.case_name().is_some_and(|name| added_after(self.release, ADDED_CASES, name))
            || (self.release < FIRST_TO_FAIL_A_CLIENT && trial.id.case_name().is_some_and(|it| it.starts_with(FAILS)))
            || (spared_it && may_strand_it)
    }

    /// Whether it had no rule or no case for a finding that these trials showed. A generated run that shows it beside
    /// a case is left aside, since the run that recorded the gate had other seeds.
    pub fn lacked_finding<'a>(
        self,
        rule: RuleId,
        signature: &str,
        shown_by: impl Iterator<Item = &'a TrialReport>,
    ) -> bool {
        let deciding = shown_by.max_set_by_key(|trial| trial.id.is_fixed());
        added_after(self.release, ADDED_RULES, rule.as_str())
            || added_after(self.release, ADDED_SIGNATURES, &format!("{rule} {signature}"))
            || (!deciding.is_empty() && deciding.iter().all(|trial| self.lacked_trial(trial)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_signature_of_an_old_rule_is_excused_only_by_an_earlier_release() {
        let lacked = |release, signature| {
            Earlier { release, holds_a_lock: false }.lacked_finding(RuleId::new("clean-stdout"), signature, [].iter())
        };
        assert!(lacked(Release(0, 3, 0), "cancellation"));
        assert!(!lacked(Release(0, 3, 0), "text") && !lacked(Release(0, 4, 0), "cancellation"));
    }

    #[test]
    fn every_rule_and_case_since_0_2_0_is_dated_no_later_than_this_release() {
        let this: Release = env!("CARGO_PKG_VERSION").parse().unwrap();
        let rules = crate::rules::all().into_iter().chain(crate::rules::client::all()).map(|rule| rule.id.to_string());
        let cases = crate::config::built_in_cases().into_iter().map(|case| case.name);
        for (names, old, table) in [
            (rules.collect_vec(), include_str!("../../tests/samples/0.2.0/rules.txt"), ADDED_RULES),
            (cases.collect_vec(), include_str!("../../tests/samples/0.2.0/cases.txt"), ADDED_CASES),
        ] {
            for name in &names {
                let is_dated = old.lines().contains(name.as_str()) || added_after(Release::default(), table, name);
                assert!(is_dated, "add {name} to a table in {}, under a version that is not released yet", file!());
                assert!(!added_after(this, table, name), "raise the version in Cargo.toml for {name}");
            }
            assert!(table.iter().flat_map(|(_, added)| *added).all(|added| names.iter().any(|name| name == added)));
        }
    }
}
