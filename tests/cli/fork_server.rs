//! Warm starts, on a server whose defects lie in a library that it imports.

use crate::support::{SAMPLES, processes_with};
use crate::{Desk, list};
use serde_json::Value;

const CHECK: &str = "halfclose check --grace 1s --runs 0 --only 'eof-*' --only 'sigterm*' --only 'host-death*' \
                     --only 'restart-after-*' --json r.json";
const SERVER: &str = "import library\n\nlibrary.serve()\n";

/// A virtual environment with the library, and a server that can be run in three ways.
fn desk() -> Desk {
    let desk = Desk::on_the_full_back_end();
    desk.write("server.py", SERVER);
    let site = "$(echo venv/lib/*/site-packages)";
    desk.sh(&format!(
        "python3 -m venv --without-pip venv && cp {SAMPLES}/warm/library.py {site} && cp server.py {site}/app.py && \
         printf '#!%s\\nimport app\\n' \"$PWD/venv/bin/python\" > venv/bin/app && chmod +x venv/bin/app"
    ))
    .success();
    desk
}

fn check(desk: &Desk, defects: &str, flags: &str, command: &str) -> Value {
    let tag = desk.path("tag").display().to_string();
    desk.sh(&format!("mkdir -p tmp; TMPDIR=$PWD/tmp {CHECK} --env 'DEFECTS={defects}' {flags} -- {command} {tag}"));
    assert_eq!((processes_with(&tag), desk.path("tmp").read_dir().unwrap().count()), (0, 0));
    desk.server_in("r.json")
}

fn script(desk: &Desk, defects: &str, flags: &str) -> Value {
    check(desk, defects, flags, "venv/bin/python server.py")
}

fn ids(server: &Value) -> Vec<&str> {
    let failing = list(&server["findings"]).iter().filter(|finding| finding["level"] != "advice");
    let mut ids = Vec::from_iter(failing.map(|finding| finding["id"].as_str().unwrap()));
    ids.sort();
    ids
}

fn is_warm(server: &Value) -> bool {
    server["starts"]["warm"].as_u64() > Some(10) && server["why_cold"].is_null()
}

#[test]
fn a_script_a_module_and_a_console_script_start_warm() {
    let desk = desk();
    for command in ["venv/bin/python server.py", "venv/bin/python -m app", "venv/bin/app"] {
        let server = check(&desk, "", "", command);
        assert!(is_warm(&server) && server["verdict"] == "pass", "{command}: {server:#}");
    }
}

#[test]
fn warm_and_cold_starts_give_the_same_findings() {
    let desk = desk();
    let [warm, cold] = ["", "--cold"].map(|flag| script(&desk, "ignores-sigterm exits-3", flag));
    assert!(is_warm(&warm) && cold["starts"]["warm"].is_null(), "{warm:#}");
    assert_eq!(ids(&warm), ids(&cold));
    assert!(["eof:exit-code", "sigterm:exit-on-signal"].iter().all(|id| ids(&warm).contains(id)), "{warm:#}");
}

#[test]
fn an_import_that_a_fork_would_not_repeat_is_not_preloaded() {
    let desk = desk();
    for (defect, why) in [("thread", "starts a thread"), ("output", "uses stdio"), ("scratch", "reads $STATE")] {
        let server = script(&desk, defect, "--env 'STATE={scratch}'");
        assert_eq!(
            (&server["why_cold"], &server["starts"]["warm"]),
            (&format!("importing library {why}").into(), &Value::Null)
        );
    }
}

#[test]
fn a_run_goes_cold_if_the_two_kinds_of_start_disagree() {
    let desk = desk();
    for (defect, verdict, kind) in [("exits-3-warm", "pass", "warm"), ("exits-3-cold", "fail", "cold")] {
        let server = script(&desk, defect, "");
        assert_eq!(server["verdict"], verdict, "{server:#}");
        assert_eq!(ids(&server), ids(&script(&desk, defect, "--cold")));
        assert!(server["notes"].to_string().contains(&format!("showed only after {kind} starts")), "{server:#}");
    }
}

#[test]
fn each_fork_runs_the_servers_own_code_afresh_in_its_own_scratch_folder() {
    let desk = desk();
    // The mark is never removed, so only a restart finds one.
    desk.write("server.py", format!("import os, sys, library\nos.mkdir(sys.argv[1] + '/mark')\n{SERVER}"));
    let server = check(&desk, "", "", "venv/bin/python server.py '{scratch}'");
    assert!(server["starts"]["warm"].as_u64() > Some(10) && server["why_cold"].is_null(), "{server:#}");
    assert!(ids(&server).contains(&"eof:restarts") && ids(&server).iter().all(|id| id.ends_with(":restarts")));
}

/// Checks only endings by EOF, which such a library survives, and returns the report.
fn after_eof(defect: &str, flags: &str) -> Value {
    let desk = desk();
    let cases = "--only 'eof-*' --only restart-after-eof --runs 0";
    let check = format!("halfclose check -j 2 {cases} --env DEFECTS={defect} {flags} --json r.json");
    desk.sh(&format!("{check} -- venv/bin/python server.py")).success();
    desk.server_in("r.json")
}

#[test]
fn a_lock_that_a_finaliser_removes_is_not_blamed_on_the_server() {
    assert_eq!(ids(&after_eof("lock", "")), [""; 0]);
    let in_place = after_eof("lock", "--in-place");
    assert!(ids(&in_place).is_empty() && in_place["starts"]["warm"].as_u64() > Some(5), "{in_place:#}");
}

#[test]
fn an_id_that_forks_share_does_not_keep_trials_from_overlapping() {
    for flags in ["", "--in-place"] {
        let server = after_eof("random-id", flags);
        assert!(!server["notes"].to_string().contains("side by side"), "{server:#}");
    }
}

/// A stand-in for `uv run`, which sets a variable, stays as the parent, and passes no signal on.
fn with_uv(desk: Desk, before: &str) -> Desk {
    let launcher = format!("export DEFECTS=exits-3; {before} \"$@\"; exit $?");
    desk.write("uv", format!("#!/bin/bash\nexec -a uv bash -c '{launcher}' uv \"${{@:2}}\"\n"));
    desk.sh("chmod +x uv").success();
    desk
}

#[test]
fn behind_uv_run_starts_are_warm_and_the_launchers_own_findings_stay() {
    let desk = with_uv(desk(), "");
    let command = "./uv run venv/bin/python server.py '{scratch}'";
    let [warm, cold] = ["", "--cold"].map(|flag| check(&desk, "", flag, command));
    assert!(is_warm(&warm) && cold["starts"]["warm"].is_null(), "{warm:#}");
    let with_advice = |server: &Value| Vec::from_iter(list(&server["findings"]).iter().map(|it| it["id"].clone()));
    assert_eq!(with_advice(&warm), with_advice(&cold));
    assert!(["eof:exit-code", "sigterm:no-orphans"].iter().all(|id| with_advice(&warm).contains(&(*id).into())));
}

#[test]
fn a_wrapper_behind_the_launcher_is_never_skipped() {
    let server = check(&with_uv(desk(), ""), "", "", "./uv run env CONFINED=1 venv/bin/python server.py");
    assert_eq!((&server["why_cold"], &server["starts"]["warm"]), (&"it runs behind a launcher".into(), &Value::Null));
}

#[test]
fn a_sandbox_that_has_replaced_itself_with_the_launcher_is_never_skipped() {
    let desk = with_uv(desk(), "");
    desk.write("box/uv", "#!/bin/sh\nexec setpriv --no-new-privs ./uv \"$@\"\n");
    desk.sh("chmod +x box/uv").success();
    let server = check(&desk, "", "", "box/uv run venv/bin/python server.py");
    assert!(server["starts"]["warm"].is_null() && !ids(&server).is_empty(), "{server:#}");
}

#[test]
fn a_server_that_needs_what_its_launcher_prepares_starts_cold() {
    let desk = with_uv(desk(), "DEFECTS=; touch prepared;");
    desk.write("server.py", format!("open('prepared').close()\n{SERVER}"));
    let server = check(&desk, "", "", "./uv run venv/bin/python server.py");
    assert_eq!(server["why_cold"], "the server does not start without its launcher", "{server:#}");
    assert!(server["starts"]["warm"].is_null() && !ids(&server).iter().any(|id| id.starts_with("none:")), "{server:#}");
}
