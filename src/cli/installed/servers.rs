//! The servers of all hosts on this machine, each once however many files name it.

use crate::campaign::Configured;
use crate::cli::exit::Failure;
use crate::cli::flags::Flags;
use crate::cli::targets::{self, Target};
use crate::config::{self, Environment, Hold, HostSpec, Installed, Options, State, Written};
use crate::model::{Allowed, Impact, Protocol, Selection, SkippedCase};
use crate::rules;
use crate::wire::redact::Redactor;
use std::path::PathBuf;
use std::sync::Arc;

/// One entry of a host's file.
pub struct Registration {
    pub host: &'static HostSpec,
    pub file: PathBuf,
    pub name: String,
    pub written: Option<Written>,
}

pub struct InstalledServer {
    pub target: Target,
    pub entries: Vec<Registration>,
}

#[derive(Default)]
pub struct Found {
    pub servers: Vec<InstalledServer>,
    /// Those that are remote, switched off or held back by their host.
    pub skipped: Vec<SkippedCase>,
    /// Each file or entry that could not be read.
    pub unread: Vec<String>,
    pub inputs: Vec<PathBuf>,
}

pub fn find(flags: &Flags) -> Result<Found, Failure> {
    let given = flags.options()?;
    let environment = Environment::of_this_process(&given.env);
    let (mut installed, errors) = config::installed(&environment);
    if let Some(name) = flags.server.iter().find(|name| installed.iter().all(|it| it.listed.name != **name)) {
        return Err(Failure::usage(format!("no host on this machine has a server `{name}`")));
    }
    let secrets = installed.iter().flat_map(|it| match &it.listed.state {
        State::Ready(options) => &options.secrets[..],
        _ => &[],
    });
    let all_secrets = Arc::new(Redactor::default().with(secrets));
    installed.retain(|it| flags.server.is_empty() || flags.server.contains(&it.listed.name));
    let (unread, inputs) = (errors.iter().map(ToString::to_string).collect(), environment.files_read.take());
    let (mut found, mut folders) = (Found { unread, inputs, ..Found::default() }, Vec::new());
    for Installed { host, file, listed, hold, written, .. } in installed {
        let entry = Registration { host, file: file.clone(), name: listed.name.clone(), written };
        let hold = hold.filter(|hold| *hold != Hold::ApprovalUnknown || flags.server.is_empty());
        let state = match (listed.state, hold) {
            (State::Ready(_) | State::Broken(_), Some(hold)) => State::Skipped(hold.reason()),
            (state, _) => state,
        };
        match state {
            State::Broken(error) => found.unread.push(error.to_string()),
            State::Skipped(why) => {
                found.skipped.push(SkippedCase::new(format!("{} in {}", entry.name, host.name), why))
            }
            State::Ready(options) => {
                let secrets = options.secrets.clone();
                let mut target = for_leaks(flags, given.clone().over(*options))?;
                match found.servers.iter_mut().find(|known| known.target.server.launch() == target.server.launch()) {
                    Some(known) => known.entries.push(entry),
                    None => {
                        let (name, folder) = (listed.name, targets::own_folder(&entry.name, &mut folders));
                        let (all_secrets, flags) = (all_secrets.clone(), Box::new(targets::server(given.clone())?));
                        target.server.configured = Some(Configured { file, name, folder, secrets, all_secrets, flags });
                        found.servers.push(InstalledServer { target, entries: vec![entry] });
                    }
                }
            }
        }
    }
    Ok(found)
}

fn for_leaks(flags: &Flags, options: Options) -> Result<Target, Failure> {
    let mut target = targets::target(flags, options, 0)?;
    let other_rules = rules::for_protocol(Protocol::Mcp).into_iter().filter(|rule| rule.impact != Impact::Leak);
    target.settings.allow.extend(other_rules.map(|rule| Allowed::Rule(rule.id)));
    target.selection.push(Selection::Installed);
    Ok(target)
}
