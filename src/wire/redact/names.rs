//! Tells from the name of a variable, flag, header or key whether its value is a secret.

use itertools::Itertools;

const STEMS: &str = "TOKEN SECRET PASSWORD PASSWD PASSPHRASE CREDENTIAL AUTHORIZATION";
/// In these lists, `_` is the edge of a word.
const PASSWORDS: &str = "_PASS_ _PWD_ _PW_ _PAT_ _JWT_";
const VAGUE: &str =
    "APIKEY KEY_ PASS_ PWD_ _KEYS_ _AUTH_ _OAUTH_ _COOKIE _CRED_ _CREDS_ _DSN_ _BEARER_ _MNEMONIC_ _SALT_ _WEBHOOK_";
const LOOKALIKES: &str = "TOKENIZ TOKENIS SECRETAR _ASKPASS_ _BYPASS_ _OLDPWD_ _HOTKEY_ _MONKEY_ _PUBKEY_ _VALKEY_";
/// Last words that describe a secret, as in `--token-file`, or name something public.
const PUBLIC: &str = "FILE PATH DIR SOCK STDIN TYPE MODE METHOD LIMIT TTL TIMEOUT NAME USERNAME PORT PREFIX PROVIDER \
    SCOPE SCOPES AUTH_URL AUTH_USER OAUTH_URL TOKEN_URL CLIENT_ID ISSUE_KEY SORT_KEY";
/// Before `KEY`, these leave no doubt.
const KINDS_OF_KEY: &str = "API ACCESS ACCOUNT APP AUTH LICENSE MASTER PRIVATE";

#[derive(Clone, Copy, PartialEq)]
pub enum Secrecy {
    /// No name tells, and the value is not plainly harmless.
    Unknown,
    /// Only a long value is taken for a secret: `--key id` and `MAX_TOKENS=100` are settings.
    Likely,
    Certain,
}

pub fn secrecy(name: &str) -> Option<Secrecy> {
    let words = words(name).iter().map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit())).join("_");
    let (words, joined) = (format!("_{}_", words.trim_end_matches('_')), words.replace('_', ""));
    let ends = |text: &str, list: &str| list.split(' ').any(|it| text.ends_with(it));
    let telling = LOOKALIKES.split(' ').fold(words.clone(), |words, it| words.replace(it, "_"));
    let holds = |list: &str| list.split(' ').any(|it| telling.contains(it));
    let is_a_key = joined.strip_suffix("KEY").is_some_and(|kind| holds(STEMS) || ends(kind, KINDS_OF_KEY));
    if PUBLIC.split(' ').any(|end| words.ends_with(&format!("_{end}_"))) {
        None
    } else if ends(&joined, STEMS) || ends(&words, PASSWORDS) || is_a_key {
        Some(Secrecy::Certain)
    } else {
        ([STEMS, PASSWORDS, VAGUE].into_iter().any(holds) || ends(&words, "_SIG_ _SIGNATURE_"))
            .then_some(Secrecy::Likely)
    }
}

pub fn looks_secret(name: &str) -> bool {
    secrecy(name).is_some()
}

/// Whether a flag takes no value, as `--no-auth` does not.
pub fn is_a_switch(flag: &str) -> bool {
    words(flag)
        .first()
        .is_some_and(|word| "NO USE SKIP ENABLE DISABLE REQUIRE WITHOUT".split(' ').contains(&word.as_str()))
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
    let mut parted = String::new();
    for (before, c, after) in format!(" {name} ").chars().tuple_windows() {
        let opens_a_word = c.is_ascii_uppercase() && (before.is_ascii_lowercase() || after.is_ascii_lowercase());
        parted.extend(opens_a_word.then_some(' ').into_iter().chain([c.to_ascii_uppercase()]));
    }
    super::harmless::runs(&parted).filter(|word| !word.is_empty()).map(String::from).collect()
}
