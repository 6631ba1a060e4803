//! Code is printed only for the SDK that was found, and only where it can mend the cause.

use super::sample;
use crate::judge;
use crate::model::{Allowed, Fault, FindingId, FixKind, Language, Package, RuleId, ServerReport, Software};
use crate::report::fixes_text;
use crate::report::story;

const NODE: (Language, &str, &str) = (Language::TypeScript, "@modelcontextprotocol/sdk", "1.32.3");
const GO: (Language, &str, &str) = (Language::Go, "github.com/mark3labs/mcp-go", "v1.10.0");
const PYTHON: (Language, &str, &str) = (Language::Python, "mcp", "2.4.1");

/// Each finding is a fault, a rule and a signature.
fn server((language, name, version): (Language, &str, &str), found: &[(Fault, &'static str, &str)]) -> ServerReport {
    let mut server = sample().servers.remove(0);
    server.software = Some(Software { sdk: Some(Package::new(name, Some(version))), ..Software::default() });
    let model = server.findings[0].clone();
    server.findings.clear();
    for (fault, rule, signature) in found {
        let mut finding = model.clone();
        (finding.faults, finding.rule, finding.signature) = ([*fault].into(), RuleId::new(rule), signature.to_string());
        (finding.id, finding.language) = (FindingId::new(&finding.faults, finding.rule), Some(language));
        server.findings.push(finding);
    }
    server
}

fn titles(sdk: (Language, &str, &str), fault: Fault, rule: &'static str, kind: FixKind) -> Vec<String> {
    let mut server = server(sdk, &[(fault, rule, "broken pipe")]);
    server.findings[0].fix.kind = kind;
    let text = fixes_text(&server).unwrap_or_default();
    text.lines().filter_map(|line| Some(line.strip_prefix("Tested fix: ")?.split(',').next()?.into())).collect()
}

#[test]
fn each_cause_gets_its_own_code_and_a_new_cleanup_saves_by_renaming() {
    let (save, outputs) = ("Save by renaming", "Survive a broken output");
    assert_eq!(titles(NODE, Fault::Eof, "exit-on-eof", FixKind::UnrefTimers), ["Clean up after EOF", save]);
    assert_eq!(titles(NODE, Fault::BrokenStdout, "no-crash", FixKind::WorkAroundSdk), [outputs]);
    assert_eq!(titles(NODE, Fault::Sigkill, "restarts", FixKind::SaveByRenaming), [save]);
    assert_eq!(titles(GO, Fault::Sigterm, "no-orphans", FixKind::Cleanup), ["Clean up after a signal", save]);
}

#[test]
fn a_crash_is_not_mended_where_a_leak_would_take_its_place() {
    let mut server =
        server(NODE, &[(Fault::BrokenStdout, "no-crash", "broken pipe"), (Fault::Eof, "exit-on-eof", "asleep")]);
    server.findings[1].fix.kind = FixKind::Cleanup;
    assert_eq!(fixes_text(&server), None);
    server.findings[1].fix.kind = FixKind::UnrefTimers;
    assert!(fixes_text(&server).unwrap().contains("Survive a broken output"));
}

#[test]
fn code_is_left_out_where_it_cannot_mend_the_cause_or_is_untested() {
    for (sdk, fault, rule, kind) in [
        (NODE, Fault::Eof, "exit-on-eof", FixKind::Cleanup),
        (NODE, Fault::Sigterm, "keeps-state", FixKind::Cleanup),
        (NODE, Fault::Eof, "keeps-state", FixKind::Usual),
        (NODE, Fault::BadFrame, "no-crash", FixKind::Usual),
        ((NODE.0, NODE.1, "3.0.0"), Fault::Eof, "exit-on-eof", FixKind::UnrefTimers),
        (GO, Fault::Sigkill, "restarts", FixKind::SurviveSigkill),
        (PYTHON, Fault::Sigint, "exit-on-signal", FixKind::Cleanup),
    ] {
        assert_eq!(titles(sdk, fault, rule, kind), [""; 0], "{rule}");
    }
}

#[test]
fn the_authors_findings_come_first_and_from_sdk_excuses_only_the_others() {
    let found = [(Fault::Eof, "answers-before-eof", "lost replies"), (Fault::BrokenStdout, "no-crash", "KeyError")];
    let attributed = |version, allow: &[Allowed]| {
        let mut server = server((PYTHON.0, PYTHON.1, version), &found);
        judge::attribute(&mut server, allow);
        judge::conclude(&mut server);
        server
    };
    let failing = |server: &ServerReport| Vec::from_iter(story::failing(server).iter().map(story::Story::ids));
    let told = attributed("2.4.1", &[]);
    assert_eq!(failing(&told), ["broken-stdout:no-crash", "eof:answers-before-eof"]);
    assert!(told.findings[0].fix.text.contains("python-sdk/issues/2678") && fixes_text(&told).is_none());
    assert_eq!(failing(&attributed("2.4.1", &[Allowed::FromSdk])), ["broken-stdout:no-crash"]);
    for untested in ["1.29.0", "2.4.2", "2.0.0rc1"] {
        assert!(attributed(untested, &[Allowed::FromSdk]).findings.iter().all(|found| found.failing), "{untested}");
    }
}
