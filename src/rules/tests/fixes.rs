//! A fix fits the cause, and following it earns no new finding.

use super::*;

#[test]
fn a_spin_after_a_broken_output_is_not_told_about_reads() {
    let spin = mcp().close(Stream::Stderr).eof().spin().terminated().judged().violations.remove(0);
    assert!(spin.fix.text.contains("never retry or log") && !spin.fix.text.contains("zero bytes"), "{}", spin.fix);
}

#[test]
fn a_crash_at_eof_gets_the_fix_for_what_was_under_way() {
    let fix = |script: Script| {
        script.eof().trace(TraceShape::Unhandled, "E").exit(1).shows_only("convention eof:no-crash E").fix.text
    };
    assert!(fix(mcp().then(EventKind::SentPartOfAFrame)).contains("cannot be parsed"));
    assert!(fix(mcp().request(1)).contains("running handlers"));
    assert!(fix(mcp().request(1).answer(1)).contains("normal end"));
}

#[test]
fn a_server_behind_a_launcher_is_not_told_to_watch_its_parent() {
    let fix = |script: Script| script.then(EventKind::ParentKilled).hang().judged().violations.remove(0).fix.text;
    assert!(fix(mcp()).contains("parent's pid") && fix(mcp().behind("npx")).contains("host's pid"));
}

#[test]
fn every_fix_for_a_signal_asks_for_a_status_that_earns_no_advice() {
    let interrupted = || mcp().signal(Signal::Int);
    interrupted().exit(130).shows(&[]);
    let broken = [interrupted().exit(1), interrupted().hang(), interrupted().trace(TraceShape::Unhandled, "E").exit(1)];
    let mut fixes: Vec<String> = broken.iter().map(|script| script.judged().violations.remove(0).fix.text).collect();
    let hang = broken[1].judged().violations.remove(0);
    for obstacle in [Obstacle::Timer, Obstacle::StdinRead, Obstacle::Thread, Obstacle::Handler] {
        let diagnosis = Diagnosis { symptom: Symptom::Stays, why: Vec::new(), obstacles: vec![obstacle] };
        fixes.extend(remedy(&hang, &diagnosis).map(|fix| fix.text));
    }
    assert!(
        fixes.len() == 7 && fixes.iter().all(|fix| fix.contains("128 plus") && fix.contains("clean")),
        "{fixes:#?}"
    );
}

#[test]
fn only_the_servers_own_repeating_timers_are_told_to_unref() {
    let hang = mcp().eof().hang().judged().violations.remove(0);
    let kind = |obstacles: &[Obstacle]| {
        let diagnosis = Diagnosis { symptom: Symptom::Stays, why: Vec::new(), obstacles: obstacles.into() };
        remedy(&hang, &diagnosis).unwrap().kind
    };
    assert_eq!(kind(&[Obstacle::Interval]), FixKind::UnrefTimers);
    assert_eq!([kind(&[Obstacle::Timer]), kind(&[Obstacle::Interval, Obstacle::Child])], [FixKind::Cleanup; 2]);
}

#[test]
fn a_childs_traceback_is_the_childs() {
    let message = |stderr: &str| {
        let script = mcp().eof().trace(TraceShape::Unhandled, "E");
        let Some(EventKind::Traced(trace)) = script.history.events.last().map(|it| &it.kind) else { panic!() };
        let stderr = stderr.replace("ERROR", &trace.headline);
        script.exit(0).with(|it| it.history.stderr = stderr).judged().violations.remove(0).message
    };
    let (own, childs) = ("Traceback (most recent call last):\n  File\nERROR\n", "Process ForkProcess-1:\n");
    assert!(message(&[childs, own].concat()).starts_with("A child process of the server hit"));
    assert!(message(own).starts_with("The server hit") && message(&[childs, own, own].concat()).starts_with("The"));
}
