//! Whether a command starts the interpreter itself. A warm start would skip whatever a wrapper does.

use crate::runtime::python::packages;
use crate::sys::activity::Program;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Linux reads no more of a `#!` line.
const LONGEST_FIRST_LINE: u64 = 256;

/// A command that is `python …`, or a script whose first line names that.
pub struct Invocation {
    /// The top-level package of an installed server, which is its own code and no dependency.
    pub own_package: Option<String>,
}

impl Invocation {
    pub fn of(command: &[String], search_path: &str, folder: &Path) -> Option<Self> {
        let find = |name: &str| {
            let places =
                if name.contains('/') { vec![PathBuf::new()] } else { std::env::split_paths(search_path).collect() };
            places.iter().map(|place| folder.join(place).join(name)).find(|path| path.is_file())
        };
        let (program, mut arguments) = (find(&command[0])?, command[1..].to_vec());
        let executable = match interpreter_of(&program) {
            Some(name) => {
                arguments.insert(0, program.to_string_lossy().into());
                find(&name).filter(|path| interpreter_of(path).is_none())?
            }
            None => program,
        };
        executable.file_name()?.to_str()?.starts_with("python").then_some(())?;
        let program =
            Program { executable, invoked_as: None, arguments, folders: vec![folder.into()], files: Vec::new() };
        Some(Self { own_package: packages::own_module(&program) })
    }
}

/// What a script's first line names, behind any `env`.
fn interpreter_of(path: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(path).ok()?.take(LONGEST_FIRST_LINE).read_to_end(&mut start).ok()?;
    let text = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    let mut words = text.lines().next().unwrap_or_default().split_whitespace();
    Some(words.find(|word| !word.ends_with("/env")).unwrap_or_default().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_a_module_and_a_console_script_are_taken_and_a_wrapper_is_not() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("bin")).unwrap();
        for (name, text) in [
            ("python", "\x7fELF"),
            ("notes", "#!/usr/bin/env python\nimport sys\nfrom notes.cli import main\n"),
            ("python3", "#!/bin/sh\nexec python \"$@\"\n"),
            ("shimmed", "#!/usr/bin/env python3\n"),
            ("uv", "\x7fELF"),
        ] {
            std::fs::write(folder.path().join("bin").join(name), text).unwrap();
        }
        let own = |command: &str| {
            let words: Vec<String> = command.split(' ').map(String::from).collect();
            Invocation::of(&words, "bin", folder.path()).map(|it| it.own_package.unwrap_or_default())
        };
        assert_eq!(own("bin/python server.py").as_deref(), Some(""));
        assert_eq!(own("python -u -m notes.server").as_deref(), Some("notes"));
        assert_eq!(own("notes --stdio").as_deref(), Some("notes"));
        assert_eq!(["python3 server.py", "shimmed", "uv run server.py"].map(own), [None, None, None]);
    }
}
