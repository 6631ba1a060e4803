//! The container behind a server whose command is `docker run` or `podman run`.
//!
//! That command is only a client. The server runs below the engine, where no signal to the client's tree reaches it,
//! and it can outlive the client. So we ask the engine, through its own command line, and act on a container by its id.
//!
//! To learn the id, [`Container::mark`] adds a label that no other container has:
//!
//! ```text
//! docker run --label=halfclose.3f9c… -i --rm IMAGE
//! docker ps --quiet --no-trunc --filter label=halfclose.3f9c…
//! ```
//!
//! `--cidfile` would tell it too, but a file is lost with a private copy, is missing if the client is killed at the
//! wrong moment, and would take the place of the user's own.

mod command;
#[cfg(test)]
mod tests;

pub use command::has_a_mount;

use command::Run;
use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// How each word that [`Container::mark`] adds to a command begins.
pub const MARK: &str = "--label=halfclose.";
/// An engine that has hung must not hang its caller.
const ENGINE_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_REMOVAL: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(5);

/// A way to find one container, which may not have been created yet, or may be gone.
///
/// Every method runs the engine's client and waits for it. None starts a thread.
#[derive(Clone, Debug, PartialEq)]
pub struct Container {
    /// The words before `run`, which choose the engine.
    engine: Vec<String>,
    /// What `ps --filter` finds it by.
    filter: String,
    /// All of the client's variables, where they are not our own.
    env: Option<Vec<(String, String)>>,
    cwd: Option<PathBuf>,
}

impl Container {
    /// Adds a new label to a command that runs a container. Any other command is left as it is.
    pub fn mark<Word: AsRef<OsStr> + From<String>>(command: &mut Vec<Word>) -> Option<Self> {
        let words = Vec::from_iter(command.iter().map(|word| word.as_ref().to_string_lossy().into_owned()));
        let run = Run::of(&words)?;
        // The standard library seeds these from the system's randomness.
        let [high, low] = [0, 1].map(|half| RandomState::new().hash_one((half, std::process::id(), Instant::now())));
        let label = format!("{MARK}{high:016x}{low:016x}");
        command.insert(run.options_start, label.clone().into());
        Some(Self::found_by(&run, label.trim_start_matches('-').into()))
    }

    /// The container of a command that has been through [`Self::mark`].
    pub fn of_marked(command: &[String]) -> Option<Self> {
        let run = Run::of(command)?;
        let label = run.values("--label").find(|label| label.starts_with("halfclose."))?;
        Some(Self::found_by(&run, format!("label={label}")))
    }

    /// The container of a client that is running now, if its command line has our label or a `--name`.
    pub fn of_client(command: &[String]) -> Option<Self> {
        let run = Run::of(command)?;
        // The filter is a regular expression. Of the characters that a name may have, only the dot is special.
        let by_name = |name: &str| Self::found_by(&run, format!("name=^{}$", name.replace('.', r"\.")));
        Self::of_marked(command).or_else(|| run.values("--name").last().map(by_name))
    }

    /// Whether the command starts a container.
    pub fn is_run_by(command: &[String]) -> bool {
        Run::of(command).is_some()
    }

    fn found_by(run: &Run, filter: String) -> Self {
        Self { engine: run.engine.to_vec(), filter, env: None, cwd: None }
    }

    /// With the client's own variables and folder, since such as `DOCKER_HOST` choose the engine.
    pub fn reached_with(self, env: &[(String, String)], cwd: Option<PathBuf>) -> Self {
        Self { env: Some(env.into()), cwd, ..self }
    }

    /// The one that runs now, by its id, since a name passes on to the next container.
    pub fn pinned(self) -> io::Result<Option<Self>> {
        Ok(self.running()?.map(|id| Self { filter: format!("id={id}"), ..self }))
    }

    /// Its id, while it runs.
    pub fn running(&self) -> io::Result<Option<String>> {
        self.id(&[])
    }

    /// Sends its stop signal, and SIGKILL after `grace`. Returns its id if it was running and now is not.
    pub fn stop(&self, grace: Duration) -> io::Result<Option<String>> {
        let Some(id) = self.running()? else { return Ok(None) };
        // Docker renamed the long form of `-t`, and Podman did not.
        let stopped = self.ask(&["stop", "-t", &grace.as_secs_f64().ceil().to_string(), &id], grace);
        match self.running()? {
            None => Ok(Some(id)),
            Some(_) => stopped.and(Err(io::Error::other("the container still runs after `stop`"))),
        }
    }

    /// Removes it with its unnamed volumes, as `--rm` does, and kills it first if it runs.
    pub fn remove(&self) -> io::Result<()> {
        let Some(id) = self.id(&["--all"])? else { return Ok(()) };
        let removed = self.ask(&["rm", "--force", "--volumes", &id], Duration::ZERO);
        // The engine refuses while it is removing the container itself, which takes a moment.
        let began = Instant::now();
        while removed.is_err() && self.id(&["--all"])?.is_some() {
            if began.elapsed() > LONGEST_REMOVAL {
                return removed.map(drop);
            }
            std::thread::sleep(LONGEST_REMOVAL / 50);
        }
        Ok(())
    }

    fn id(&self, flags: &[&str]) -> io::Result<Option<String>> {
        let listed =
            self.ask(&[&["ps", "--quiet", "--no-trunc", "--filter", &self.filter], flags].concat(), Duration::ZERO)?;
        match listed.split_whitespace().collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [id] if id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) => Ok(Some(id.into())),
            _ => Err(io::Error::other("the engine's `ps` did not print one container's id")),
        }
    }

    /// What the engine prints. `takes` is how long the command itself may rightly wait.
    fn ask(&self, arguments: &[&str], takes: Duration) -> io::Result<String> {
        // A pipe could be held open by something that the client leaves running, such as a shared ssh connection.
        let mut output = tempfile::tempfile()?;
        let mut command = Command::new(&self.engine[0]);
        command.args(&self.engine[1..]).args(arguments);
        if let Some(env) = &self.env {
            command.env_clear().envs(env.iter().cloned());
        }
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(Stdio::null());
        if let Some(cwd) = self.cwd.as_ref().filter(|cwd| cwd.is_dir()) {
            command.current_dir(cwd);
        }
        let (mut client, started) = (command.spawn()?, Instant::now());
        let failure = |what: &str| io::Error::other(format!("the engine's `{}` {what}", arguments[0]));
        let status = loop {
            match client.try_wait()? {
                Some(status) => break status,
                None if started.elapsed() < takes.saturating_add(ENGINE_TIMEOUT) => std::thread::sleep(POLL),
                None => return client.kill().and_then(|()| client.wait()).and(Err(failure("did not answer"))),
            }
        };
        if !status.success() {
            return Err(failure(&format!("failed ({status})")));
        }
        let mut text = String::new();
        output.rewind().and_then(|()| output.read_to_string(&mut text)).map(|_| text)
    }
}
