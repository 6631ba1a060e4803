//! The files of a module do not import each other in a circle.
//!
//! A file imports another if its code names a path into it. A parent that re-exports a child's item imports that child,
//! so a child has to take the item from the file that defines it. Test code is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const MODULES: &[&str] = &["rules", "judge", "report", "driver", "campaign"];

/// The code of each file, by its module path such as `rules::client`.
type Files = BTreeMap<String, String>;

fn files_of(module: &str) -> Files {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let paths = walkdir::WalkDir::new(source.join(module)).into_iter().map(|entry| entry.unwrap().into_path());
    let file = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&source).unwrap().with_extension("");
        let parts = Vec::from_iter(name.iter().map(|part| part.to_str().unwrap()).filter(|part| *part != "mod"));
        (!parts.contains(&"tests")).then(|| (parts.join("::"), std::fs::read_to_string(&path).unwrap()))
    };
    paths.filter(|path| path.extension().is_some_and(|it| it == "rs")).filter_map(file).collect()
}

/// Every path in the code, with `a::{b, c}` spelled out as `a::b` and `a::c`.
fn paths_in(code: &str) -> Vec<String> {
    let lines = code.lines().take_while(|line| *line != "mod tests {").filter_map(|line| line.split("//").next());
    let (mut paths, mut prefixes, mut path) = (Vec::new(), vec![String::new()], String::new());
    for character in lines.flat_map(|line| line.chars().chain(['\n'])) {
        if character.is_alphanumeric() || "_:".contains(character) {
            path.push(character);
            continue;
        }
        let whole = format!("{}{path}", prefixes.last().unwrap());
        match character {
            '{' if path.ends_with("::") => prefixes.push(whole),
            _ if !path.is_empty() && whole.contains("::") => paths.push(whole),
            _ => {}
        }
        if character == '}' && prefixes.len() > 1 {
            prefixes.pop();
        }
        path.clear();
    }
    paths
}

/// The other files that one file imports.
fn imports<'a>(files: &'a Files, name: &str) -> BTreeSet<&'a str> {
    let target = |path: String| {
        let mut parts = Vec::from_iter(name.split("::"));
        for part in path.split("::") {
            match part {
                "crate" => parts.clear(),
                "super" => drop(parts.pop()),
                "self" => {}
                _ => parts.push(part),
            }
        }
        (1..=parts.len()).rev().find_map(|length| Some(files.get_key_value(&parts[..length].join("::"))?.0.as_str()))
    };
    paths_in(&files[name]).into_iter().filter_map(target).filter(|other| *other != name).collect()
}

/// One circle of imports, if there is any.
fn circle(files: &Files) -> Option<String> {
    let mut graph = BTreeMap::from_iter(files.keys().map(|name| (name.as_str(), imports(files, name))));
    // A file that imports none of the remaining ones is in no circle.
    while let Some(leaf) = graph.iter().find_map(|(name, imports)| imports.is_empty().then_some(*name)) {
        graph.remove(leaf);
        graph.values_mut().for_each(|imports| _ = imports.remove(leaf));
    }
    let mut trail = vec![*graph.keys().next()?];
    loop {
        let next = *graph[trail.last()?].first()?;
        if let Some(start) = trail.iter().position(|name| *name == next) {
            return Some(format!("{} -> {next}", trail[start..].join(" -> ")));
        }
        trail.push(next);
    }
}

#[test]
fn no_module_has_a_circle_of_imports() {
    let circles = Vec::from_iter(MODULES.iter().filter_map(|module| circle(&files_of(module))));
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn circles_between_siblings_and_through_a_parent_are_found() {
    let found = |code: [&str; 3]| {
        circle(&["m", "m::a", "m::b"].map(String::from).into_iter().zip(code.map(String::from)).collect())
    };
    assert_eq!(found(["pub use a::A;", "use super::{b::{self, B}, b::C};", "// super::a::A"]), None);
    assert_eq!(found(["", "use super::{b};", "fn f() { crate::m::a::g() }"]).unwrap(), "m::a -> m::b -> m::a");
    assert_eq!(found(["pub use a::A;", "use super::Item;", ""]).unwrap(), "m -> m::a -> m");
}
