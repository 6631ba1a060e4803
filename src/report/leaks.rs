//! The table of `check --installed`: which servers leak under which hosts, and what to paste to stop that.

use super::entry::Tone;
use super::inert;
use super::page::{BAD, FAINT, PLAIN, Page, STRONG};
use crate::model::{HostOutcome, HostReport, ServerReport, SkippedCase, shorten};
use itertools::Itertools;

/// A host's death is listed among the hosts' ways of stopping a server, under its case's name.
pub const HOST_DEATH: &str = "host-death";
const TITLES: [&str; 5] = ["Server", "Host", "When the host stops it", "When the host dies", "Behind the guard"];
const LONGEST_NAME: usize = 24;

pub struct Checked {
    pub alone: ServerReport,
    pub guarded: Option<ServerReport>,
    pub uses: Vec<Use>,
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

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Answer {
    /// It could have stranded a lock.
    NotTried,
    NoLeak,
    Unknown,
    Leaks,
}

impl Answer {
    fn of(report: &ServerReport, way: &str) -> Self {
        let is_cut_short = report.error.is_some() || report.interrupted;
        match row(report, way) {
            Some(row) if row.outcome == HostOutcome::Leaked => Self::Leaks,
            Some(_) => Self::NoLeak,
            None if is_cut_short || report.trials.iter().any(|it| !it.reached || it.inconclusive.is_some()) => {
                Self::Unknown
            }
            None => Self::NotTried,
        }
    }

    fn worst(report: &ServerReport, entry: &Use) -> Self {
        Self::of(report, entry.way).max(Self::of(report, HOST_DEATH))
    }

    fn cell(self) -> (Tone, &'static str) {
        match self {
            Self::NotTried => (Tone::Faint, "not tried"),
            Self::NoLeak => (Tone::Good, "no leak seen"),
            Self::Unknown => (Tone::Doubtful, "unknown"),
            Self::Leaks => (Tone::Bad, "LEAKS"),
        }
    }
}

fn row<'a>(report: &'a ServerReport, way: &str) -> Option<&'a HostReport> {
    report.hosts.iter().find(|row| row.host == way)
}

impl Checked {
    /// Every host's way may have been too harsh to try, so a leak after a plain EOF counts as well.
    pub fn leaks(&self) -> bool {
        let is_untried = |entry| Answer::worst(&self.alone, entry) == Answer::NotTried;
        let leaks_at_all = self.alone.hosts.iter().any(|row| row.outcome == HostOutcome::Leaked);
        self.uses.iter().any(|it| Answer::worst(&self.alone, it) == Answer::Leaks || (is_untried(it) && leaks_at_all))
    }

    pub fn was_judged(&self) -> bool {
        self.uses.iter().all(|entry| Answer::worst(&self.alone, entry) != Answer::Unknown)
    }

    /// The guard has to have stopped every leak, and to have broken nothing.
    fn is_mended(&self) -> bool {
        self.guarded.as_ref().is_some_and(|guarded| {
            let mut ways = self.alone.hosts.iter().map(|row| Answer::of(guarded, &row.host));
            guarded.error.is_none() && ways.all(|answer| answer == Answer::NoLeak)
        })
    }

    fn cells(&self, entry: &Use) -> [(Tone, String); 5] {
        let cell = |answer: Answer| (answer.cell().0, answer.cell().1.to_owned());
        let guarded = match &self.guarded {
            Some(_) if self.is_mended() => cell(Answer::NoLeak),
            Some(guarded) => cell(Answer::worst(guarded, entry).max(Answer::Unknown)),
            None => (Tone::Faint, String::new()),
        };
        [
            (Tone::Faint, shorten(&inert::text(&entry.name), LONGEST_NAME)),
            (Tone::Faint, format!("{}{}", entry.host, if entry.is_assumed { "*" } else { "" })),
            cell(Answer::of(&self.alone, entry.way)),
            cell(Answer::of(&self.alone, HOST_DEATH)),
            guarded,
        ]
    }
}

pub fn table(checked: &[Checked], skipped: &[SkippedCase]) -> String {
    let mut page = Page::default();
    let uses = || checked.iter().flat_map(|server| server.uses.iter().map(move |entry| (server, entry)));
    let rows = uses().map(|(server, entry)| server.cells(entry)).collect_vec();
    let width =
        |column: usize| rows.iter().map(|row| row[column].1.chars().count()).fold(TITLES[column].len(), usize::max);
    let padded = |(column, text): (usize, &str)| format!("{text:<0$}  ", width(column));
    page.line(&[(STRONG, TITLES.into_iter().enumerate().map(padded).join("").trim_end())]);
    for row in &rows {
        let texts = row.iter().map(|(_, text)| text.as_str()).enumerate().map(padded).collect_vec();
        let styles = row.iter().enumerate().map(|(column, (tone, _))| if column < 2 { PLAIN } else { tone.style() });
        page.line(&styles.zip(texts.iter().map(String::as_str)).collect_vec());
    }
    page.gap();
    if uses().any(|(_, entry)| entry.is_assumed) {
        page.wrapped(&[(FAINT, "* ")], "How this host stops a server is not known. The TypeScript SDK's way was used.");
    }
    if rows.iter().flatten().any(|(_, text)| text == Answer::NotTried.cell().1) {
        let why = "the host kills every server outright, or this server seems to hold a lock, which that could strand.";
        page.wrapped(&[(FAINT, "not tried: ")], why);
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
    let leak = server.alone.hosts.iter().find(|row| row.outcome == HostOutcome::Leaked);
    let Some(leak) = leak.filter(|_| server.leaks()) else { return };
    page.gap();
    let detail = if leak.host == HOST_DEATH { "it kept running after its host had died" } else { &leak.detail };
    page.wrapped(&[(BAD, &format!("{name} leaks: "))], &format!("{detail}."));
    if !server.is_mended() {
        return page.paragraph(2, "The guard was not seen to stop that. --verbose shows both checks.");
    }
    for (entry, paste) in server.uses.iter().filter_map(|entry| Some((entry, entry.paste.as_ref()?))) {
        let rest =
            if paste.is_whole { "" } else { " Keep your own arguments in place of \"…\", since they hold a secret." };
        page.paragraph(2, &format!("In {}, put this in place of the same keys of `{}`.{rest}", entry.file, entry.name));
        paste.keys.iter().for_each(|line| page.line(&[(PLAIN, "    "), (PLAIN, line)]));
    }
}
