//! `docker run` behind the guard, with a stand-in for the engine.

use super::*;

struct Engine(Child);

impl Engine {
    /// Its client is `./docker`. The containers work in another folder, so they do not count as the desk's processes.
    fn start(desk: &Desk) -> Self {
        let stand_in = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/engine.py");
        let mut command = desk.command(&format!("mkdir inside; cd inside; exec python3 {stand_in} .."));
        let mut daemon = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        daemon.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        Self(daemon)
    }
}

impl Drop for Engine {
    /// It stops its containers and leaves at EOF.
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

/// How many containers run, and how many there are.
fn containers(desk: &Desk) -> [usize; 2] {
    ["", "--all"].map(|flag| crate::stdout(&desk.sh(&format!("./docker ps {flag}")).success()).lines().count())
}

fn guarded(grace: &str) -> String {
    format!("exec halfclose guard --grace {grace} ./docker run -i --init image sh ../server.sh")
}

#[test]
fn a_container_that_outlives_its_client_is_stopped_and_not_removed_and_no_other_is() {
    let desk = Desk::new();
    let _engine = Engine::start(&desk);
    server(&desk, "trap ': > saved; exit' TERM", HANG);
    let mut other = Session::start(&desk, "cd inside; exec ../docker run -i --init image sh ../server.sh");
    let mut session = Session::start(&desk, &guarded("100ms"));
    session.child.kill().unwrap();
    session.child.wait().unwrap();
    assert!(survivors(&desk).is_empty() && desk.path("inside/saved").exists());
    assert_eq!(containers(&desk), [1, 2]);
    assert!(desk.read(LOG).contains(r#""sent":"stop""#) && !desk.read(LOG).contains("SIG"));
    other.ask();
    other.child.kill().unwrap();
    other.child.wait().unwrap();
}

#[test]
fn a_container_that_ignores_eof_gets_one_sigterm_and_its_output_flows_while_it_stops() {
    let desk = Desk::new();
    let _engine = Engine::start(&desk);
    let cleanup = format!("echo SIGTERM >> signals; yes '{REPLY}' | head -n 10000; exit 9");
    server(&desk, &format!("cleanup() {{ {cleanup}; }}; trap cleanup TERM"), HANG);
    let mut session = Session::start(&desk, &guarded("4s"));
    drop(session.child.stdin.take());
    assert_eq!(session.stdout.by_ref().lines().count(), 10000);
    assert_eq!((session.finish().0.code(), desk.read("inside/signals").as_str()), (Some(9), "SIGTERM\n"));
    assert!(survivors(&desk).is_empty() && containers(&desk) == [0, 1]);
}

#[test]
fn a_container_that_leaves_by_itself_is_not_reported() {
    let desk = Desk::new();
    let _engine = Engine::start(&desk);
    server(&desk, "", "");
    let mut session = Session::start(&desk, &guarded("90s"));
    drop(session.child.stdin.take());
    assert!(session.finish().0.success() && survivors(&desk).is_empty() && !desk.path(LOG).exists());
}

#[test]
fn a_stop_that_fails_is_reported_as_one() {
    let desk = Desk::new();
    let _engine = Engine::start(&desk);
    server(&desk, "", HANG);
    let mut session = Session::start(&desk, &guarded("100ms"));
    fs::rename(desk.path("docker"), desk.path("moved")).unwrap();
    session.child.kill().unwrap();
    session.child.wait().unwrap();
    assert!(survivors(&desk).is_empty());
    fs::rename(desk.path("moved"), desk.path("docker")).unwrap();
    assert_eq!(containers(&desk), [1, 1]);
    assert!(desk.read(LOG).contains(r#""sent":"failed-stop""#) && !desk.read(LOG).contains("SIG"));
}
