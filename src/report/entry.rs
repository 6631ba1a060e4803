//! The servers and clients of a report, as every format names and ranks them.

use super::page::{self, Page};
use super::{finding, fixes, matrix, terminal};
use crate::model::{Finding, Level, Origin, Report, RuleId, RuleReport, RuleVerdict, ServerReport, Verdict};
use crate::model::{Shard, TrialId, counted};
use crate::rules;
use itertools::Itertools;
use std::collections::HashSet;

pub struct Entry<'a> {
    pub server: &'a ServerReport,
    pub is_client: bool,
    /// Unique in the report, and without the version, so that CI can follow a test over releases.
    pub key: String,
    /// The name and the version.
    pub title: String,
    pub origin: Origin,
    pub shard: Option<Shard>,
}

/// How good a thing is, for whatever has colours. Its name is its CSS class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Tone {
    Good,
    Bad,
    Doubtful,
    Faint,
}

impl Tone {
    pub fn style(self) -> anstyle::Style {
        match self {
            Self::Good => page::GOOD,
            Self::Bad => page::BAD,
            Self::Doubtful => page::DOUBTFUL,
            Self::Faint => page::FAINT,
        }
    }
}

/// With its revisions.
pub fn protocol(server: &ServerReport) -> String {
    let name = server.protocol.facts().name;
    format!("{name} {}", server.revisions.join(", ")).trim_end().to_owned()
}

pub fn origin(report: &Report) -> Origin {
    Origin { tool_version: report.tool_version.clone(), seed: report.seed.clone(), platform: report.platform.clone() }
}

pub fn entries(report: &Report) -> Vec<Entry<'_>> {
    let servers = report.servers.iter().map(|server| (server, false));
    let mut keys = HashSet::new();
    let entries = servers.chain(report.clients.iter().map(|client| (client, true))).map(|(server, is_client)| {
        let numbered = (2..).map(|number| format!(" ({number})"));
        let mut suffixes = std::iter::once(String::new()).chain(numbered);
        let suffix = suffixes.find(|suffix| keys.insert(format!("{}{suffix}", server.name))).unwrap_or_default();
        Entry {
            server,
            is_client,
            key: format!("{}{suffix}", server.name),
            title: terminal::name(server) + &suffix,
            origin: server.origin.clone().unwrap_or_else(|| origin(report)),
            shard: report.shard,
        }
    });
    entries.collect()
}

/// Every rule that some entry has, in the order of a report.
pub fn rules_of(entries: &[Entry]) -> Vec<RuleId> {
    let ids = entries.iter().flat_map(|entry| &entry.server.rules).map(|rule| rule.rule);
    ids.unique().sorted_by_cached_key(|id| rules::report_order(*id)).collect()
}

impl<'a> Entry<'a> {
    pub fn role(&self) -> &'static str {
        if self.is_client { "client" } else { "server" }
    }

    pub fn verdict(&self) -> Verdict {
        self.server.verdict
    }

    pub fn protocol(&self) -> String {
        protocol(self.server)
    }

    pub fn rule(&self, id: RuleId) -> Option<&'a RuleReport> {
        self.server.rules.iter().find(|rule| rule.rule == id)
    }

    /// Those that fail come first, the worst of them first, and advice last.
    pub fn findings(&self) -> Vec<&'a Finding> {
        super::story::stories(self.server).into_iter().flat_map(|story| story.findings).collect()
    }

    pub fn findings_of(&self, rule: RuleId) -> Vec<&'a Finding> {
        self.findings().into_iter().filter(|finding| finding.rule == rule).collect()
    }

    /// A rule's verdict in one word. A rule that passes only by an excuse says so.
    pub fn rule_word(&self, rule: &RuleReport) -> (Tone, &'static str) {
        let is_broken = || self.findings_of(rule.rule).iter().any(|finding| finding.level > Level::Advice);
        match rule.verdict {
            RuleVerdict::Pass if is_broken() => (Tone::Doubtful, "excused"),
            RuleVerdict::Pass if is_only_advice(self.server, rule) => (Tone::Faint, "note"),
            RuleVerdict::Pass => (Tone::Good, "pass"),
            RuleVerdict::Fail => (Tone::Bad, "FAIL"),
            RuleVerdict::Skip => (Tone::Faint, "skip"),
            RuleVerdict::Inconclusive => (Tone::Doubtful, "inconclusive"),
        }
    }

    /// Why the run as a whole gives no verdict, whatever its rules say.
    pub fn obstacle(&self) -> Option<String> {
        let server = self.server;
        crate::judge::is_unjudged(server).then(|| match &server.error {
            Some(unjudged) => unjudged.message.clone(),
            None if server.interrupted => "the run was interrupted".into(),
            None => missing(server).unwrap_or("the run did not put the rules in question to the test".into()),
        })
    }

    pub fn staleness(&self) -> Option<String> {
        let ids = self.server.stale.iter().join(", ");
        (!ids.is_empty()).then(|| format!("listed as expected failures, but no longer found: {ids}"))
    }
}

/// Whether a rule fails nothing only because what it found is advice. "Pass" would say that the server keeps it.
pub fn is_only_advice(server: &ServerReport, rule: &RuleReport) -> bool {
    let mut findings = server.findings.iter().filter(|finding| finding.rule == rule.rule).peekable();
    let says_what_is_amiss = rules::of(rule.rule).advice_detail.is_some();
    says_what_is_amiss && findings.peek().is_some() && findings.all(|finding| finding.level == Level::Advice)
}

/// What a merge lacks, if anything.
pub fn missing(server: &ServerReport) -> Option<String> {
    let shards = server.missing_shards.iter().map(|shard| format!("{}/{}", shard.index, shard.of));
    let lists =
        [("shard", shards.collect_vec()), ("trial", server.missing_trials.iter().map(TrialId::to_string).collect())];
    let (noun, names) = lists.into_iter().find(|(_, names)| !names.is_empty())?;
    Some(format!("{} missing: {}", counted(names.len(), noun), names.join(", ")))
}

pub fn finding_word(finding: &Finding) -> (Tone, &'static str) {
    match finding.level {
        _ if finding.failing => (Tone::Bad, "FAIL"),
        _ if finding.expected => (Tone::Doubtful, "expected"),
        _ if finding.unconfirmed.is_some() => (Tone::Doubtful, "unconfirmed"),
        _ if finding.allowed => (Tone::Doubtful, "allowed"),
        Level::Advice => (Tone::Faint, "advice"),
        _ => (Tone::Doubtful, "warning"),
    }
}

/// For a format that shows one line of a finding: the first reason, then the message.
pub fn finding_headline(finding: &Finding) -> String {
    match finding.why.first() {
        Some(reason) => format!("{reason}. {}", finding.message),
        None => finding.message.clone(),
    }
}

/// A finding as the terminal shows it, without colour.
pub fn finding_text(finding: &Finding) -> String {
    plain(|page| finding::in_full(page, finding))
}

/// The tested lines that mend the failing findings, if there are any.
pub fn fixes_text(server: &ServerReport) -> Option<String> {
    Some(plain(|page| fixes::for_findings(page, server))).filter(|text| !text.is_empty())
}

/// A client's grid of cells, as the terminal shows it.
pub fn grid_text(client: &ServerReport) -> Option<String> {
    Some(plain(|page| matrix::grid(page, &client.matrix))).filter(|text| !text.is_empty())
}

pub fn plain(write: impl FnOnce(&mut Page)) -> String {
    let mut page = Page::default();
    write(&mut page);
    anstream::adapter::strip_str(&page.finish()).to_string()
}
