use super::*;

/// A life in which call 0 had these outcomes, one after another. A success stores its text as a value.
fn calling(script: Script, outcomes: &[Result<&str, &str>]) -> Script {
    let result = |(second, outcome): (u64, &Result<&str, &str>)| CallResult {
        call: Some(0),
        label: "tools/call add".into(),
        sent_at: Duration::from_secs(second),
        answered_at: Duration::from_secs(second),
        failure: outcome.err().map(String::from),
        value: outcome.ok().map(String::from),
    };
    script.with(|it| it.history.results = (0..).zip(outcomes).map(result).collect())
}

fn orderly() -> Script {
    mcp().request(1).answer(1).eof().exit(0)
}

/// A trial that stores `own`, after an earlier life that stored `old`. The next life makes its calls, and reads.
fn trial(life: Script, next: &[Result<&str, &str>], read: &[&str]) -> Script {
    let read_back = Some(read.iter().map(ToString::to_string).collect());
    calling(life, &[Ok("own")]).with(|it| {
        it.history.earlier = Some(Box::new(calling(orderly(), &[Ok("old")]).history));
        it.history.restart = Some(Box::new(History { read_back, ..calling(orderly(), next).history }));
        let (work_after_a_restart, work_again) = ([Some(0)].into(), [0].into());
        it.baseline.store =
            Some(Store { readable: 4, work_after_a_restart, work_again, ..Store::ended_by(Store::EOF) });
    })
}

#[test]
fn earlier_data_has_to_survive_any_ending_and_own_writes_any_warning() {
    for (signal, death, name, own) in [
        (Signal::Kill, SIGKILL, "sigkill", "advice"),
        (Signal::Hup, SIGHUP, "sighup", "advice"),
        (Signal::Term, SIGTERM, "sigterm", "convention"),
    ] {
        let read = |values| trial(mcp().signal(signal).die(death), &[], values);
        read(&["old", "own"]).passes(KEEPS_STATE);
        read(&["old"]).shows_only(&format!("{own} {name}:keeps-state loses acknowledged writes"));
        read(&["own"]).shows_only(&format!("convention {name}:keeps-state loses earlier data"));
    }
}

#[test]
fn a_read_judges_no_more_values_than_it_has_shown_with_nothing_wrong() {
    trial(orderly(), &[Ok("a"), Ok("b")], &[]).shows_only("convention eof:keeps-state loses earlier data");
    trial(orderly(), &[Ok("a"), Ok("b"), Ok("c")], &[]).skips(KEEPS_STATE);
}

#[test]
fn a_loss_goes_to_the_overlap_only_if_the_ending_was_orderly() {
    let overlapped = || mcp().then(EventKind::Overlapped);
    trial(overlapped().eof().exit(0), &[], &["old"])
        .shows_only("convention overlap:keeps-state loses acknowledged writes");
    trial(overlapped().signal(Signal::Term).die(SIGTERM), &[], &["old"]).skips(KEEPS_STATE);
}

#[test]
fn a_call_after_a_restart_is_judged_by_its_last_try_and_its_error_keeps_no_data() {
    let (error, all) = (Err(r#"Unexpected token, "{"my diary"... is not valid JSON"#), ["old", "own", "new"]);
    trial(orderly(), &[error, Ok("new")], &all).passes(RESTARTS);
    let found = trial(orderly(), &[error], &all).shows_only("convention eof:restarts a call fails");
    assert!(found.message.contains(r#"(Unexpected token, "…"... is not valid JSON)"#), "{}", found.message);
    let never_works = |it: &mut Script| it.baseline.store.as_mut().unwrap().work_after_a_restart.clear();
    trial(orderly(), &[error], &all).with(never_works).passes(RESTARTS);
}

#[test]
fn a_copy_breaks_a_call_only_if_that_had_worked_in_it() {
    let beside = |second: &[Result<&str, &str>]| {
        let first = trial(mcp().then(EventKind::SecondCopyStarted).eof().exit(0), &[], &["old", "own", "two"]);
        first.with(|it| it.history.second_copy = Some(Box::new(calling(orderly(), second).history)))
    };
    beside(&[Ok("two")]).passes(COEXISTS);
    beside(&[Ok("two"), Err("gone")]).shows_only("convention second-copy:coexists a call fails");
    beside(&[Err("locked")]).shows_only("advice second-copy:coexists one at a time");
}
