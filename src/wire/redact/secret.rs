//! One secret, and the places where it stands in a text.

use super::escapes::{Unescaped, longest_plain_run};
use memchr::memmem;
use serde::{Deserialize, Serialize};
use std::cell::OnceCell;
use std::ops::Range;

/// From this length, a value that is neither a word nor a number is rare enough to be replaced as a whole word.
const DISTINCT: usize = 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Secret {
    pub name: String,
    pub value: String,
    /// Text without this cannot hold the secret, which spares nearly all text the search.
    plain_run: String,
    /// A short and common value is the secret only after this word, or as a whole text.
    pub lead: Option<String>,
}

/// A shorter value would match ordinary text.
pub fn is_long(value: &str) -> bool {
    value.chars().count() >= 8
}

impl Secret {
    pub fn new(name: &str, value: &str, lead: &str) -> Self {
        let is_common = value.chars().skip(1).all(char::is_lowercase) || !value.contains(char::is_alphabetic);
        let needs_a_lead = !is_long(value) && (is_common || value.chars().count() < DISTINCT);
        let lead = super::harmless::runs(lead).filter(|word| !word.is_empty()).last().unwrap_or_default();
        let lead = needs_a_lead.then(|| lead.into());
        Self { name: name.into(), value: value.into(), plain_run: longest_plain_run(value), lead }
    }

    /// `unescaped` keeps the work on `text` for the next secret.
    pub fn places(&self, text: &str, unescaped: &OnceCell<Unescaped>) -> Vec<Range<usize>> {
        let mut places = self.matches(text.as_bytes(), self.value.as_bytes());
        if text.contains(&self.plain_run) {
            let needle = Unescaped::of(&self.value).bytes;
            if needle.len() >= if is_long(&self.value) { DISTINCT } else { 1 } {
                let unescaped = unescaped.get_or_init(|| Unescaped::of(text));
                places.extend(self.matches(&unescaped.bytes, &needle).into_iter().map(|it| unescaped.place(text, it)));
            }
        }
        places
    }

    fn matches(&self, text: &[u8], needle: &[u8]) -> Vec<Range<usize>> {
        let is_the_secret = |place: &Range<usize>| {
            let (before, after) = (&text[..place.start], &text[place.end..]);
            let is_a_word = !before.last().into_iter().chain(after.first()).any(u8::is_ascii_alphanumeric);
            let is_in_place = |lead: &String| place.len() == text.len() || follows(before, lead);
            is_long(&self.value) || (is_a_word && self.lead.as_ref().is_none_or(is_in_place))
        };
        memmem::find_iter(text, needle).map(|start| start..start + needle.len()).filter(is_the_secret).collect()
    }
}

/// Whether the last word in `before` is `lead`. Without a lead, as in `redis://:password@host`, a colon has to do.
fn follows(before: &[u8], lead: &str) -> bool {
    const LONGEST_GAP: usize = 16;
    let gap = before.iter().rev().take(LONGEST_GAP).take_while(|byte| !byte.is_ascii_alphanumeric()).count();
    if lead.is_empty() { before.ends_with(b"/:") } else { before[..before.len() - gap].ends_with(lead.as_bytes()) }
}
