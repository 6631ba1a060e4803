use super::launcher;
use super::rule::Rule;
use super::sign::Sign;
use super::trial::{Trial, in_words, occasion};
use super::violation::{Outcome, Violation};
use crate::model::{
    EscalationStep, EventKind, Fault, Faults, FixKind, Impact, Lingering, Process, RuleId, counted, seconds, shorten,
};
use std::collections::BTreeMap;

pub const RULE: Rule = Rule {
    id: RuleId::new("no-orphans"),
    holds_when: "once the server has gone, so has every descendant, within the grace",
    levels: "convention",
    why: "Most hosts watch and signal only the process that they spawned. A browser, compiler or worker that outlives \
          it keeps its memory, ports and locks, and one that holds stdout open can make the host wait for ever.",
    clause: "No specification speaks of a server's child processes.",
    exceptions: &[
        "A descendant has one grace, from the server's exit, in which to follow it.",
        "Descendants are not judged after a hang, because halfclose then ended the server itself.",
        "It is advice where a signal went only to a launcher and everything left once stdin closed.",
        "--allow-process excuses a daemon that is meant to stay. halfclose ends it when the run ends.",
        "It is advice after SIGHUP, or after a signal that comes before the first response.",
    ],
    fix: "Stop each child, or its process group, on every way out: EOF, signals and errors. A child that reads a pipe \
          from the server and exits when it ends is safe even from SIGKILL.",
    exercised_by: "a trial in which the server exits by itself",
    at_stake: |_| true,
    pass_detail: |tally| (tally.vacuous == tally.exercised).then(|| "the server started no process".into()),
    impact: Impact::Leak,
    ..Rule::USUAL
};

pub fn check(trial: &Trial) -> Option<Outcome> {
    trial.own_exit.filter(|_| launcher::outlived_its_signal(trial).is_none())?;
    let mut sightings = trial.events().filter_map(|(position, event)| match event {
        EventKind::LeftBehind(lingering) => Some((position, lingering)),
        _ => None,
    });
    let had_children = trial.had_descendants();
    let Some(first) = sightings.next() else { return Some(Outcome { vacuous: !had_children, ..Outcome::default() }) };
    let Some(launcher) = trial.signalled_launcher() else { return Some(orphans(trial, first)) };
    // Behind a launcher the first leftover is the server itself, so what counts is who outlives EOF too.
    Some(match sightings.next() {
        Some(second) => orphans(trial, second),
        None if trial.last_escalation() == Some(EscalationStep::CloseStdin) => {
            Outcome::of(left_only_at_eof(trial, launcher, first))
        }
        None => orphans(trial, first),
    })
}

fn orphans(trial: &Trial, (position, lingering): (usize, &Lingering)) -> Outcome {
    let faults = trial.faults_before(position);
    let fix = match faults.iter().any(Fault::is_signal) {
        true => "stop child processes in the signal handler before exiting",
        false => "stop child processes, or their process group, before exiting",
    };
    let mut by_signature: BTreeMap<String, Vec<&Process>> = BTreeMap::new();
    for process in &lingering.processes {
        by_signature.entry(process.signature()).or_default().push(process);
    }
    Outcome::of(by_signature.into_iter().map(|(signature, processes)| {
        let name = &processes[0].name;
        if processes[0].is_a_container() {
            let (when, later) = (occasion(&faults), seconds(lingering.wall));
            let message = format!("The engine's client exited {when}, and {later} later its container still ran.");
            let fix = FixKind::Cleanup.worded("make the server in the container exit when stdin ends");
            let violation = Violation::convention(&RULE, faults.clone(), signature, message, fix);
            return Violation { needs_confirming: true, ..violation };
        }
        let is_the_server = launcher::leads_to_the_server(trial.baseline, processes[0]);
        let (message, fix) = match trial.signalled_launcher().filter(|_| is_the_server) {
            Some(launcher) => (
                format!("{}, although its stdin was closed too.", not_passed_on(launcher, &faults, processes[0])),
                launcher::fix_with_eof(launcher),
            ),
            None => {
                let message = format!(
                    "The server exited {}, and {} later {} named {name} still ran ({}).",
                    occasion(&faults),
                    seconds(lingering.wall),
                    counted(processes.len(), "process"),
                    shorten(&processes[0].command, 120),
                );
                (message, FixKind::Cleanup.worded(fix))
            }
        };
        let sign = match faults.contains(&Fault::Eof) && trial.signalled_launcher().is_some() {
            true => Sign::OutlivesEof,
            false => Sign::LeavesBehind,
        };
        let violation = Violation::convention(&RULE, faults.clone(), signature, message, fix).shown_by(sign);
        Violation { needs_confirming: true, ..violation }
    }))
}

fn not_passed_on(launcher: &str, faults: &Faults, left: &Process) -> String {
    let signals = in_words(faults.iter().copied().filter(Fault::is_signal));
    format!("The launcher {launcher} did not pass {signals} on; {} kept running", launcher::named(left))
}

fn left_only_at_eof(trial: &Trial, launcher: &str, (position, lingering): (usize, &Lingering)) -> Option<Violation> {
    let faults = trial.faults_before(position);
    let message = format!("{} until stdin closed.", not_passed_on(launcher, &faults, lingering.processes.first()?));
    let advice = Violation::advice(&RULE, faults, format!("launcher {launcher}"), message, launcher::fix(launcher));
    Some(Violation { needs_confirming: true, ..advice.shown_by(Sign::LeavesBehind) })
}
