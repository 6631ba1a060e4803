//! The terminal report for someone with 30 seconds: what it costs, why, and what to do first.

use super::certificate::Certificate;
use super::page::{BAD, FAINT, Page, STRONG};
use super::story::{self, Story};
use super::words::Standing;
use super::{finding, fixes, hosts, matrix, overview, section, terminal};
use crate::model::{FixKind, HostOutcome, Level, Mode, Moment, Report, RuleVerdict, ServerReport, Verdict, counted};
use itertools::Itertools;

const MOST_LINES: usize = 70;
/// How many causes are told in full. The rest get one line each.
const MOST_TOLD: usize = 4;

/// How many of each part a story may show.
#[derive(Clone, Copy, PartialEq)]
struct Room {
    reasons: usize,
    excerpt: usize,
    fixes: usize,
}

const ROOMY: Room = Room { reasons: 8, excerpt: 8, fixes: 2 };
const ROOMS: [Room; 4] = [
    ROOMY,
    Room { reasons: 4, excerpt: 4, fixes: 2 },
    Room { reasons: 2, excerpt: 2, fixes: 1 },
    Room { reasons: 1, excerpt: 1, fixes: 1 },
];

/// `replayed` is the timeline of a replay's last trial, shown where no finding brings its own.
pub fn brief(report: &Report, replayed: &[Moment]) -> String {
    let mut page = Page::default();
    for section in section::sections(report) {
        // A replay is run to see its timeline.
        if section.server.mode == Mode::Replay {
            terminal::server_report(&mut page, section.server, &section.origin.seed, replayed);
        } else {
            brief_server_report(&mut page, section.server, &section.origin.seed);
        }
        Certificate::of(&section).show(&mut page);
    }
    overview::costs(&mut page, report);
    page.finish()
}

pub fn brief_server_report(page: &mut Page, server: &ServerReport, seed: &str) {
    let fits = |room: &Room| {
        let mut trial = Page::default();
        write(&mut trial, server, seed, *room);
        trial.finish().lines().count() <= MOST_LINES
    };
    let [.., tightest] = ROOMS;
    write(page, server, seed, ROOMS.into_iter().find(fits).unwrap_or(tightest));
}

fn write(page: &mut Page, server: &ServerReport, seed: &str, room: Room) {
    let has_failed = server.verdict == Verdict::Fail;
    page.gap();
    terminal::header(page, server, seed);
    if let Some(opening) = story::opening(server) {
        page.gap();
        page.line(&[(BAD, &opening)]);
    }
    let is_told = |story: &Story| {
        let lead = story.lead();
        lead.failing || lead.unconfirmed.is_some() || Standing::of(lead) == Standing::NewlyChecked
    };
    let (told, others): (Vec<_>, Vec<_>) = story::stories(server).into_iter().partition(is_told);
    told.iter().take(MOST_TOLD).for_each(|story| tell(page, story, room));
    page.gap();
    told.iter().skip(MOST_TOLD).for_each(|story| heading(page, story));
    if told.len() > MOST_TOLD {
        page.line(&[(FAINT, "  --verbose tells the rest.")]);
    }
    finding::stale(page, server);
    if server.trials_run > 0 {
        terminal::rules(page, server, |verdict| !has_failed || verdict == RuleVerdict::Inconclusive);
    }
    hosts::hosts(page, server, (room == ROOMY).then_some(HostOutcome::NeededSigterm));
    matrix::grid(page, &server.matrix);
    uncounted(page, &others, has_failed, room);
    terminal::remarks(page, server);
    server.error.iter().for_each(|unjudged| terminal::error(page, unjudged));
    terminal::summary(page, server);
    what_to_do_first(page, server);
}

fn heading(page: &mut Page, story: &Story) {
    let (tone, word) = Standing::of(story.lead()).word();
    let hedge = if story.lead().unconfirmed.is_some() { "Perhaps it" } else { "It" };
    let whose = if story.lead().fix.kind.is_from_sdk() { ", through its SDK" } else { "" };
    let consequence = format!("{hedge} {}{whose}: ", story.consequence());
    page.wrapped(&[(STRONG, &consequence), (tone.style(), &format!("{word} "))], &story.ids());
}

fn tell(page: &mut Page, story: &Story, room: Room) {
    let lead = story.lead();
    page.gap();
    heading(page, story);
    finding::account(page, lead, room.reasons);
    page.quote(4, &lead.excerpt[lead.excerpt.len().saturating_sub(room.excerpt)..]);
    finding::changed_files(page, lead, room.excerpt.min(3));
    for (index, fix) in story.findings.iter().map(|it| &it.fix.text).unique().take(room.fixes).enumerate() {
        page.wrapped(&[(STRONG, if index == 0 { "  Fix:   " } else { "  And:   " })], fix);
    }
    finding::again(page, lead);
    if lead.race().is_some() {
        finding::measurements(page, lead);
    }
    finding::attachments(page, lead);
}

/// Beside a failure, only advice about lost data is worth the reader's time.
fn uncounted(page: &mut Page, stories: &[Story], has_failed: bool, room: Room) {
    let is_spelled_out = |story: &&Story| {
        let may_lose_data = story.lead().rule == crate::rules::KEEPS_STATE;
        story.lead().level == Level::Advice && if has_failed { may_lose_data } else { room == ROOMY }
    };
    let (spelled_out, named): (Vec<_>, Vec<_>) = stories.iter().partition(is_spelled_out);
    for story in spelled_out {
        page.gap();
        page.wrapped(&[(FAINT, "advice ")], &story.ids());
        finding::account(page, story.lead(), 1);
        page.wrapped(&[(STRONG, "  Fix:   ")], &story.lead().fix.text);
    }
    page.gap();
    for standing in named.iter().map(|story| Standing::of(story.lead())).unique() {
        let (tone, word) = standing.word();
        let findings = named.iter().flat_map(|story| &story.findings).filter(|it| Standing::of(it) == standing);
        page.wrapped(&[(tone.style(), &format!("{word} "))], &findings.map(|it| &it.id).unique().join(", "));
    }
}

fn what_to_do_first(page: &mut Page, server: &ServerReport) {
    let failing = story::failing(server);
    let Some(worst) = failing.first() else { return };
    let has_code = || fixes::fixes_text(server).is_some();
    let code = match &server.fix_file {
        Some(file) => format!(" Tested code for your SDK is in {file}."),
        None if has_code() => " --verbose has tested code for your SDK.".into(),
        None => String::new(),
    };
    if failing.iter().all(|story| story.lead().fix.kind == FixKind::WaitForSdk) {
        let text = "Every failing finding is the SDK's. Add --allow from-sdk to fail only on your own.";
        return page.wrapped(&[(STRONG, "First: ")], text);
    }
    let own = failing.iter().filter(|story| !story.lead().fix.kind.is_from_sdk()).count();
    let among = match failing.len() {
        1 => String::new(),
        all if own == 0 || own == all => format!(", the worst of {}", counted(all, "cause")),
        all => format!(". Of {all} causes, your code has {own} and the SDK {}", all - own),
    };
    page.wrapped(&[(STRONG, "First: ")], &format!("Fix {}{among}.{code}", worst.lead().id));
    page.wrapped(
        &[(STRONG, "More:  ")],
        "Add --verbose, or give `halfclose explain` an id or any word of this report.",
    );
}
