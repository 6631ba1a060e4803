//! Writes the steps that a sign needs, and the check for that sign.

use super::literal::{plain_text, seconds};
use super::steps::Writer;
use crate::campaign::specs::{ASK, next_life};
use crate::model::{EventKind, Pause, Platform, RequestKind, SignalName, Status, Step, Stream, When, select};
use crate::rules::Sign;
use std::time::Duration;

pub fn write(writer: &mut Writer, sign: &Sign) {
    let example = writer.example;
    let steps = &example.scenario.steps;
    writer.begin(&steps[..steps.iter().position(|step| is_past(sign, step)).unwrap_or(steps.len())]);
    let check = match sign {
        Sign::Stays => {
            writer.ask_it_to_leave();
            format!("still_running(server, {})", seconds(time_given(writer)))
        }
        Sign::LeavesBehind => {
            writer.ask_it_to_leave();
            left_behind(writer)
        }
        Sign::OutlivesEof => {
            writer.line("await_exit(server, GRACE)");
            writer.take(Step::Close { stream: Stream::Stdin, when: When::Now });
            left_behind(writer)
        }
        Sign::LosesReplies => after_the_exit(writer, "unanswered(server)".into()),
        Sign::ErrorReply(code) => after_the_exit(writer, format!("answered_with(server, {code})")),
        Sign::Prints(line) => after_the_exit(writer, printed(line)),
        Sign::EndsWith(status) => after_the_exit(writer, ended_with(*status)),
        Sign::StrayOutput => after_the_exit(writer, "stray_output(server)".into()),
        Sign::OwnRequest => after_the_exit(writer, "own_request(server)".into()),
        Sign::Sends { method, is_early } => {
            let early = if *is_early { ", early=True" } else { "" };
            after_the_exit(writer, format!("sent(server, {}{early})", writer.text(method)))
        }
        Sign::NotRefused(code) => {
            writer.take(Step::AWAIT_ANSWERS);
            format!("not_refused(server, {code})")
        }
        Sign::FlawedResponse => {
            after_the_exit(writer, format!("flawed_response(server, {})", plain_text(&example.violation.signature)))
        }
        Sign::SendsAfterCancel => "sent_after_cancelling(server)".into(),
        Sign::PilesUp(resource) => {
            writer.exercise();
            writer.line(format!("before = count(server, \"{resource}\")"));
            writer.repeat(writer.rounds());
            let rounds = writer.rounds().min(resource.largest_pool() as usize);
            format!("piled_up(server, \"{resource}\", before, {})", rounds / 2)
        }
        Sign::Silent => silence(writer),
        Sign::LeavesEarly => {
            writer.take(Step::AWAIT_ANSWERS);
            writer.pause(Pause::millis(500));
            "left_early(server)".into()
        }
        Sign::NextCopyFails => {
            end(writer);
            writer.begin_another_copy(&next_life(&example.subject));
            r#"did_not_serve(server, "next")"#.into()
        }
        Sign::NextCopyFailsACall(call) => {
            end(writer);
            writer.begin_another_copy(&next_life(&example.subject));
            format!("failed_call([server], {})", writer.name_of(*call))
        }
        Sign::ACopyFailsACall(call) => {
            writer.take(Step::AWAIT_ANSWERS);
            format!("failed_call([server, second], {})", writer.name_of(*call))
        }
        Sign::ReadLacksValues { only_earlier } => {
            end(writer);
            writer.begin_another_copy(&next_life(&example.subject));
            format!("lost_values(server, {})", if *only_earlier { "COPIES[:1]" } else { "COPIES[:-1]" })
        }
        Sign::FirstCopyStops => {
            writer.begin_another_copy(&ASK);
            writer.line("server = first");
            writer.pause(Pause::Idle);
            writer.take(Step::request(RequestKind::Cheap));
            format!("left_early(server) or {}", silence(writer))
        }
        Sign::SecondCopyFails(line) => {
            writer.begin_another_copy(&ASK);
            let message = line.as_ref().map(|line| format!(" and {}", printed(line)));
            format!(r#"did_not_serve(server, "second"){}"#, message.unwrap_or_default())
        }
        Sign::VerifyFails { only_earlier } => {
            end(writer);
            verify(writer, if *only_earlier { "COPIES[:1]" } else { "COPIES" })
        }
    };
    writer.line(format!("return {check}"));
}

/// Whether the sign has to show before this step.
fn is_past(sign: &Sign, step: &Step) -> bool {
    match sign {
        Sign::NextCopyFails | Sign::NextCopyFailsACall(_) | Sign::ACopyFailsACall(_) => false,
        Sign::VerifyFails { .. } | Sign::ReadLacksValues { .. } => false,
        _ if matches!(step, Step::Escalate { .. } | Step::SecondCopy {}) => true,
        Sign::PilesUp(_) => *step == Step::Repeat {},
        Sign::SendsAfterCancel | Sign::NotRefused(_) => step.fault().is_some(),
        Sign::LeavesEarly => step.fault().is_some(),
        Sign::Silent => step.fault().is_some_and(|it| it.ends_the_server()) || matches!(step, Step::Resume { .. }),
        _ => false,
    }
}

/// Lets the server leave as it was told to, and ends it if it does not.
fn end(writer: &mut Writer) {
    writer.ask_it_to_leave();
    writer.line("await_exit(server, GRACE)");
    writer.line("end(server)");
}

fn after_the_exit(writer: &mut Writer, check: String) -> String {
    writer.ask_it_to_leave();
    if writer.example.history.own_exit().is_some() {
        writer.line("await_exit(server, GRACE + PATIENCE)");
    } else {
        // The trial sent EOF to a server that stayed.
        writer.line("await_exit(server, GRACE)");
        writer.take(Step::Close { stream: Stream::Stdin, when: When::Now });
        writer.line("await_exit(server, GRACE)");
    }
    check
}

fn left_behind(writer: &Writer) -> String {
    let excused = writer.setup.server.allow_process.iter().map(|pattern| format!(", {}", writer.text(pattern)));
    format!("left_behind(server{})", excused.collect::<String>())
}

fn silence(writer: &mut Writer) -> String {
    // The request that a child swallowed was sent by the trial itself, and is no step.
    if select!(writer.example.history.events, (_, EventKind::Swallowed { .. }) => ()).next().is_some() {
        writer.take(Step::request(RequestKind::Cheap));
    }
    writer.take(Step::AWAIT_ANSWERS);
    "unanswered(server)".into()
}

/// The grace, and what the trial added to it for work that the server still owed.
fn time_given(writer: &Writer) -> Duration {
    let charged = writer.example.history.overdue().map_or(Duration::ZERO, |(_, lingering)| lingering.charged);
    Duration::from_millis(charged.as_millis() as u64 / 100 * 100).max(writer.setup.settings.grace)
}

/// Looks for the longest part of a line that holds no number, path or secret, since those change from run to run.
fn printed(line: &str) -> String {
    let is_steady = |word: &&str| !word.contains(|c: char| c.is_ascii_digit() || r"/\$…".contains(c));
    let words: Vec<&str> = line.trim().split(' ').collect();
    let runs = words.split(|word| !is_steady(word)).map(|run| run.join(" "));
    let part = runs.max_by_key(String::len).filter(|part| !part.is_empty());
    format!("printed(server, {})", plain_text(&part.unwrap_or_else(|| line.into())))
}

fn ended_with(status: Status) -> String {
    let code = match (Platform::CURRENT, status) {
        (Platform::Windows, Status::Signal(SignalName::Int)) => "0xC000013A".into(),
        // Several codes stand for one signal.
        (Platform::Windows, Status::Signal(_)) => return "crashed(server)".into(),
        (Platform::Windows, Status::Code(code)) => (code as u32).to_string(),
        _ => exit_code(status),
    };
    format!("ended_with(server, {code})")
}

/// As Python reports it.
fn exit_code(status: Status) -> String {
    match status {
        Status::Code(code) => code.to_string(),
        Status::Signal(SignalName::Other(number)) => format!("-{number}"),
        Status::Signal(signal) => format!("-signal.{signal}"),
        Status::Unknown => "0".into(),
    }
}

/// `copies` are those whose calls the command is told of.
fn verify(writer: &Writer, copies: &str) -> String {
    let verify = writer.setup.server.verify.iter();
    let arguments = verify.map(|verify| {
        let cwd = verify.cwd.as_ref().map(|cwd| format!(", {}", writer.text(&cwd.to_string_lossy())));
        format!("{}, {copies}{}", writer.text(&verify.command), cwd.unwrap_or_default())
    });
    format!("verify(server, {})", arguments.collect::<String>())
}
