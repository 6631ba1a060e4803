//! Which Python distribution a file belongs to.

use crate::model::{Package, Software};
use crate::runtime::diagnosis::clue::{Dependency, Frame};
use crate::runtime::files;
use crate::sys::activity::Program;
use itertools::Itertools;
use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

/// By the names that are imported. One that is built on another comes first.
const SDKS: [&str; 4] = ["fastmcp", "mcp", "pygls", "acp"];
/// They run the code of others, as the standard library does, so their frames show nobody's bug.
const SCHEDULERS: [&str; 3] = ["anyio", "trio", "uvloop"];
const SITE_FOLDERS: [&str; 2] = ["/site-packages/", "/dist-packages/"];

/// Tells the server's own files from those of its dependencies. An installed server is in `site-packages` too.
pub struct Packages<'a> {
    library: &'a str,
    own_module: Option<String>,
    known: RefCell<HashMap<String, Package>>,
}

impl<'a> Packages<'a> {
    pub fn new(program: &Program, library: &'a str) -> Self {
        Self { library, own_module: own_module(program), known: RefCell::default() }
    }

    /// `None` for the runtime's own code.
    pub fn frame(&self, file: &str, line: u32) -> Option<Frame> {
        let at = format!("{file}:{line}");
        let Some((site, inner)) = installed(file) else {
            let is_runtime = file.starts_with('<') || Path::new(file).starts_with(self.library);
            return (!is_runtime).then_some(Frame { at, dependency: None });
        };
        let module = top_level(inner);
        let dependency = (Some(module) != self.own_module.as_deref()).then(|| {
            let find = || distribution(Path::new(site), inner).map_or(Package::new(module, None), |(found, _)| found);
            let package = self.known.borrow_mut().entry(file.into()).or_insert_with(find).clone();
            Dependency { package, at: format!("{inner}:{line}") }
        });
        (!SCHEDULERS.contains(&module)).then_some(Frame { at, dependency })
    }
}

/// The top-level module of an installed server.
pub fn own_module(program: &Program) -> Option<String> {
    EntryPoint::of(program).module
}

/// The folder that a file is installed in, and its path there.
fn installed(file: &str) -> Option<(&str, &str)> {
    SITE_FOLDERS.iter().find_map(|folder| Some(file.split_at(file.rfind(folder)? + folder.len())))
}

fn top_level(path_or_module: &str) -> &str {
    path_or_module.split(['/', '.']).next().unwrap_or_default()
}

/// The distribution that has installed a path which starts with `prefix`, and its metadata folder.
fn distribution(site: &Path, prefix: &str) -> Option<(Package, PathBuf)> {
    fs::read_dir(site).ok()?.flatten().find_map(|entry| {
        let (folder, file_name) = (entry.path(), entry.file_name());
        let (name, version) = file_name.to_str()?.strip_suffix(".dist-info")?.split_once('-')?;
        let has_it = files::text(&folder.join("RECORD"))?.lines().any(|line| line.starts_with(prefix));
        has_it.then(|| (Package::new(&name.replace('_', "-"), Some(version)), folder))
    })
}

/// What the interpreter was told to run.
#[derive(Default)]
struct EntryPoint {
    /// The top-level module of an installed server.
    module: Option<String>,
    /// The top-level modules that a script imports.
    imports: Vec<String>,
}

impl EntryPoint {
    fn of(program: &Program) -> Self {
        let mut words = program.arguments.iter().map(String::as_str);
        let script = loop {
            match words.next() {
                Some("-m") => return Self::of_module(words.next()),
                Some("-W" | "-X") => drop(words.next()),
                Some("-c") | None => return Self::default(),
                Some(word) if word.starts_with('-') => {}
                Some(word) => break program.find(word),
            }
        };
        let source = script.as_deref().and_then(files::text).unwrap_or_default();
        let imported = |line: &str| {
            let rest = ["from ", "import "].iter().find_map(|word| line.trim_start().strip_prefix(word))?;
            Some(top_level(rest.split([' ', ',']).next()?).to_owned())
        };
        let imports = source.lines().filter_map(imported).collect_vec();
        // An installer writes a few lines into `bin` for each command of a package.
        let is_a_command = script.is_some_and(|it| it.extension().is_none() && it.with_file_name("").ends_with("bin"));
        match imports.iter().filter(|name| !["re", "sys"].contains(&name.as_str())).exactly_one() {
            Ok(module) if is_a_command => Self::of_module(Some(module)),
            _ => Self { module: None, imports },
        }
    }

    /// An SDK's own command runs a server that is elsewhere.
    fn of_module(name: Option<&str>) -> Self {
        match name.map(top_level) {
            Some(sdk) if SDKS.contains(&sdk) => Self { module: None, imports: vec![sdk.into()] },
            module => Self { module: module.map(Into::into), imports: Vec::new() },
        }
    }
}

pub fn software(program: &Program) -> Software {
    let environment = program.invoked_as.as_ref().and_then(|python| python.ancestors().nth(2));
    let (sites, entry) = (sites(program, environment), EntryPoint::of(program));
    let find = |module: &str| {
        let prefixes = [format!("{module}/__init__.py"), format!("{module}.py")];
        sites.iter().cartesian_product(&prefixes).find_map(|(site, prefix)| distribution(site, prefix))
    };
    let own = entry.module.as_deref().and_then(find);
    let metadata = own.as_ref().and_then(|(_, folder)| files::text(&folder.join("METADATA"))).unwrap_or_default();
    let is_required = |name: &str| {
        let mut required = metadata.lines().filter_map(|line| line.strip_prefix("Requires-Dist: "));
        required.any(|it| it.split(|c: char| !(c.is_alphanumeric() || "-_".contains(c))).next() == Some(name))
    };
    let mut named = SDKS.into_iter().filter(|sdk| entry.imports.iter().any(|name| name == sdk) || is_required(sdk));
    // A server of several files may import its SDK in any of them. Each SDK of MCP loads this extension.
    let has_pydantic = program.files.iter().any(|file| file.iter().any(|part| part == "pydantic_core"));
    // FastMCP brings `mcp` with it, and the two take the same fix.
    let only_installed = || {
        let installed = SDKS.into_iter().filter(|sdk| *sdk != "fastmcp").filter_map(find);
        installed.exactly_one().ok().filter(|_| has_pydantic)
    };
    Software {
        sdk: named.find_map(find).or_else(only_installed).map(|(package, _)| package),
        package: own.map(|(package, _)| package),
        runtime: runtime(program, environment),
    }
}

/// Where it has loaded extensions from, and where its interpreter installs packages.
fn sites(program: &Program, environment: Option<&Path>) -> Vec<PathBuf> {
    let in_use = program.files.iter().filter_map(|file| Some(PathBuf::from(installed(file.to_str()?)?.0)));
    let versions = environment.and_then(|root| fs::read_dir(root.join("lib")).ok()).into_iter().flatten().flatten();
    // On Windows no version is in the path, and only a virtual environment keeps its interpreter in a subfolder.
    let on_windows = program.invoked_as.iter().flat_map(|python| python.ancestors().skip(1).take(2));
    let libraries = versions.map(|it| it.path()).chain(on_windows.map(|root| root.join("Lib")));
    in_use.chain(libraries.map(|it| it.join("site-packages")).filter(|site| site.is_dir())).unique().collect()
}

fn runtime(program: &Program, environment: Option<&Path>) -> Option<Package> {
    let minor = program.executable.file_name()?.to_str()?.to_lowercase().strip_prefix("python")?.to_owned();
    let config = environment.and_then(|root| files::text(&root.join("pyvenv.cfg"))).unwrap_or_default();
    let mut settings = config.lines().filter_map(|line| line.split_once(" = "));
    let exact = settings.find(|(name, _)| ["version", "version_info"].contains(name)).map(|(_, version)| version);
    let version = files::leading_version(exact.unwrap_or(&minor).as_bytes());
    Some(Package::new("Python", version.as_deref().map(|version| version.trim_end_matches('.'))))
}
