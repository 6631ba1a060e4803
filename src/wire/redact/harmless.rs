//! Tells words, numbers and existing paths, which may be written out, from everything else.
//!
//! Text is cut into fields at punctuation. What a generator made has many pairs of characters that words lack.

use crate::model::Platform;
use itertools::Itertools;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

/// For each letter from a to z, those that often follow it in the names of npm and PyPI packages.
const FOLLOWERS: &[u8] = b"bcdfgiklmnprstuvwxyz aeilorsuy adehiklmoprstuy abcefgijklmorsuy abcdfgiklmnoprstuvwxy \
    aeilorstuy aehilnoprsu aeiortuy abcdefgklmnoprstvxz aesu aeiosu acdeimopstuy abcdeilopsuy acdefgiklopstuvy \
    abcdfgijklmnprstuvwx acdehilorstuy lu abcdefgiklmnopstuvy acdehiklmnopqtuwy acdefhilmoprsuwy abcdegilmnprst aeio \
    aeios ipt abcdelmnoprst ae";
static COMMON: LazyLock<Vec<&[u8]>> = LazyLock::new(|| FOLLOWERS.split(|c| *c == b' ').collect());

pub fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
}

/// Where `part`, which is a slice of `text`, stands in it.
pub fn place_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr() as usize - text.as_ptr() as usize;
    start..start + part.len()
}

/// The parts of a word that are not plainly harmless.
pub fn doubtful_parts(word: &str) -> Vec<&str> {
    let fields = word.split(|c| "/\\:@=,;&?#\"'`(){}[]<>|".contains(c)).filter(|field| !field.is_empty());
    let is_harmless = |field: &&str| {
        let Range { start, end } = place_in(word, field);
        let is_a_reference = ["${", "${env:", "${secret:"].iter().any(|opening| word[..start].ends_with(opening));
        let is_a_name = word[end..].starts_with('=') || !field.contains(|c: char| c.is_ascii_uppercase());
        let (odd, pairs) = oddness(field);
        let is_a_word = !is_generated(field) && (odd * 4 <= pairs || (is_a_name && odd <= 4));
        is_a_reference || is_a_word || ends_in_a_path(&word[..end])
    };
    let mut parts = Vec::new();
    // A password may hold punctuation, so neighbours that are no words are judged together as well.
    for (_, group) in fields.chunk_by(is_harmless).into_iter().filter(|(is_harmless, _)| !is_harmless) {
        let group = Vec::from_iter(group);
        let (start, end) = (place_in(word, group[0]).start, place_in(word, group[group.len() - 1]).end);
        let padding =
            word[end..].strip_suffix('=').filter(|rest| ["", "="].contains(rest)).map_or(0, |it| it.len() + 1);
        parts.extend([&word[start..end + padding]].into_iter().chain(group).filter(|part| is_generated(part)));
    }
    parts
}

fn ends_in_a_path(text: &str) -> bool {
    let marks = ['=', ':', ',', '"', '\'', '('];
    text.len() < 4096 && (is_a_path(text) || text.rsplit(marks).next().is_some_and(is_a_path))
}

pub fn is_a_path(text: &str) -> bool {
    // To ask about a share would use the network.
    let is_remote = Platform::CURRENT.is_windows() && text.bytes().take(2).all(|c| b"/\\".contains(&c));
    !is_remote && Path::new(text).exists()
}

fn is_generated(text: &str) -> bool {
    let is_odd = |text: &str| {
        let (odd, pairs) = oddness(text);
        odd >= if has_every_kind(text) { 6 } else { 8 } && odd * 4 > pairs
    };
    let is_a_code = |run: &str| {
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        run.len() >= 8 && digits >= 2 && (digits < run.len() || digits >= 14)
    };
    is_odd(text) || runs(text).any(|run| is_a_code(run) || is_odd(run))
}

pub fn is_mostly_odd(text: &str) -> bool {
    let (odd, pairs) = oddness(text);
    odd >= 16 && odd * 2 > pairs
}

/// Whether the text is a generated code that is cut into groups of one size, as an app password or a licence key is.
pub fn is_a_grouped_code(text: &str) -> bool {
    let groups = Vec::from_iter(text.split([' ', '-']));
    let is_a_group = |group: &&str| group.len() == groups[0].len() && group.bytes().all(|c| c.is_ascii_alphanumeric());
    groups.len() >= 3 && groups.iter().all(is_a_group) && is_generated(&groups.concat())
}

pub fn has_every_kind(text: &str) -> bool {
    [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit].iter().all(|is| text.as_bytes().iter().any(is))
}

/// A score of 2 for each pair of neighbours that is rare in words, and the most that the text could score.
fn oddness(text: &str) -> (usize, usize) {
    let counts = |c: &u8| c.is_ascii_alphanumeric() || b"!$%*+^~".contains(c);
    let pairs = text.bytes().tuple_windows().filter(|(a, b)| a != b && counts(a) && counts(b));
    let scores = pairs.filter(|(a, b)| a.is_ascii_alphabetic() || b.is_ascii_alphabetic()).map(|(a, b)| {
        let followers = COMMON.get(usize::from(a.to_ascii_lowercase().wrapping_sub(b'a')));
        let is_rare = !followers.is_some_and(|it| it.contains(&b.to_ascii_lowercase()));
        // As in camelCase.
        if a.is_ascii_lowercase() && b.is_ascii_uppercase() { 1 } else { 2 * usize::from(is_rare) }
    });
    scores.fold((0, 0), |(odd, most), score| (odd + score, most + 2))
}
