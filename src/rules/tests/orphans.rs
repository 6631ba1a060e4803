use super::*;

#[test]
fn each_leftover_name_is_one_violation() {
    let script = mcp().eof().exit(0).leave(&["sleep", "chrome", "sleep"]);
    let found = script.shows(&["convention eof:no-orphans chrome", "convention eof:no-orphans sleep"]);
    assert_eq!(
        found[1].message,
        "The server exited after EOF, and 2.5 s later 2 processes named sleep still ran (sleep --serve)."
    );
    assert!(found[1].needs_confirming);
    mcp().eof().exit(0).then(EventKind::Emptied).passes(NO_ORPHANS);
}

#[test]
fn without_a_launcher_it_is_no_excuse_that_eof_ends_the_leftovers() {
    let script = mcp()
        .signal(Signal::Term)
        .die(SIGTERM)
        .leave(&["worker"])
        .rung(EscalationStep::CloseStdin)
        .then(EventKind::Emptied);
    assert_eq!(script.shows_only("convention sigterm:no-orphans worker").faults, Faults::from([Fault::Sigterm]));
}

#[test]
fn a_launcher_that_drops_a_signal_is_advice_and_proves_nothing_about_signals() {
    let dropped =
        mcp().behind("npm").signal(Signal::Term).die(SIGTERM).leave(&["node"]).rung(EscalationStep::CloseStdin);
    let script = dropped.clone().then(EventKind::Emptied);
    assert!(script.shows_only("advice sigterm:no-orphans launcher npm").message.contains("launcher npm"));
    assert!(!script.exercises(EXIT_ON_SIGNAL));
    dropped.leave(&["chrome"]).shows_only("convention sigterm:no-orphans chrome");
}

#[test]
fn a_launcher_excuses_nothing_else() {
    let npm = || mcp().behind("npm");
    let group = npm().signal_group(Signal::Term).die(SIGTERM).leave(&["node"]);
    group.rung(EscalationStep::CloseStdin).then(EventKind::Emptied).shows_only("convention sigterm:no-orphans node");
    npm().eof().signal(Signal::Term).die(SIGTERM).leave(&["node"]).shows_only("convention sigterm:no-orphans node");
    npm().eof().exit(0).leave(&["chrome"]).shows_only("convention eof:no-orphans chrome");
    npm().signal(Signal::Term).die(SIGTERM).then(EventKind::Emptied).passes(EXIT_ON_SIGNAL);
}
