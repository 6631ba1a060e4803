//! Chooses the modules to preload, from the log of one cold run's imports.

use itertools::Itertools;
use std::collections::{HashMap, HashSet};

#[derive(Debug, Default, PartialEq)]
pub struct Choice<'a> {
    /// In the order in which their imports began, so that circular ones resolve as they did.
    pub modules: Vec<&'a str>,
    /// The modules that each trial has to import for itself.
    pub barred: Vec<&'a str>,
    /// The files outside the installation that the preloaded modules have looked at.
    pub files_read: Vec<&'a str>,
}

/// Fails if no installed module can be preloaded, with the reason if there was one to rule out.
pub fn choose(log: &str) -> Result<Choice<'_>, Option<String>> {
    let records: Vec<(&str, &str, &str)> = log.split('\0').tuples().collect();
    let of = |kinds: &'static [&str]| records.iter().filter(move |(kind, ..)| kinds.contains(kind));
    let mut users: HashMap<&str, Vec<&str>> = of(&["needs"]).map(|(_, user, needed)| (*needed, *user)).into_group_map();
    let mut open: Vec<&str> = of(&["own", "hazard"]).map(|(_, module, _)| *module).collect();
    let mut barred = HashSet::new();
    while let Some(module) = open.pop() {
        barred.insert(module);
        open.extend(users.remove(module).unwrap_or_default());
    }
    let failed: HashSet<&str> = of(&["failed"]).map(|(_, module, _)| *module).collect();
    let is_chosen = |module: &&str| !barred.contains(module) && !failed.contains(module);
    if !of(&["installed"]).any(|(_, module, _)| is_chosen(module)) {
        let has_dependencies = of(&["installed"]).next().is_some();
        let hazard = of(&["hazard"]).next().filter(|_| has_dependencies);
        return Err(hazard.map(|(_, module, what)| format!("importing {module} {what}")));
    }
    Ok(Choice {
        modules: of(&["installed", "standard"]).map(|(_, module, _)| *module).filter(is_chosen).collect(),
        files_read: of(&["reads"]).filter(|it| !barred.contains(it.1)).map(|(.., file)| *file).unique().collect(),
        barred: barred.into_iter().sorted().collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(records: &str) -> String {
        let fields = |record: &str| record.splitn(3, ' ').pad_using(3, |_| "").join("\0") + "\0";
        records.split(", ").map(fields).collect()
    }

    #[test]
    fn whatever_needs_a_hazard_or_the_servers_own_code_is_barred_and_what_it_needs_is_not() {
        let log = log("installed web, installed pool, needs web pool, standard json, needs pool json, \
             hazard pool starts a thread, reads pool /a, installed web.urls, needs web.urls web, own app, \
             installed plugin, needs plugin app, installed text, reads text /b, installed fast, failed fast");
        let (modules, barred) = (vec!["json", "text"], vec!["app", "plugin", "pool", "web", "web.urls"]);
        assert_eq!(choose(&log), Ok(Choice { modules, barred, files_read: vec!["/b"] }));
    }

    #[test]
    fn the_standard_library_alone_is_not_worth_a_fork_server() {
        assert_eq!(choose(&log("standard json")), Err(None));
        let why = "importing pool starts a thread".to_owned();
        assert_eq!(choose(&log("standard json, installed pool, hazard pool starts a thread")), Err(Some(why)));
    }
}
