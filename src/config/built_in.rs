//! The files of `cases/`, compiled in.

use super::parse_case;
use crate::model::{Case, Endpoint, Step};
use std::path::Path;

const FILES: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/cases.rs"));

/// The simplest first, as lists and reports show them.
pub fn built_in_cases() -> Vec<Case> {
    let parse = |(file, text): &(&str, &str)| {
        parse_case(Path::new(file), text).unwrap_or_else(|error| panic!("a built-in case is invalid: {error}"))
    };
    let mut cases: Vec<Case> = FILES.iter().map(parse).collect();
    // A real host stops a server that it has used.
    cases.iter_mut().for_each(|case| case.with_calls |= case.host.is_some());
    cases.sort_by_cached_key(|Case { name, scenario, .. }| {
        let redirected = scenario.stdin != Endpoint::Host || scenario.stdout != Endpoint::Host;
        let opens_unusually = scenario.steps.first() != Some(&Step::HANDSHAKE);
        (scenario.faults().len(), redirected, opens_unusually, scenario.steps.len(), name.clone())
    });
    cases
}
