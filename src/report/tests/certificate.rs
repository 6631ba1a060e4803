use super::{clean, sample};
use crate::model::*;
use crate::report::page::uncoloured;
use crate::report::{badge, checks, html, junit, markdown, terminal};

fn badge_word(report: &Report) -> String {
    let svg = badge(report);
    let svg = roxmltree::Document::parse(&svg).unwrap();
    svg.descendants().rfind(|node| node.has_tag_name("text")).unwrap().text().unwrap().to_owned()
}

fn excused(allowed: bool, expected: bool) -> Finding {
    Finding { failing: false, allowed, expected, ..sample().servers.remove(0).findings.remove(0) }
}

#[test]
fn the_badge_is_a_plain_pass_only_for_a_full_run_with_no_excuse() {
    fn skipped() -> SkippedCase {
        SkippedCase::new("a", "b")
    }
    fn concluded(report: &mut Report, change: fn(&mut ServerReport)) {
        change(&mut report.servers[0]);
        crate::judge::conclude(&mut report.servers[0]);
    }
    type Change = fn(&mut Report);
    let changes: [(&str, Change); 20] = [
        ("passed", |_| ()),
        ("passed", |it| it.servers[0].findings.push(Finding { level: Level::Advice, ..excused(false, false) })),
        ("partial pass", |it| it.servers[0].selection.push(Selection::Only("x".into()))),
        ("partial pass", |it| it.shard = Some(Shard { index: 1, of: 2 })),
        ("partial pass", |it| it.servers[0].mode = Mode::Replay),
        ("partial pass", |it| it.servers[0].mode = Mode::Fuzz),
        ("partial pass", |it| it.servers[0].thin = Some(Thin { reason: "a".into(), suggestion: None })),
        ("partial pass", |it| it.servers[0].skipped.push(skipped())),
        ("partial pass", |it| it.servers[0].rules[0].verdict = RuleVerdict::Skip),
        ("partial pass", |it| it.skipped_servers.push(skipped())),
        ("excused pass", |it| it.servers[0].findings.push(excused(true, false))),
        ("excused pass", |it| it.servers[0].findings.push(excused(false, true))),
        ("excused pass", |it| it.servers[0].fail_on = Level::Must),
        ("excused pass", |it| it.servers[0].allowed_processes.push("gpg-agent".into())),
        ("excused pass", |it| it.servers[0].grace_ms = 30_000),
        ("inconclusive", |it| concluded(it, |server| server.interrupted = true)),
        ("inconclusive", |it| it.servers.clear()),
        ("not judged", |it| it.clients.push(ServerReport::default())),
        ("failed", |it| concluded(it, |server| server.stale.push("eof:no-crash".parse().unwrap()))),
        ("failed", |it| it.clients = sample().servers),
    ];
    for (index, (word, change)) in changes.into_iter().enumerate() {
        let mut report = clean();
        change(&mut report);
        assert_eq!(badge_word(&report), word, "change {index}");
        assert_eq!(badge(&report).contains("#1a7f37"), word == "passed", "change {index}");
    }
}

#[test]
fn every_format_says_what_a_pass_certifies() {
    let mut report =
        Report { seed: "4711".into(), platform: "plan9-mips".into(), tool_version: "7.7.7".into(), ..clean() };
    report.servers[0].findings.push(excused(true, false));
    report.servers[0].selection.push(Selection::Runs(0));
    let formats: [fn(&Report) -> String; 6] =
        [badge, checks, html, junit, |it| markdown(it, usize::MAX), |it| uncoloured(&terminal(it, &[]))];
    for format in formats {
        let text = format(&report);
        let facts = ["probe 1.0", "MCP 2025-06-18", "7.7.7", "3 trials", "4711", "plan9-mips", "--runs 0"];
        for fact in facts.into_iter().chain(["allowed eof:answers-before-eof", "ested"]) {
            assert!(text.contains(fact), "{fact} is not in {text}");
        }
        assert!(!text.contains("ertified") && !format(&sample()).contains("ertified"), "{text}");
        assert!(format(&clean()).contains("ertified"), "{text}");
    }
}

#[test]
fn a_whole_check_is_certified_only_without_an_excused_failure() {
    let advice = Finding { level: Level::Advice, ..excused(false, false) };
    for (finding, is_certified) in [(excused(true, false), false), (excused(false, true), false), (advice, true)] {
        let mut report = clean();
        report.servers[0].findings.push(finding);
        assert_eq!(uncoloured(&terminal(&report, &[])).contains("Certified"), is_certified);
    }
}

#[test]
fn a_terminal_report_of_several_ends_with_a_table() {
    let mut report = sample();
    report.servers.push(ServerReport { name: "other".into(), ..clean().servers.remove(0) });
    report.clients.push(ServerReport { name: "probe".into(), ..ServerReport::default() });
    report.skipped_servers.push(SkippedCase::new("remote", "it has a URL"));
    let table = "
           ┌ exit-on-eof
           │    ┌ answers-before-eof
           │    │    ┌ no-crash
           │    │    │    ┌ exit-on-host-death
probe      pass FAIL exc. skip  failed
other      pass pass pass pass  passed
probe (2)  -    -    -    -     not judged

           leaks     loses replies or data  stops serving  ends noisily  verdict
probe      not seen  yes                    unknown        yes           failed
other      not seen  not seen               unknown        not seen      passed
probe (2)  unknown   unknown                unknown        unknown       not judged
remote     skipped: it has a URL
";
    let text = uncoloured(&terminal(&report, &[]));
    assert!(text.ends_with(table), "{text}");
}
