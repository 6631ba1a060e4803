//! What each word of a report means, for `halfclose explain`. The words are in `glossary.txt`.
//!
//! That file has a heading after each `# `, and then one paragraph for each entry. An entry's first line holds the word
//! and any other spellings of it, such as its name in JSON, separated by ` | `. The rest is its meaning.

use super::page::{PLAIN, Page, STRONG};
use itertools::Itertools;

const TEXT: &str = include_str!("glossary.txt");

struct Term {
    spellings: Vec<&'static str>,
    meaning: String,
}

fn groups() -> impl Iterator<Item = (&'static str, Vec<Term>)> {
    let term = |paragraph: &'static str| {
        let mut lines = paragraph.lines();
        Term { spellings: lines.next().unwrap_or_default().split(" | ").collect(), meaning: lines.join(" ") }
    };
    let groups = TEXT.split("# ").filter_map(|group| group.trim_end().split_once("\n\n"));
    groups.map(move |(heading, entries)| (heading, entries.split("\n\n").map(term).collect()))
}

/// The entries for a word, whatever its case, its hyphens and its number.
fn named(word: &str) -> Vec<Term> {
    let plain = |word: &str| word.to_lowercase().replace(['-', '_'], " ").trim_end_matches([':', '.', 's']).to_owned();
    let terms = groups().flat_map(|(_, terms)| terms);
    terms.filter(|term| term.spellings.iter().any(|spelling| plain(spelling) == plain(word))).collect()
}

pub fn words() -> impl Iterator<Item = &'static str> {
    groups().flat_map(|(_, terms)| terms).map(|term| term.spellings[0])
}

pub fn meaning(word: &str) -> Option<String> {
    named(word).pop().map(|term| term.meaning)
}

pub fn explain(word: &str) -> Option<String> {
    let mut page = Page::default();
    for term in named(word) {
        page.gap();
        page.line(&[(STRONG, term.spellings[0])]);
        page.paragraph(2, &term.meaning);
    }
    Some(page.finish()).filter(|text| !text.is_empty())
}

pub fn all() -> String {
    let mut page = Page::default();
    for (heading, terms) in groups() {
        page.gap();
        page.line(&[(STRONG, heading)]);
        let row = |term: Term| (vec![(PLAIN, format!("  {}", term.spellings[0]))], term.meaning);
        page.table(0, 2, terms.into_iter().map(row));
    }
    page.finish()
}
