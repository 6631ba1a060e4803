//! Refuses a mistyped placeholder. With `HOME={SCRATCH}`, all trials would share one real folder of that name.

/// Braces are text unless they hold one of the `known` placeholders in another case, or one letter off.
pub fn check_placeholders<'a>(texts: impl IntoIterator<Item = &'a str>, known: &[&str]) -> Result<(), String> {
    let longest = known.iter().map(|it| it.len() + 1).max().unwrap_or(0);
    for text in texts {
        // `${SCRATCH}` is a shell's variable.
        for (at, _) in text.match_indices('{').filter(|(at, _)| !text[..*at].ends_with('$')) {
            let Some(end) = text[at..].bytes().take(longest).position(|byte| byte == b'}') else { continue };
            let written = &text[at..=at + end];
            let is_near = |it: &&&str| **it != written && strsim::osa_distance(it, &written.to_lowercase()) <= 1;
            if let Some(meant) = known.iter().find(is_near) {
                return Err(format!("{} is not a placeholder; did you mean {meant}?", written.escape_debug()));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_miss_is_refused() {
        let check = |text| check_placeholders([text], &["{scratch}", "{host_pid}"]);
        for text in ["{SCRATCH}", "a/{scrach}/b", "{scratch}{host-pid}", "{scartch}", "{{Scratch2}}", "{hostpid}"] {
            assert!(check(text).is_err(), "{text}");
        }
        for text in ["{scratch}/{host_pid}", "${SCRATCH}", "{search}", r#"{"scratch":1}"#, "{}", "{é", "}{"] {
            assert_eq!(check(text), Ok(()), "{text}");
        }
    }
}
