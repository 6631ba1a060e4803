//! Tells whether a running process is what a config entry's command has become.
//!
//! The two are seldom the same words. `npx -y @acme/notes --db x` leaves `npm exec @acme/notes --db x` and
//! `node …/.bin/notes --db x`, and only the second stays once the launcher has gone. So both are taken apart, one
//! launcher or interpreter at a time, and some stage of each has to be the same program with the same arguments.
//!
//! A wrong match could end a stranger, and a miss only lists a server without its entry. So only launchers that are
//! known here are looked behind, and arguments have to be equal.

use crate::container::MARK;
use crate::wire::redact::is_variable_name;
use itertools::Itertools;
use std::path::Path;

/// How each launcher's command starts. After its options comes the command or the package that it runs.
const LAUNCHERS: &str = "bun x,bunx,env,halfclose guard,npm exec,npx,pipx run,pnpm dlx,pnpm exec,poetry run,uv run,\
    uv tool run,uv tool uvx,uvx,yarn dlx";
/// Their options whose value is the next word.
const OPTIONS_WITH_A_VALUE: &str = "--allow-process --default-index --directory --env-file --extra --extra-index-url \
    --from --grace --hold --index --index-url --package --prefix --project --python --registry --spec --with -C -p -u";
const SHELLS: [&str; 4] = ["bash", "dash", "sh", "zsh"];
const OTHER_INTERPRETERS: [&str; 6] = ["bun", "node", "perl", "php", "python", "ruby"];

/// One command, and each that it goes on to run. The last is the server proper.
#[derive(Debug)]
pub struct Stages(Vec<Vec<String>>);

/// What a process is to an entry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Launcher,
    Server,
}

impl Stages {
    pub fn of_entry(command: &[String]) -> Self {
        let next = |words: &Vec<String>| behind_a_launcher(words).or_else(|| last_command_of_a_script(words));
        Self(std::iter::successors(Some(command.to_vec()), next).collect())
    }

    /// A shell's script is not looked into, since it may still be busy with an earlier command.
    pub fn of_process(command: &[String]) -> Self {
        let words = match command {
            [title] if title.starts_with("npm exec ") => title.split_whitespace().map(String::from).collect(),
            _ => Vec::from_iter(command.iter().filter(|word| !word.starts_with(MARK)).cloned()),
        };
        let next = |words: &Vec<String>| behind_a_launcher(words).or_else(|| script_of_an_interpreter(words));
        Self(std::iter::successors(Some(words).filter(|words| !words.is_empty()), next).collect())
    }

    pub fn words(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flatten()
    }

    /// The folder that a launcher or a shell changes to before it runs the server.
    pub fn folder(&self) -> Option<&str> {
        let launchers = self.0.iter().tuple_windows().map(|(stage, next): (&Vec<_>, &Vec<_>)| {
            let is_a_script = last_command_of_a_script(stage).is_some();
            if is_a_script { &stage[..] } else { &stage[..stage.len() - next.len()] }
        });
        launchers.flat_map(|words| words.iter().tuple_windows()).find_map(|(before, word): (&String, &String)| {
            let is_an_option = ["--directory", "-C"].contains(&before.as_str());
            let of_a_script =
                || word.strip_prefix("cd ")?.split(['&', ';']).next().map(|it| it.trim().trim_matches(['"', '\'']));
            is_an_option.then_some(word.as_str()).or(word.strip_prefix("--directory=")).or_else(of_a_script)
        })
    }

    /// `folder` is where the process's relative paths start.
    pub fn role_of(&self, process: &Self, folder: &Path) -> Option<Role> {
        let is_the_same = |ours: &Vec<String>| {
            process.0.iter().any(|theirs| ours[1..] == theirs[1..] && is_same_program(&ours[0], &theirs[0], folder))
        };
        let reached = self.0.iter().rposition(is_the_same)?;
        let is_a_launcher = reached + 1 < self.0.len() || process.0.iter().any(|it| behind_a_launcher(it).is_some());
        Some(if is_a_launcher { Role::Launcher } else { Role::Server })
    }
}

/// The words of a script's process as the script sees them, without the interpreter.
pub fn as_invoked(command: &[String]) -> Vec<String> {
    script_of_an_interpreter(command).unwrap_or_else(|| command.to_vec())
}

/// Whether `command` is `npx`, `uvx` or `uv run`, and `process` is the very program that it names, with its arguments.
pub fn is_what_a_package_runner_names(command: &[String], process: &[String], folder: &Path) -> bool {
    let is_a_runner = command.first().is_some_and(|program| ["npx", "uv", "uvx"].contains(&file_name(program)));
    let Some(named) = behind_a_launcher(command).filter(|_| is_a_runner && !process.is_empty()) else { return false };
    let module = process.get(1).filter(|option| *option == "-m" && process.len() > 2).map(|_| process[2..].to_vec());
    let mut forms = [Some(process.to_vec()), script_of_an_interpreter(process), module].into_iter().flatten();
    forms.any(|words| named[1..] == words[1..] && is_same_program(&named[0], &words[0], folder))
}

pub fn is_a_guard(command: &[String]) -> bool {
    matches!(command, [program, verb, ..] if file_name(program) == "halfclose" && verb == "guard")
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn behind_a_launcher(words: &[String]) -> Option<Vec<String>> {
    let (mut launcher, mut rest) = (file_name(words.first()?).to_owned(), &words[1..]);
    let starts_one =
        |start: &str| LAUNCHERS.split(',').any(|known| format!("{known} ").starts_with(&format!("{start} ")));
    while starts_one(&launcher) {
        let (word, after) = rest.split_first()?;
        let is_an_assignment =
            word.split_once('=').is_some_and(|(name, value)| is_variable_name(name) && !value.starts_with('='));
        rest = match word.as_str() {
            option if OPTIONS_WITH_A_VALUE.split(' ').any(|known| known == option) => after.get(1..)?,
            option if option.starts_with('-') || is_an_assignment => after,
            _ if LAUNCHERS.split(',').any(|known| known == launcher) => return Some(rest.to_vec()),
            verb => {
                launcher = format!("{launcher} {verb}");
                after
            }
        };
    }
    None
}

/// `sh -c 'cd x && exec node y'` runs `node y`. With quotes or expansions in it, the words are not known.
fn last_command_of_a_script(words: &[String]) -> Option<Vec<String>> {
    let [shell, flag, script] = words else { return None };
    let last = script.rsplit("&&").next()?.rsplit(';').next()?.trim();
    let is_plain = !last.contains(|c| "\"'`$\\|&<>()*?~#\n".contains(c));
    let command = ["env"].into_iter().chain(last.trim_start_matches("exec ").split_whitespace()).map(String::from);
    (SHELLS.contains(&file_name(shell)) && flag.ends_with('c') && is_plain)
        .then(|| behind_a_launcher(&Vec::from_iter(command)))?
}

fn script_of_an_interpreter(words: &[String]) -> Option<Vec<String>> {
    let name = unversioned(file_name(words.first()?));
    let script = 1 + words[1..].iter().position(|word| !word.starts_with('-'))?;
    // After these comes code or a module, and no file.
    let is_a_file = !words[1..script].iter().any(|option| ["-c", "-e", "-m"].contains(&option.as_str()));
    ((SHELLS.contains(&name) || OTHER_INTERPRETERS.contains(&name)) && is_a_file).then(|| words[script..].to_vec())
}

/// `python3.12` is `python`.
fn unversioned(name: &str) -> &str {
    if name.starts_with("python") { name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') } else { name }
}

/// `wanted` is a path, a name to look up in `PATH`, or a package such as `@acme/notes@1.2` or `notes[all]==1.2`.
fn is_same_program(wanted: &str, found: &str, folder: &Path) -> bool {
    let real = |path: &str| folder.join(path).canonicalize().ok();
    if wanted.contains('/') && !wanted.starts_with('@') {
        return wanted == found || real(wanted).is_some_and(|wanted| Some(wanted) == real(found));
    }
    let version = wanted.char_indices().skip(1).find(|(_, c)| "@[=<>".contains(*c));
    let package = &wanted[..version.map_or(wanted.len(), |(at, _)| at)];
    // A package's program may have any name, and is a link into the package.
    let is_its_program = || {
        let is_inside =
            |path: std::path::PathBuf| path.to_string_lossy().contains(&format!("/node_modules/{package}/"));
        found.contains("node_modules/.bin/") && real(found).is_some_and(is_inside)
    };
    wanted == found || unversioned(package) == unversioned(file_name(found)) || is_its_program()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn role(entry: &str, process: &str, folder: &Path) -> Option<Role> {
        let words = |command: &str| Vec::from_iter(command.split(' ').map(|word| word.replace('+', " ")));
        Stages::of_entry(&words(entry)).role_of(&Stages::of_process(&words(process)), folder)
    }

    #[test]
    fn a_server_is_known_behind_its_launchers_and_interpreter() {
        for (entry, process) in [
            ("node a.js -v", "/usr/bin/node a.js -v"),
            ("/bin/notes x", "/bin/sh /bin/notes x"),
            ("uvx notes[all]==1.2 --db x", "/cache/bin/python /cache/bin/notes --db x"),
            ("uvx --from git+https://h/r notes", "/cache/bin/python3 -I /cache/bin/notes"),
            ("uv --directory /app run server.py", "/app/.venv/bin/python3 server.py"),
            ("uv run python -m notes", "/app/.venv/bin/python3 -m notes"),
            ("/bin/halfclose guard --grace 1s -- env A=b npx -y notes@latest", "node /x/.bin/notes"),
            ("bash -lc cd+/app+&&+A=b+exec+node+a.js", "bash -lc cd+/app+&&+A=b+exec+node+a.js"),
            ("sh -c cd+/app+&&+exec+node+a.js", "node a.js"),
            ("docker run -i image", "docker run --label=halfclose.1f -i image"),
        ] {
            let wanted = if process.starts_with("bash") { Role::Launcher } else { Role::Server };
            assert_eq!(role(entry, process, "/".as_ref()), Some(wanted), "{entry}");
        }
        for (entry, process) in
            [("npx -y @acme/notes x", "npm+exec+@acme/notes+x"), ("uvx notes", "/bin/uv tool uvx notes")]
        {
            assert_eq!(role(entry, process, "/".as_ref()), Some(Role::Launcher), "{entry}");
        }
    }

    #[test]
    fn a_process_that_only_looks_like_the_server_is_not() {
        for (entry, process) in [
            ("notes", "less notes"),
            ("notes", "python3 -m pytest notes"),
            ("notes", "sh -c make+&&+notes"),
            ("notes", "halfclose check -- notes"),
            ("node a.js", "node a.js --http"),
            ("node a.js", "node b.js"),
            ("/a/server", "/b/server"),
            ("npx -y shell-server cat", "cat"),
            ("npx -y @acme/notes", "node /other/notes"),
            ("sh -c server+|+tee", "tee"),
            ("uv pip notes", "notes"),
        ] {
            assert_eq!(role(entry, process, "/".as_ref()), None, "{process}");
        }
    }

    #[test]
    fn the_folder_is_a_launchers_and_never_the_servers_own_argument() {
        for (entry, folder) in [
            ("uv --directory /app run main.py", Some("/app")),
            ("uv run --directory=/app main.py", Some("/app")),
            ("sh -c cd+'/my+app'+&&+exec+node+a.js", Some("/my app")),
            ("uvx notes --directory /data", None),
        ] {
            let words = Vec::from_iter(entry.split(' ').map(|word| word.replace('+', " ")));
            assert_eq!(Stages::of_entry(&words).folder(), folder, "{entry}");
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_packages_program_is_known_by_where_its_link_leads() {
        let folder = tempfile::tempdir().unwrap();
        let script = "mkdir -p node_modules/.bin node_modules/@acme/notes && cd node_modules && \
            touch @acme/notes/index.js && ln -s ../@acme/notes/index.js .bin/acme";
        assert!(std::process::Command::new("sh").args(["-c", script]).current_dir(&folder).status().unwrap().success());
        let role = |entry| role(entry, "node node_modules/.bin/acme x", folder.path());
        assert_eq!([role("npx -y @acme/notes@1 x"), role("npx -y @acme/note x")], [Some(Role::Server), None]);
    }
}
