//! Warm starts: the files through which halfclose talks to its hook in the interpreter.
//!
//! The hook first records the imports of a cold run. Given the modules to preload, it makes the process a fork server.

mod choice;
mod command;

pub use command::Invocation;

use crate::runtime::files;
use std::path::{Path, PathBuf};
use std::{fs, io};

const SOURCES: [(&str, &str); 4] = [
    ("sitecustomize.py", include_str!("sitecustomize.py")),
    ("halfclose_process.py", include_str!("halfclose_process.py")),
    ("halfclose_recorder.py", include_str!("halfclose_recorder.py")),
    ("halfclose_fork_server.py", include_str!("halfclose_fork_server.py")),
];

/// The folder that the hook lies in.
pub struct Hook(PathBuf);

impl Hook {
    /// The folder has to come first in this variable.
    pub const VARIABLE: &str = "PYTHONPATH";

    /// `varying` has the names of the variables, and the arguments, that differ between trials.
    pub fn install(folder: &Path, own_package: &str, scratch: Option<&Path>, varying: &[&str]) -> io::Result<Self> {
        SOURCES.iter().try_for_each(|(name, source)| fs::write(folder.join(name), source))?;
        let (hook, scratch) = (Self(folder.into()), scratch.unwrap_or(Path::new("")).to_string_lossy());
        hook.write("settings", &[&[own_package, &scratch], varying].concat())?;
        Ok(hook)
    }

    /// Makes the next start a fork server. The inner error says what ruled the dependencies out, if there are any.
    pub fn choose_modules(&self) -> io::Result<Result<(), Option<String>>> {
        // A log that was cut short could lack a hazard, so it is read whole.
        let Ok(log) = fs::read_to_string(self.0.join("log")) else {
            return Ok(Err(Some("the interpreter ignores PYTHONPATH or `site`".into())));
        };
        let choice = match choice::choose(&log) {
            Ok(choice) => choice,
            Err(why) => return Ok(Err(why)),
        };
        self.write("barred", &choice.barred)?;
        self.write("read", &choice.files_read)?;
        self.write("modules", &choice.modules).map(Ok)
    }

    /// Has each fork finalise the preloaded objects too when it exits.
    pub fn finalise_all(&self) -> io::Result<()> {
        self.write("finalise", &[])
    }

    /// Where the fork server takes orders, once it does.
    pub fn address(&self) -> Option<PathBuf> {
        self.0.join("ready").exists().then(|| self.0.join("socket"))
    }

    /// Why the fork server has given up.
    pub fn refusal(&self) -> Option<String> {
        files::text(&self.0.join("refusal"))
    }

    fn write(&self, name: &str, fields: &[&str]) -> io::Result<()> {
        fs::write(self.0.join(name), fields.iter().flat_map(|field| [*field, "\0"]).collect::<String>())
    }
}
