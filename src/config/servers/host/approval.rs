//! Whether a host would start a config's servers without asking its user first.
//!
//! Anybody who can commit to a project can put a command in its config, so hosts wait until the user has trusted the
//! folder or approved the server. `check --installed` finds such files by itself, and must not be the way round that.

use super::layout::claude_project;
use super::places::{self, ConfigFile, SettingsFile};
use super::spec::{CLAUDE_SETTINGS, CLAUDE_STATE, CODEX_CONFIG, GEMINI_SETTINGS};
use crate::config::servers::tree::Node;
use crate::config::{Environment, FileError};
use std::path::Path;

const GEMINI_FOLDERS: &str = "$GEMINI_CLI_TRUSTED_FOLDERS_PATH or $GEMINI_CLI_HOME/.gemini/trustedFolders.json or \
    ~/.gemini/trustedFolders.json";

/// Where a host keeps its user's answer.
#[derive(Debug)]
pub enum Approval {
    NotAsked,
    /// Not in a file that we know. So a project's servers count as not approved.
    Unreadable,
    ClaudeCode,
    Codex,
    Gemini,
}

/// Why a host would not simply start a server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hold {
    Sandboxed,
    Distrusted,
    Unapproved,
    /// It may have been approved. Naming the server on the command line says so.
    ApprovalUnknown,
}

impl Hold {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Sandboxed => "its host runs it in a sandbox, which halfclose does not have",
            Self::Distrusted => "its host does not trust this folder",
            Self::Unapproved => "its host waits for you to approve it",
            Self::ApprovalUnknown => {
                "it is a project's, and whether you approved it is not known; name it with --server"
            }
        }
    }
}

/// The answer for one config: every server is held for one reason, except for those that are named.
#[derive(Default)]
pub struct Held {
    hold: Option<Hold>,
    approved: Vec<String>,
}

impl Held {
    pub fn of(file: &ConfigFile, environment: &Environment) -> Result<Self, FileError> {
        let here = &environment.current_dir;
        let read = |place: &str| {
            let path = places::paths(place, here, environment).pop();
            Ok(path.map(|path| SettingsFile::read(path, environment)).transpose()?.flatten().map(|file| file.root))
        };
        let unless = |is_trusted: bool, hold| Self { hold: (!is_trusted).then_some(hold), approved: Vec::new() };
        Ok(match file.host.approval {
            // It holds back the user's own servers too.
            Approval::Gemini => unless(gemini_trusts(here, environment, read)?, Hold::Distrusted),
            _ if !file.is_a_projects => Self::default(),
            Approval::NotAsked => Self::default(),
            Approval::Unreadable => unless(false, Hold::ApprovalUnknown),
            Approval::Codex => unless(read(CODEX_CONFIG)?.is_some_and(|it| codex_trusts(here, &it)), Hold::Distrusted),
            Approval::ClaudeCode => by_claude_code(here, read)?,
        })
    }

    pub fn server(&self, name: &str) -> Option<Hold> {
        self.hold.filter(|_| self.approved.iter().all(|approved| approved != name))
    }
}

type Read = Result<Option<Node>, FileError>;

/// The longest rule that covers the folder decides, and without one it is not trusted.
fn gemini_trusts(folder: &Path, environment: &Environment, read: impl Fn(&str) -> Read) -> Result<bool, FileError> {
    match (environment.get("GEMINI_RESTRICTED_MODE"), environment.get("GEMINI_CLI_TRUST_WORKSPACE")) {
        (Some("true"), _) | (_, Some("false")) => return Ok(false),
        (_, Some("true")) => return Ok(true),
        _ => {}
    }
    if read(GEMINI_SETTINGS)?
        .is_some_and(|it| it.at(&["security", "folderTrust"]).is_some_and(|it| it.is("enabled", false)))
    {
        return Ok(true);
    }
    let rules = read(GEMINI_FOLDERS)?;
    let covers = |(path, level): &&(String, Node)| {
        let path = Path::new(path);
        let top = path.parent().filter(|_| level.as_text() == Some("TRUST_PARENT")).unwrap_or(path);
        let top = top.canonicalize().unwrap_or(top.into());
        folder.ancestors().any(|folder| places::names_the_folder(&top.to_string_lossy(), folder))
    };
    let rule = rules.iter().flat_map(Node::entries).filter(covers).max_by_key(|(path, _)| path.len());
    Ok(matches!(rule.and_then(|(_, level)| level.as_text()), Some("TRUST_FOLDER" | "TRUST_PARENT")))
}

/// It looks up the folder itself, and then the top of its repository.
fn codex_trusts(folder: &Path, config: &Node) -> bool {
    let projects = config.get("projects").map_or(&[][..], Node::entries);
    let level = |folder: &Path| {
        let (_, project) = projects.iter().find(|(path, _)| places::names_the_folder(path, folder))?;
        project.get("trust_level")?.as_text()
    };
    level(folder).or_else(|| level(folder.ancestors().find(|top| top.join(".git").exists())?)) == Some("trusted")
}

/// A project's own settings can approve its servers only once the user has trusted the folder.
fn by_claude_code(folder: &Path, read: impl Fn(&str) -> Read) -> Result<Held, FileError> {
    let state = read(CLAUDE_STATE)?;
    let project = state.as_ref().and_then(|state| claude_project(state, folder));
    let mut settings = vec![read(CLAUDE_SETTINGS)?];
    if project.is_some_and(|project| project.is("hasTrustDialogAccepted", true)) {
        settings.extend([read(".claude/settings.json")?, read(".claude/settings.local.json")?]);
    }
    let scopes = Vec::from_iter(settings.iter().flatten().chain(project));
    let lists = scopes.iter().filter_map(|scope| scope.get("enabledMcpjsonServers"));
    Ok(Held {
        hold: (!scopes.iter().any(|scope| scope.is("enableAllProjectMcpServers", true))).then_some(Hold::Unapproved),
        approved: lists.flat_map(Node::items).filter_map(Node::as_text).map(String::from).collect(),
    })
}
