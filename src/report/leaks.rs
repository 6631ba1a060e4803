//! The table of `check --installed`: which servers leak under which hosts, and what to paste to stop that.

use super::page::{BAD, FAINT, PLAIN, Page, STRONG, Tone};
use crate::judge::{self, Answer, GuardEffect, HOST_DEATH};
use crate::model::{HostOutcome, HostReport, IsolationKind, ServerReport, SkippedCase, Verdict, seconds, shorten};
use crate::wire::inert;
use anstyle::Style;
use itertools::Itertools;
use std::time::Duration;

const TITLES: [&str; 5] = ["Server", "Host", "When the host stops it", "When the host dies", "Behind the guard"];
const LONGEST_NAME: usize = 24;
const SLOW: &str = "slow";

pub struct Checked {
    /// The hosts' rows under the usual grace.
    pub quick: Vec<HostReport>,
    /// Without the guard. Where the server stayed in the quick check, its rows are those of the longer wait.
    pub alone: ServerReport,
    /// How long that wait is.
    pub waited: Duration,
    pub guard: Option<GuardTrial>,
    pub uses: Vec<Use>,
}

/// The last check behind the guard.
pub struct GuardTrial {
    pub report: ServerReport,
    pub effect: GuardEffect,
    pub ends_detached: bool,
}

/// One entry of a host's file that starts the server.
pub struct Use {
    pub name: String,
    pub file: String,
    pub host: &'static str,
    /// The name of the host's way of stopping a server.
    pub way: &'static str,
    /// Whether that is another host's way, because its own is not known.
    pub is_assumed: bool,
    pub paste: Option<Paste>,
}

/// The keys of an entry with the guard in front.
pub struct Paste {
    pub keys: Vec<String>,
    /// Otherwise `…` stands for the arguments, because they hold a secret.
    pub is_whole: bool,
}

fn word(answer: Answer) -> (Tone, &'static str) {
    match answer {
        Answer::NotTried => (Tone::Faint, "not tried"),
        Answer::NotSeen => (Tone::Good, "no leak seen"),
        Answer::Unknown => (Tone::Doubtful, "unknown"),
        Answer::Yes => (Tone::Bad, "LEAKS"),
    }
}

impl Checked {
    fn verdict(&self) -> Verdict {
        judge::on_installed(&self.alone, self.uses.iter().map(|entry| entry.way))
    }

    pub fn leaks(&self) -> bool {
        self.verdict() == Verdict::Fail
    }

    pub fn was_judged(&self) -> bool {
        self.verdict() != Verdict::Inconclusive
    }

    fn cell(&self, way: &str) -> (Tone, &'static str) {
        let stayed_at_first = self.quick.iter().any(|row| row.host == way && row.aftermath.stayed.is_some());
        match judge::leaks_when(&self.alone, way) {
            Answer::NotSeen if stayed_at_first => (Tone::Doubtful, SLOW),
            answer => word(answer),
        }
    }

    fn cells(&self, entry: &Use) -> [(Style, String); 5] {
        let cell = |(tone, text): (Tone, &str)| (tone.style(), text.to_owned());
        let guarded = cell(match self.guard.as_ref().map(|guard| &guard.effect) {
            Some(GuardEffect::Mends) => word(Answer::NotSeen),
            Some(GuardEffect::StillLeaks) => word(Answer::Yes),
            Some(GuardEffect::Loses(_)) => (Tone::Bad, "LOSES DATA"),
            Some(GuardEffect::Unknown) => word(Answer::Unknown),
            None => (Tone::Faint, ""),
        });
        [
            (PLAIN, shorten(&inert::text(&entry.name), LONGEST_NAME)),
            (PLAIN, format!("{}{}", entry.host, if entry.is_assumed { "*" } else { "" })),
            cell(self.cell(entry.way)),
            cell(self.cell(HOST_DEATH)),
            guarded,
        ]
    }
}

pub fn table(checked: &[Checked], skipped: &[SkippedCase]) -> String {
    let mut page = Page::default();
    let uses = || checked.iter().flat_map(|server| server.uses.iter().map(move |entry| (server, entry)));
    let titles = TITLES.map(|title| (STRONG, title.into()));
    let rows = [titles].into_iter().chain(uses().map(|(server, entry)| server.cells(entry)));
    page.table(0, 2, rows.map(|cells| (cells.into(), String::new())));
    page.gap();
    if uses().any(|(_, entry)| entry.is_assumed) {
        page.wrapped(&[(FAINT, "* ")], "How this host stops a server is not known. The TypeScript SDK's way was used.");
    }
    let has =
        |text: &str| uses().any(|(server, entry)| [entry.way, HOST_DEATH].iter().any(|way| server.cell(way).1 == text));
    if has(SLOW) {
        page.wrapped(&[(FAINT, "slow: ")], "it takes longer than the grace, but leaves by itself. That is no leak.");
    }
    if has(word(Answer::NotTried).1) {
        page.wrapped(&[(FAINT, "not tried: ")], "this host's way of stopping a server cannot be played here.");
    }
    skipped.iter().for_each(|entry| page.wrapped(&[(FAINT, "skipped: ")], &format!("{}: {}", entry.id, entry.reason)));
    checked.iter().for_each(|server| advise(&mut page, server));
    page.finish()
}

fn advise(page: &mut Page, server: &Checked) {
    let name = shorten(&server.alone.name, LONGEST_NAME);
    if let Some(error) = &server.alone.error {
        page.gap();
        page.wrapped(&[(BAD, &format!("{name} could not be checked: "))], &error.message);
        page.quote(2, &error.stderr[error.stderr.len().saturating_sub(3)..]);
    }
    if !server.leaks() {
        return;
    }
    let leaked = server.alone.hosts.iter().filter(|row| row.outcome == HostOutcome::Leaked);
    let stayed = leaked.filter_map(|row| row.aftermath.stayed.as_ref()).unique().join(", or ");
    page.gap();
    let waited = seconds(server.waited);
    page.wrapped(&[(BAD, &format!("{name} leaks: "))], &format!("{stayed} still ran after {waited}."));
    let Some(guard) = &server.guard else {
        if server.alone.isolation != Some(IsolationKind::Private) {
            page.paragraph(
                2,
                "The guard was not tried, because only a private copy shows whether it would cost a save.",
            );
        }
        return;
    };
    let refusal = match &guard.effect {
        GuardEffect::Mends => None,
        GuardEffect::StillLeaks => Some("The guard does not stop that.".into()),
        GuardEffect::Unknown => {
            Some("The guard was not seen to stop that without a loss. --verbose shows the checks.".into())
        }
        GuardEffect::Loses(file) => {
            Some(format!("Do not use the guard: it would end the server before it changes {}.", file.display()))
        }
    };
    if let Some(refusal) = refusal {
        return page.paragraph(2, &refusal);
    }
    if guard.ends_detached {
        page.paragraph(
            2,
            "It takes --end-detached, which also ends any daemon, browser or tmux that the server starts.",
        );
    }
    for (entry, paste) in server.uses.iter().filter_map(|entry| Some((entry, entry.paste.as_ref()?))) {
        let rest =
            if paste.is_whole { "" } else { " Keep your own arguments in place of \"…\", since they hold a secret." };
        page.paragraph(2, &format!("In {}, put this in place of the same keys of `{}`.{rest}", entry.file, entry.name));
        paste.keys.iter().for_each(|line| page.line(&[(PLAIN, "    "), (PLAIN, line)]));
    }
}
