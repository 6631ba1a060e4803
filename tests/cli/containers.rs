//! Servers behind `docker run`, with the stand-in engine of `support/engine.py`.

use crate::Desk;
use crate::support::stdout;
use predicates::str::contains;
use std::io::Read;
use std::process::{Child, Stdio};

const ENGINE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/engine.py");
const RUN: &str = "engine/docker run -i --init image halfclose specimen legacy-only";

/// The daemon, whose clients are in the desk's folder `engine`. It ends with its stdin.
pub struct Engine(Child);

impl Engine {
    pub fn start(desk: &Desk) -> Self {
        let mut command = desk.command(&format!("exec python3 '{ENGINE}' engine"));
        let mut daemon = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        daemon.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        Self(daemon)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

pub fn containers(desk: &Desk) -> usize {
    stdout(&desk.sh("engine/docker ps --all --quiet").success()).lines().count()
}

#[test]
fn a_container_that_outlives_its_client_leaks_and_only_the_checks_own_are_removed() {
    let desk = Desk::new();
    let _engine = Engine::start(&desk);
    desk.sh("engine/docker run --name users-own image true").success();
    let check =
        |defects| desk.sh(&format!("halfclose check --in-place --cold --json r.json --host zed -- {RUN} {defects}"));
    check("").success();
    assert_eq!(desk.server_in("r.json")["hosts"][0]["outcome"], "killed-outright");
    check("ignores-eof no-watchdog").stdout(contains("its container kept running"));
    assert_eq!(desk.server_in("r.json")["hosts"][0]["outcome"], "leaked");
    let dies_alone = RUN.replace("--init", "--init --sig-proxy=false");
    desk.sh(&format!("halfclose check --in-place --cold --only sigterm -- {dies_alone} ignores-eof no-watchdog"))
        .code(1)
        .stdout(contains("later its container still ran"));
    desk.sh("halfclose check --in-place --cold -- engine/docker run -i --name users-own image halfclose specimen")
        .code(3);
    assert_eq!(containers(&desk), 1);
}

#[test]
fn the_container_is_removed_when_halfclose_or_the_trials_worker_is_killed() {
    let desk = Desk::new();
    let _engine = Engine::start(&desk);
    // The client's parent is the worker.
    desk.write("bin/docker", "#!/bin/sh\n[ $1 != run ] || echo $PPID > worker\nexec engine/docker \"$@\"\n");
    for victim in ["$!", "$(cat worker)"] {
        desk.sh(&format!(
            r#"chmod +x bin/docker; rm -f started
            halfclose check --in-place --cold -- bin/docker run -i image sh -c 'touch started; exec sleep 600' &
            await() {{ for _ in $(seq 1200); do eval "$1" && return; sleep 0.1; done; exit 1; }}
            await 'test -e started'
            kill -KILL {victim}
            await 'test -z "$(engine/docker ps --all --quiet)"'
            kill $!; wait"#
        ))
        .success();
        assert_eq!(containers(&desk), 0);
    }
}
