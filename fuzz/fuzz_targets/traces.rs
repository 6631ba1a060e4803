//! Any output can be scanned for crashes, and each trace found is fit to report.

#![no_main]

use halfclose::parsers::TraceScanner;
use std::time::Duration;

/// What a report may show of one trace, however long the server's lines are.
const MOST_CHARS: usize = 2000;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut scanner = TraceScanner::default();
    let mut traces = Vec::new();
    for (number, line) in (0..).zip(String::from_utf8_lossy(bytes).split('\n')) {
        traces.extend(scanner.line(Duration::from_secs(number), line));
    }
    traces.extend(scanner.finish());
    assert!(scanner.finish().is_empty(), "a trace came out after the end");
    assert!(traces.is_sorted_by(|(one, _), (next, _)| one < next), "traces overlap or are out of order: {traces:?}");
    for (_, trace) in &traces {
        assert!(!trace.signature.is_empty(), "{trace:?}");
        let lines = trace.excerpt.iter().chain([&trace.signature, &trace.headline]);
        assert!(lines.map(|line| line.chars().count()).sum::<usize>() <= MOST_CHARS, "{trace:?}");
    }
});
