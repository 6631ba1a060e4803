//! Which jar a class comes from.

use crate::model::{Package, Software};
use crate::runtime::files;
use crate::sys::activity::Program;
use itertools::Itertools;
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// The name of each SDK, and a class that only it has.
const SDKS: [(&str, &str); 2] = [
    ("io.modelcontextprotocol.sdk:mcp", "io.modelcontextprotocol.server.McpServer"),
    ("org.eclipse.lsp4j", "org.eclipse.lsp4j.services.LanguageServer"),
];

/// The jars that the JVM has open, but for the one with the server's main class.
pub struct Jars {
    dependencies: Vec<PathBuf>,
    own: Option<PathBuf>,
    known: RefCell<HashMap<String, Option<Package>>>,
}

impl Jars {
    pub fn of(program: &Program) -> Self {
        let jars = program.files.iter().filter(|file| file.extension().is_some_and(|it| it == "jar")).collect_vec();
        let after = |options: &[&str]| {
            program.arguments.iter().skip_while(|word| !options.contains(&word.as_str())).skip(1).collect_vec()
        };
        let own = after(&["-jar"]).first().and_then(|jar| program.find(jar)).or_else(|| {
            let rest = after(&["-cp", "-classpath", "--class-path"]);
            let main_class = rest.iter().skip(1).find(|word| !word.starts_with('-'))?;
            jars.iter().find(|jar| has(jar, main_class)).map(|jar| jar.to_path_buf())
        });
        let dependencies = jars.into_iter().filter(|jar| Some(*jar) != own.as_ref()).cloned().collect();
        Self { dependencies, own, known: RefCell::default() }
    }

    pub fn dependency_with(&self, class: &str) -> Option<Package> {
        let find = || self.dependencies.iter().find(|jar| has(jar, class)).and_then(|jar| package(jar));
        self.known.borrow_mut().entry(class.into()).or_insert_with(find).clone()
    }
}

/// A jar lists the names of its files uncompressed.
fn has(jar: &Path, class: &str) -> bool {
    files::search(jar, format!("{}.class", class.replace('.', "/")).as_bytes(), 0, |_| Some(())).is_some()
}

/// From a file name such as `mcp-core-2.2.0.jar`.
fn package(jar: &Path) -> Option<Package> {
    let stem = jar.file_stem()?.to_str()?;
    let dash = stem.match_indices('-').find(|(at, _)| stem[at + 1..].starts_with(|c: char| c.is_ascii_digit()));
    Some(dash.map_or(Package::new(stem, None), |(at, _)| Package::new(&stem[..at], Some(&stem[at + 1..]))))
}

pub fn software(program: &Program) -> Software {
    let jars = Jars::of(program);
    let sdk = |(name, class): &(&str, &str)| Some(Package { name: (*name).into(), ..jars.dependency_with(class)? });
    let release = program.executable.ancestors().nth(2).and_then(|home| files::text(&home.join("release")));
    let version = release.as_ref().and_then(|release| release.split_once("JAVA_VERSION=\"")?.1.split('"').next());
    Software {
        package: jars.own.as_deref().and_then(package),
        sdk: SDKS.iter().find_map(sdk),
        runtime: Some(Package::new("Java", version)),
    }
}
