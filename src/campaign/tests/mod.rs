//! Whole campaigns against a fake server, with no process.

mod diagnosis;
mod fake;
mod scheduling;
mod triage;

use super::executor::Executor;
use super::runner::Runner;
use super::{Progress, Server, Settings, Share, Work};
use crate::config;
use crate::model::*;
use fake::{Behaviour, Fake};
use std::time::Duration;

fn built_in(names: &[&str]) -> Vec<Case> {
    let cases = config::built_in_cases();
    names.iter().map(|name| cases.iter().find(|case| case.name == *name).unwrap().clone()).collect()
}

fn check(fake: &dyn Executor, jobs: usize, names: &[&str]) -> ServerReport {
    check_a_share(fake, jobs, built_in(names), Share::default())
}

fn check_a_share(fake: &dyn Executor, jobs: usize, cases: Vec<Case>, share: Share) -> ServerReport {
    carry_out(fake, jobs, &Work::Check { cases, runs: 0 }, Server { share, ..Server::default() }, &|_| ())
}

fn carry_out(
    fake: &dyn Executor,
    jobs: usize,
    work: &Work,
    server: Server,
    progress: &dyn Fn(Progress),
) -> ServerReport {
    let server = Server { command: vec!["fake".into()], ..server };
    let (grace, startup_timeout) = (Duration::from_secs(2), Duration::from_secs(60));
    let (fail_on, allow, out, seed) = Default::default();
    let settings = Settings { grace, startup_timeout, jobs, seed, fail_on, allow, out };
    let runner = Runner::new(&server, &settings, fake);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(super::run_on(&runner, work, progress, std::future::pending())).report
}

/// A server that misbehaves when a trial has all of these faults.
fn misbehaving(needed: &'static [Fault], behaviour: fn() -> Behaviour) -> Fake {
    Fake::new(
        move |it| if needed.iter().all(|fault| it.faults.contains(fault)) { behaviour() } else { Behaviour::Exits },
    )
}

fn failing(report: &ServerReport) -> Vec<&str> {
    report.findings.iter().filter(|found| found.failing).map(|found| found.id.as_str()).collect()
}

fn ran(report: &ServerReport) -> Vec<&str> {
    report.trials.iter().filter_map(|trial| trial.id.case_name()).collect()
}
