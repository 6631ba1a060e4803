//! Finds the lists in the YAML, and where each entry stands in the text.

use super::{Entry, List, VERSION_KEY};
use saphyr_parser::{Event, Marker, Parser, StrInput};
use std::ops::Range;

/// An offset in the text, and what is wrong there.
type Problem = (usize, String);

pub struct Item {
    pub text: String,
    pub span: Range<usize>,
}

pub struct Section {
    pub list: List,
    pub key: Range<usize>,
    /// Where the `[` is, for a list in brackets.
    pub bracket: Option<usize>,
    pub items: Vec<Item>,
}

#[derive(Default)]
pub struct Outline {
    pub sections: Vec<Section>,
    pub version: Option<Item>,
    /// Other keys that hold finding ids.
    pub misplaced: Vec<Item>,
    /// Where the top-level mapping starts.
    pub root: Option<usize>,
}

struct Events<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    /// The last place that was looked up: its line, column and offset.
    cursor: (usize, usize, usize),
}

impl<'a> Events<'a> {
    /// Marks count characters, and mostly move forwards.
    fn offset(&mut self, mark: &Marker) -> usize {
        let wanted = (mark.line(), mark.col());
        let (line, column, offset) = &mut self.cursor;
        while (*line, *column) > wanted && *offset > 0 {
            if *column == 0 {
                (*line, *offset) = (*line - 1, *offset - 1);
            }
            (*column, *offset) = (0, self.text[..*offset].rfind('\n').map_or(0, |end| end + 1));
        }
        for c in self.text[*offset..].chars() {
            if (*line, *column) >= wanted {
                break;
            }
            (*line, *column) = if c == '\n' { (*line + 1, 0) } else { (*line, *column + 1) };
            *offset += c.len_utf8();
        }
        *offset
    }

    fn next(&mut self) -> Result<(Event<'a>, Range<usize>), Problem> {
        match self.parser.next() {
            Some(Ok((event, span))) => Ok((event, self.offset(&span.start)..self.offset(&span.end))),
            Some(Err(error)) => Err((self.offset(error.marker()), format!("this is not YAML: {}", error.info()))),
            None => Ok((Event::StreamEnd, self.text.len()..self.text.len())),
        }
    }

    /// Passes over the value that `first` opens, and says whether it holds a finding id.
    fn skip(&mut self, first: Event<'a>) -> Result<bool, Problem> {
        let (mut event, mut depth, mut holds_an_id) = (first, 0, false);
        loop {
            match event {
                Event::SequenceStart(..) | Event::MappingStart(..) => depth += 1,
                Event::SequenceEnd | Event::MappingEnd => depth -= 1,
                Event::Scalar(text, ..) => holds_an_id |= Entry::parse(List::Server, &text).is_ok(),
                _ => {}
            }
            if depth == 0 {
                return Ok(holds_an_id);
            }
            event = self.next()?.0;
        }
    }

    fn section(&mut self, list: List, key: Range<usize>) -> Result<Section, Problem> {
        let mut section = Section { list, key, bracket: None, items: Vec::new() };
        match self.next()? {
            (Event::SequenceStart(..), span) => {
                section.bracket = self.text[span.start..].starts_with('[').then_some(span.start);
            }
            (Event::Scalar(text, ..), _) if is_null(&text) => return Ok(section),
            (Event::Alias(_), span) => return Err((span.start, "aliases are not followed; write the list out".into())),
            _ => return Err((section.key.start, format!("`{}` has to be a list: `- fault:rule`", list.key()))),
        }
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(section),
                (Event::Scalar(text, ..), span) => section.items.push(Item { text: text.trim().into(), span }),
                (Event::Alias(_), span) => return Err((span.start, "aliases are not followed; write it out".into())),
                (_, span) => {
                    return Err((span.start, "an entry is `fault:rule`, with no space after the colon".into()));
                }
            }
        }
    }
}

fn is_null(scalar: &str) -> bool {
    ["", "~", "null"].contains(&scalar)
}

impl Outline {
    pub fn read(text: &str) -> Result<Self, Problem> {
        let mut events = Events { text, parser: Parser::new_from_str(text), cursor: (1, 0, 0) };
        let mut outline = Self::default();
        // After a colon or a dash it turns structure into text, and the error would come lines later.
        let is_in_a_comment = |at: usize| text[..at].rsplit('\n').next().is_some_and(|line| line.contains('#'));
        if let Some(at) = text.find(":\u{a0}").or_else(|| text.find("-\u{a0}")).filter(|at| !is_in_a_comment(*at)) {
            return Err((at, "YAML needs a plain space here".into()));
        }
        loop {
            match events.next()? {
                (Event::StreamEnd, _) => return Ok(outline),
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                (Event::Scalar(text, ..), _) if is_null(&text) => {}
                (_, span) if outline.root.is_some() => return Err((span.start, "this is a second document".into())),
                (Event::MappingStart(..), span) => {
                    outline.root = Some(span.start);
                    outline.read_keys(&mut events)?;
                }
                (_, span) => return Err((span.start, "the entries have to be in a list under `server:`".into())),
            }
        }
    }

    fn read_keys(&mut self, events: &mut Events) -> Result<(), Problem> {
        loop {
            let key = match events.next()? {
                (Event::MappingEnd, _) => return Ok(()),
                (Event::Scalar(text, ..), span) => Item { text: text.into(), span },
                (_, span) => return Err((span.start, "a key has to be a word, such as `server`".into())),
            };
            if let Some(list) = List::ALL.into_iter().find(|list| list.key() == key.text) {
                if self.section(list).is_some() {
                    return Err((key.span.start, format!("`{}` is here twice", key.text)));
                }
                self.sections.push(events.section(list, key.span)?);
                continue;
            }
            let (value, _) = events.next()?;
            if key.text == VERSION_KEY {
                let text = if let Event::Scalar(text, ..) = &value { text.to_string() } else { String::new() };
                self.version = Some(Item { text, span: key.span.clone() });
            }
            if events.skip(value)? {
                self.misplaced.push(key);
            }
        }
    }

    pub fn section(&self, list: List) -> Option<&Section> {
        self.sections.iter().find(|section| section.list == list)
    }
}
