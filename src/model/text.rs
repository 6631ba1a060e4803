//! Small pieces of wording that rules, reports and errors share.

use std::time::Duration;

/// `0.31 s`, `2 s`.
pub fn seconds(duration: Duration) -> String {
    let value = duration.as_secs_f64();
    let digits = if value < 10.0 { 2 } else { 0 };
    let text = format!("{value:.digits$}");
    let text = if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
    match text {
        "0" if !duration.is_zero() => "under 0.01 s".into(),
        _ => format!("{text} s"),
    }
}

/// A time in its two largest units, such as `0.5 s`, `30 s` or `2 h 5 min`.
pub fn roughly(duration: Duration) -> String {
    let whole = duration.as_secs_f64().round() as u64;
    let [(large, unit), (small, smaller_unit)] = match whole {
        ..10 => return format!("{} s", (duration.as_secs_f64() * 100.0).round() / 100.0),
        10..120 => return format!("{whole} s"),
        120..3600 => [(whole / 60, "min"), (whole % 60, "s")],
        _ => [((whole + 30) / 3600, "h"), ((whole + 30) / 60 % 60, "min")],
    };
    if small == 0 { format!("{large} {unit}") } else { format!("{large} {unit} {small} {smaller_unit}") }
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}

/// `1 trial`, `3 trials`.
pub fn counted(count: usize, noun: &str) -> String {
    match count {
        1 => format!("1 {noun}"),
        _ if noun.ends_with('s') => format!("{count} {noun}es"),
        _ => format!("{count} {noun}s"),
    }
}

pub fn shorten(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Gives a unit enum its name in files and reports as `Display`, so that the two cannot differ.
macro_rules! display_as_serialized {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let name = serde_json::to_value(self).map_err(|_| std::fmt::Error)?;
                f.pad(name.as_str().ok_or(std::fmt::Error)?)
            }
        }
    )+};
}
pub(crate) use display_as_serialized;

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seconds_keep_only_useful_digits() {
        let shown = [0, 1, 310, 2000, 20_400].map(|ms| seconds(Duration::from_millis(ms)));
        assert_eq!(shown, ["0 s", "under 0.01 s", "0.31 s", "2 s", "20 s"]);
    }

    #[test]
    fn shortening_respects_characters() {
        assert_eq!(shorten("ééé", 2), "éé…");
        assert_eq!(shorten("éé", 2), "éé");
    }
}
