//! Decides whether trials may start a server without its launcher.
//!
//! `npx`, `uvx` and `uv run` find a program, set some variables and start it. Any other wrapper may confine the server or
//! change how it ends, also one that has replaced itself with the server and so left no process to be seen.

use crate::driver::{HOST_PID, Launch};
use crate::model::Process;
use crate::running::is_what_a_package_runner_names;

/// Whether `given` does nothing but start `speaker`. `chain` has the processes from the one down to the other.
pub fn only_starts(given: &Launch, chain: &[Process], speaker: &Launch) -> bool {
    let is_the_launchers = |(place, process): (usize, &Process)| match process.name.as_str() {
        "npm" | "uv" | "uvx" => true,
        // npm hands the command to a shell.
        "sh" | "bash" => place > 0 && process.command.contains(" -c "),
        _ => false,
    };
    // The control run's pid cannot be told from other numbers, so it could not be replaced.
    let has_a_pid =
        given.command.iter().chain(given.env.iter().map(|(_, value)| value)).any(|it| it.contains(HOST_PID));
    let folder = speaker.cwd.clone().unwrap_or_default();
    chain.split_last().is_some_and(|(_, above)| above.iter().enumerate().all(is_the_launchers))
        && !has_a_pid
        && is_what_a_package_runner_names(&given.command, &speaker.command, &folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `chain` has the commands of the processes, joined by ` > `.
    fn is_skipped(given: &str, chain: &str) -> bool {
        let launch =
            |command: &str| Launch { command: command.split(' ').map(String::from).collect(), ..Launch::default() };
        let process = |it: &str| Process { pid: 1, name: launch(it).command.remove(0), command: it.into() };
        let chain = Vec::from_iter(chain.split(" > ").map(process));
        only_starts(&launch(given), &chain, &launch(&chain[chain.len() - 1].command))
    }

    #[test]
    fn npx_uvx_and_uv_run_are_skipped() {
        assert!(is_skipped("npx -y notes@1 --db x", "npm exec > sh -c notes > node /a/.bin/notes --db x"));
        assert!(is_skipped("/bin/uvx --from a[all] notes", "uv tool uvx > /v/bin/python /v/bin/notes"));
        assert!(is_skipped("uv --directory x run server.py", "uv run > /v/bin/python3 server.py"));
        assert!(is_skipped("uv run python -u server.py", "/v/bin/python3 -u server.py"));
        assert!(is_skipped("uv run -m notes", "uv run > python -m notes"));
    }

    #[test]
    fn no_other_wrapper_is_skipped_whether_or_not_it_leaves_a_process() {
        for (given, chain) in [
            ("halfclose guard -- uv run server.py", "uv run > python server.py"),
            ("uv run halfclose guard -- python server.py", "uv run > python server.py"),
            ("uv run unshare -n python server.py", "uv run > python server.py"),
            ("uv run ./sandbox.sh", "uv run > python server.py"),
            ("uv run python server.py", "uv run > bwrap python server.py > python server.py"),
            ("uv run python server.py", "sh /home/bin/uv run > uv run > python server.py"),
            ("poetry run python server.py", "python server.py"),
            ("uv run server.py {host_pid}", "uv run > python server.py {host_pid}"),
        ] {
            assert!(!is_skipped(given, chain), "{given}");
        }
    }
}
