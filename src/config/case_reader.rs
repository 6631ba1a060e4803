//! Reads case and replay files. `docs/cases.md` describes the format.

use super::{CASE_VERSION, FileError, limits, read_text, values, version_problem};
use crate::generate::{Illegal, check_legal};
use crate::model::{
    Call, Capabilities, Case, Endpoint, FindingId, HitRate, PidNamespace, Protocol, Recorded, Scenario, Stdio, Step,
    Write,
};
use clap::ValueEnum;
use serde::Deserialize;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{fs, io};
use toml::Spanned;
use toml::de::{DeTable, Deserializer};

const MAX_STEPS: usize = 10_000;

#[derive(Deserialize)]
#[serde(untagged, expecting = "`host` takes a name or a list of names")]
enum HostNames {
    One(String),
    Several(Vec<String>),
}

impl HostNames {
    fn as_slice(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Several(names) => names,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CaseFile {
    #[serde(rename = "version")]
    _version: i64,
    #[serde(default)]
    about: String,
    protocols: Option<Spanned<Vec<Protocol>>>,
    host: Option<HostNames>,
    #[serde(rename = "gives-up-after")]
    gives_up_after: Option<Spanned<String>>,
    #[serde(default, rename = "one-era")]
    one_era: bool,
    #[serde(default, rename = "with-calls")]
    with_calls: bool,
    #[serde(default, rename = "with-store")]
    with_store: bool,
    #[serde(default, rename = "earlier-life")]
    earlier_life: bool,
    writing: Option<Write>,
    helper: Option<std::num::NonZeroU16>,
    #[serde(default, rename = "hidden-host")]
    hidden_host: bool,
    #[serde(rename = "pid-namespace")]
    pid_namespace: Option<PidNamespace>,
    #[serde(default)]
    stdio: Stdio,
    #[serde(default)]
    stdin: Endpoint,
    stdout: Option<Spanned<Endpoint>>,
    #[serde(default)]
    capabilities: Capabilities,
    /// Turned into steps one by one, or an error would carry the line of the whole list.
    steps: Vec<Spanned<toml::Table>>,
    #[serde(default)]
    calls: Vec<CallEntry>,
    replay: Option<Spanned<ReplayTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `method` and `params`")]
struct CallEntry {
    method: String,
    /// JSON text, since TOML has no null.
    params: Option<Spanned<String>>,
    #[serde(default)]
    notification: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a `[replay]` table")]
struct ReplayTable {
    finding: FindingId,
    signature: String,
    revision: String,
    grace: Spanned<String>,
    hits: u32,
    tries: u32,
}

pub fn load_case(path: &Path) -> Result<Case, FileError> {
    parse_case(path, &read_text(path)?)
}

/// Every `*.toml` directly in the folder, by name.
pub fn load_cases(folder: &Path) -> Result<Vec<Case>, FileError> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>())
        .map_err(|cause| FileError::whole(folder, format_args!("cannot read this folder of cases: {cause}")))?;
    paths.retain(|path| is_case_file(path));
    paths.sort_by(|one, other| (one.file_stem(), one).cmp(&(other.file_stem(), other)));
    if paths.is_empty() {
        return Err(FileError::whole(folder, "this folder holds no *.toml case file"));
    }
    paths.iter().map(|path| load_case(path)).collect()
}

/// Editors and archivers leave hidden files with the same extension.
fn is_case_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
        && path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
}

/// `path` only names the case and its errors.
pub fn parse_case(path: &Path, text: &str) -> Result<Case, FileError> {
    let source = Source { path, text };
    limits::check_toml(path, text)?;
    let table = DeTable::parse(text).map_err(|error| source.toml_error(&error))?;
    source.check_version(table.get_ref())?;
    source.check_length(table.get_ref())?;
    source.case(CaseFile::deserialize(Deserializer::from(table)).map_err(|error| source.toml_error(&error))?)
}

struct Source<'a> {
    path: &'a Path,
    text: &'a str,
}

impl Source<'_> {
    fn error<T>(&self, place: &Spanned<T>, cause: impl Display) -> FileError {
        FileError::at(self.path, self.text, place.span().start, cause)
    }

    fn toml_error(&self, error: &toml::de::Error) -> FileError {
        FileError::at(self.path, self.text, error.span().map_or(0, |span| span.start), error.message().trim_end())
    }

    /// Comes before all else, since a newer format may have keys that this one does not know.
    fn check_version(&self, table: &DeTable) -> Result<(), FileError> {
        let Some(version) = table.get("version") else {
            let cause = format!("a case file must start with `version = {CASE_VERSION}`");
            return Err(FileError::at(self.path, self.text, 0, cause));
        };
        let number = version.get_ref().as_integer().and_then(|int| i64::from_str_radix(int.as_str(), int.radix()).ok());
        version_problem("version", number, CASE_VERSION).map_or(Ok(()), |cause| Err(self.error(version, cause)))
    }

    fn check_length(&self, table: &DeTable) -> Result<(), FileError> {
        match table.get("steps").and_then(|steps| steps.get_ref().as_array()?.get(MAX_STEPS)) {
            Some(step) => Err(self.error(step, "there are more steps than the limit of 10,000")),
            None => Ok(()),
        }
    }

    fn check_sizes(&self, file: &CaseFile) -> Result<(), FileError> {
        let size = |call: &CallEntry| call.method.len() + call.params.as_ref().map_or(0, |json| json.get_ref().len());
        let sizes = [("about", file.about.len()), ("calls", file.calls.iter().map(size).sum())];
        let problem = sizes.into_iter().find_map(|(key, bytes)| limits::size_problem(key, bytes));
        problem.map_or(Ok(()), |cause| Err(FileError::whole(self.path, cause)))
    }

    fn case(&self, file: CaseFile) -> Result<Case, FileError> {
        self.check_sizes(&file)?;
        let scenario = Scenario {
            about: file.about.clone(),
            stdio: file.stdio,
            stdin: file.stdin,
            stdout: file.stdout.as_ref().map_or(Endpoint::Host, |stdout| *stdout.get_ref()),
            capabilities: file.capabilities,
            hidden_host: file.hidden_host,
            pid_namespace: file.pid_namespace,
            earlier_life: file.earlier_life,
            writing: file.writing,
            helper: file.helper.map(u16::from),
            steps: file.steps.iter().map(|step| self.step(step)).collect::<Result<_, _>>()?,
        };
        let calls = file.calls.iter().map(|call| self.call(call)).collect::<Result<Vec<_>, _>>()?;
        let protocols = self.protocols(&file, &scenario)?;
        limits::traffic_problem(&scenario, &calls).map_or(Ok(()), |cause| Err(FileError::whole(self.path, cause)))?;
        let time = |text: &Spanned<String>| values::duration(text.get_ref()).map_err(|cause| self.error(text, cause));
        let mut hosts = file.host.iter().flat_map(HostNames::as_slice).cloned();
        Ok(Case {
            name: self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            protocols,
            host: hosts.next(),
            other_hosts: hosts.collect(),
            gives_up_after: file.gives_up_after.as_ref().map(time).transpose()?,
            one_era: file.one_era,
            with_calls: file.with_calls,
            with_store: file.with_store,
            scenario,
            calls,
            replay: file.replay.as_ref().map(|replay| self.recorded(replay)).transpose()?,
        })
    }

    fn step(&self, table: &Spanned<toml::Table>) -> Result<Step, FileError> {
        table.get_ref().clone().try_into().map_err(|error: toml::de::Error| self.error(table, error.message()))
    }

    /// Those that the file names, or else those in which it is legal.
    fn protocols(&self, file: &CaseFile, scenario: &Scenario) -> Result<Vec<Protocol>, FileError> {
        let objection = |protocol: &Protocol| check_legal(scenario, *protocol).err();
        if let Some(named) = &file.protocols {
            return match named.get_ref().iter().find_map(objection) {
                Some(illegal) => Err(self.illegal(file, illegal)),
                None if named.get_ref().is_empty() => Err(self.error(named, "`protocols` is empty; leave it out")),
                None => Ok(named.get_ref().clone()),
            };
        }
        let all = Protocol::value_variants();
        let legal: Vec<Protocol> = all.iter().filter(|protocol| objection(protocol).is_none()).copied().collect();
        // The protocol that gets furthest is the one that the author had in mind.
        match all.iter().filter_map(objection).max_by_key(|illegal| illegal.step) {
            None => Ok(Vec::new()),
            Some(illegal) if legal.is_empty() => Err(self.illegal(file, illegal)),
            Some(_) => Ok(legal),
        }
    }

    fn illegal(&self, file: &CaseFile, Illegal { step, cause }: Illegal) -> FileError {
        match step {
            Some(index) => self.error(&file.steps[index], format_args!("step {}: {cause}", index + 1)),
            None => FileError::at(self.path, self.text, file.stdout.as_ref().map_or(0, |key| key.span().start), cause),
        }
    }

    fn call(&self, call: &CallEntry) -> Result<Call, FileError> {
        let params = call.params.as_ref().map(|params| {
            serde_json::from_str(params.get_ref())
                .map_err(|cause| self.error(params, format_args!("`params` is not JSON: {cause}")))
        });
        Ok(Call { method: call.method.clone(), params: params.transpose()?, is_notification: call.notification })
    }

    fn recorded(&self, place: &Spanned<ReplayTable>) -> Result<Recorded, FileError> {
        let table = place.get_ref();
        let grace = values::duration(table.grace.get_ref().trim())
            .map_err(|cause| self.error(&table.grace, format_args!("`grace` must be a time: {cause}")))?;
        if table.hits > table.tries {
            return Err(self.error(place, "`hits` cannot be more than `tries`"));
        }
        Ok(Recorded {
            finding: table.finding.clone(),
            signature: table.signature.clone(),
            revision: table.revision.clone(),
            grace,
            rate: HitRate { hits: table.hits as usize, tries: table.tries as usize },
        })
    }
}
