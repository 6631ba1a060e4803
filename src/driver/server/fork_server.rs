//! The job that makes warm starts possible: it learns a server's imports in one cold run, then keeps a fork server alive.

use super::folders::Folders;
use crate::driver::lifeline::Lifeline;
use crate::driver::process_tree::ProcessTree;
use crate::driver::progress::Progress;
use crate::driver::spec::{HOST_PID, Launch, Spec};
use crate::driver::task::{Task, TaskKind};
use crate::model::{Abandoned, Endpoint, History, SCRATCH, Stdio};
use crate::runtime::warm::{Hook, Invocation};
use crate::sys::files;
use crate::sys::forks::{Address, Fork, Forks};
use crate::sys::private_copy::CopyId;
use crate::sys::streams::{ReadEnd, Reader, WriteEnd, Writer};
use serde::{Deserialize, Serialize};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tempfile::TempDir;

const READY_POLL: Duration = Duration::from_millis(10);
/// The interpreter and the loader read variables with such names before any fork.
const READ_AT_THE_START: [&str; 5] = ["PYTHON", "LD_", "LC_", "LANG", "TZ"];

#[derive(Clone, Serialize, Deserialize)]
pub struct ForkServerSpec {
    /// The cold run whose imports are recorded.
    pub learning: Spec,
    own_package: String,
    /// Whether each fork finalises the preloaded objects at its exit, as a cold start would. It costs time, and is
    /// needed where what one trial fails to clean up stands in the way of the next.
    finalises_all: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ForkServer {
    /// The cold run, if it came to that.
    pub learning: Option<History>,
    /// Where the fork server takes orders, if there is one.
    pub address: Option<Address>,
    /// What stands in the way, unless there is just nothing to preload.
    pub obstacle: Option<String>,
}

impl ForkServerSpec {
    /// Fails with what rules out a fork server for this command.
    pub fn new(learning: Spec, finalises_all: bool) -> Result<Self, String> {
        let launch = &learning.launch;
        if !Fork::are_possible() {
            return Err("this system cannot fork a server".into());
        }
        let mut varying = launch.env.iter().filter(|(_, value)| varies(value)).map(|(name, _)| name);
        if let Some(name) = varying.find(|name| READ_AT_THE_START.iter().any(|start| name.starts_with(start))) {
            return Err(format!("${name} differs between trials"));
        }
        let folder = launch.cwd.clone().unwrap_or_default();
        let invocation = Invocation::of(&launch.command, &launch.variable("PATH").unwrap_or_default(), &folder);
        let invocation = invocation.ok_or("the command is a wrapper, and not the interpreter itself")?;
        Ok(Self { learning, own_package: invocation.own_package.unwrap_or_default(), finalises_all })
    }

    /// Returns the hook, and the spec that loads it.
    fn install(&self, folder: &Path, folders: &Folders) -> io::Result<(Hook, Spec)> {
        let (unfilled, mut spec) = (&self.learning.launch, folders.fill_in(&self.learning)?);
        let variables = unfilled.env.iter().filter(|(_, value)| varies(value)).map(|(name, _)| name);
        // This worker is the parent in the run that learns.
        let filled = unfilled.command.iter().zip(&spec.launch.command).filter(|(word, _)| varies(word));
        let arguments = filled.map(|(_, word)| word.replace(HOST_PID, &std::process::id().to_string()));
        let varying: Vec<String> = variables.cloned().chain(arguments).collect();
        let folder = std::path::absolute(folder.join("hook"))?;
        Fork::create_private_folder(&folder)?;
        let varying = Vec::from_iter(varying.iter().map(String::as_str));
        let hook = Hook::install(&folder, &self.own_package, folders.scratch.as_deref(), &varying)?;
        if self.finalises_all {
            hook.finalise_all()?;
        }
        let others = spec.launch.variable(Hook::VARIABLE).filter(|others| !others.is_empty());
        let path = others.into_iter().fold(folder.to_string_lossy().into_owned(), |path, others| path + ":" + &others);
        spec.launch.env.push((Hook::VARIABLE.into(), path));
        Ok((hook, spec))
    }
}

fn varies(text: &str) -> bool {
    text.contains(SCRATCH) || text.contains(HOST_PID)
}

impl Task for ForkServerSpec {
    type History = ForkServer;

    const KIND: TaskKind = TaskKind::ForkServer;

    fn abandoned(why: Abandoned) -> ForkServer {
        ForkServer { obstacle: Some(why.to_string()), ..ForkServer::default() }
    }

    fn create_folder(&self) -> io::Result<Option<TempDir>> {
        TempDir::with_prefix(files::TEMPORARY_PREFIX).map(Some)
    }

    fn copy(&self) -> Option<CopyId> {
        self.learning.copy
    }

    fn run(&self, tree: &mut ProcessTree, folder: Option<&Path>) -> io::Result<ForkServer> {
        let folders = Folders::create(&self.learning, folder)?;
        let (hook, spec) = self.install(folder.ok_or(io::ErrorKind::NotFound)?, &folders)?;
        let history = super::trial::live(&spec, tree, &folders)?;
        let chosen = match history.served() {
            true => hook.choose_modules()?,
            false => Err(Some("the server did not answer while its imports were recorded".into())),
        };
        let learning = Some(history);
        if let Err(obstacle) = chosen {
            return Ok(ForkServer { learning, address: None, obstacle });
        }
        tree.begin_again();
        let address = |socket| Some(Address { socket, copy: self.learning.copy });
        let ready = |socket| ForkServer { learning: learning.clone(), address: address(socket), obstacle: None };
        let ended = keep(&spec.launch, spec.startup_timeout, tree, &hook, ready);
        tree.sweep(&[])?;
        let obstacle = spec.redactor.redact(&ended.unwrap_or_else(|why| why.to_string()));
        Ok(ForkServer { learning, address: None, obstacle: Some(obstacle) })
    }
}

/// Starts the fork server, and keeps it until the checker leaves. Returns early only with what has gone wrong.
fn keep(
    launch: &Launch,
    timeout: Duration,
    tree: &mut ProcessTree,
    hook: &Hook,
    ready: impl FnOnce(PathBuf) -> ForkServer,
) -> Progress<String> {
    let (_writer, stdin) = Writer::open(Stdio::Pipe, Endpoint::Host)?;
    let output = || Reader::open(Stdio::Pipe, Endpoint::Host, false);
    let ((out_reader, stdout), (err_reader, stderr)) = (output()?, output()?);
    tree.start(launch, [stdin, stdout, stderr], false)?;
    let (mut lifeline, began) = (Lifeline::default(), Instant::now());
    let address = loop {
        match hook.address() {
            Some(address) => break address,
            None if tree.reap().is_some() => return Ok(hook.refusal().unwrap_or("the fork server exited".into())),
            None if began.elapsed() > timeout => return Ok("the imports did not finish".into()),
            None => lifeline.wait(tree, &[], READY_POLL)?,
        }
    };
    tree.look();
    if out_reader.unread_bytes() + err_reader.unread_bytes() > 0 {
        return Ok("an import writes to stdout or stderr".into());
    } else if tree.members.len() > 1 {
        return Ok("an import starts a process".into());
    }
    lifeline.report_and_stay(ready(address));
    loop {
        lifeline.wait(tree, &[], Duration::from_secs(60))?;
        tree.reap();
    }
}
