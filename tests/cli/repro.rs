//! The script and the issue text that come with a failing finding.
//! `tests/dynamic/specimens.rs` runs each specimen's script.

use crate::Desk;
use crate::state::findings;
use crate::unusual::server;
use predicates::prelude::*;
use predicates::str::contains;

fn saved(desk: &Desk, field: &str) -> String {
    desk.server_in("r.json")["findings"][0][field].as_str().unwrap().into()
}

#[test]
fn a_script_reads_its_secrets_from_variables_and_keeps_odd_text_as_text() {
    let arms = r#"*'"made-up-0123456789"'*) status=9; answer result '{}' ;;"#;
    let desk = server("status=0", arms, r#"echo '""" \N{' >&2; exit $status"#);
    let call = r#"'t={"api_key":"made-up-0123456789","text":"\"\"\" \\ \u202e\n","all":[true,null]}'"#;
    assert_eq!(findings(&desk, &format!("--call {call} --only restart-after-eof"), 1), ["eof:exit-code!"]);
    let script = saved(&desk, "repro");
    let written = desk.read(&script) + &desk.read(&saved(&desk, "issue"));
    assert!(!written.contains("made-up") && !written.contains('\u{202e}'), "{written}");
    assert!(written.contains("It reads these variables: API_KEY."), "{written}");
    let run = format!("python3 {script} --in-place -- sh server.sh");
    desk.sh(&run).code(2).stderr(contains("API_KEY"));
    desk.sh(&format!("API_KEY=made-up-0123456789 {run}"))
        .code(1)
        .stdout(contains("Expected:").and(contains("status 9")));
    desk.sh(&format!("API_KEY=another {run}")).code(0);
    desk.sh(&format!("API_KEY=another python3 {script} --in-place -- false")).code(2).stderr(contains("Cannot tell"));
}

#[test]
fn a_script_starts_no_server_on_its_real_files_unless_told_to() {
    let desk = server(r#"echo >> "${1:-.}/starts""#, "", "exit 9");
    assert_eq!(findings(&desk, "--only eof-idle", 1), ["eof:exit-code!"]);
    let script = saved(&desk, "repro");
    desk.sh("rm -f starts").success();
    for words in ["-- sh server.sh", "-- sh server.sh . --in-place"] {
        let one_sentence = predicate::function(|text: &str| text.lines().count() == 1);
        desk.sh(&format!("python3 {script} {words}")).code(2).stderr(contains("--in-place").and(one_sentence));
    }
    desk.sh(&format!("python3 {script} -- sh server.sh '{{scratch}}'")).code(1);
    desk.sh("test ! -e starts").success();
    desk.sh(&format!("python3 {script} --in-place -- sh server.sh")).code(1);
    desk.sh("test -e starts").success();
}

#[test]
fn a_script_goes_by_the_command_that_it_is_given() {
    let desk = server("", "", "exit 9");
    desk.sh("halfclose check --only eof-idle --json r.json -- sh server.sh '{scratch}'").code(1);
    desk.sh(&format!("python3 {} -- sh server.sh", saved(&desk, "repro"))).code(2).stderr(contains("--in-place"));
}

#[test]
fn a_script_moves_the_folders_below_a_scratch_home() {
    let folders = r#"echo "${XDG_CONFIG_HOME#"$HOME"} ${XDG_DATA_HOME#"$HOME"} $XDG_CACHE_HOME" > folders"#;
    let desk = server(folders, "", "exit 9");
    for (flags, launcher) in [("--env 'HOME={scratch}'", ""), ("", "env 'HOME={scratch}'")] {
        findings(&desk, &format!("--only eof-idle --env XDG_CACHE_HOME=mine {flags}"), 1);
        let script = saved(&desk, "repro");
        desk.sh(&format!("rm -f folders; XDG_DATA_HOME=real python3 {script} -- {launcher} sh server.sh")).code(1);
        assert_eq!(desk.read("folders"), "/.config /.local/share mine\n");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_script_finds_an_orphan_under_any_name_but_not_an_excused_one() {
    // The server answers only once each of its arguments is the `argv[0]` of a child.
    let children = r#"for name in "$@"; do
  bash -c 'exec -a "$0" sleep 60' "$name" </dev/null >/dev/null 2>&1 &
  until [ "$(cat /proc/$!/comm)" = sleep ]; do :; done
done"#;
    let desk = server(children, "", "");
    let flags = "--only eof-idle --grace 500ms --allow-process 'shared[1] *' --json r.json";
    desk.sh(&format!("halfclose check {flags} -- sh server.sh renamed")).code(1);
    let run = |names| desk.sh(&format!("python3 {} --in-place -- sh server.sh {names}", saved(&desk, "repro")));
    run("renamed").code(1).stdout(contains("still ran: renamed\n"));
    run("another 'shared[1]'").code(1).stdout(contains("still ran: another\n"));
    run("'shared[1]'").code(0);
}

#[test]
fn all_stray_lines_are_counted() {
    let desk = server("seq 500", "", "");
    assert_eq!(findings(&desk, "--only eof-idle", 1), ["none:clean-stdout!"]);
    assert!(saved(&desk, "message").contains("500 lines"));
}

#[test]
fn a_crash_on_a_broken_output_is_not_said_to_follow_eof() {
    let desk = Desk::new();
    desk.sh("halfclose check --only broken-stdout --json r.json -- halfclose specimen panics-on-epipe").code(1);
    let message = saved(&desk, "message");
    assert!(message.contains("after a broken stdout") && !message.contains("EOF"), "{message}");
}
