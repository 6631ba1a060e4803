//! Tells a logger's records from other text.

const PROBLEM_LEVELS: [&str; 6] = ["ERROR", "CRITICAL", "FATAL", "EXCEPTION", "WARNING", "WARN"];
const ROUTINE_LEVELS: [&str; 3] = ["INFO", "DEBUG", "TRACE"];
/// Enough for a timestamp and a logger's name to come first.
const WORDS_BEFORE_LEVEL: usize = 8;

/// Judged by the start alone, because a long record arrives cut.
pub fn is_json(text: &str) -> bool {
    text.trim_start().starts_with("{\"")
}

pub fn is_record(text: &str) -> bool {
    level(text).is_some()
}

/// Whether a trace right after `text` is likely to be attached to it. A routine record does not
/// count: it is simply the last thing that a busy server said before it crashed.
pub fn reports_problem(text: &str) -> bool {
    level(text).is_some_and(|level| PROBLEM_LEVELS.contains(&level))
}

fn level(text: &str) -> Option<&'static str> {
    // Without a timestamp or bracket, only capitals set a level apart from prose.
    let stamped = text.starts_with(|c: char| c.is_ascii_digit() || c == '[');
    text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).take(WORDS_BEFORE_LEVEL).find_map(|word| {
        let mut levels = PROBLEM_LEVELS.into_iter().chain(ROUTINE_LEVELS);
        levels.find(|level| word == *level || (stamped && word.eq_ignore_ascii_case(level)))
    })
}
