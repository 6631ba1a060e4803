//! Tells from the name of a variable, flag, header or key whether its value is a secret.

/// Found inside any word, as in `PGPASSWORD`.
const STEMS: [&str; 7] = ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "AUTHORIZATION"];
/// Ordinary words that begin with a stem.
const LOOKALIKES: [&str; 3] = ["TOKENIZ", "TOKENIS", "SECRETAR"];
/// Too short to look for inside other words.
const PASSWORDS: [&str; 5] = ["PASS", "PWD", "PW", "PAT", "JWT"];
/// As often a setting as a secret.
const VAGUE: [&str; 12] =
    ["KEYS", "AUTH", "OAUTH", "COOKIE", "COOKIES", "CRED", "CREDS", "DSN", "BEARER", "MNEMONIC", "SALT", "WEBHOOK"];
/// Found at the end of a word too, as in `DBPASS`.
const ENDINGS: [&str; 3] = ["KEY", "PASS", "PWD"];
/// Ordinary words with such an ending.
const RHYMES: [&str; 9] =
    ["ASKPASS", "BYPASS", "COMPASS", "OVERPASS", "OLDPWD", "HOTKEY", "MONKEY", "PUBKEY", "VALKEY"];
/// Last words that name something public, though one of them looks secret.
const PUBLIC_ENDS: [[&str; 2]; 11] = [
    ["AUTH", "URL"],
    ["AUTH", "USER"],
    ["AUTHORIZATION", "URL"],
    ["CLIENT", "ID"],
    ["FOREIGN", "KEY"],
    ["ISSUE", "KEY"],
    ["OAUTH", "URL"],
    ["PARTITION", "KEY"],
    ["SORT", "KEY"],
    ["TOKEN", "ENDPOINT"],
    ["TOKEN", "URL"],
];
/// Before `KEY`, these leave no doubt.
const KINDS_OF_KEY: [&str; 8] = ["API", "ACCESS", "ACCOUNT", "APP", "AUTH", "LICENSE", "MASTER", "PRIVATE"];
/// A last word that describes a secret and does not hold it, as in `--token-file`.
const DESCRIPTIONS: [&str; 18] = [
    "FILE", "PATH", "DIR", "SOCK", "STDIN", "TYPE", "MODE", "METHOD", "LIMIT", "TTL", "TIMEOUT", "NAME", "USERNAME",
    "PORT", "PREFIX", "PROVIDER", "SCOPE", "SCOPES",
];
/// A first word that makes a flag a switch, as in `--no-auth`.
const SWITCHES: [&str; 7] = ["NO", "USE", "SKIP", "ENABLE", "DISABLE", "REQUIRE", "WITHOUT"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrecy {
    /// Only a long value is taken for a secret: `--key id` and `MAX_TOKENS=100` are settings.
    Likely,
    Certain,
}

pub fn secrecy(name: &str) -> Option<Secrecy> {
    let words = words(name);
    let words: Vec<&str> = words.iter().map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit())).collect();
    let (last, joined) = (*words.iter().rfind(|word| !word.is_empty())?, words.concat());
    if DESCRIPTIONS.contains(&last) || PUBLIC_ENDS.iter().any(|end| words.ends_with(end)) {
        return None;
    }
    let has_a_stem = |word: &str| {
        STEMS.iter().any(|stem| word.contains(stem)) && !LOOKALIKES.iter().any(|other| word.contains(other))
    };
    let ends_in_a_key = |text: &str| {
        text.strip_suffix("KEY")
            .is_some_and(|kind| has_a_stem(kind) || KINDS_OF_KEY.iter().any(|it| kind.ends_with(it)))
    };
    // Case alone does not part every name well: `passWord`.
    if STEMS.iter().any(|stem| joined.ends_with(stem)) || PASSWORDS.contains(&last) || ends_in_a_key(&joined) {
        return Some(Secrecy::Certain);
    }
    let is_telling = |word: &&str| {
        has_a_stem(word)
            || word.contains("APIKEY")
            || (ENDINGS.iter().any(|ending| word.ends_with(ending)) && !RHYMES.contains(word))
            || VAGUE.contains(word)
            || PASSWORDS.contains(word)
    };
    (words.iter().any(is_telling) || ["SIG", "SIGNATURE"].contains(&last)).then_some(Secrecy::Likely)
}

pub fn looks_secret(name: &str) -> bool {
    secrecy(name).is_some()
}

/// Whether a flag takes no value, so that the next argument is not its secret.
pub fn is_a_switch(flag: &str) -> bool {
    words(flag).first().is_some_and(|word| SWITCHES.contains(&word.as_str()))
}

/// In capitals, with `_` for each character that a variable's name cannot hold.
pub fn variable_name(name: &str) -> String {
    name.trim_start_matches('-').replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_uppercase()
}

/// The name of a variable that can stand for a flag, header or key: `ACCESS_KEY` for `--accessKey`.
pub fn stand_in(name: &str) -> String {
    let name = words(name).join("_");
    match name.as_str() {
        // The shell has its own use for this one.
        "PWD" => "PASSWORD".into(),
        _ if is_variable_name(&name) => name,
        _ => format!("SECRET_{name}"),
    }
}

pub fn is_variable_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// In capitals. A word ends at punctuation and where the case changes, as in `clientAPIKey`.
fn words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for part in name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()) {
        let (bytes, mut start) = (part.as_bytes(), 0);
        for at in 1..bytes.len() {
            let opens_a_word = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            if bytes[at].is_ascii_uppercase() && (bytes[at - 1].is_ascii_lowercase() || opens_a_word) {
                words.push(part[start..at].to_ascii_uppercase());
                start = at;
            }
        }
        words.push(part[start..].to_ascii_uppercase());
    }
    words
}
