//! What a run covered, what it left out and what it excused, so that a pass claims no more than was tested.

use super::page::{PLAIN, Page, STRONG, Tone};
use super::section::{self, Section};
use super::words::{missing, time};
use crate::judge;
use crate::model::{
    Finding, IsolationKind, Level, Mode, Report, RuleVerdict, ServerReport, Software, Starts, TrialReport, TrialSource,
    Verdict, counted,
};
use std::collections::BTreeSet;

/// The shortest grace among real hosts. A pass that took a longer one says less.
const USUAL_GRACE_MS: u64 = 2000;

struct Fact {
    name: &'static str,
    value: String,
    /// The value means nothing without its name, as with a seed.
    needs_name: bool,
}

pub struct Certificate {
    verdict: Verdict,
    interrupted: bool,
    /// It is of a whole `check`, and not of a part, a replay or generated runs alone.
    is_whole_check: bool,
    /// A finding that fails by default was let pass.
    has_an_excused_failure: bool,
    facts: Vec<Fact>,
    /// What a full `check` would have covered, and this run did not.
    pub gaps: Vec<String>,
    /// What was let pass that fails by default.
    pub excuses: Vec<String>,
}

impl Certificate {
    pub fn of(section: &Section) -> Self {
        let (server, origin) = (section.server, &section.origin);
        let bare = |name, value| Fact { name, value, needs_name: false };
        let named = |name, value| Fact { name, value, needs_name: true };
        let facts = [
            bare(section.role(), section.title.clone()),
            bare("software", server.software.as_ref().and_then(Software::in_words).unwrap_or_default()),
            bare("protocol", section.protocol()),
            named("halfclose", origin.tool_version.clone()),
            bare("cases", cases(server)),
            named("starts", starts(server)),
            named("files", files(server).into()),
            named("calls", server.calls.join(", ")),
            named("grace", time(server.grace_ms)),
            named("idle", server.idle_ms.map(time).unwrap_or_default()),
            named("seed", if section.is_client { String::new() } else { origin.seed.clone() }),
            bare("platform", origin.platform.clone()),
        ];
        Self {
            verdict: section.verdict(),
            interrupted: server.interrupted,
            is_whole_check: server.mode == Mode::Check
                && server.selection.is_empty()
                && section.shard.is_none_or(|shard| shard.of == 1),
            has_an_excused_failure: server.findings.iter().any(|it| it.level > Level::Advice && !it.failing),
            facts: facts.into_iter().filter(|fact| !fact.value.is_empty()).collect(),
            gaps: gaps(section),
            excuses: excuses(server),
        }
    }

    pub fn is_pass(&self) -> bool {
        self.verdict == Verdict::Pass
    }

    /// Names and values. A run that did not pass has the same facts, and certifies nothing.
    pub fn fields(&self) -> Vec<(&'static str, String)> {
        let limits = [("partial", self.gaps.join("; ")), ("excused", self.excuses.join("; "))];
        let facts = self.facts.iter().map(|fact| (fact.name, fact.value.clone()));
        facts.chain(limits.into_iter().filter(|(_, text)| !text.is_empty())).collect()
    }

    pub fn heading(&self) -> &'static str {
        if self.is_pass() && self.is_whole_check && !self.has_an_excused_failure { "Certified" } else { "Tested" }
    }

    pub fn in_one_line(&self) -> String {
        let fields: Vec<String> = self.fields().iter().map(|(name, value)| format!("{name}: {value}")).collect();
        format!("{} {}", self.heading(), fields.join(" · "))
    }

    pub fn word(&self) -> (Tone, &'static str) {
        match self.verdict {
            Verdict::Inconclusive if self.interrupted => (Tone::Doubtful, "interrupted"),
            verdict => word(verdict, !self.gaps.is_empty(), !self.excuses.is_empty()),
        }
    }

    /// Follows the verdict of a pass in the terminal.
    pub fn show(&self, page: &mut Page) {
        if !self.is_pass() {
            return;
        }
        let fact = |Fact { name, value, needs_name }: &Fact| {
            if *needs_name { format!("{name} {value}") } else { value.clone() }
        };
        let facts: Vec<String> = self.facts.iter().map(fact).collect();
        let heading = format!("{:<11}", format!("{}:", self.heading()));
        let lines = [(heading.as_str(), facts.join(" · ")), ("Partial:   ", self.gaps.join("; "))];
        for (label, text) in lines.into_iter().chain([("Excused:   ", self.excuses.join("; "))]) {
            if !text.is_empty() {
                page.wrapped(&[(PLAIN, "  "), (STRONG, label)], &text);
            }
        }
    }
}

/// Empty for the usual private copies.
fn files(server: &ServerReport) -> &'static str {
    match server.isolation {
        Some(IsolationKind::InPlace | IsolationKind::Gentle) => "in place",
        Some(IsolationKind::Private) | None => "",
    }
}

/// How the server was started. Empty for a server that cannot have warm starts.
fn starts(server: &ServerReport) -> String {
    match (server.starts, &server.why_cold) {
        (Starts { warm: 0, .. }, None) => String::new(),
        (Starts { warm: 0, .. }, Some(why)) => format!("cold, because {why}"),
        (Starts { warm, cold }, _) => format!("{warm} warm and {cold} cold"),
    }
}

/// The verdict on a whole report. One that left out a server is partial.
pub fn overall(report: &Report) -> (Tone, &'static str) {
    let certificates: Vec<Certificate> = section::sections(report).iter().map(Certificate::of).collect();
    let is_partial = !report.skipped_servers.is_empty() || certificates.iter().any(|one| !one.gaps.is_empty());
    word(judge::overall(report), is_partial, certificates.iter().any(|one| !one.excuses.is_empty()))
}

fn word(verdict: Verdict, is_partial: bool, is_excused: bool) -> (Tone, &'static str) {
    match (verdict, is_partial, is_excused) {
        (Verdict::Fail, ..) => (Tone::Bad, "failed"),
        (Verdict::Error, ..) => (Tone::Bad, "not judged"),
        (Verdict::Inconclusive, ..) => (Tone::Doubtful, "inconclusive"),
        (Verdict::Pass, false, false) => (Tone::Good, "passed"),
        (Verdict::Pass, true, false) => (Tone::Doubtful, "partial pass"),
        (Verdict::Pass, false, true) => (Tone::Doubtful, "excused pass"),
        (Verdict::Pass, true, true) => (Tone::Doubtful, "partial, excused pass"),
    }
}

fn cases(server: &ServerReport) -> String {
    let fixed: Vec<&str> = server.trials.iter().filter_map(|trial| trial.id.case_name()).collect();
    let trials = counted(server.trials_run, "trial");
    let cases = counted(BTreeSet::from_iter(&fixed).len(), "case");
    match (server.mode, server.trials_run.saturating_sub(fixed.len())) {
        (Mode::Replay, _) => format!("1 saved scenario in {trials}"),
        (_, 0) => format!("{cases} in {trials}"),
        (_, generated) if fixed.is_empty() => counted(generated, "generated run"),
        (_, generated) => format!("{cases} and {} in {trials}", counted(generated, "generated run")),
    }
}

fn listed(label: &str, items: impl IntoIterator<Item = String>) -> Option<String> {
    let items = Vec::from_iter(BTreeSet::from_iter(items));
    (!items.is_empty()).then(|| format!("{label} {}", items.join(", ")))
}

fn gaps(section: &Section) -> Vec<String> {
    let server = section.server;
    let idle_rules = server.rules.iter().filter(|rule| rule.verdict == RuleVerdict::Skip).count();
    let is_unreached = |trial: &&TrialReport| !trial.reached && trial.id.source != TrialSource::Control;
    let unreached = if section.is_client { 0 } else { server.trials.iter().filter(is_unreached).count() };
    let skipped = server.skipped.iter().filter(|case| !case.unsupported).count();
    let gaps = [
        (server.mode == Mode::Replay).then(|| "a replay".into()),
        (server.mode == Mode::Fuzz).then(|| "no fixed cases".into()),
        listed("narrowed by", server.selection.iter().map(ToString::to_string)),
        section.shard.map(|shard| format!("shard {}/{}", shard.index, shard.of)),
        missing(server),
        server.interrupted.then(|| "interrupted".into()),
        server.thin.as_ref().map(|_| "no work done".into()),
        (skipped > 0).then(|| format!("{} skipped", counted(skipped, "case"))),
        (unreached > 0).then(|| format!("{} that the server left too early to count", counted(unreached, "trial"))),
        (idle_rules > 0).then(|| format!("{} not tested", counted(idle_rules, "rule"))),
    ];
    gaps.into_iter().flatten().collect()
}

fn excuses(server: &ServerReport) -> Vec<String> {
    let ids = |wanted: fn(&Finding) -> bool| {
        server.findings.iter().filter(move |finding| wanted(finding)).map(|finding| finding.id.to_string())
    };
    let otherwise_uncounted = |finding: &Finding| {
        let has_a_reason = finding.failing || finding.allowed || finding.expected || finding.unconfirmed.is_some();
        finding.level > Level::Advice && !has_a_reason
    };
    let excuses = [
        listed("allowed", ids(|finding| finding.allowed)),
        listed("expected", ids(|finding| finding.expected)),
        (server.fail_on > Level::Convention).then(|| format!("--fail-on {}", server.fail_on)),
        listed("warning", ids(otherwise_uncounted)),
        listed("--allow-process", server.allowed_processes.clone()),
        (server.grace_ms > USUAL_GRACE_MS).then(|| format!("a grace of {}", time(server.grace_ms))),
    ];
    excuses.into_iter().flatten().collect()
}
