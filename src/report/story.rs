//! Findings by their root, and what each root costs.

use super::page::Tone;
use super::words::Standing;
use crate::judge::{self, Answer};
use crate::model::{Finding, Impact, Level, ServerReport};
use crate::rules::{self, impact};
use itertools::Itertools;

pub const IMPACTS: [Impact; 4] = [Impact::Leak, Impact::Loss, Impact::Outage, Impact::Noise];

/// The findings that have one root and one standing, such as the same orphan under four endings.
pub struct Story<'a> {
    /// The first is the one that is told.
    pub findings: Vec<&'a Finding>,
    pub impact: Impact,
}

impl<'a> Story<'a> {
    pub fn lead(&self) -> &'a Finding {
        self.findings[0]
    }

    pub fn has(&self, finding: &Finding) -> bool {
        self.findings.contains(&finding)
    }

    pub fn ids(&self) -> String {
        self.findings.iter().map(|finding| &finding.id).unique().join(", ")
    }

    /// It completes "It".
    pub fn consequence(&self) -> &'static str {
        let is_slow = self.findings.iter().all(|finding| finding.leaves_after_ms.is_some());
        if is_slow { "is slow to exit" } else { rules::consequence(self.lead(), self.impact) }
    }
}

/// Those that fail come first, and advice last. Within each, the author's own precede the SDK's, the worst first.
pub fn stories(server: &ServerReport) -> Vec<Story<'_>> {
    let mut stories: Vec<Story> = Vec::new();
    for finding in &server.findings {
        let is_its_story = |story: &&mut Story| {
            let lead = story.lead();
            let standing = |it: &Finding| (Standing::of(it), it.fix.kind.is_from_sdk());
            !lead.cause.is_empty() && lead.cause == finding.cause && standing(lead) == standing(finding)
        };
        match stories.iter_mut().find(is_its_story) {
            Some(story) => story.findings.push(finding),
            None => stories.push(Story { findings: vec![finding], impact: Impact::Noise }),
        }
    }
    for story in &mut stories {
        story.findings.sort_by_key(|finding| (impact(finding), finding.why.is_empty()));
        story.impact = impact(story.lead());
    }
    stories.sort_by_key(|story| {
        let lead = story.lead();
        (!lead.failing, lead.level == Level::Advice, lead.fix.kind.is_from_sdk(), story.impact)
    });
    stories
}

pub fn failing(server: &ServerReport) -> Vec<Story<'_>> {
    stories(server).into_iter().filter(|story| story.lead().failing).collect()
}

/// What the failing findings cost, in one sentence.
pub fn opening(server: &ServerReport) -> Option<String> {
    let costs = failing(server).iter().map(Story::consequence).unique().collect_vec();
    let (last, others) = costs.split_last()?;
    Some(if others.is_empty() { format!("It {last}.") } else { format!("It {} and {last}.", others.join(", ")) })
}

pub fn column(impact: Impact) -> &'static str {
    match impact {
        Impact::Leak => "leaks",
        Impact::Loss => "loses replies or data",
        Impact::Outage => "stops serving",
        Impact::Noise => "ends noisily",
    }
}

/// The cell of a server in the column of an impact.
pub fn answer(server: &ServerReport, impact: Impact) -> (Tone, &'static str) {
    match judge::has_impact(server, impact) {
        Answer::Yes => (if impact == Impact::Noise { Tone::Doubtful } else { Tone::Bad }, "yes"),
        Answer::NotSeen => (Tone::Good, "not seen"),
        Answer::Unknown | Answer::NotTried => (Tone::Doubtful, "unknown"),
    }
}
