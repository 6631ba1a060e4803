//! Decides which servers a run checks, and how: flags over a config over the defaults.

use super::exit::Failure;
use super::flags::{DEFAULT_GRACE, DEFAULT_STARTUP_TIMEOUT, Flags, folder_for_logs};
use crate::campaign::{self, Configured, Server, Settings};
use crate::config::{self, CONFIG_NAME, Environment, Listed, Options, State};
use crate::driver::HOST_PID;
use crate::model::{Call, Case, Document, Protocol, SCRATCH, Selection, SkippedCase, UNIQUE, shorten};
use crate::sys::files::resolved;
use crate::wire::redact::Redactor;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const NO_SERVER: &str = "there is no server to check, and no halfclose.toml in this folder.
The server's command goes after `--`, as in: halfclose check -- python server.py
Or name a host's config with --config FILE, or write one with: halfclose init -- python server.py";
/// Leaves room for a number within the length of a folder's name.
const LONGEST_FOLDER: usize = 70;
const LARGEST_DOCUMENT: usize = 1 << 20;

pub struct Target {
    pub server: Server,
    pub settings: Settings,
    /// The flags that leave out part of a full run.
    pub selection: Vec<Selection>,
}

impl Target {
    /// Puts the secrets back into a case's calls, and refuses a case that this server's calls make too large.
    pub fn fit(&mut self, case: &mut Case, source: impl Display) -> Result<(), Failure> {
        let refuse = |cause| Failure::usage(format!("{source}: {cause}"));
        if !case.calls.is_empty() {
            let secrets = config::fill_in_secrets(&mut case.calls, &self.server.redactor()).map_err(refuse)?;
            self.server.call_secrets.extend(secrets);
        }
        config::traffic_problem(&case.scenario, &self.server.calls).map_or(Ok(()), |cause| Err(refuse(cause)))
    }
}

#[derive(Default)]
pub struct Targets {
    pub chosen: Vec<Target>,
    pub skipped: Vec<SkippedCase>,
    /// Each file of expected failures that is in use, with the configured servers that use it, chosen or not.
    pub expected: BTreeMap<PathBuf, Vec<String>>,
    /// The files that the run reads, which no output may replace.
    pub inputs: Vec<PathBuf>,
}

impl Targets {
    pub fn of(flags: &Flags, seed: u64) -> Result<Self, Failure> {
        let given = flags.options()?;
        let mut targets = Self::default();
        if given.command.is_empty() {
            targets.add_configured(flags, &given, seed)?;
        } else {
            targets.chosen.push(target(flags, given.clone(), seed)?);
            targets.expected.extend(given.expected_failures.clone().map(|path| (path, Vec::new())));
        }
        targets.inputs.extend(given.expected_failures.iter().chain(targets.expected.keys()).cloned());
        for Target { server, .. } in &targets.chosen {
            targets.inputs.extend(files_named_in(&server.command, server.cwd.as_deref()));
            targets.inputs.extend(server.conversation.clone());
            targets.inputs.extend(server.documents.iter().map(|document| document.path.clone()));
        }
        let protocols: Vec<Protocol> = targets.chosen.iter().map(|target| target.server.protocol).collect();
        if let Some((bound, protocol)) = given.misfit(&protocols).zip(protocols.first()) {
            let (flag, needed) = (bound.flag, bound.protocol);
            let instead = if flag == "--call" { "; use --request 'METHOD={json}'" } else { "" };
            return Err(Failure::usage(format!("{flag} is for --protocol {needed}, not {protocol}{instead}")));
        }
        Ok(targets)
    }

    fn add_configured(&mut self, flags: &Flags, given: &Options, seed: u64) -> Result<(), Failure> {
        let file = match &flags.config {
            Some(file) => file,
            None if Path::new(CONFIG_NAME).symlink_metadata().is_ok() => Path::new(CONFIG_NAME),
            None => return Err(Failure::usage(NO_SERVER)),
        };
        let environment = Environment::of_this_process(&given.env);
        let listed = listed_in(file, &flags.server, &environment)?;
        self.inputs = environment.files_read.take();
        let secrets = listed.iter().flat_map(|server| match &server.state {
            State::Ready(options) => &options.secrets[..],
            _ => &[],
        });
        let all_secrets = Arc::new(Redactor::default().with(secrets));
        let (mut folders, mut in_use, mut unread) = (Vec::new(), Vec::new(), Vec::new());
        for Listed { name, state } in listed {
            let folder = own_folder(&name, &mut folders);
            let is_chosen = flags.server.is_empty() || flags.server.contains(&name);
            match state {
                State::Broken(error) if is_chosen => return Err(error.into()),
                State::Broken(_) => unread.push(name),
                State::Skipped(why) => self.skipped.extend(is_chosen.then(|| SkippedCase::new(name, why))),
                State::Ready(written) => {
                    let given = given.clone().fitted_to(given.protocol.or(written.protocol).unwrap_or_default());
                    let options = given.clone().over(*written);
                    if let Some(path) = &options.expected_failures {
                        // Two spellings of one file must not each take its entries for their own.
                        let is_same = |known: &&PathBuf| resolved(known) == resolved(path);
                        let path = self.expected.keys().find(is_same).unwrap_or(path).clone();
                        self.expected.entry(path.clone()).or_default().push(name.clone());
                        in_use.extend(is_chosen.then_some(path));
                    }
                    if is_chosen {
                        let (secrets, all_secrets) = (options.secrets.clone(), all_secrets.clone());
                        let mut target = target(flags, options, seed)?;
                        let (file, flags) = (file.into(), Box::new(server(given)?));
                        target.server.configured = Some(Configured { file, name, folder, secrets, all_secrets, flags });
                        self.chosen.push(target);
                    }
                }
            }
        }
        self.expected.retain(|path, _| in_use.contains(path));
        // An entry that could not be read may use any of the files.
        self.expected.values_mut().for_each(|users| users.extend(unread.iter().cloned()));
        Ok(())
    }
}

/// The servers of a config, which has to have each of the `chosen`.
pub fn listed_in(file: &Path, chosen: &[String], environment: &Environment) -> Result<Vec<Listed>, Failure> {
    let listed = config::parse_servers(file, &environment.read(file)?, environment)?;
    if let Some(name) = chosen.iter().find(|name| listed.iter().all(|server| server.name != **name)) {
        let names = shorten(&listed.iter().map(|server| &*server.name).collect::<Vec<_>>().join(", "), 400);
        return Err(Failure::usage(format!("{} has no server `{name}`; it has: {names}", file.display())));
    }
    Ok(listed)
}

/// The files that a command names, such as its script or `--settings=FILE`.
pub fn files_named_in(command: &[String], cwd: Option<&Path>) -> Vec<PathBuf> {
    let in_scripts = crate::wire::redact::words_of_scripts(command);
    let words = command
        .iter()
        .chain(&in_scripts)
        .flat_map(|word| [word.as_str(), word.split_once('=').map_or("", |(_, value)| value)]);
    words.map(|word| cwd.unwrap_or(Path::new("")).join(word)).filter(|path| path.is_file()).collect()
}

/// Names such as `a b` and `A-b` have one slug.
pub fn own_folder(name: &str, taken: &mut Vec<String>) -> String {
    let slug = campaign::slug(&shorten(&campaign::slug(name), LONGEST_FOLDER));
    let mut folder = slug.clone();
    let mut number = 1;
    while taken.contains(&folder) {
        number += 1;
        folder = format!("{slug}-{number}");
    }
    taken.push(folder.clone());
    folder
}

pub fn target(flags: &Flags, options: Options, seed: u64) -> Result<Target, Failure> {
    let protocol = options.protocol.unwrap_or_default();
    let options = options.fitted_to(protocol);
    let settings = Settings {
        grace: options.grace.unwrap_or(DEFAULT_GRACE),
        startup_timeout: options.startup_timeout.unwrap_or(DEFAULT_STARTUP_TIMEOUT),
        jobs: flags.jobs(),
        seed,
        fail_on: options.fail_on.unwrap_or_default(),
        allow: options.allow.clone(),
        out: Some(folder_for_logs(&flags.out)?),
    };
    let selection = options.mcp_version.iter().cloned().map(Selection::McpVersion).collect();
    let server =
        Server { measure_rates: flags.expected.update_expected_failures, is_cold: flags.cold, ..server(options)? };
    Ok(Target { server, settings, selection })
}

pub fn server(options: Options) -> Result<Server, Failure> {
    let cwd = options.cwd.iter().filter_map(|cwd| cwd.to_str());
    let texts = options.command.iter().chain(options.env.iter().map(|(_, value)| value)).map(String::as_str);
    config::check_placeholders(texts.chain(cwd), &[SCRATCH, HOST_PID]).map_err(Failure::usage)?;
    let (protocol, mut calls) = (options.protocol.unwrap_or_default(), [options.calls, options.requests].concat());
    let conversation = options.conversation.as_deref().map(config::load_conversation).transpose()?.unwrap_or_default();
    let conversation_calls = conversation.calls.len();
    calls.splice(..0, conversation.calls);
    let arguments = Vec::from_iter(
        calls.iter().skip(conversation_calls).filter_map(|call| Some(call.params.as_ref()?.to_string())),
    );
    config::check_placeholders(arguments.iter().map(String::as_str), &[UNIQUE]).map_err(Failure::usage)?;
    let read = options.read.map(|read| match protocol.facts().has_tools && !read.method.contains('/') {
        true => Call::tool(&read.method, read.params.unwrap_or_else(|| serde_json::json!({}))),
        false => read,
    });
    let mut server = Server {
        command: options.command,
        env: options.env,
        unset: options.unset,
        cwd: options.cwd,
        protocol,
        mcp_version: options.mcp_version,
        framing: options.framing.unwrap_or_default(),
        handshake: options.handshake,
        allow_process: options.allow_process,
        calls,
        read,
        conversation: options.conversation,
        conversation_calls,
        recorded: conversation.host,
        call_read_only: options.call_read_only.unwrap_or_default(),
        documents: options.open.into_iter().map(document).collect::<Result<_, _>>()?,
        verify: options.verify,
        in_place: options.in_place.unwrap_or_default(),
        // A CI machine holds nobody's data. A host's config names somebody's, wherever it is read.
        may_run_in_place: super::person::is_in_ci() && !options.is_a_hosts,
        idle: options.idle,
        startup_timeout: options.startup_timeout,
        ..Server::default()
    };
    fill_in_the_conversation(&mut server)?;
    Ok(server)
}

/// Puts back the secrets that a recording has hidden.
fn fill_in_the_conversation(server: &mut Server) -> Result<(), Failure> {
    let Some(file) = &server.conversation else { return Ok(()) };
    let known = server.redactor();
    let filled =
        config::fill_in_conversation(&mut server.calls[..server.conversation_calls], &mut server.recorded, &known);
    server.call_secrets = filled.map_err(|cause| Failure::usage(format!("{}: {cause}", file.display())))?;
    Ok(())
}

fn document(path: PathBuf) -> Result<Document, Failure> {
    let text = config::read_text(&path)?;
    match text.len() > LARGEST_DOCUMENT {
        true => Err(Failure::usage(format!("--open {}: the file is larger than the limit of 1 MiB", path.display()))),
        false => Ok(Document { path, text }),
    }
}
