//! Which npm package a file belongs to.

use crate::model::{Package, Software};
use crate::runtime::diagnosis::clue::{Dependency, Frame};
use crate::runtime::files;
use crate::sys::activity::Program;
use itertools::Itertools;
use serde_json::Value;
use std::path::{Path, PathBuf};

const SDKS: [&str; 5] = [
    "@modelcontextprotocol/sdk",
    "@modelcontextprotocol/server",
    "fastmcp",
    "@agentclientprotocol/sdk",
    "vscode-languageserver",
];
const OPTIONS_WITH_A_FILE: [&str; 6] =
    ["-r", "--require", "--import", "--loader", "--experimental-loader", "--env-file"];
const SOURCE_ENDINGS: [&str; 5] = [".js", ".mjs", ".cjs", ".ts", ".mts"];
/// How many of a server's own files are read in the search for its SDK.
const MOST_SOURCES: usize = 50;
const MODULES: &str = "/node_modules/";

/// Tells the server's own files from those of its dependencies. An installed server is in `node_modules` too.
pub struct Packages {
    own: Option<PathBuf>,
}

impl Packages {
    pub fn of_script(script: &Path) -> Self {
        let script = script.canonicalize().unwrap_or_else(|_| script.into());
        Self { own: installed(&script.to_string_lossy()).map(|(root, ..)| root.into()) }
    }

    pub fn frame(&self, file: &str, line: u32) -> Frame {
        let foreign = installed(file).filter(|(root, ..)| Some(Path::new(root)) != self.own.as_deref());
        let dependency = foreign.map(|(root, name, inner)| Dependency {
            package: package(Path::new(root)).unwrap_or_else(|| Package::new(name, None)),
            at: format!("{inner}:{line}"),
        });
        Frame { at: format!("{file}:{line}"), dependency }
    }
}

/// The folder and the name of the installed package that holds a file, and the file's path in it.
fn installed(file: &str) -> Option<(&str, &str, &str)> {
    let below = &file[file.rfind(MODULES)? + MODULES.len()..];
    let (end, _) = below.match_indices('/').nth(usize::from(below.starts_with('@')))?;
    Some((&file[..file.len() - below.len() + end], &below[..end], &below[end + 1..]))
}

fn manifest(folder: &Path) -> Option<Value> {
    files::text(&folder.join("package.json"))?.parse().ok()
}

fn package(folder: &Path) -> Option<Package> {
    let manifest = manifest(folder)?;
    Some(Package::new(manifest["name"].as_str()?, manifest["version"].as_str()))
}

pub fn software(program: &Program) -> Software {
    let script = script(program);
    let folders = || script.iter().flat_map(|script| script.ancestors().skip(1));
    Software {
        package: folders().find_map(package),
        sdk: script.as_deref().and_then(sdk),
        runtime: runtime(&program.executable),
    }
}

fn script(program: &Program) -> Option<PathBuf> {
    let before = std::iter::once("").chain(program.arguments.iter().map(String::as_str));
    let operands = before.zip(&program.arguments).filter(|(before, _)| !OPTIONS_WITH_A_FILE.contains(before));
    let mut operands = operands.map(|(_, word)| word).filter(|word| !word.starts_with('-') && *word != "run");
    program.find(operands.next()?)
}

/// The one SDK that the script imports, or else that its package depends on, as Node would resolve it.
fn sdk(script: &Path) -> Option<Package> {
    let manifest = script.ancestors().skip(1).filter_map(manifest).find(|it| it["dependencies"].is_object());
    let is_required = |name: &&str| manifest.as_ref().is_some_and(|it| it["dependencies"].get(name).is_some());
    let mut folders = imported_sdks(script);
    if folders.is_empty() {
        folders = SDKS.into_iter().filter(is_required).filter_map(|name| resolve(script, name)).collect();
    }
    package(&folders.into_iter().unique().exactly_one().ok()?)
}

fn resolve(importer: &Path, name: &str) -> Option<PathBuf> {
    importer.ancestors().map(|folder| folder.join("node_modules").join(name)).find(|folder| folder.is_dir())
}

/// The folders of the SDKs that the nearest file names: the script, or one that it leads to. Any quoted text counts,
/// which covers `import`, `import()` and `require` without a parser.
fn imported_sdks(script: &Path) -> Vec<PathBuf> {
    let mut sources = vec![script.to_owned()];
    for index in 0..MOST_SOURCES {
        let Some(source) = sources.get(index).cloned() else { break };
        let text = files::text(&source).unwrap_or_default();
        let mut sdks = Vec::new();
        for quoted in text.split(['"', '\'', '`']).filter(|it| !it.contains('\n')) {
            let is_named =
                |name: &&str| quoted.strip_prefix(name).is_some_and(|it| it.is_empty() || it.starts_with('/'));
            let path = quoted.trim_start_matches("file://");
            let beside = || source.parent()?.join(path).canonicalize().ok();
            match (SDKS.into_iter().find(is_named), installed(path)) {
                (Some(name), _) => sdks.extend(resolve(&source, name)),
                (_, Some((root, name, _))) if SDKS.contains(&name) => {
                    sdks.extend(source.parent().map(|it| it.join(root)))
                }
                _ if path.starts_with(['.', '/']) && SOURCE_ENDINGS.iter().any(|ending| path.ends_with(ending)) => {
                    sources.extend(beside().filter(|file| !sources.contains(file)));
                }
                _ => {}
            }
        }
        if !sdks.is_empty() {
            return sdks;
        }
    }
    Vec::new()
}

/// Node's version is in a header that is installed with it.
fn runtime(executable: &Path) -> Option<Package> {
    match executable.file_name()?.to_str()? {
        "bun" => return Some(Package::new("Bun", None)),
        "deno" => return Some(Package::new("Deno", None)),
        _ => {}
    }
    let header = executable.ancestors().nth(2).and_then(|root| files::text(&root.join("include/node/node_version.h")));
    let part =
        |name| header.as_ref()?.split_once(&format!("#define NODE_{name}_VERSION "))?.1.split_whitespace().next();
    let parts: Option<Vec<_>> = ["MAJOR", "MINOR", "PATCH"].into_iter().map(part).collect();
    Some(Package { name: "Node".into(), version: parts.map(|parts| parts.join(".")) })
}
