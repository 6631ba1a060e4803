//! The code that fixes a finding on an MCP SDK. It is cut from the hardened fixtures, which `ci/interop` checks, so
//! all code that halfclose prints is tested.

use super::{
    answers_before_eof, exit_code, exit_on_eof, exit_on_host_death, exit_on_signal, keeps_state, no_crash, no_orphans,
    restarts,
};
use crate::model::{Fault, Finding, FixKind, Language, Platform, RuleId, Software};
use itertools::Itertools;

/// The SDKs and major versions that one piece of code has been tested on.
pub struct Sdk {
    language: Language,
    packages: &'static [(&'static str, &'static [u32])],
    fixtures: &'static [&'static str],
}

/// A fixture marks each with `fix: NAME` and `end fix`.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Piece {
    /// Sends every ending through the server's own cleanup. It is one piece because a part alone could lose data.
    Endings,
    /// A lock that no ending can strand.
    Lock,
}

macro_rules! fixtures {
    ($($path:literal),+ $(; $more:expr)?) => { &[$(include_str!(concat!("../../fixtures/", $path))),+ $(, $more)?] };
}

/// Go cannot choose between two systems within one file.
const GO_LOCK: &str = match Platform::CURRENT {
    Platform::Windows => include_str!("../../fixtures/go/hardened/lock_windows.go"),
    _ => include_str!("../../fixtures/go/hardened/lock_unix.go"),
};

static SDKS: [Sdk; 7] = [
    Sdk {
        language: Language::TypeScript,
        packages: &[("@modelcontextprotocol/sdk", &[1])],
        fixtures: fixtures!["typescript/hardened-v1.ts", "typescript/notes.ts"],
    },
    Sdk {
        language: Language::TypeScript,
        packages: &[("@modelcontextprotocol/server", &[2])],
        fixtures: fixtures!["typescript/hardened.ts", "typescript/notes.ts"],
    },
    Sdk {
        language: Language::Python,
        packages: &[("mcp", &[1, 2]), ("fastmcp", &[2, 3, 4]), ("fastmcp-slim", &[3, 4])],
        fixtures: fixtures!["python/hardened.py"],
    },
    Sdk {
        language: Language::Go,
        packages: &[("github.com/modelcontextprotocol/go-sdk", &[1])],
        fixtures: fixtures!["go/hardened/official.go", "go/hardened/orderly.go"; GO_LOCK],
    },
    Sdk {
        language: Language::Go,
        packages: &[("github.com/mark3labs/mcp-go", &[1])],
        fixtures: fixtures!["go/hardened/mcpgo.go", "go/hardened/orderly.go"; GO_LOCK],
    },
    Sdk {
        language: Language::Java,
        packages: &[("io.modelcontextprotocol.sdk:mcp", &[2])],
        fixtures: fixtures!["java/OrderlyStdio.java", "java/Hardened.java"],
    },
    Sdk { language: Language::Rust, packages: &[("rmcp", &[3])], fixtures: fixtures!["rust-hardened.rs"] },
];

pub fn sdks_of(language: Language) -> impl Iterator<Item = &'static Sdk> {
    SDKS.iter().filter(move |sdk| sdk.language == language)
}

/// Code for another SDK, or for another major version, would not compile or would do something else.
pub fn sdk_used_by(software: &Software, language: Language) -> Option<&'static Sdk> {
    let used = software.sdk.as_ref()?;
    let major = used.major()?;
    sdks_of(language)
        .find(|sdk| sdk.packages.iter().any(|(name, majors)| *name == used.name && majors.contains(&major)))
}

impl Sdk {
    /// Such as `mcp 1.x, 2.x`.
    pub fn tested_on(&self) -> String {
        let versions = |majors: &[u32]| majors.iter().map(|major| format!("{major}.x")).join(", ");
        self.packages.iter().map(|(name, majors)| format!("{name} {}", versions(majors))).join(" and ")
    }

    pub fn code(&self, piece: Piece) -> String {
        self.fixtures.iter().filter_map(|fixture| region(fixture, piece)).join("\n\n")
    }

    pub fn pieces_for_rule(&self, rule: RuleId) -> &'static [Piece] {
        let of_endings =
            [answers_before_eof::RULE, exit_code::RULE, exit_on_signal::RULE, keeps_state::RULE, no_crash::RULE];
        // The other SDKs return at EOF by themselves, so what stays is in the server's own code.
        let misses_eof = matches!(self.language, Language::TypeScript | Language::Java);
        match rule {
            _ if rule == restarts::RULE.id => &[Piece::Endings, Piece::Lock],
            _ if rule == no_orphans::RULE.id || of_endings.iter().any(|it| it.id == rule) => &[Piece::Endings],
            _ if misses_eof && [exit_on_eof::RULE.id, exit_on_host_death::RULE.id].contains(&rule) => &[Piece::Endings],
            _ => &[],
        }
    }

    /// Only those that can mend its cause.
    pub fn pieces_for(&self, finding: &Finding) -> Vec<Piece> {
        let has = |fault| finding.faults.contains(&fault);
        let is_an_ending = finding.faults.iter().any(|fault| fault.ends_the_server() || fault.breaks_an_output());
        let is_beyond_cleanup =
            matches!(finding.fix.kind, FixKind::StopSpinning | FixKind::ReleaseStdin | FixKind::DropPartialFrame);
        let cleanup_helps = is_an_ending && !has(Fault::Sigkill) && !has(Fault::BadFrame) && !is_beyond_cleanup;
        let helps = |piece: &Piece| *piece == Piece::Lock || cleanup_helps;
        self.pieces_for_rule(finding.rule).iter().copied().filter(helps).collect()
    }
}

fn region(fixture: &str, piece: Piece) -> Option<String> {
    let says = |line: &str, words: &str| line.trim().trim_start_matches(['/', '#']).trim() == words;
    let mut lines = fixture.lines();
    lines.find(|line| says(line, &format!("fix: {piece}")))?;
    let code = lines.take_while(|line| !says(line, "end fix")).join("\n");
    Some(textwrap::dedent(&code.replace('\t', "    ")).trim_end().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_sdk_has_each_piece_and_it_starts_with_where_to_put_it() {
        for (sdk, piece) in SDKS.iter().cartesian_product([Piece::Endings, Piece::Lock]) {
            let code = sdk.code(piece);
            assert!(code.starts_with(['/', '#']) && !code.contains("fix:"), "{}: {code}", sdk.tested_on());
        }
    }

    #[test]
    fn fastmcp_is_known_under_the_name_of_the_package_that_holds_its_code() {
        let knows = |version| {
            let sdk = Some(crate::model::Package::new("fastmcp-slim", Some(version)));
            sdk_used_by(&Software { sdk, ..Software::default() }, Language::Python).is_some()
        };
        assert_eq!(["4.2.11", "5.0.0"].map(knows), [true, false]);
    }

    #[test]
    fn the_two_node_sdks_differ_only_in_how_they_connect() {
        let shared = |sdk: &Sdk| sdk.code(Piece::Endings).split_once("const owed").unwrap().1.to_owned();
        assert!(sdks_of(Language::TypeScript).map(shared).all_equal());
    }
}
