//! A finding's timeline as shapes: time runs to the right, with a lane for each stream and process.
//!
//! Races last a millisecond and deadlines last seconds, so the distance between moments is logarithmic.

use crate::model::{Fault, Finding, Lane, Mark, Moment, Process, counted, shorten};
use crate::report::section::Section;
use crate::rules::{self, Topic};
use crate::wire::inert;
use itertools::Itertools;

pub const WIDTH: f64 = 1000.0;
const LANE_START: f64 = 104.0;
const FIRST_MOMENT: f64 = 130.0;
/// Leaves room for the last moment's label.
const LAST_MOMENT: f64 = 780.0;
const LANE_END: f64 = WIDTH - 12.0;
/// The row between the times and the first lane, which only the trigger's label uses.
const TRIGGER_ROW: f64 = 33.0;
const TOP: f64 = 64.0;
const LANE_HEIGHT: f64 = 46.0;
pub const RADIUS: f64 = 9.0;
/// Labels are monospaced, so that their width is known without a script.
const CHARACTER_WIDTH: f64 = 6.65;
const SHORTEST_LABEL: usize = 7;
const LONGEST_LANE_NAME: usize = 12;
const MOST_DESCENDANTS: usize = 6;
const LANES: [Lane; 5] = [Lane::Host, Lane::Stdin, Lane::Stdout, Lane::Stderr, Lane::Process];

/// A moment after its place on the time axis.
type Placed<'a> = (f64, &'a Moment);

pub struct Picture<'a> {
    finding: &'a Finding,
    moments: Vec<Placed<'a>>,
    pub height: f64,
    pub shapes: Vec<Shape<'a>>,
}

pub enum Shape<'a> {
    Path { class: String, path: String },
    Text { class: String, x: f64, y: f64, text: String },
    Dot { class: &'static str, x: f64, y: f64, number: usize, moment: &'a Moment },
}

pub fn draw<'a>(section: &Section, finding: &'a Finding) -> Option<Picture<'a>> {
    if finding.timeline.is_empty() {
        return None;
    }
    let moments = places(&finding.timeline).into_iter().zip(&finding.timeline).collect();
    let descendants = descendants(&finding.timeline);
    let height = level(LANES.len() + descendants.len().min(MOST_DESCENDANTS) - 1) + LANE_HEIGHT * 0.65;
    let mut picture = Picture { finding, moments, height, shapes: Vec::new() };
    picture.axis();
    LANES[..LANES.len() - 1].iter().for_each(|lane| picture.stream(*lane));
    picture.own_process(section.server.processes.first().map_or(section.role(), |launcher| &launcher.name));
    for (index, process) in descendants.iter().take(MOST_DESCENDANTS).enumerate() {
        let others = if index + 1 == MOST_DESCENDANTS { descendants.len() - MOST_DESCENDANTS } else { 0 };
        picture.descendant(level(LANES.len() + index), process, others);
    }
    picture.missing_replies();
    LANES.iter().for_each(|lane| picture.labels(*lane));
    picture.trigger();
    picture.dots();
    Some(picture)
}

/// Whether a moment shows what the finding is about.
pub fn is_to_blame(finding: &Finding, moment: &Moment) -> bool {
    let topic = rules::topic(finding.rule);
    match moment.mark {
        Some(Mark::Trouble) if moment.lane == Lane::Stdout => matches!(topic, Topic::Output | Topic::Replies),
        Some(Mark::Trouble) => topic == Topic::Crash,
        Some(Mark::Overdue | Mark::LeftBehind) => topic == Topic::Lingering,
        Some(Mark::Exited) => matches!(topic, Topic::Crash | Topic::Status),
        _ => moment.unanswered > 0 && topic == Topic::Replies,
    }
}

/// The places in the timeline of the faults that the finding's id names. Its trial may have had others too.
pub fn triggers(finding: &Finding) -> Vec<usize> {
    let applied = || finding.timeline.iter().enumerate().filter(|(_, moment)| moment.mark == Some(Mark::Fault));
    let Some(faults) = finding.id.faults() else { return applied().take(1).map(|(place, _)| place).collect() };
    let mut places = Vec::new();
    for fault in faults {
        let is_this = |moment: &Moment| match fault {
            Fault::Eof => moment.closes == [Lane::Stdin],
            Fault::BrokenStdout => moment.closes == [Lane::Stdout],
            Fault::BrokenStderr => moment.closes == [Lane::Stderr],
            Fault::HostDeath => moment.closes.contains(&Lane::Host),
            _ => moment.closes.is_empty(),
        };
        let found = applied().find(|(place, moment)| is_this(moment) && !places.contains(place));
        places.extend(found.map(|(place, _)| place));
    }
    places.sort_unstable();
    places
}

fn places(moments: &[Moment]) -> Vec<f64> {
    let steps = moments.windows(2).map(|pair| 1.0 + (pair[1].at_ms.saturating_sub(pair[0].at_ms) as f64).ln_1p() / 2.0);
    let mut offsets = vec![0.0];
    steps.for_each(|step| offsets.push(offsets[offsets.len() - 1] + step));
    // Where there are many moments, even spacing is mixed in so that no two dots overlap.
    let (total, gaps) = (offsets[offsets.len() - 1].max(1.0), (moments.len() - 1).max(1) as f64);
    let least = (2.0 * RADIUS + 2.0).min((LAST_MOMENT - FIRST_MOMENT) / gaps);
    let free = LAST_MOMENT - FIRST_MOMENT - least * gaps;
    offsets
        .iter()
        .enumerate()
        .map(|(index, offset)| FIRST_MOMENT + least * index as f64 + free * offset / total)
        .collect()
}

fn descendants(moments: &[Moment]) -> Vec<&Process> {
    let mut processes: Vec<&Process> = moments.iter().flat_map(|moment| &moment.processes).collect();
    processes.sort_by_key(|process| process.pid);
    processes.dedup_by_key(|process| process.pid);
    processes
}

fn level(row: usize) -> f64 {
    TOP + LANE_HEIGHT * row as f64
}

fn level_of(lane: Lane) -> f64 {
    level(LANES.iter().position(|other| *other == lane).unwrap_or_default())
}

fn width(text: &str) -> f64 {
    text.chars().count() as f64 * CHARACTER_WIDTH
}

/// As much of a text as fits in a width, unless that is too little to read.
fn fitted(text: &str, room: f64) -> Option<String> {
    let (text, fits) = (inert::text(text), (room / CHARACTER_WIDTH) as usize);
    if text.chars().count() <= fits { Some(text) } else { (fits >= SHORTEST_LABEL).then(|| shorten(&text, fits - 1)) }
}

impl<'a> Picture<'a> {
    fn place_of(&self, mark: Mark) -> Option<f64> {
        self.moments.iter().find(|(_, moment)| moment.mark == Some(mark)).map(|(x, _)| *x)
    }

    fn tone_of_staying(&self) -> &'static str {
        if rules::topic(self.finding.rule) == Topic::Lingering { "bad" } else { "faint" }
    }

    /// The requests that were left waiting, and where their wait ended. Nobody waits on a closed stdout.
    fn waiting(&self) -> Option<(Vec<Placed<'a>>, f64)> {
        let waiting: Vec<_> = self.moments.iter().copied().filter(|(_, moment)| moment.unanswered > 0).collect();
        let last_request = waiting.last()?.0;
        let replies = self.moments.iter().filter(|(_, moment)| moment.lane == Lane::Stdout).map(|(x, _)| *x);
        let earliest = replies.fold(last_request, f64::max) + 4.0 * RADIUS;
        let is_closed = self.moments.iter().any(|(_, moment)| moment.closes.contains(&Lane::Stdout));
        (!is_closed).then(|| (waiting, self.place_of(Mark::Exited).unwrap_or(LAST_MOMENT).max(earliest)))
    }

    fn path(&mut self, class: &str, path: String) {
        self.shapes.push(Shape::Path { class: class.into(), path });
    }

    fn span(&mut self, class: &str, y: f64, from: f64, to: f64) {
        self.path(class, format!("M{from:.0} {y:.0}H{to:.0}"));
    }

    fn text(&mut self, class: &str, x: f64, y: f64, text: &str) {
        self.shapes.push(Shape::Text { class: class.into(), x, y, text: text.into() });
    }

    fn name(&mut self, y: f64, name: &str) {
        self.text("name", LANE_START - 10.0, y + 4.0, &shorten(&inert::text(name), LONGEST_LANE_NAME));
    }

    fn axis(&mut self) {
        let (mut shown, mut free_from) = (None, 0.0);
        for (x, moment) in self.moments.clone() {
            let label = format!("{} ms", moment.at_ms);
            let is_labelled = shown != Some(moment.at_ms) && x - width(&label) / 2.0 >= free_from;
            if is_labelled {
                self.text("tick", x, 14.0, &label);
                (shown, free_from) = (Some(moment.at_ms), x + width(&label) / 2.0 + 6.0);
            }
            if is_labelled || moment.mark == Some(Mark::Fault) {
                let class = if moment.mark == Some(Mark::Fault) { "grid fault" } else { "grid" };
                self.path(class, format!("M{x:.0} 20V{:.0}", self.height));
            }
        }
    }

    fn stream(&mut self, lane: Lane) {
        let y = level_of(lane);
        let end = self.moments.iter().find(|(_, moment)| moment.closes.contains(&lane)).map(|(x, _)| *x);
        self.name(y, &lane.to_string());
        self.span("open", y, LANE_START, end.unwrap_or(LANE_END));
        if let Some(x) = end {
            self.span("closed", y, x, LANE_END);
            self.path("end", format!("M{x:.0} {:.0}v16", y - 8.0));
        }
    }

    fn own_process(&mut self, name: &str) {
        let y = level_of(Lane::Process);
        let (start, exit) = (self.place_of(Mark::Started).unwrap_or(LANE_START), self.place_of(Mark::Exited));
        self.name(y, name);
        self.span("closed", y, LANE_START, LANE_END);
        self.span("life", y, start, exit.unwrap_or(LANE_END));
        if let Some(deadline) = self.place_of(Mark::Overdue) {
            let faults = self.moments.iter().filter(|(x, moment)| moment.mark == Some(Mark::Fault) && *x < deadline);
            let told_to_go = faults.map(|(x, _)| x.max(start)).next_back().unwrap_or(deadline);
            self.span(&format!("life {}", self.tone_of_staying()), y, told_to_go, exit.unwrap_or(LANE_END));
        }
    }

    /// When a descendant started is not recorded, so its bar is pale until it has outstayed the server.
    fn descendant(&mut self, y: f64, process: &Process, others: usize) {
        let start = self.place_of(Mark::Started).unwrap_or(LANE_START);
        let is_seen = |moment: &Moment| moment.processes.iter().any(|seen| seen.pid == process.pid);
        let seen = self.moments.iter().find(|(_, moment)| is_seen(moment)).map_or(start, |(x, _)| *x);
        let stays_from = self.place_of(Mark::Exited).map_or(seen, |exit| exit.min(seen));
        let (end, tone) = (self.place_of(Mark::Emptied), self.tone_of_staying());
        self.name(y, &process.name);
        self.span("life unknown", y, start, stays_from);
        self.span(&format!("life {tone}"), y, stays_from, end.unwrap_or(LANE_END - 12.0));
        if end.is_none() {
            self.path(&format!("arrow {tone}"), format!("M{:.0} {:.0}l14 10l-14 10z", LANE_END - 14.0, y - 10.0));
        }
        let others = if others == 0 { String::new() } else { format!(" with {others} more") };
        let story = format!("stayed{others}: {}", process.command);
        if let Some(label) = fitted(&story, LANE_END - 20.0 - stays_from) {
            self.text(&format!("label {tone}"), stays_from, y - 12.0, &label);
        }
    }

    /// A dashed line from each request that was left waiting to a cross where its reply was last possible.
    fn missing_replies(&mut self) {
        let Some((waiting, x)) = self.waiting() else { return };
        let tone = if rules::topic(self.finding.rule) == Topic::Replies { "bad" } else { "faint" };
        let (y, above) = (level_of(Lane::Stdout), level_of(Lane::Stdin));
        for (from, _) in &waiting {
            let turn = above + 2.0 * RADIUS;
            self.path(&format!("waiting {tone}"), format!("M{from:.0} {above:.0}V{turn:.0}H{x:.0}V{:.0}", y - 9.0));
        }
        self.path(&format!("cross {tone}"), format!("M{:.0} {:.0}l14 14m0 -14l-14 14", x - 7.0, y - 7.0));
        let count = waiting.iter().map(|(_, moment)| moment.unanswered).fold(0, usize::saturating_add);
        self.text(&format!("label {tone}"), x + 12.0, y - 7.0, &format!("{} never came", counted(count, "response")));
    }

    /// Each label runs up to the lane's next one. The list under the picture has every text whole.
    fn labels(&mut self, lane: Lane) {
        let own: Vec<_> = self.moments.iter().copied().filter(|(_, moment)| moment.lane == lane).collect();
        let cross = self.waiting().filter(|_| lane == Lane::Stdout).map(|(_, x)| x - RADIUS);
        let mut limit = cross.unwrap_or(LANE_END);
        // A label that matters may reach back to the dot before it. Any other starts at its own.
        for (index, (x, moment)) in own.iter().enumerate().rev() {
            let tone = match moment.mark {
                _ if is_to_blame(self.finding, moment) => "label bad",
                Some(Mark::Fault) => "label fault",
                _ => "label",
            };
            let matters = is_to_blame(self.finding, moment) || moment.mark == Some(Mark::Fault);
            let before = index.checked_sub(1).map_or(LANE_START, |index| own[index].0 - RADIUS);
            let leftmost = if matters { before.max(x - RADIUS - width(&moment.text)) } else { x - RADIUS };
            let label = fitted(&moment.text, limit - leftmost).filter(|_| limit > x - RADIUS);
            let start = label.as_ref().map_or(x - RADIUS, |label| (x - RADIUS).min(limit - width(label)));
            label.iter().for_each(|label| self.text(tone, start, level_of(lane) - 13.0, label));
            limit = limit.min(start - CHARACTER_WIDTH);
        }
    }

    /// It has a row of its own, because a crowded lane may have no room for the one label that matters most.
    fn trigger(&mut self) {
        let triggers = triggers(self.finding);
        let Some(x) = triggers.first().map(|first| self.moments[*first].0) else { return };
        let step = |place: &usize| format!("{} (step {})", self.moments[*place].1.text, place + 1);
        let text = format!("trigger: {}", triggers.iter().map(step).join(", then "));
        if let Some(label) = fitted(&text, LANE_END - LANE_START) {
            self.text("label fault trigger", (x + 6.0).min(LANE_END - width(&label)), TRIGGER_ROW, &label);
        }
    }

    fn dots(&mut self) {
        for (index, (x, moment)) in self.moments.iter().enumerate() {
            let class = match moment.mark {
                _ if is_to_blame(self.finding, moment) => "dot bad",
                Some(Mark::Fault) => "dot fault",
                _ => "dot",
            };
            self.shapes.push(Shape::Dot { class, x: *x, y: level_of(moment.lane), number: index + 1, moment });
        }
    }
}
