//! The statuses that `git bisect run` reads.

use crate::Desk;
use predicates::str::contains;

/// Saves the finding of the `fails-on-eof` specimen as `sought.toml`.
fn desk_with_a_finding() -> Desk {
    let desk = Desk::new();
    desk.sh("halfclose check --only eof-idle --json r.json -- halfclose specimen fails-on-eof").code(1);
    let saved = desk.path(desk.server_in("r.json")["findings"][0]["replay"].as_str().unwrap());
    std::fs::copy(saved, desk.path("sought.toml")).unwrap();
    desk
}

#[test]
fn our_own_errors_end_the_search() {
    for arguments in ["check --bisect --frobnicate", "check --bisect --only nothing", "replay missing.toml --bisect"] {
        Desk::new().sh(&format!("halfclose {arguments} -- true")).code(128);
    }
    Desk::new().sh("halfclose check --frobnicate -- true --bisect").code(2);
}

#[test]
fn a_replay_blames_only_the_recorded_finding() {
    let desk = desk_with_a_finding();
    // The last one crashes, which leaves no exit status to judge.
    for (specimen, status) in [("fails-on-eof", 1), ("correct", 0), ("banner", 0), ("aborts-on-eof", 125)] {
        desk.sh(&format!("halfclose replay sought.toml --bisect -- halfclose specimen {specimen}")).code(status);
    }
}

#[test]
fn git_finds_the_guilty_commit_and_skips_one_that_cannot_start() {
    let desk = desk_with_a_finding();
    desk.write(".gitconfig", "[user]\nname = test\nemail = test@example.invalid\n");
    desk.sh("git init -q").success();
    let (good, bad) = ("exec halfclose specimen correct", "exec halfclose specimen fails-on-eof");
    let broken = "touch tried-the-broken-one; exit 1";
    for (number, server) in [good, good, good, good, broken, good, bad, bad, bad].into_iter().enumerate() {
        desk.write("server.sh", format!("# {number}\n{server}\n"));
        desk.sh(&format!("git add server.sh && git commit -qm 'commit {number}'")).success();
    }
    for command in ["check --only eof-idle", "replay sought.toml"] {
        desk.sh(&format!(
            "git bisect start HEAD HEAD~8 && git bisect run halfclose {command} --bisect -- sh server.sh"
        ))
        .success();
        desk.sh("git log -1 --format=%s refs/bisect/bad").stdout(contains("commit 6"));
        desk.sh("rm tried-the-broken-one && git bisect reset").success();
    }
}
