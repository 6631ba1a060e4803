//! The places where it has to run. In each, a correct server passes and a leaking one fails.

use crate::Desk;
use crate::support::place::assert_judges_in;
use predicates::str::contains;

#[test]
fn under_nohup() {
    assert_judges_in(&Desk::new(), "nohup CHECK");
}

#[test]
fn as_a_background_job() {
    assert_judges_in(&Desk::new(), "CHECK & wait $!");
}

#[test]
fn with_no_terminal_and_stdin_closed() {
    assert_judges_in(&Desk::new(), "setsid --wait CHECK <&-");
}

#[test]
fn without_the_children_files() {
    assert_judges_in(&Desk::new(), "HALFCLOSE_BACKEND=no-children CHECK");
}

#[test]
fn without_scheduler_statistics() {
    let desk = Desk::new();
    let leaking = assert_judges_in(&desk, "HALFCLOSE_BACKEND=no-schedstat CHECK");
    assert!(leaking["notes"].to_string().contains("no scheduler statistics"));
    let check = "halfclose check --runs 0 --only eof-mid-frame --grace 700ms -- halfclose specimen spins-on-eof";
    desk.sh(&format!("HALFCLOSE_BACKEND=no-schedstat {check}")).code(1).stdout(contains("busy on a CPU"));
}

#[test]
fn without_pidfds_a_signal_still_reaches_a_client_behind_a_launcher() {
    let client = "halfclose client --only direct/ignores-eof/sigterm --grace 500ms --env S={server}";
    let run = |quirks: &str| {
        let launcher = format!("sh -c 'halfclose specimen-client $S {quirks}; exit $?'");
        Desk::new().sh(&format!("HALFCLOSE_BACKEND=no-pidfd {client} --fail-on advice -- {launcher}"))
    };
    run("").success();
    run("only-in-close").code(1).stdout(contains("sigterm:no-orphans"));
}

#[test]
fn on_the_portable_back_end() {
    assert_judges_in(&Desk::new(), "HALFCLOSE_BACKEND=portable CHECK");
}

#[test]
fn twice_at_once_in_one_folder() {
    let desk = Desk::new();
    // Both write the same report and the same files of a finding.
    let twice = "run() { CHECK; }; run & run; mine=$?; wait $!; [ $? = $mine ] || exit 9; exit $mine";
    let leaking = assert_judges_in(&desk, twice);
    let replay = leaking["findings"][0]["replay"].as_str().unwrap();
    desk.sh(&format!("halfclose replay {replay} -- halfclose specimen leaks-daemon")).code(1);
    desk.sh("find .halfclose -type f | sed 's/.*[.]//' | sort").stdout("gitignore\njson\nlog\nmd\npy\ntoml\n");
}
