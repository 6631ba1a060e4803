//! The lines that fix a rule on an official MCP SDK. They are cut from the hardened fixtures, which
//! CI checks, so every fix that halfclose prints is tested.

use crate::model::{Faults, Language, RuleId, Software};

pub struct Sdk {
    pub name: &'static str,
    /// The package and the major version that the fixture is built on.
    tested_on: (&'static str, u32),
    hardened: &'static str,
}

pub fn sdk(language: Language) -> Sdk {
    let (name, hardened) = match language {
        Language::Python => ("Python", include_str!("../../fixtures/python/hardened.py")),
        Language::TypeScript => ("TypeScript", include_str!("../../fixtures/typescript/hardened.ts")),
        Language::Go => ("Go", include_str!("../../fixtures/go/hardened/main.go")),
        Language::Java => ("Java", include_str!("../../fixtures/java/Hardened.java")),
        Language::Rust => ("Rust", include_str!("../../fixtures/rust-hardened.rs")),
    };
    let tested_on = match language {
        Language::Python => ("mcp", 2),
        Language::TypeScript => ("@modelcontextprotocol/server", 2),
        Language::Go => ("github.com/modelcontextprotocol/go-sdk", 1),
        Language::Java => ("io.modelcontextprotocol.sdk:mcp", 2),
        Language::Rust => ("rmcp", 3),
    };
    Sdk { name, tested_on, hardened }
}

fn comment(line: &str) -> Option<&str> {
    let line = line.trim();
    Some(line.strip_prefix("//").or(line.strip_prefix('#'))?.trim())
}

impl Sdk {
    /// Code for another SDK, or for another major version, would not compile or would do something else.
    pub fn is_used_by(&self, software: &Software) -> bool {
        let (name, major) = self.tested_on;
        software.sdk.as_ref().is_some_and(|sdk| sdk.name == name && sdk.major() == Some(major))
    }

    /// Such as `mcp 2.x`.
    pub fn tested_on(&self) -> String {
        format!("{} {}.x", self.tested_on.0, self.tested_on.1)
    }

    /// Each region from `fix: RULE, …` to `end fix`, with the rules or finding ids that it names.
    fn regions(&self) -> Vec<(Vec<&'static str>, String)> {
        let (mut lines, mut regions) = (self.hardened.lines(), Vec::new());
        while let Some(rules) = lines.find_map(|line| comment(line)?.strip_prefix("fix:")) {
            let code: Vec<_> = lines.by_ref().take_while(|line| comment(line) != Some("end fix")).collect();
            regions.push((
                rules.split(',').map(str::trim).collect(),
                textwrap::dedent(&code.join("\n").replace('\t', "    ")),
            ));
        }
        regions
    }

    pub fn fixes(&self, rule: RuleId) -> Vec<String> {
        self.matching(rule, |_| true)
    }

    /// What went wrong without any fault is the server's own doing, and no SDK's.
    pub fn fixes_after(&self, faults: &Faults, rule: RuleId) -> Vec<String> {
        self.matching(rule, |wanted| faults.iter().any(|fault| wanted.is_none_or(|wanted| fault.to_string() == wanted)))
    }

    fn matching(&self, rule: RuleId, fits: impl Fn(Option<&str>) -> bool) -> Vec<String> {
        let names_it = |id: &&str| {
            let (fault, named) = id.split_once(':').map_or((None, *id), |(fault, rule)| (Some(fault), rule));
            named == rule.to_string() && fits(fault)
        };
        self.regions().into_iter().filter(|(ids, _)| ids.iter().any(names_it)).map(|(_, code)| code).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Fault;
    use crate::rules::NO_CRASH;
    use clap::ValueEnum;

    #[test]
    fn a_crash_gets_the_fix_for_its_own_fault() {
        let fixes = |faults: &[Fault]| sdk(Language::Python).fixes_after(&faults.iter().copied().collect(), NO_CRASH);
        assert!(matches!(&fixes(&[Fault::Sigint, Fault::Eof])[..], [only] if only.contains("SIG_DFL")));
        assert!(matches!(&fixes(&[Fault::BrokenStdout])[..], [only] if only.contains("ConnectionError")));
        assert!(fixes(&[]).is_empty());
    }

    #[test]
    fn every_fixture_has_fixes_and_they_name_real_rules() {
        let known: Vec<String> = crate::rules::all().iter().map(|rule| rule.id.to_string()).collect();
        for language in Language::value_variants() {
            let regions = sdk(*language).regions();
            assert!(!regions.is_empty(), "{language}");
            for (rules, code) in regions {
                assert!(
                    rules.iter().all(|rule| known.iter().any(|known| rule.rsplit(':').next() == Some(known))),
                    "{language}: {rules:?}"
                );
                assert!(!code.trim().is_empty() && !code.contains("fix:"), "{language}: {code}");
            }
        }
    }
}
