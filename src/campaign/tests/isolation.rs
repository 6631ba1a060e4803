use super::*;
use crate::campaign::isolation::{PATIENCE, is_ordinary};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

struct Consenting;

impl User for Consenting {
    fn consents<'a>(&'a self, _: &'a str) -> LocalBoxFuture<'a, bool> {
        std::future::ready(true).boxed_local()
    }
}

fn whole_check() -> Work {
    Work::Check { cases: config::built_in_cases(), runs: 5 }
}

fn without_a_copy(fake: &Fake, work: &Work, server: Server, user: &dyn User) -> ServerReport {
    run_with(fake, 4, work, server, Err("no namespaces".into()), user)
}

#[test]
fn a_server_that_does_well_in_a_copy_never_sees_the_real_files() {
    let fake = misbehaving(&[Fault::Sigterm], || Behaviour::Aborts);
    let work = Work::Check { cases: built_in(&["restart-after-sigkill", "sigterm"]), runs: 0 };
    let report = run_with(&fake, 4, &work, Server::default(), Ok(vec![Layout::default()]), &());
    assert_eq!((report.isolation, failing(&report)), (Some(IsolationKind::Private), vec!["sigterm:no-crash"]));
    assert!(fake.on_real_files.borrow().is_empty());
}

#[test]
fn one_that_does_badly_there_gets_one_ordinary_session_on_them() {
    let fake = Fake::new(|_| Behaviour::Aborts);
    let work = Work::Check { cases: built_in(&["eof-idle", "sigterm"]), runs: 0 };
    let report = run_with(&fake, 4, &work, Server::default(), Ok(vec![Layout::default()]), &());
    let [session] = &fake.on_real_files.borrow()[..] else { panic!("{:?}", fake.on_real_files) };
    assert_eq!(session.scenario.steps, [Step::HANDSHAKE, Step::Close { stream: Stream::Stdin, when: When::Now }]);
    assert_eq!((session.signals_after, report.isolation), (Some(PATIENCE), Some(IsolationKind::Private)));
}

#[test]
fn without_a_copy_or_consent_a_server_gets_a_handful_of_ordinary_sessions() {
    let search = Work::Fuzz { runs: Some(50), time: None };
    let case = Box::new(built_in(&["sigkill-in-call"]).remove(0));
    let replay = Work::Replay { case, path: "a.toml".into(), allowed: Vec::new(), repeat: Some(50) };
    let behaviours = [|| Behaviour::Exits, || Behaviour::Hangs, || Behaviour::Aborts];
    for (work, behaviour) in itertools::iproduct!([&whole_check(), &search, &replay], behaviours) {
        let fake = misbehaving(&[], behaviour);
        let server = Server { calls: vec![Call::tool("add", serde_json::json!({}))], ..Server::default() };
        let report = without_a_copy(&fake, work, server, &());
        let log = fake.log.borrow();
        assert!(log.len() <= 7 && log.iter().all(|(it, overlapped)| is_ordinary(it) && !overlapped), "{log:?}");
        assert!(fake.on_real_files.borrow().iter().all(|spec| spec.signals_after == Some(PATIENCE)));
        assert!(report.verdict != Verdict::Pass && report.error.unwrap().message.contains("--in-place"));
    }
}

#[test]
fn a_gentle_run_still_finds_a_server_that_ignores_eof() {
    let report = without_a_copy(&Fake::new(|_| Behaviour::Hangs), &whole_check(), Server::default(), &());
    assert_eq!((failing(&report), report.starts.cold), (vec!["eof:exit-on-eof"], 2));
}

#[test]
fn scratch_and_each_kind_of_consent_give_the_whole_check() {
    let work = Work::Check { cases: built_in(&["sigterm"]), runs: 0 };
    let with_scratch = Server { env: vec![("DATA".into(), SCRATCH.into())], ..Server::default() };
    let in_ci = Server { may_run_in_place: true, ..Server::default() };
    for (server, user) in [(with_scratch, &() as &dyn User), (in_ci, &()), (Server::default(), &Consenting)] {
        let report = without_a_copy(&Fake::new(|_| Behaviour::Exits), &work, server, user);
        assert_eq!((report.verdict, report.isolation), (Verdict::Pass, Some(IsolationKind::InPlace)));
    }
}
