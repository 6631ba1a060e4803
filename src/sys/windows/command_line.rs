//! Finds a command's program, and turns its words into the one string that a Windows process gets, and back.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

const BINARIES: [&str; 2] = [".com", ".exe"];
const SCRIPTS: [&str; 2] = [".bat", ".cmd"];
/// With these flags, `cmd.exe` takes the quotes off what follows and runs it as it is.
pub const RUN_VERBATIM: [&str; 3] = ["/d", "/s", "/c"];

const QUOTE: u16 = b'"' as u16;
const BACKSLASH: u16 = b'\\' as u16;

/// Where a program is looked for.
pub struct Places<'a> {
    /// The folder that the process will start in.
    pub folder: &'a Path,
    pub path: Option<&'a OsStr>,
    pub extensions: Option<&'a OsStr>,
}

impl Places<'_> {
    /// Unlike `cmd.exe`, it tries the folder last, so that a file there cannot stand in for an installed program.
    pub fn find(&self, program: &Path) -> io::Result<PathBuf> {
        let is_bare = program.parent() == Some(Path::new(""));
        let on_the_path = self.path.filter(|_| is_bare).into_iter().flat_map(std::env::split_paths);
        let folders = on_the_path.filter(|folder| !folder.as_os_str().is_empty()).chain([PathBuf::new()]);
        let endings = self.endings(program, is_bare);
        let mut candidates = folders.flat_map(|folder| {
            let stem = self.folder.join(folder).join(program).into_os_string();
            endings.iter().map(move |ending| PathBuf::from_iter([OsString::from_iter([&*stem, ending.as_ref()])]))
        });
        // The aliases of Store apps are links that only the loader can follow.
        let found = candidates.find(|path| path.symlink_metadata().is_ok_and(|found| !found.is_dir()));
        std::path::absolute(found.ok_or(io::ErrorKind::NotFound)?)
    }

    /// npm puts a script for `sh` beside each `.cmd`, so a bare name counts only with an ending.
    fn endings(&self, program: &Path, is_bare: bool) -> Vec<String> {
        let runnable = [BINARIES, SCRIPTS].concat();
        if has_an_ending(program, &runnable) {
            return vec![String::new()];
        }
        let listed = self.extensions.map_or(runnable.join(";"), |list| list.to_string_lossy().to_lowercase());
        let endings = listed.split(';').filter(|ending| runnable.contains(ending));
        endings.chain((!is_bare).then_some("")).map(String::from).collect()
    }
}

fn has_an_ending(program: &Path, endings: &[&str]) -> bool {
    program.extension().is_some_and(|own| endings.iter().any(|ending| own.eq_ignore_ascii_case(&ending[1..])))
}

pub fn interpreter() -> PathBuf {
    Path::new(&std::env::var_os("SystemRoot").unwrap_or(r"C:\Windows".into())).join(r"System32\cmd.exe")
}

/// The file to run, and its command line.
pub fn join(program: &Path, arguments: &[&OsStr]) -> io::Result<(PathBuf, OsString)> {
    if arguments.iter().any(|word| word.as_encoded_bytes().contains(&0)) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "an argument holds a zero byte"));
    }
    if has_an_ending(program, &SCRIPTS) {
        return Ok((interpreter(), for_a_script(program, arguments)?));
    }
    let mut line = quoted(program.as_os_str(), r#"\""#);
    match arguments {
        [flags @ .., script] if flags == RUN_VERBATIM => {
            line.extend([" /d /s /c \"".as_ref(), *script, "\"".as_ref()]);
        }
        _ => {
            for word in arguments {
                let is_plain =
                    !word.is_empty() && !word.as_encoded_bytes().iter().any(|byte| b" \t\n\"".contains(byte));
                line.extend([" ".into(), if is_plain { word.into() } else { quoted(word, r#"\""#) }]);
            }
        }
    }
    Ok((program.into(), line))
}

/// No argument may run a command or expand a variable, in `cmd.exe` or where the script passes it on.
fn for_a_script(script: &Path, arguments: &[&OsStr]) -> io::Result<OsString> {
    let word = |word: &OsStr| {
        let text = word.to_string_lossy();
        if text.contains(['\r', '\n']) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a .cmd file cannot be given a line break"));
        }
        let is_plain = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || r"#$*+-./:?@\_".contains(c));
        // An empty part of a variable after each percent sign keeps two of them from enclosing a name.
        Ok(if is_plain { text.into() } else { quoted(word, r#""""#).to_string_lossy().replace('%', "%%cd:~,%") })
    };
    let words = [script.as_os_str()].iter().chain(arguments).map(|it| word(it)).collect::<io::Result<Vec<_>>>()?;
    Ok(format!("cmd.exe /e:on /v:off /d /s /c \"{}\"", words.join(" ")).into())
}

/// Backslashes are doubled only before a quote, the closing one included.
fn quoted(word: &OsStr, inner_quote: &str) -> OsString {
    let (mut units, mut backslashes) = (vec![QUOTE], 0);
    for unit in word.encode_wide() {
        match unit {
            QUOTE => units.extend(std::iter::repeat_n(BACKSLASH, backslashes).chain(inner_quote.encode_utf16())),
            _ => units.push(unit),
        }
        backslashes = if unit == BACKSLASH { backslashes + 1 } else { 0 };
    }
    units.extend(std::iter::repeat_n(BACKSLASH, backslashes).chain([QUOTE]));
    OsString::from_wide(&units)
}

/// The words, as the C runtime finds them.
pub fn split(line: &str) -> Vec<String> {
    let (mut words, mut word, mut is_quoted) = (Vec::new(), None::<String>, false);
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        if [' ', '\t'].contains(&c) && !is_quoted {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match c {
            '\\' => {
                let count = 1 + std::iter::from_fn(|| chars.next_if_eq(&'\\')).count();
                let precedes_a_quote = chars.peek() == Some(&'"');
                word.push_str(&"\\".repeat(if precedes_a_quote { count / 2 } else { count }));
                word.extend(chars.next_if(|_| precedes_a_quote && count % 2 == 1));
            }
            '"' if is_quoted && chars.next_if_eq(&'"').is_some() => word.push('"'),
            '"' => is_quoted = !is_quoted,
            _ => word.push(c),
        }
    }
    words.extend(word);
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(program: &str, words: &[&str]) -> io::Result<String> {
        Ok(join(Path::new(program), &Vec::from_iter(words.iter().map(OsStr::new)))?.1.into_string().unwrap())
    }

    #[test]
    fn every_word_comes_back() {
        let words = ["", "a b", r#"{"k":"v\"w"}"#, r"C:\a b\", r"\\host\share", "é\t%&", r#"\\""#];
        assert_eq!(split(&line(r"C:\a b\x.exe", &words).unwrap())[1..], words);
    }

    #[test]
    fn a_script_gets_no_operator_and_no_line_break() {
        let joined = line(r"C:\a b\x.CMD", &["-y", "a&b", r#"q"r"#]).unwrap();
        assert!(joined.ends_with(r#"/c ""C:\a b\x.CMD" -y "a&b" "q""r"""#), "{joined}");
        assert!(line("x.cmd", &["a\nb"]).is_err());
    }

    #[test]
    fn the_path_comes_before_the_folder_and_a_file_without_an_ending_is_passed_over() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join("bin")).unwrap();
        for file in [r"bin\npx", r"bin\npx.cmd", r"bin\both.cmd", r"bin\both.exe", "npx.exe", "own.bat"] {
            std::fs::write(root.path().join(file), "").unwrap();
        }
        let places = Places { folder: root.path(), path: Some("missing;bin".as_ref()), extensions: None };
        let found = |name| Some(places.find(Path::new(name)).ok()?.strip_prefix(root.path()).ok()?.to_owned());
        let expected = [Some(r"bin\npx.cmd"), Some(r"bin\both.exe"), Some("own.bat"), Some("npx.exe"), None];
        assert_eq!(["npx", "both", "own", "./npx", "bin"].map(found), expected.map(|it| it.map(PathBuf::from)));
    }
}
