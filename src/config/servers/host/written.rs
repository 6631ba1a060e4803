//! An entry's command as its file spells it, so that another can be put in front of it.

use crate::config::servers::tree::{Node, Source, Value};
use crate::wire::inert;

#[derive(Clone, Debug, PartialEq)]
pub struct Written {
    /// The command, then its arguments.
    pub words: Vec<String>,
    shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    /// The JSON key of the command, which stands beside `args`.
    Keys(&'static str),
    /// `command` is a list of all the words.
    List,
    Toml,
}

impl Written {
    pub(super) fn of(source: Source, entry: &Node) -> Option<Self> {
        let command = entry.get("command")?;
        let (shape, first, entry) = match (command.get("path"), &command.value) {
            (Some(path), _) => (Shape::Keys("path"), std::slice::from_ref(path), command),
            (None, Value::List(words)) => (Shape::List, words.as_slice(), entry),
            _ if !source.is_json() => (Shape::Toml, std::slice::from_ref(command), entry),
            _ => (Shape::Keys("command"), std::slice::from_ref(command), entry),
        };
        let args = entry.get("args").map_or(&[][..], Node::items);
        let shape = if shape == Shape::List && !args.is_empty() { Shape::Keys("command") } else { shape };
        let words = first.iter().chain(args).map(|word| source.word("args", word).ok().map(String::from));
        Some(Self { words: words.collect::<Option<_>>()?, shape })
    }

    /// The keys that would start these words instead, in the file's own syntax.
    pub fn keys_for(&self, words: &[String]) -> Vec<String> {
        let quote = |word: &String| match self.shape {
            Shape::Toml => inert::toml(word),
            _ => inert::json(&serde_json::Value::from(word.as_str()).to_string()),
        };
        let words: Vec<String> = words.iter().map(quote).collect();
        let (command, args) = (&words[0], words[1..].join(", "));
        match self.shape {
            Shape::Keys(key) => vec![format!("\"{key}\": {command},"), format!("\"args\": [{args}]")],
            Shape::List => vec![format!("\"command\": [{command}, {args}]")],
            Shape::Toml => vec![format!("command = {command}"), format!("args = [{args}]")],
        }
    }
}
