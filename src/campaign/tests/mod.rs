//! Whole campaigns against a fake server, with no process.

mod diagnosis;
mod fake;
mod isolation;
mod scheduling;
mod speed;
mod triage;

use super::executor::Executor;
use super::request::{Progress, Server, Settings, Setup, Share, User, Work};
use crate::config;
use crate::model::*;
use crate::sys::private_copy::Layout;
use fake::{Behaviour, Fake};
use std::time::Duration;

pub fn built_in(names: &[&str]) -> Vec<Case> {
    let cases = config::built_in_cases();
    names.iter().map(|name| cases.iter().find(|case| case.name == *name).unwrap().clone()).collect()
}

fn check(fake: &dyn Executor, jobs: usize, names: &[&str]) -> ServerReport {
    check_a_share(fake, jobs, built_in(names), Share::default())
}

fn check_a_share(fake: &dyn Executor, jobs: usize, cases: Vec<Case>, share: Share) -> ServerReport {
    carry_out(fake, jobs, &Work::Check { cases, runs: 0 }, Server { share, ..Server::default() }, &|_| ())
}

/// Runs the work in place, so that its trials share their state.
fn carry_out(
    fake: &dyn Executor,
    jobs: usize,
    work: &Work,
    server: Server,
    progress: &dyn Fn(Progress),
) -> ServerReport {
    struct Listener<'a>(&'a dyn Fn(Progress));
    impl User for Listener<'_> {
        fn show(&self, progress: Progress) {
            self.0(progress)
        }
    }
    run_with(fake, jobs, work, Server { in_place: true, ..server }, Err("unused".into()), &Listener(progress))
}

fn run_with(
    fake: &dyn Executor,
    jobs: usize,
    work: &Work,
    server: Server,
    layouts: Result<Vec<Layout>, String>,
    user: &dyn User,
) -> ServerReport {
    let (server, settings) = (Server { command: vec!["fake".into()], ..server }, settings(jobs));
    let setup = Setup::new(&server, &settings, work);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(super::conduct::run_on(&setup, fake, layouts, user, std::future::pending())).report
}

pub fn settings(jobs: usize) -> Settings {
    let (grace, startup_timeout) = (Duration::from_secs(2), Duration::from_secs(60));
    let (fail_on, allow, out, seed) = Default::default();
    Settings { grace, startup_timeout, jobs, seed, fail_on, allow, out }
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
