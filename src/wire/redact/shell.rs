//! Shell words, in both directions.

use crate::model::Platform;

/// One word for this platform's shell.
pub fn quote(word: &str) -> String {
    if Platform::CURRENT.is_windows() { quote_for_cmd(word) } else { quote_for_sh(word) }
}

/// A part of a word that stands for a variable's value.
pub fn reference(variable: &str) -> String {
    if Platform::CURRENT.is_windows() { format!("\"%{variable}%\"") } else { format!("\"${variable}\"") }
}

/// Quoted for the program, which splits its own command line, and then escaped for the prompt of `cmd.exe`.
pub fn quote_for_cmd(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || r"_-+=@:,./\~".contains(c)) {
        return word.to_owned();
    }
    let (mut quoted, mut backslashes, mut is_in_quotes) = (String::from('"'), 0, true);
    for c in word.chars() {
        match c {
            '"' => quoted += &"\\".repeat(backslashes + 1),
            // `cmd.exe` takes an escaped quote for a real one, and then sees operators.
            '&' | '|' | '<' | '>' | '^' | '(' | ')' | '%' if !is_in_quotes => quoted.push('^'),
            // Only outside quotes can a caret keep a percent sign from ending a variable's name.
            '%' => quoted += &format!("{}\"^", "\\".repeat(backslashes)),
            _ => {}
        }
        quoted.push(c);
        quoted.extend((c == '%' && is_in_quotes).then_some('"'));
        (backslashes, is_in_quotes) = (if c == '\\' { backslashes + 1 } else { 0 }, is_in_quotes ^ (c == '"'));
    }
    format!("{quoted}{}{}\"", "\\".repeat(backslashes), if is_in_quotes { "" } else { "^" })
}

/// JSON stays readable in single quotes, where `shlex` would escape each `"`.
pub fn quote_for_sh(word: &str) -> String {
    let plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=@%:,./".contains(c));
    if plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// As in `sh -c`, `bash -lc` and `cmd /c`.
pub fn announces_a_script(flag: &str) -> bool {
    ["-c", "-lc", "-ic", "-ec", "-xc", "-euc", "/c"].contains(&flag)
}

/// The words of each script that a command hands to a shell.
pub fn words_of_scripts(command: &[String]) -> Vec<String> {
    command.windows(2).filter(|pair| announces_a_script(&pair[0])).flat_map(|pair| split(&pair[1])).collect()
}

/// The words of a script. Unlike `shlex`, it ends a word at an operator such as `;`, and refuses no text.
pub fn split(script: &str) -> Vec<String> {
    let (mut words, mut word, mut open_quote) = (Vec::new(), String::new(), None);
    let mut chars = script.chars().peekable();
    while let Some(c) = chars.next() {
        match (open_quote, c) {
            (Some(quote), _) if c == quote => open_quote = None,
            (Some('"'), '\\') => word.push(chars.next_if(|next| "\"\\$`".contains(*next)).unwrap_or(c)),
            (Some(_), _) => word.push(c),
            (None, '\'' | '"') => open_quote = Some(c),
            (None, '\\') => word.extend(chars.next().filter(|next| *next != '\n')),
            // ODBC quotes a value in braces.
            (None, '{') if word.ends_with('=') => open_quote = Some('}'),
            (None, '(') if word.ends_with('$') => word.push(c),
            (None, _) if c.is_whitespace() || ";&|<>()".contains(c) => words.push(std::mem::take(&mut word)),
            (None, _) => word.push(c),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}
