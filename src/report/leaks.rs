//! The table of `check --installed`: which servers leak under which hosts, and what to paste to stop that.

use super::page::{BAD, FAINT, PLAIN, Page, STRONG, Tone};
use crate::judge::{self, Answer, HOST_DEATH};
use crate::model::{HostOutcome, ServerReport, SkippedCase, Verdict, shorten};
use crate::wire::inert;
use anstyle::Style;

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

    fn is_mended(&self) -> bool {
        self.guarded.as_ref().is_some_and(|guarded| judge::guard_mends(&self.alone, guarded))
    }

    fn cells(&self, entry: &Use) -> [(Style, String); 5] {
        let cell = |answer: Answer| (word(answer).0.style(), word(answer).1.to_owned());
        let guarded = match &self.guarded {
            Some(_) if self.is_mended() => cell(Answer::NotSeen),
            Some(guarded) => cell(judge::leaks_under(guarded, entry.way).max(Answer::Unknown)),
            None => (PLAIN, String::new()),
        };
        [
            (PLAIN, shorten(&inert::text(&entry.name), LONGEST_NAME)),
            (PLAIN, format!("{}{}", entry.host, if entry.is_assumed { "*" } else { "" })),
            cell(judge::leaks_when(&self.alone, entry.way)),
            cell(judge::leaks_when(&self.alone, HOST_DEATH)),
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
    let is_untried = |server: &Checked, way| judge::leaks_when(&server.alone, way) == Answer::NotTried;
    if uses().any(|(server, entry)| is_untried(server, entry.way) || is_untried(server, HOST_DEATH)) {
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
