use super::*;
use crate::campaign::executor::Start;
use crate::campaign::profile::Control;
use crate::campaign::request::Server;
use crate::campaign::subject::Subject;
use crate::campaign::tests::settings;
use crate::model::RequestKind;
use crate::model::{Baseline, Call, Protocol};
use crate::protocol::RequestCatalog;
use crate::sys::private_copy::Layout;
use std::fmt::Write;

/// The plan of a default check with one call, for an MCP server that exits at EOF.
fn of_a_check(isolation: Isolation, shares_state: bool) -> String {
    let mut catalog = RequestCatalog::opening(Protocol::Mcp);
    catalog.requests.insert(RequestKind::Slow, vec![Call::tool("add", serde_json::json!({}))]);
    let baseline = Baseline { exit: Some(Duration::ZERO), ..Baseline::default() };
    let control = Control { subject: Subject { catalog, baseline, ..Subject::default() }, ..Control::default() };
    let profile = Profile { controls: vec![control], shares_state, ..Profile::default() };
    let (server, settings) = (Server { command: vec!["server".into()], ..Server::default() }, settings(2));
    let work = Work::Check { cases: crate::config::built_in_cases(), runs: 2 };
    let plan = plan(&Setup::new(&server, &settings, &work), &isolation, &profile);
    let mut text = String::new();
    for (number, round) in plan.rounds.iter().enumerate() {
        writeln!(text, "round {}: {}", number + 1, round.purpose).unwrap();
        for trial in plan.trials(round, 0) {
            let is_cold = trial.start() == Start::Cold && !isolation.is_gentle();
            writeln!(text, "  {trial}{}", if is_cold { ", never forked" } else { "" }).unwrap();
        }
    }
    for (reason, count) in plan.list.skipped.iter().counts_by(|case| &case.reason).into_iter().sorted() {
        writeln!(text, "{count} skipped: {reason}").unwrap();
    }
    text
}

#[test]
fn each_isolation_has_its_rounds() {
    let private = Isolation::Private { layout: Layout::default(), usual_errors: Vec::new() };
    insta::assert_snapshot!("private", of_a_check(private, false));
    insta::assert_snapshot!("in-place", of_a_check(Isolation::InPlace, true));
    insta::assert_snapshot!("gentle", of_a_check(Isolation::Gentle { obstacle: String::new() }, true));
}
