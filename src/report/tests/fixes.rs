//! Code is printed only for the SDK that was found, and only where it can mend the cause.

use super::sample;
use crate::model::{Fault, FixKind, Language, Package, RuleId, ServerReport, Software};
use crate::report::fixes_text;

fn server(language: Language, name: &str, version: &str) -> ServerReport {
    let mut server = sample().servers.remove(0);
    server.software = Some(Software { sdk: Some(Package::new(name, Some(version))), ..Software::default() });
    server.findings.truncate(1);
    server.findings[0].language = Some(language);
    server.findings[0].faults = [Fault::Eof].into();
    server
}

#[test]
fn code_is_for_the_sdk_and_the_major_version_that_were_found() {
    let code = |language, name, version| fixes_text(&server(language, name, version)).unwrap_or_default();
    let old = code(Language::TypeScript, "@modelcontextprotocol/sdk", "1.32.3");
    assert!(old.starts_with("Tested fix on @modelcontextprotocol/sdk 1.x") && !old.contains("serveStdio"), "{old}");
    assert!(code(Language::TypeScript, "@modelcontextprotocol/server", "2.6.0").contains("serveStdio"));
    assert!(code(Language::Go, "github.com/mark3labs/mcp-go", "v1.10.0").contains("NewStdioServer"));
    assert!(code(Language::Python, "fastmcp", "4.2.11").contains("orderly_stdio"));
    assert_eq!([code(Language::Python, "mcp", "3.0.0"), code(Language::TypeScript, "fastmcp", "3.0.0")], ["", ""]);
    assert_eq!(fixes_text(&ServerReport { software: None, ..server(Language::Python, "mcp", "2.4.1") }), None);
}

#[test]
fn code_is_left_out_where_it_cannot_mend_the_cause() {
    let pieces = |fault: Option<Fault>, rule: &'static str, kind: FixKind| {
        let mut server = server(Language::Python, "mcp", "2.4.1");
        let finding = &mut server.findings[0];
        (finding.faults, finding.rule) = (fault.into_iter().collect(), RuleId::new(rule));
        finding.fix.kind = kind;
        let text = fixes_text(&server).unwrap_or_default();
        (text.contains("orderly_stdio"), text.contains("flock"))
    };
    assert_eq!(pieces(Some(Fault::Sigint), "exit-on-signal", FixKind::Cleanup), (true, false));
    assert_eq!(pieces(Some(Fault::BrokenStdout), "no-crash", FixKind::Usual), (true, false));
    assert_eq!(pieces(Some(Fault::Sigterm), "restarts", FixKind::Cleanup), (true, true));
    assert_eq!(pieces(Some(Fault::Sigkill), "restarts", FixKind::SurviveSigkill), (false, true));
    assert_eq!(pieces(Some(Fault::Sigint), "exit-on-signal", FixKind::StopSpinning), (false, false));
    assert_eq!(pieces(Some(Fault::Eof), "exit-on-eof", FixKind::Cleanup), (false, false));
    assert_eq!(pieces(Some(Fault::BadFrame), "no-crash", FixKind::Usual), (false, false));
    assert_eq!(pieces(None, "no-crash", FixKind::Usual), (false, false));
}
