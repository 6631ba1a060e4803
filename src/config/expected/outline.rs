//! Finds the lists in the YAML, and where each entry stands in the text.

use super::yaml::{self, Node, Problem, Value};
use super::{RELEASE_KEY, VERSION_KEY, parse_entry};
use crate::model::List;
use std::ops::Range;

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
    /// Whether the list or an item is written elsewhere, so that it cannot be edited here.
    pub has_an_alias: bool,
}

#[derive(Default)]
pub struct Outline {
    pub sections: Vec<Section>,
    /// The values of those two keys.
    pub version: Option<Item>,
    pub release: Option<Item>,
    /// Other keys that hold finding ids.
    pub misplaced: Vec<Item>,
    /// Where the top-level mapping starts.
    pub root: Option<usize>,
}

impl Section {
    fn read(text: &str, list: List, key: Range<usize>, node: Node) -> Result<Self, Problem> {
        let nodes = match node.value {
            Value::List(nodes) => nodes,
            Value::Null => Vec::new(),
            _ => return Err((key.start, format!("`{}` has to be a list: `- fault:rule`", list.key()))),
        };
        let has_an_alias = node.is_an_alias || nodes.iter().any(|item| item.is_an_alias);
        let item = |Node { span, value, .. }| match value {
            Value::Text(text) => Ok(Item { text: text.trim().into(), span }),
            Value::Null => Ok(Item { text: String::new(), span }),
            _ => Err((span.start, "an entry is `fault:rule`, with no space after the colon".into())),
        };
        let bracket = text[node.span.start..].starts_with('[').then_some(node.span.start);
        Ok(Self { list, key, bracket, items: nodes.into_iter().map(item).collect::<Result<_, _>>()?, has_an_alias })
    }
}

fn holds_an_id(node: &Node) -> bool {
    match &node.value {
        Value::Null => false,
        Value::Text(text) => parse_entry(List::Server, text).is_ok(),
        Value::List(items) => items.iter().any(holds_an_id),
        Value::Mapping(entries) => entries.iter().any(|(key, value)| holds_an_id(key) || holds_an_id(value)),
    }
}

impl Outline {
    pub fn read(text: &str) -> Result<Self, Problem> {
        // After a colon or a dash it turns structure into text, and the error would come lines later.
        let is_in_a_comment = |at: usize| text[..at].rsplit('\n').next().is_some_and(|line| line.contains('#'));
        if let Some(at) = text.find(":\u{a0}").or_else(|| text.find("-\u{a0}")).filter(|at| !is_in_a_comment(*at)) {
            return Err((at, "YAML needs a plain space here".into()));
        }
        let mut outline = Self::default();
        for Node { span, value, .. } in yaml::parse(text)? {
            match value {
                Value::Null => {}
                _ if outline.root.is_some() => return Err((span.start, "this is a second document".into())),
                Value::Mapping(entries) => {
                    outline.root = Some(span.start);
                    entries.into_iter().try_for_each(|(key, value)| outline.add(text, key, value))?;
                }
                _ => return Err((span.start, "the entries have to be in a list under `server:`".into())),
            }
        }
        Ok(outline)
    }

    fn add(&mut self, text: &str, Node { span, value: key, .. }: Node, node: Node) -> Result<(), Problem> {
        let key = match key {
            Value::Text(key) => key,
            Value::Null => String::new(),
            _ => return Err((span.start, "a key has to be a word, such as `server`".into())),
        };
        match List::ALL.into_iter().find(|list| list.key() == key) {
            Some(list) if self.section(list).is_some() => return Err((span.start, format!("`{key}` is here twice"))),
            Some(list) => self.sections.push(Section::read(text, list, span, node)?),
            None if key == VERSION_KEY || key == RELEASE_KEY => {
                let (text, span) =
                    if let Value::Text(text) = node.value { (text, node.span) } else { (String::new(), span) };
                *(if key == VERSION_KEY { &mut self.version } else { &mut self.release }) = Some(Item { text, span });
            }
            None => self.misplaced.extend(holds_an_id(&node).then_some(Item { text: key, span })),
        }
        Ok(())
    }

    pub fn section(&self, list: List) -> Option<&Section> {
        self.sections.iter().find(|section| section.list == list)
    }
}
