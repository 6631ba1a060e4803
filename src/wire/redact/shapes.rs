//! What a value shows by itself, whatever its name.

/// Issuers mark their tokens so that scanners find them. `eyJ` opens a JSON Web Token.
const TOKEN_PREFIXES: [&str; 15] = [
    "AIza",
    "eyJ",
    "gho_",
    "ghp_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "hf_",
    "npm_",
    "sk-",
    "sk_live_",
    "sk_test_",
    "xoxb-",
    "xoxp-",
];
const SHORTEST_TOKEN: usize = 24;
/// A name such as `sk-learn-pipeline-server` has no run of letters and digits this long.
const SHORTEST_RUN: usize = 14;
const EXTENSIONS: [&str; 12] = ["cjs", "jar", "js", "json", "mjs", "pem", "py", "sh", "toml", "ts", "yaml", "yml"];

/// The tokens in a text that carry their issuer's prefix.
pub fn marked_tokens(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c));
    words.map(|word| word.trim_end_matches('.')).filter(|word| {
        let is_a_random_run = |run: &str| run.len() >= SHORTEST_RUN && !run.chars().all(|c| c.is_ascii_lowercase());
        word.len() >= SHORTEST_TOKEN
            && TOKEN_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
            && word.split(['_', '-', '.']).any(is_a_random_run)
    })
}

/// Whether a word that starts with a dash is a generated value and no flag.
pub fn is_generated(word: &str) -> bool {
    let kinds = [char::is_ascii_uppercase, char::is_ascii_lowercase, char::is_ascii_digit];
    !word.contains('=') && kinds.iter().all(|kind| word.chars().any(|c| kind(&c)))
}

/// Whether a value is plainly a file's name or a version.
pub fn is_ordinary(value: &str) -> bool {
    is_a_file_name(value) || is_a_version(value)
}

pub fn is_a_file_name(value: &str) -> bool {
    let has_an_extension = value.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension));
    // A slash alone proves nothing, because base64 has them.
    let is_a_path = ["./", "../", "~/"].iter().any(|start| value.starts_with(start)) || value.contains("/.");
    (has_an_extension || is_a_path) && value.chars().all(|c| c.is_alphanumeric() || "_-./~".contains(c))
}

/// As in `image:1.2.3-alpine`, or what follows the first `=` of `package==1.2.3`.
fn is_a_version(value: &str) -> bool {
    const LONGEST: usize = 20;
    let numbers = value.trim_start_matches(['=', 'v']).split(['.', '-']).take(3);
    value.len() <= LONGEST && numbers.filter(|number| number.parse::<u8>().is_ok()).count() == 3 && value.contains('.')
}
