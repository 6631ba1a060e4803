use super::sample;
use crate::model::{Lane, Mode, Moment, Report, ServerReport, Unjudged, Verdict};
use crate::report::page::uncoloured;
use crate::report::{json, terminal};

#[test]
fn a_failing_report() {
    let expected = r#"probe 1.0 · MCP 2025-06-18 · starts in 0.6 s · 3 trials in 21 s · seed 0

  pass  exit-on-eof          slowest 0.31 s of 2 s
  FAIL  answers-before-eof   1 finding
  pass  no-crash             1 allowed finding
  skip  exit-on-host-death   no trial killed the host

FAIL eof:answers-before-eof (convention) in 1 of 1 trial
  9 of 20 requests written before EOF were never answered.
      0 ms → 20 × tools/list
      0 ms → stdin closed
     14 ms ← 11 responses
    212 ms   exit 0
  Fix:   finish the requests already read, then close (halfclose explain answers-before-eof)
  Again: halfclose replay .halfclose/probe/eof-answers-before-eof.toml -- python server.py
         shrunk from 7 steps to 3; a race: it shows in 9 of 10 replays
  Shell: printf '%s\n' '{}' | python server.py
  Log:   .halfclose/probe/eof-answers-before-eof.log

allowed sigint:no-crash (convention) in 1 of 1 trial
  The server crashed after SIGINT.
    600 ms · SIGINT to the process
    640 ms ! KeyboardInterrupt
    | Traceback (most recent call last):
    | KeyboardInterrupt
  Fix:   catch KeyboardInterrupt (halfclose explain no-crash)
  Again: halfclose replay .halfclose/probe/sigint-no-crash.toml -- python server.py
  Log:   .halfclose/probe/sigint-no-crash.log

advice eof:answers-before-eof in 1 of 1 trial
  A last request without its newline was not answered.
  Fix:   treat EOF as a newline (halfclose explain answers-before-eof)
  Again: halfclose replay .halfclose/probe/eof-answers-before-eof.toml -- python server.py

No work:  No slow request was in flight.
          If this request is safe to repeat, try:
            --call 'search={"query":"x"}'
Skipped:  eof-slow-request (needs --call or --request)
Note:     The server ignores unknown methods.
Covered:  the generated runs tried 40 of 120 ways to pair a fault, a moment and a kind of request

FAILED 1 failing finding, 1 allowed finding, 1 piece of advice, 2 rules passed, 1 rule not tested
"#;
    let mut report = sample();
    report.servers[0].findings[0].faults.insert(crate::model::Fault::Eof);
    report.servers[0].findings.iter_mut().for_each(|finding| finding.language = None);
    assert_eq!(uncoloured(&terminal(&report, &[])), expected);
}

#[test]
fn a_server_that_could_not_be_judged() {
    let error = Unjudged {
        nothing_to_run: false,
        message: "it exited at once".into(),
        stdout: Vec::new(),
        stderr: vec!["no key".into()],
    };
    let server = ServerReport { name: "probe".into(), error: Some(error), ..ServerReport::default() };
    let expected = "probe · MCP · seed 0\n\nERROR it exited at once\n  The end of its stderr:\n    | no key\n\n\
                    NOT JUDGED no trial was judged\n";
    assert_eq!(uncoloured(&terminal(&Report::new(0, vec![server]), &[])), expected);
}

#[test]
fn a_passing_replay_shows_its_timeline_and_an_interrupted_run_does_not_pass() {
    let mut server = ServerReport { mode: Mode::Replay, verdict: Verdict::Pass, ..sample().servers.remove(0) };
    server.findings.clear();
    let timeline = [Moment { at_ms: 5, lane: Lane::Process, text: "exit 0".into(), ..Moment::default() }];
    let text = uncoloured(&terminal(&Report::new(0, vec![server.clone()]), &timeline));
    assert!(text.contains("5 ms   exit 0") && text.contains("PASSED (no work done)"), "{text}");
    server.interrupted = true;
    let text = uncoloured(&terminal(&Report::new(0, vec![server]), &[]));
    assert!(text.contains("INTERRUPTED so far") && !text.contains("PASSED"), "{text}");
}

#[test]
fn an_unconfirmed_finding_says_why() {
    let mut report = sample();
    let finding = &mut report.servers[0].findings[0];
    (finding.failing, finding.unconfirmed, finding.hits) = (false, Some("it did not repeat".into()), 300);
    let text = uncoloured(&terminal(&report, &[]));
    assert!(text.contains("unconfirmed eof:answers-before-eof (convention) in 300 of 300 trials"), "{text}");
    assert!(text.contains("It counts neither way: it did not repeat."), "{text}");
}

#[test]
fn text_from_a_server_is_inert_in_every_field() {
    let mut text = json::write(&sample());
    let fields = "name version signature message text fix again pipeline log detail reason suggestion";
    for field in fields.split(' ') {
        text = text.replace(&format!(r#""{field}": ""#), &format!(r#""{field}": "::a::\u001b[2J\r\n::b::##[c]\u202e"#));
    }
    let mut report = json::read(&text).unwrap();
    report.servers[0].findings[0].excerpt = vec![report.servers[0].name.clone()];
    report.servers[0].notes = vec![report.servers[0].name.clone()];
    let coloured = terminal(&report, &[]);
    assert!(!coloured.contains("\x1b[2J") && !coloured.contains(['\r', '\u{202e}']));
    for line in uncoloured(&coloured).lines() {
        assert!(!line.trim_start().starts_with("::") && !line.contains("##["), "{line}");
    }
}
