//! Which of its own variables a host keeps from a server.

use crate::config::Environment;
use crate::config::servers::tree::Node;
use crate::config::servers::variables::is_same_variable;

#[derive(Debug)]
pub enum Inherits {
    All,
    /// These, with a space between two, and those in the entry's `env_vars`.
    Only(&'static str),
    /// As Gemini CLI judges a secret.
    AllButSecrets,
}

pub const BY_THE_TYPESCRIPT_SDK: &str = if cfg!(windows) {
    "APPDATA HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PROCESSOR_ARCHITECTURE PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP \
     USERNAME USERPROFILE"
} else {
    "HOME LOGNAME PATH SHELL TERM USER"
};

pub const BY_CODEX: &str = if cfg!(windows) {
    "APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PATHEXT POWERSHELL PROGRAMDATA PROGRAMFILES \
     PROGRAMFILES(X86) PROGRAMW6432 PWSH SYSTEMDRIVE SYSTEMROOT TEMP TMP USERDOMAIN USERNAME USERPROFILE"
} else {
    "HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER __CF_USER_TEXT_ENCODING BUNDLE_SSL_CA_CERT \
     CARGO_HTTP_CAINFO CODEX_CA_CERTIFICATE CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS NPM_CONFIG_CAFILE \
     npm_config_cafile PIP_CERT REQUESTS_CA_BUNDLE SSL_CERT_FILE"
};

const PARTS_OF_SECRET_NAMES: &str = "AUTH CERT CREDENTIAL CREDS KEY PASSWD PASSWORD PRIVATE SECRET TOKEN";
const SECRET_NAMES: &str = "AWS_DEFAULT_REGION AZURE_CLIENT_ID AZURE_TENANT_ID CLIENT_ID CONNECTION_STRING DATABASE_URL \
    DB_URI FIREBASE_PROJECT_ID GOOGLE_CLOUD_ACCOUNT GOOGLE_CLOUD_PROJECT SLACK_WEBHOOK_URL TWILIO_ACCOUNT_SID";
const STARTS_OF_TOKENS: &str = "-----BEGIN AIzaSy AKIA eyJ gho_ ghp_ ghr_ ghs_ ghu_ github_pat_ rk_live_ rk_test_ \
    sk_live_ sk_test_ xoxa- xoxb- xoxp- xoxr-";

impl Inherits {
    /// The names of our own variables that the server of this entry would not get.
    pub fn withheld(&self, entry: &Node, environment: &Environment) -> Vec<String> {
        let asked_for = entry.get("env_vars").map_or(&[][..], Node::items);
        let asked_for = Vec::from_iter(asked_for.iter().filter_map(|item| item.get("name").unwrap_or(item).as_text()));
        let is_withheld = |name: &str, value: &str| match self {
            Self::All => false,
            Self::Only(names) => {
                !names.split(' ').chain(asked_for.iter().copied()).any(|it| is_same_variable(it, name))
            }
            Self::AllButSecrets => is_a_secret(&name.to_uppercase(), value),
        };
        // A guard in the entry has to run on the same back end as the check.
        let others = environment.inherited.iter().filter(|(name, _)| *name != "HALFCLOSE_BACKEND");
        others.filter(|(name, value)| is_withheld(name, value)).map(|(name, _)| name.clone()).collect()
    }
}

fn is_a_secret(name: &str, value: &str) -> bool {
    let is_named_as_one = PARTS_OF_SECRET_NAMES.split(' ').any(|part| name.contains(part))
        || SECRET_NAMES.split(' ').any(|secret| name == secret);
    let authority = value.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    let has_a_password = authority.and_then(|it| it.split_once('@')).is_some_and(|(user, _)| user.contains(':'));
    let is_a_token = STARTS_OF_TOKENS.split(' ').any(|start| value.starts_with(start));
    !name.starts_with("GEMINI_CLI_") && (is_named_as_one || has_a_password || is_a_token)
}
