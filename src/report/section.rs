//! A report as every format lays it out: one section for each server or client.

use super::page::Tone;
use super::story;
use super::words::{is_only_advice, missing, name, protocol};
use crate::model::{Finding, Level, Origin, Report, RuleId, RuleReport, RuleVerdict, ServerReport, Shard, Verdict};
use crate::rules;
use itertools::Itertools;
use std::collections::HashSet;

pub struct Section<'a> {
    pub server: &'a ServerReport,
    pub is_client: bool,
    /// Unique in the report, and without the version, so that CI can follow a test over releases.
    pub key: String,
    /// The name and the version.
    pub title: String,
    pub origin: Origin,
    pub shard: Option<Shard>,
}

pub fn origin(report: &Report) -> Origin {
    Origin { tool_version: report.tool_version.clone(), seed: report.seed.clone(), platform: report.platform.clone() }
}

pub fn sections(report: &Report) -> Vec<Section<'_>> {
    let servers = report.servers.iter().map(|server| (server, false));
    let mut keys = HashSet::new();
    let sections = servers.chain(report.clients.iter().map(|client| (client, true))).map(|(server, is_client)| {
        let numbered = (2..).map(|number| format!(" ({number})"));
        let mut suffixes = std::iter::once(String::new()).chain(numbered);
        let suffix = suffixes.find(|suffix| keys.insert(format!("{}{suffix}", server.name))).unwrap_or_default();
        Section {
            server,
            is_client,
            key: format!("{}{suffix}", server.name),
            title: name(server) + &suffix,
            origin: server.origin.clone().unwrap_or_else(|| origin(report)),
            shard: report.shard,
        }
    });
    sections.collect()
}

/// Every rule that some section has, in the order of a report.
pub fn rules_of(sections: &[Section]) -> Vec<RuleId> {
    let ids = sections.iter().flat_map(|section| &section.server.rules).map(|rule| rule.rule);
    ids.unique().sorted_by_cached_key(|id| rules::report_order(*id)).collect()
}

impl<'a> Section<'a> {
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
        story::stories(self.server).into_iter().flat_map(|story| story.findings).collect()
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
        let ids = super::words::stale_entries(self.server).join("; ");
        (!ids.is_empty()).then(|| format!("listed as expected failures, but no longer found: {ids}"))
    }
}
