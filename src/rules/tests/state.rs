use super::*;

fn then_starts(first: Script, next: Script) -> Script {
    first.with(|script| script.history.restart = Some(Box::new(next.history)))
}

fn beside(first: Script, second: Script) -> Script {
    first.with(|script| script.history.second_copy = Some(Box::new(second.history)))
}

fn verified(script: Script, code: i32) -> Script {
    let verified =
        Verified { status: Status::Code(code), output: "1 note lost".into(), answered: 1, misses_earlier_data: false };
    script.with(|it| it.history.verified = Some(verified))
}

fn served() -> Script {
    mcp().request(1).answer(1).eof().exit(0)
}

fn refused() -> Script {
    started(Protocol::Mcp).exit(1).with(|script| script.history.stderr = "the lock is taken\n".into())
}

fn meets_a_copy() -> Script {
    mcp().then(EventKind::SecondCopyStarted)
}

#[test]
fn a_failed_restart_goes_to_the_ending_and_shows_the_new_copy() {
    let signalled = || mcp().signal(Signal::Hup).die(SIGHUP);
    then_starts(signalled(), served()).passes(RESTARTS);
    let found = then_starts(signalled(), refused()).shows_only("convention sighup:restarts does not start again");
    assert_eq!(found.excerpt, ["the lock is taken"]);
    then_starts(mcp().signal(Signal::Kill).die(SIGKILL), refused())
        .shows_only("convention sigkill:restarts does not start again");
    then_starts(started(Protocol::Mcp).eof().exit(0), refused()).skips(RESTARTS);
}

#[test]
fn the_excerpt_keeps_an_error_that_is_far_above_the_end() {
    let error = "Error: listen EADDRINUSE: address already in use :::3000";
    let stderr = format!("{error}\n  code: 1,\n  errno: 2,\n  syscall: 3,\n  port: 4\n}}\n\nNode.js v20.1.0\n");
    let crashed = started(Protocol::Mcp).trace(TraceShape::Unhandled, error).exit(1);
    let found = beside(meets_a_copy(), crashed.with(|it| it.history.stderr = stderr))
        .shows_only("convention second-copy:coexists crashes");
    assert_eq!(found.excerpt, [error, "  syscall: 3,", "  port: 4", "}", "Node.js v20.1.0"]);
}

#[test]
fn a_torn_file_is_told_to_rename_and_a_save_that_ran_is_not_asked_for() {
    let killed = || mcp().signal(Signal::Kill).die(SIGKILL);
    verified(killed(), 1).shows_only("advice sigkill:keeps-state verify fails");
    let fix = |script: Script| script.judged().violations.remove(0).fix;
    let torn = || killed().with(|it| it.history.torn = Some("notes.json".into()));
    let unreadable = refused().with(|it| it.history.stderr = "SyntaxError: Unexpected end of JSON input".into());
    for script in [verified(torn(), 1), then_starts(torn(), refused()), then_starts(killed(), unreadable)] {
        assert_eq!(fix(script).kind, FixKind::SaveByRenaming);
    }
    assert_eq!(fix(verified(killed(), 1)).kind, FixKind::SurviveSigkill);
    let saved = served().with(|it| it.history.changes = Some(vec![Change::Wrote("notes".into())]));
    assert_eq!([served(), saved].map(|it| fix(verified(it, 1)).kind), [FixKind::Cleanup, FixKind::Usual]);
}

#[test]
fn a_server_that_had_to_be_ended_is_judged_by_that_signal() {
    let hang = "convention eof:exit-on-eof asleep";
    then_starts(mcp().eof().hang().terminated(), refused())
        .shows(&[hang, "convention sigterm:restarts does not start again"]);
    let killed = mcp().eof().hang().rung(EscalationStep::Terminate).rung(EscalationStep::Kill).die(SIGKILL);
    verified(killed, 1).shows(&[hang, "convention sigkill:keeps-state verify fails"]);
}

#[test]
fn a_sigterm_to_every_descendant_is_the_ending_of_a_server_behind_a_launcher() {
    let ended = |script: Script| verified(script.rung(EscalationStep::TerminateDescendants).eof().exit(0), 1);
    ended(mcp().behind("npm")).shows_only("convention sigterm:keeps-state verify fails");
    ended(mcp()).shows_only("convention eof:keeps-state verify fails");
}

#[test]
fn a_server_that_always_leaves_early_is_not_blamed_for_its_restart() {
    let leaves = || mcp().request(1).exit(1);
    then_starts(leaves(), leaves()).shows_only("convention none:stays-alive exit 1");
    assert!(then_starts(mcp().request(1).answer(1).request(2).exit(1), leaves()).exercises(RESTARTS));
    assert!(then_starts(leaves(), mcp().request(1).exit(2)).exercises(RESTARTS));
}

#[test]
fn what_ends_its_orphans_is_not_a_servers_ending() {
    let left = mcp().signal(Signal::Term).exit(0).rung(EscalationStep::CloseStdin).rung(EscalationStep::Kill);
    verified(left, 1).shows_only("convention sigterm:keeps-state verify fails");
}

#[test]
fn a_first_copy_that_makes_way_gives_one_finding() {
    let displaced = meets_a_copy().request(1).trace(TraceShape::Unhandled, "Replaced").exit(3);
    beside(displaced, served()).shows_only("convention second-copy:coexists ends the first");
    beside(meets_a_copy().request(1).give_up(1).eof().exit(0), served())
        .shows_only("convention second-copy:coexists ends the first");
}

#[test]
fn a_second_copy_may_refuse_or_wait_but_not_crash() {
    let first = || meets_a_copy().request(1).answer(1).eof().exit(0);
    beside(first(), served()).passes(COEXISTS);
    beside(first(), mcp().trace(TraceShape::Unhandled, "Plugin").request(1).answer(1).eof().exit(0)).passes(COEXISTS);
    let waiting = started(Protocol::Mcp).then(EventKind::Abandoned(Abandoned::HandshakeUnanswered));
    for second in [refused(), waiting] {
        beside(first(), second).shows_only("advice second-copy:coexists one at a time");
    }
    let crashed = started(Protocol::Mcp).trace(TraceShape::Unhandled, "AddrInUse").exit(1);
    beside(first(), crashed).shows_only("convention second-copy:coexists crashes");
}

#[test]
fn a_failing_verify_command_fails_the_ending_but_for_sighup() {
    verified(served(), 0).passes(KEEPS_STATE);
    let found = verified(served(), 1).shows_only("convention eof:keeps-state verify fails");
    assert_eq!(found.excerpt, ["1 note lost"]);
    verified(mcp().signal(Signal::Hup).die(SIGHUP), 1).shows_only("advice sighup:keeps-state verify fails");
    served().skips(KEEPS_STATE);
}

#[test]
fn endings_that_touch_different_files_get_advice_unless_only_a_name_differs() {
    let (wrote, removed) = (|path: &str| Change::Wrote(path.into()), |path: &str| Change::Removed(path.into()));
    let at_sigterm = vec![wrote("state.json"), removed("server.lock")];
    let at_eof = |changes| {
        served().with(|script| {
            script.history.changes = Some(changes);
            script.baseline.endings =
                vec![OrderlyEnding { fault: Fault::Sigterm, acknowledged: 0, changes: at_sigterm.clone() }];
        })
    };
    let found = at_eof(Vec::new()).shows_only("advice eof:keeps-state endings differ");
    assert!(found.message.ends_with("SIGTERM writes state.json and removes server.lock; EOF does neither."));
    at_eof(vec![wrote("state.json"), removed("4711.lock")]).passes(KEEPS_STATE);
}

#[test]
fn after_a_bad_frame_a_server_may_leave_or_refuse_but_not_crash() {
    let garbled = || mcp().then(EventKind::SentBadFrame);
    garbled().request(1).exit(1).passes(EXIT_CODE);
    garbled().refuse(None, -32700, "Parse error").eof().exit(0).passes(VALID_RESPONSES);
    garbled().trace(TraceShape::Unhandled, "ValueError").exit(1).shows_only("convention bad-frame:no-crash ValueError");
}
