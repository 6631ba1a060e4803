//! The files of `cases/`, compiled in.

use super::parse_case;
use crate::model::{Case, Endpoint, Platform, Stdio, Step};
use std::path::Path;
use std::sync::LazyLock;

const FILES: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/cases.rs"));
/// On Windows, each takes the place of the file with its name.
const WINDOWS_FILES: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/windows_cases.rs"));

/// The simplest first, as lists and reports show them.
pub fn built_in_cases() -> Vec<Case> {
    static PARSED: LazyLock<Vec<Case>> = LazyLock::new(|| cases_on(Platform::CURRENT));
    PARSED.clone()
}

fn cases_on(platform: Platform) -> Vec<Case> {
    let own = |file: &'static (&str, &str)| {
        WINDOWS_FILES.iter().find(|(name, _)| platform.is_windows() && *name == file.0).unwrap_or(file)
    };
    let parse = |(file, text): &(&str, &str)| {
        parse_case(Path::new(file), text).unwrap_or_else(|error| panic!("a built-in case is invalid: {error}"))
    };
    let mut cases: Vec<Case> = FILES.iter().map(own).map(parse).collect();
    if platform.is_windows() {
        // A case that is only another one on a socket stays as it is, and is skipped.
        cases.iter_mut().filter(|case| !case.name.ends_with("-socket")).for_each(|it| it.scenario.stdio = Stdio::Pipe);
    }
    // A real host stops a server that it has used.
    cases.iter_mut().for_each(|case| case.with_calls |= case.host.is_some());
    cases.sort_by_cached_key(|Case { name, scenario, .. }| {
        let redirected = scenario.stdin != Endpoint::Host || scenario.stdout != Endpoint::Host;
        let opens_unusually = scenario.steps.first() != Some(&Step::HANDSHAKE);
        (scenario.faults().len(), redirected, opens_unusually, scenario.steps.len(), name.clone())
    });
    cases
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_file_for_windows_replaces_a_case_and_can_run_there() {
        let [usual, on_windows] = [Platform::Linux, Platform::Windows].map(cases_on);
        for (file, _) in WINDOWS_FILES {
            let case = on_windows.iter().find(|case| format!("{}.toml", case.name) == *file).unwrap();
            let old = usual.iter().find(|old| old.name == case.name).unwrap();
            assert_eq!(case.lacked_on(Platform::Windows), None, "{}", case.name);
            assert!(case.hosts().eq(old.hosts()) && case.protocols == old.protocols, "{}", case.name);
        }
    }
}
