//! Lays out coloured text for a terminal. Everything that is put on a page is made inert.

use crate::wire::inert;
use anstyle::{AnsiColor, Style};
use std::fmt::Write;
use std::io::Write as _;
use tabwriter::TabWriter;

pub const WIDTH: usize = 100;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();

pub type Span<'a> = (Style, &'a str);

/// The cells of one row of a table, and any text that follows them and wraps.
pub type Row = (Vec<(Style, String)>, String);

/// How good a thing is, for whatever has colours. Its name is its CSS class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Tone {
    Good,
    Bad,
    Doubtful,
    Faint,
}

impl Tone {
    pub fn style(self) -> Style {
        match self {
            Self::Good => GOOD,
            Self::Bad => BAD,
            Self::Doubtful => DOUBTFUL,
            Self::Faint => FAINT,
        }
    }
}

#[derive(Default)]
pub struct Page {
    text: String,
}

impl Page {
    /// One line, however long.
    pub fn line(&mut self, spans: &[Span]) {
        let mut shown = String::new();
        for (style, text) in spans {
            // Two harmless spans can form a log command where they meet, so the whole line is tested.
            let mut text = inert::text(text);
            let joined = format!("{shown}{text}");
            if inert::starts_a_log_command(&joined) || inert::text(&joined) != joined {
                text.insert(text.len() - text.trim_start().len(), '\\');
            }
            shown.push_str(&text);
            write!(self.text, "{style}{text}{style:#}").expect("a String takes any text");
        }
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }

    /// A label, then text that wraps to stay to the right of it.
    pub fn wrapped(&mut self, label: &[Span], text: &str) {
        let indent = " ".repeat(label.iter().map(|(_, text)| text.chars().count()).sum());
        let options = textwrap::Options::new(WIDTH.saturating_sub(indent.len()).max(WIDTH / 4))
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for (index, line) in textwrap::wrap(&inert::text(text), options).iter().enumerate() {
            match index {
                0 => self.line(&[label, &[(PLAIN, line)]].concat()),
                _ => self.line(&[(PLAIN, &indent), (PLAIN, line)]),
            }
        }
    }

    /// Lines up cells in columns that are at least `least` wide and `gap` apart.
    pub fn table(&mut self, least: usize, gap: usize, rows: impl IntoIterator<Item = Row>) {
        let mut rows = Vec::from_iter(rows);
        let mut aligner = TabWriter::new(Vec::new()).minwidth(least).padding(gap);
        for (cells, _) in &mut rows {
            cells.iter_mut().for_each(|(_, text)| *text = inert::text(text));
            // Inert text holds no tab and no NUL, so a NUL can mark where each cell starts.
            let line: String = cells.iter().flat_map(|(_, text)| ["\0", text, "\t"]).collect();
            writeln!(aligner, "{line}").expect("a Vec takes any bytes");
        }
        let aligned = aligner.into_inner().expect("a Vec takes any bytes");
        for ((cells, rest), line) in rows.iter().zip(String::from_utf8_lossy(&aligned).lines()) {
            let padded = cells.iter().zip(line.split('\0').skip(1));
            let spans = padded.flat_map(|((style, text), padded)| [(*style, &**text), (PLAIN, &padded[text.len()..])]);
            self.wrapped(&Vec::from_iter(spans.filter(|(_, text)| !text.is_empty())), rest);
        }
    }

    pub fn paragraph(&mut self, indent: usize, text: &str) {
        self.wrapped(&[(PLAIN, &" ".repeat(indent))], text);
    }

    /// A shell command, on one line so that it can be copied.
    pub fn command(&mut self, label: &str, command: &str) {
        self.line(&[(STRONG, label), (PLAIN, &inert::command(command))]);
    }

    /// Lines that a server printed.
    pub fn quote(&mut self, indent: usize, lines: &[String]) {
        for line in lines {
            self.line(&[(PLAIN, &" ".repeat(indent)), (FAINT, "| "), (PLAIN, line)]);
        }
    }

    /// One empty line between two blocks.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// The text with its colour codes, which the stream drops where it has to.
    pub fn finish(self) -> String {
        self.text
    }
}

/// What `write` puts on a page, without colour, for a format that quotes the terminal.
pub fn plain(write: impl FnOnce(&mut Page)) -> String {
    let mut page = Page::default();
    write(&mut page);
    uncoloured(&page.finish())
}

pub fn uncoloured(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_after_wide_characters_and_escapes() {
        let row = |name: &str| (vec![(STRONG, name.into()), (BAD, "x".into())], String::new());
        let text = plain(|page| page.table(0, 2, ["日本", "a\0", "::b"].map(row)));
        assert_eq!(text.lines().take(2).collect::<Vec<_>>(), ["日本   x", r"a\x00  x"]);
        assert!(text.lines().all(|line| !line.starts_with("::")), "{text}");
    }

    #[test]
    fn no_line_is_a_log_command_wherever_it_wraps_or_joins() {
        let mut page = Page::default();
        page.paragraph(2, &format!("{} ::error::x", "a".repeat(95)));
        page.line(&[(PLAIN, " :"), (BAD, ":error::x")]);
        page.line(&[(PLAIN, "a##"), (PLAIN, "[error]")]);
        let text = uncoloured(&page.finish());
        assert_eq!(text.lines().skip(1).collect::<Vec<_>>(), [r"  \::error::x", r" :\:error::x", r"a##\[error]"]);
    }
}
