//! One secret, and the places where it stands in a text.

use super::escapes::{Unescaped, longest_plain_run};
use super::scan::Found;
use memchr::memmem;
use serde::{Deserialize, Serialize};
use std::cell::OnceCell;
use std::ops::Range;

/// A shorter value would match ordinary text.
const LONG: usize = 8;
/// From this length, a value that is neither a word nor a number is rare enough to be replaced as a whole word.
const DISTINCT: usize = 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Secret {
    pub name: String,
    pub value: String,
    /// Text without this cannot hold the secret, which spares nearly all text the search.
    plain_run: String,
    pub reach: Reach,
}

/// Where a value is taken for the secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reach {
    Anywhere,
    AsAWord,
    /// As a word after this one, or as the whole text if it `stands_alone`.
    After {
        lead: String,
        stands_alone: bool,
    },
}

pub fn is_long(value: &str) -> bool {
    value.chars().count() >= LONG
}

impl Reach {
    pub fn of(Found { value, lead, stands_alone, .. }: &Found) -> Self {
        let is_common = value.chars().skip(1).all(char::is_lowercase) || !value.contains(char::is_alphabetic);
        if is_long(value) {
            Self::Anywhere
        } else if value.chars().count() >= DISTINCT && !is_common {
            Self::AsAWord
        } else {
            let lead = lead.rsplit(|c: char| !c.is_ascii_alphanumeric()).find(|word| !word.is_empty());
            Self::After { lead: lead.unwrap_or_default().into(), stands_alone: *stands_alone }
        }
    }
}

impl Secret {
    pub fn new(name: String, value: &str, reach: Reach) -> Self {
        Self { name, value: value.into(), plain_run: longest_plain_run(value), reach }
    }

    /// `unescaped` keeps the work on `text` for the next secret.
    pub fn places(&self, text: &str, unescaped: &OnceCell<Unescaped>) -> Vec<Range<usize>> {
        let mut places = self.matches(text.as_bytes(), self.value.as_bytes());
        if text.contains(&self.plain_run) {
            let needle = Unescaped::of(&self.value).bytes;
            if needle.len() >= if self.reach == Reach::Anywhere { DISTINCT } else { 1 } {
                let unescaped = unescaped.get_or_init(|| Unescaped::of(text));
                places.extend(self.matches(&unescaped.bytes, &needle).into_iter().map(|it| unescaped.place(text, it)));
            }
        }
        places
    }

    fn matches(&self, text: &[u8], needle: &[u8]) -> Vec<Range<usize>> {
        let is_within_reach = |place: &Range<usize>| {
            let (before, after) = (&text[..place.start], &text[place.end..]);
            let is_a_word = !before.last().into_iter().chain(after.first()).any(u8::is_ascii_alphanumeric);
            match &self.reach {
                Reach::Anywhere => true,
                Reach::AsAWord => is_a_word,
                Reach::After { stands_alone, .. } if before.is_empty() => *stands_alone && after.is_empty(),
                Reach::After { lead, .. } => is_a_word && follows(before, lead),
            }
        };
        memmem::find_iter(text, needle).map(|start| start..start + needle.len()).filter(is_within_reach).collect()
    }
}

/// Whether the last word in `before` is `lead`. Without a lead, as in `redis://:password@host`, a colon has to do.
fn follows(before: &[u8], lead: &str) -> bool {
    const LONGEST_GAP: usize = 16;
    let gap = before.iter().rev().take(LONGEST_GAP).take_while(|byte| !byte.is_ascii_alphanumeric()).count();
    if lead.is_empty() { before.ends_with(b"/:") } else { before[..before.len() - gap].ends_with(lead.as_bytes()) }
}
