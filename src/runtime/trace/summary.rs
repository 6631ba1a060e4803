//! Boils a trace down to a headline, an excerpt and a signature that is the same in every run.

use crate::model::{Runtime, Trace, TraceShape};

const MAX_CHARS: usize = 200;
pub const EXCERPT_LINES: usize = 6;
pub const BROKEN_PIPE: &str = "broken pipe";

/// For runtimes that print the error first and the innermost frame next.
#[derive(Default)]
pub struct Summary {
    headline: String,
    excerpt: Vec<String>,
    broken_pipe: bool,
}

impl Summary {
    pub fn new(headline: &str) -> Self {
        let mut summary = Self::default();
        summary.name_error(headline);
        summary
    }

    pub fn headline(&self) -> &str {
        &self.headline
    }

    /// Makes `text` the headline.
    pub fn name_error(&mut self, text: &str) {
        self.headline = clip(text.trim());
        self.add_cause(text);
    }

    /// Takes the error line of another member of the chain.
    pub fn add_cause(&mut self, text: &str) {
        self.broken_pipe |= is_broken_pipe(text);
        self.show(text);
    }

    /// Adds `text` to the excerpt if there is room.
    pub fn show(&mut self, text: &str) {
        if self.excerpt.len() < EXCERPT_LINES && !text.is_empty() {
            self.excerpt.push(clip(&text.replace('\t', "    ")));
        }
    }

    pub fn restart_excerpt(&mut self) {
        self.excerpt.clear();
    }

    /// A broken pipe overrides `signature`, since which write meets it is a matter of chance.
    pub fn into_trace(self, runtime: Runtime, shape: TraceShape, signature: String) -> Trace {
        Trace {
            runtime,
            shape,
            signature: clip(if self.broken_pipe { BROKEN_PIPE } else { &signature }),
            headline: self.headline,
            excerpt: self.excerpt,
        }
    }
}

pub fn is_broken_pipe(error: &str) -> bool {
    const PHRASES: [&str; 3] = ["Broken pipe", "broken pipe", "onnection reset by peer"];
    const NAMES: [&str; 6] =
        ["EPIPE", "ECONNRESET", "BrokenPipe", "BrokenPipeError", "ConnectionReset", "ConnectionResetError"];
    let mut words = error.split(|c: char| !c.is_alphanumeric());
    PHRASES.iter().any(|phrase| error.contains(phrase)) || words.any(|word| NAMES.contains(&word))
}

pub fn signature(kind: &str, function: Option<&str>) -> String {
    match function {
        Some(function) => format!("{kind} in {function}"),
        None => kind.to_owned(),
    }
}

pub fn clip(text: &str) -> String {
    match text.chars().nth(MAX_CHARS) {
        Some(_) => text.chars().take(MAX_CHARS - 1).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

pub fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `path` from `path:12`.
pub fn without_number(location: &str) -> Option<&str> {
    let (rest, number) = location.rsplit_once(':')?;
    is_number(number).then_some(rest)
}

/// `main.rs` from `src/main.rs:4:9`.
pub fn file_name(location: &str) -> &str {
    let file = location.rsplit('/').next().unwrap_or(location);
    file.split(':').next().unwrap_or(file)
}

/// Blanks out what may differ between runs in a message: quoted values, paths and numbers.
pub fn without_values(message: &str) -> String {
    let in_word = |c: char| c.is_alphanumeric() || "_-./".contains(c);
    let mut stable = String::new();
    let mut rest = message;
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        if in_word(first) {
            length = rest.find(|c| !in_word(c)).unwrap_or(rest.len());
            stable.push_str(match &rest[..length] {
                word if word.contains('/') => "PATH",
                word if word.contains(|c: char| c.is_ascii_digit()) => "N",
                word => word,
            });
        } else if !stable.ends_with(char::is_alphanumeric)
            && let Some(value) = quoted_value(rest)
        {
            length = value.len();
            stable.extend([first, '…', first]);
        } else {
            stable.push(first);
        }
        rest = &rest[length..];
    }
    stable
}

/// The quoted value that `text` starts with, quotes included.
fn quoted_value(text: &str) -> Option<&str> {
    let quote = text.chars().next().filter(|c| matches!(c, '"' | '\''))?;
    let mut escaped = false;
    let end = text[1..].find(|c| {
        let closes = c == quote && !escaped;
        escaped = c == '\\' && !escaped;
        closes
    })?;
    Some(&text[..end + 2])
}
