//! How each runtime is asked for a dump of its state.

use crate::model::{Language, Stream};
use crate::runtime::{files, javascript, python};
use crate::sys::Pid;
use std::path::{Path, PathBuf};
use std::{fs, io};

#[derive(Clone, Copy, PartialEq)]
pub enum Dump {
    /// A preloaded file of ours answers through a [`Mailbox`], and the process carries on.
    Preload(Preload),
    /// SIGQUIT makes the runtime print its threads.
    Quit { to: Stream, is_fatal: bool },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Preload {
    Node,
    Python,
}

/// The folder that a preload lies in. Each process that loads it is known there by its pid.
pub struct Mailbox(PathBuf);

/// A value to add to a variable that holds a list.
pub struct Addition {
    pub variable: &'static str,
    pub value: String,
    pub separator: &'static str,
}

impl Dump {
    pub fn of(language: Language) -> Option<Self> {
        match language {
            Language::TypeScript => Some(Self::Preload(Preload::Node)),
            Language::Python => Some(Self::Preload(Preload::Python)),
            Language::Java => Some(Self::Quit { to: Stream::Stdout, is_fatal: false }),
            Language::Go => Some(Self::Quit { to: Stream::Stderr, is_fatal: true }),
            Language::Rust => None,
        }
    }

    pub fn is_fatal(self) -> bool {
        matches!(self, Self::Quit { is_fatal: true, .. })
    }

    /// Whether what SIGQUIT has brought so far is all of it. Go and the JVM end a dump with these lines.
    pub fn is_complete(printed: &str) -> bool {
        ["\nJNI global ref", "\nrip ", "\npc "].iter().any(|last| printed.contains(last))
    }
}

impl Mailbox {
    /// Writes the preload into an empty folder, and returns what the server's environment needs to load it.
    pub fn install(preload: Preload, folder: &Path) -> io::Result<(Self, Vec<Addition>)> {
        let additions = match preload {
            Preload::Node => javascript::preload(folder, include_str!("../javascript/preload.cjs"))?,
            Preload::Python => {
                python::preload(folder, python::threads::MODULE, include_str!("../python/halfclose_preload.py"))?
            }
        };
        Ok((Self::at(folder), additions))
    }

    pub fn at(folder: &Path) -> Self {
        Self(folder.into())
    }

    /// Says whether the process has loaded the preload, and so may answer.
    pub fn ask(&self, pid: Pid) -> bool {
        self.0.join(format!("{pid}.ready")).exists() && fs::write(self.0.join(format!("{pid}.ask")), "").is_ok()
    }

    pub fn answer(&self, pid: Pid) -> Option<String> {
        files::text(&self.0.join(format!("{pid}.json")))
    }
}

impl Addition {
    /// What the user has set comes first.
    pub fn after(&self, present: Option<&str>) -> String {
        match present.filter(|present| !present.is_empty()) {
            Some(present) => [present, &self.value].join(self.separator),
            None => self.value.clone(),
        }
    }
}
