//! Recognises stack traces in a server's output, and keeps secrets out of them.

use crate::model::Trace;
use crate::runtime::TraceScanner;
use crate::wire::redact::Redactor;
use std::time::Duration;

type Found = Vec<(Duration, Trace)>;

/// Scans the output twice. The raw text decides what is a trace, because a secret's value can be any part of one.
/// The redacted text supplies the words where it can, because a scanner cuts lines and splits them, and a part of a
/// secret can no longer be found.
#[derive(Default)]
pub struct Traces {
    raw: TraceScanner,
    redacted: TraceScanner,
}

impl Traces {
    pub fn line(&mut self, at: Duration, line: &str, redactor: &Redactor) -> Found {
        merge(self.raw.line(at, line), &self.redacted.line(at, &redactor.redact(line)), redactor)
    }

    pub fn finish(&mut self, redactor: &Redactor) -> Found {
        merge(self.raw.finish(), &self.redacted.finish(), redactor)
    }
}

fn merge(raw: Found, redacted: &Found, redactor: &Redactor) -> Found {
    let kind = |trace: &Trace| (trace.runtime, trace.shape, trace.signature == Trace::CUT_SHORT);
    let without_secrets = |(at, trace): (Duration, Trace)| {
        let twin = redacted.iter().find(|(twin_at, twin)| *twin_at == at && kind(twin) == kind(&trace));
        twin.cloned().unwrap_or_else(|| (at, redact(trace, redactor)))
    };
    raw.into_iter().map(without_secrets).collect()
}

fn redact(trace: Trace, redactor: &Redactor) -> Trace {
    // A word that was cut off may be the start of a secret.
    let clean = |text: &String| match redactor.redact(text) {
        cut if cut.ends_with('…') => format!("{}…", cut.trim_end_matches(|c: char| !c.is_whitespace())),
        whole => whole,
    };
    let excerpt = trace.excerpt.iter().map(clean).collect();
    Trace { signature: clean(&trace.signature), headline: clean(&trace.headline), excerpt, ..trace }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scan(secrets: &[&str], error: &str) -> Trace {
        let redactor = Redactor::new(secrets.iter().map(|secret| ("TOKEN".into(), secret.to_string())), &[]);
        let (mut traces, mut found) = (Traces::default(), Vec::new());
        for line in ["Traceback (most recent call last):", "  File \"a.py\", line 1, in serve", error] {
            found.extend(traces.line(Duration::ZERO, line, &redactor));
        }
        found.extend(traces.finish(&redactor));
        assert_eq!(found.len(), 1, "{found:?}");
        found.remove(0).1
    }

    #[test]
    fn a_secret_cannot_hide_a_traceback_and_is_still_redacted() {
        let trace = scan(&["Traceback"], "KeyError: Traceback");
        assert_eq!(trace.signature, scan(&[], "KeyError: x").signature);
        assert_eq!(trace.headline, "KeyError: $TOKEN");
        assert!(!format!("{trace:?}").contains("Traceback"));
    }

    #[test]
    fn no_part_of_a_secret_is_left_where_a_line_is_cut() {
        let secret = "hunter2-".repeat(10);
        for secrets in [&[secret.as_str()][..], &[secret.as_str(), "Traceback"]] {
            let trace = scan(secrets, &format!("KeyError: {} {secret}", "x".repeat(160)));
            assert!(!format!("{trace:?}").contains("hunter"), "{trace:?}");
        }
    }
}
