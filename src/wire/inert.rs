//! Keeps text from a server or a user from acting on the terminal or the CI log that shows it.

use std::fmt::Write;

/// Part of one line, with whatever could move the cursor, hide or reorder text shown as an escape.
pub fn text(text: &str) -> String {
    let escaped = replace_active(text, |out, c| match c {
        '\t' => write!(out, "    "),
        '\n' => write!(out, "\\n"),
        '\r' => write!(out, "\\r"),
        _ if c.is_ascii() => write!(out, "\\x{:02x}", c as u32),
        _ => write!(out, "{}", c.escape_unicode()),
    });
    break_log_commands(&escaped, |name| format!("##{name}\\["))
}

/// Whole lines of a log, which keep their tabs.
pub fn lines(raw: &str) -> String {
    let line = |raw: &str| {
        let mut line = raw.split('\t').map(text).collect::<Vec<_>>().join("\t");
        if starts_a_log_command(&line) {
            line.insert(line.len() - line.trim_start().len(), '\\');
        }
        line
    };
    raw.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// A shell command that still means the same. It relies on odd characters being in single quotes.
pub fn command(command: &str) -> String {
    let escaped = replace_active(command, |out, c| {
        let bytes: String = c.to_string().bytes().map(|byte| format!("\\x{byte:02x}")).collect();
        write!(out, "'$'{bytes}''")
    });
    break_log_commands(&escaped, |name| format!("##{name}''["))
}

/// Serialized JSON that still means the same. What it replaces can only stand inside a string.
pub fn json(json: &str) -> String {
    let escaped = replace_active(json, |out, c| match c {
        '\n' => writeln!(out),
        _ => c.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, "\\u{unit:04x}")),
    });
    break_log_commands(&escaped, |name| format!("#\\u0023{name}["))
}

/// A TOML string on one line that still means the same.
pub fn toml(raw: &str) -> String {
    if text(raw) == raw {
        return toml::Value::from(raw).to_string();
    }
    let quoted = format!("\"{}\"", raw.replace('\\', "\\\\").replace('"', "\\\""));
    let escaped = replace_active(&quoted, |out, c| match c {
        '\n' => write!(out, "\\n"),
        '\0'..='\u{ffff}' => write!(out, "\\u{:04x}", c as u32),
        _ => write!(out, "\\U{:08x}", c as u32),
    });
    break_log_commands(&escaped, |name| format!("#\\u0023{name}["))
}

/// Part of one line of HTML or XML, as text or in a double-quoted attribute.
pub fn markup(raw: &str) -> String {
    text(raw).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Whole lines of HTML or XML text. The file may be printed in a CI log.
pub fn markup_lines(raw: &str) -> String {
    let line = |line: String| if starts_a_log_command(&line) { line.replacen(':', "&#58;", 1) } else { line };
    raw.split('\n').map(markup).map(line).collect::<Vec<_>>().join("\n")
}

/// Whether GitHub Actions would obey a line that begins so.
pub fn starts_a_log_command(line: &str) -> bool {
    line.trim_start().starts_with("::")
}

/// Rewrites each `##NAME[`, which a CI system obeys anywhere in a line: `##[` on GitHub, `##vso[` on Azure Pipelines
/// and `##teamcity[`.
fn break_log_commands(text: &str, spell: impl Fn(&str) -> String) -> String {
    let mut out = String::with_capacity(text.len());
    for piece in text.split_inclusive('[') {
        let command = piece.strip_suffix('[').and_then(|opening| opening.rsplit_once("##"));
        match command.filter(|(_, name)| name.chars().all(|c| c.is_ascii_alphabetic())) {
            Some((before, name)) => out.extend([before, &spell(name)]),
            None => out.push_str(piece),
        }
    }
    out
}

fn replace_active(text: &str, escape: impl Fn(&mut String, char) -> std::fmt::Result) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        match is_active(c) {
            true => escape(&mut out, c).expect("a String takes any text"),
            false => out.push(c),
        }
    }
    out
}

fn is_active(c: char) -> bool {
    let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let hides = matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
    let voids_xml = matches!(c, '\u{fffe}' | '\u{ffff}');
    c.is_control() || reorders || hides || voids_xml || matches!(c, '\u{2028}' | '\u{2029}')
}

#[cfg(test)]
mod tests {
    use super::*;

    const ACTIVE: &str = "a\x1b[2J\r\n\u{9b}\u{202e}\u{e0041}é###[error]##vso[x]";

    #[test]
    fn active_characters_become_visible() {
        assert_eq!(text(ACTIVE), r"a\x1b[2J\r\n\u{9b}\u{202e}\u{e0041}é###\[error]##vso\[x]");
    }

    #[test]
    fn json_keeps_its_meaning() {
        let printed = json(&serde_json::to_string_pretty(&[ACTIVE]).unwrap());
        assert!(printed.contains(r"##\u0023[error]#\u0023vso["), "{printed}");
        assert!(!printed.contains(|c| c != '\n' && is_active(c)), "{printed}");
        assert_eq!(serde_json::from_str::<[String; 1]>(&printed).unwrap(), [ACTIVE]);
    }

    #[test]
    fn toml_keeps_its_meaning() {
        let raw = format!("{ACTIVE}\n::error::'\"\\");
        let printed = toml(&raw);
        assert_eq!(text(&printed), printed);
        assert_eq!(printed.parse::<toml::Value>().unwrap().as_str(), Some(&*raw));
    }

    #[test]
    fn a_log_keeps_its_lines_and_tabs() {
        assert_eq!(lines("a\tb\n \t::error::c\r::d\u{202e}\n"), "a\tb\n \t\\::error::c\\r::d\\u{202e}\n");
    }

    #[test]
    fn a_command_keeps_its_meaning() {
        assert_eq!(command("echo 'a\nb##[c'"), r"echo 'a'$'\x0a''b##''[c'");
    }
}
