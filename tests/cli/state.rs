//! Servers that hold locks and save files, with and without a scratch folder.

use crate::unusual::server;
use crate::{Desk, list};
use predicates::prelude::*;
use predicates::str::contains;
use std::fs;

const ANSWERS_CALLS: &str = r#"*tools/call*) notes=$((notes + 1)); answer result '{"content":[]}' ;;"#;
const LOCKS: &str = r#"mkdir "$HOME/lock" || exit 1"#;
const UNLOCKS: &str = r#"rmdir "$HOME/lock""#;
const SCRATCH: &str = "--env 'HOME={scratch}'";

/// Returns the ids of the findings, with `!` after each that fails.
pub fn findings(desk: &Desk, flags: &str, status: i32) -> Vec<String> {
    desk.sh(&format!("halfclose check -j 2 --json r.json {flags} -- sh server.sh")).code(status);
    let marked = |found: &serde_json::Value| {
        format!("{}{}", found["id"].as_str().unwrap(), if found["failing"] == true { "!" } else { "" })
    };
    list(&desk.server_in("r.json")["findings"]).iter().map(marked).collect()
}

pub fn again(desk: &Desk) -> String {
    desk.server_in("r.json")["findings"][0]["again"].as_str().unwrap().into()
}

#[test]
fn in_place_a_stranded_lock_stops_the_run_and_goes_to_the_ending_that_left_it() {
    let desk = server(LOCKS, "", UNLOCKS);
    let flags =
        "--in-place --only restart-after-sigterm --only eof-idle --only host-death --expected-failures known.yml";
    assert_eq!(findings(&desk, &format!("{flags} --update-expected-failures"), 1), ["sigterm:restarts!"]);
    let report = desk.server_in("r.json");
    assert!(report["findings"][0]["excerpt"][0].as_str().unwrap().contains("File exists"), "{report}");
    assert!(report["error"]["message"].as_str().unwrap().contains("restart-after-sigterm@"), "{report}");
    assert!(!desk.path("known.yml").exists());
    fs::remove_dir(desk.path("lock")).unwrap();
    desk.sh(&again(&desk)).code(1).stdout(contains("FAIL sigterm:restarts"));
}

#[test]
fn a_server_with_a_lock_gets_every_ending_side_by_side() {
    let desk = server(&format!("{LOCKS}; trap '{UNLOCKS}; exit 0' TERM"), "", UNLOCKS);
    let cases = "--only restart-after-sigterm --only restart-after-sigkill --only sighup --only as-zed";
    for flags in ["", &format!("--in-place {SCRATCH}")] {
        assert_eq!(findings(&desk, &format!("{cases} {flags}"), 1), ["sigkill:restarts!"]);
        let report = desk.server_in("r.json");
        assert!(report["trials_run"] == 4 && !report["notes"].to_string().contains("one at a time"), "{report}");
        desk.sh(&again(&desk)).code(1);
        assert!(!desk.path("lock").exists());
    }
}

#[test]
fn a_server_behind_a_launcher_gets_to_finish_its_cleanup() {
    let desk = server(&format!("{LOCKS}; trap 'sleep 0.1; {UNLOCKS}; exit 0' TERM"), "", "sleep 30 & wait");
    let check = "halfclose check --in-place -j 1 --grace 1s --only restart-after-sigterm --json r.json --verbose";
    desk.sh(&format!("{check} -- sh -c 'sh server.sh; true'")).code(1).stdout(contains("pass  restarts"));
    assert!(!desk.path("lock").exists());
}

#[test]
fn a_copy_that_takes_over_slowly_is_one_finding() {
    let watch = r#"echo $$ > owner
        (while sleep 0.6; kill -0 $$; do grep -qx $$ owner || kill $$; done) > /dev/null 2>&1 & trap 'exit 0' TERM"#;
    let flags = "--only second-copy --only idle --only idle-second --idle 1200ms";
    assert_eq!(findings(&server(watch, "", ""), flags, 1), ["second-copy:coexists!"]);
}

#[test]
fn a_lock_that_only_a_call_takes_is_advice() {
    let locks = r#"*tools/call*) if [ "$held" ] || mkdir lock 2> /dev/null
        then held=1; answer result '{}'; else answer result '{"isError":true}'; fi ;;"#;
    let desk = server("", locks, r#"[ -z "$held" ] || rmdir lock"#);
    assert_eq!(findings(&desk, "--in-place --call t --only second-copy --idle 1ms", 0), ["second-copy:coexists"]);
    assert!(desk.server_in("r.json")["notes"].to_string().contains("one at a time"));
}

#[test]
fn one_job_skips_the_second_copy() {
    let run = Desk::new().sh("halfclose check -j 1 --only second-copy --only eof-idle -- halfclose specimen");
    run.success().stdout(contains("skip  coexists").and(contains("--jobs 2")));
}

#[test]
fn an_idle_timer_is_neither_a_watchdog_nor_a_takeover() {
    for case in ["parent-watch", "second-copy --idle 1s"] {
        let check = format!("halfclose check -v -j 2 --only {case} -- halfclose specimen no-watchdog exits-when-idle");
        let others = contains("skip  parent-watch").and(contains("skip  coexists"));
        Desk::new().sh(&check).code(1).stdout(contains("FAIL none:stays-alive").and(others));
    }
}

#[test]
fn verify_is_told_the_folder_and_the_answers_and_its_output_is_shown() {
    let desk = server("notes=0", ANSWERS_CALLS, r#"echo $notes > "$HOME/notes""#);
    let verify = r#"test "$(cat "$HALFCLOSE_SCRATCH/notes")" = "$HALFCLOSE_ANSWERED""#;
    let flags = format!("--call t {SCRATCH} --verify '{verify}' --only restart-after-eof");
    assert_eq!(findings(&desk, &flags, 0), [""; 0]);
    let found = findings(&desk, &format!("{flags} --only restart-after-sigterm --only restart-after-sigkill"), 1);
    assert_eq!(found, ["sigkill:keeps-state", "sigterm:keeps-state!"]);
    desk.sh(&again(&desk)).code(1).stdout(contains("cat: $HALFCLOSE_SCRATCH/notes"));
}

#[test]
fn a_verify_command_that_cannot_run_is_an_error_and_no_finding() {
    let desk = server("", "", "");
    for (verify, cause) in [("no-such-command", "not found"), ("if (", "cannot run"), ("sleep 30", "did not end")] {
        assert_eq!(findings(&desk, &format!("--only eof-idle --startup-timeout 3s --verify '{verify}'"), 3), [""; 0]);
        assert!(desk.server_in("r.json")["error"]["message"].as_str().unwrap().contains(cause), "{verify}");
    }
}

#[test]
fn without_verify_the_orderly_endings_are_compared() {
    let desk = server("touch lock; trap 'touch state; rm lock; exit 0' TERM", "", "");
    let check = "halfclose check --cwd '{scratch}/data' --only restart-after-eof -- sh $PWD/server.sh";
    desk.sh(check).success().stdout(contains("SIGTERM writes data/state and removes data/lock; EOF does neither"));
}

#[test]
fn a_config_takes_the_same_options_and_no_scratch_folder_is_left() {
    let desk = server(r#"mkdir -p "$1/a/b"; chmod 500 "$1/a""#, "", "");
    desk.write("project/is-there.sh", r#"test -d "$HALFCLOSE_SCRATCH/a/b""#);
    desk.write(
        "project/halfclose.toml",
        r#"version = 1
        idle = "5ms"
        [servers.s]
        command = ["sh", "${HOME}/server.sh", "{scratch}"]
        cwd = "{scratch}"
        env = { DATA = "{scratch}" }
        verify = "sh is-there.sh"
        "#,
    );
    let run =
        desk.sh("mkdir tmp; TMPDIR=tmp halfclose check --config project/halfclose.toml --only idle --json r.json");
    run.success().stdout(contains("pass  keeps-state"));
    assert_eq!(
        (&desk.server_in("r.json")["idle_ms"], &desk.server_in("r.json")["command"][2]),
        (&5.into(), &"{scratch}".into())
    );
    assert_eq!(fs::read_dir(desk.path("tmp")).unwrap().count(), 0);
}
