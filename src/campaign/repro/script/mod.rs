//! Writes a finding as a Python script that needs neither halfclose nor any package.

mod assemble;
mod check;
mod literal;
mod steps;

use super::save;
use crate::campaign::cause::Cause;
use crate::campaign::runner::Runner;
use crate::campaign::triage;
use crate::model::{EventKind, Framing, Platform, select};
use crate::rules;
use assemble::assemble;
use itertools::Itertools;
use literal::{plain_text, seconds};
use serde_json::json;
use std::time::Duration;
use steps::Writer;

/// The script's timing is not the trial's, so even a steady finding gets a few tries.
const TRIES: (usize, usize) = (3, 30);
const LEAST_PATIENCE: Duration = Duration::from_secs(10);

/// `None` if only halfclose can see the finding.
pub fn of(runner: &Runner, cause: &Cause) -> Option<String> {
    let (example, violation) = (&cause.example, cause.violation());
    if example.scenario.pid_namespace.is_some() {
        return None;
    }
    let mut writer = Writer::new(runner, example);
    check::write(&mut writer, violation.sign.as_ref()?);
    let body: String = writer.lines.iter().map(|line| format!("\n    {line}")).collect();

    let (baseline, dialect) = (&example.subject.baseline, &example.subject.catalog.dialect);
    let slowest = baseline.service.values().max().copied().unwrap_or_default();
    let is_a_race = cause.rate.hits < cause.rate.tries;
    let tries = if is_a_race { triage::tries_for(cause.rate, 0.99).clamp(TRIES.0, TRIES.1) } else { TRIES.0 };
    let mut settings = vec![
        ("EXPECTED", plain_text(rules::of(violation.rule).holds_when)),
        ("TRIES", tries.to_string()),
        ("GRACE", seconds(runner.settings.grace)),
        ("PATIENCE", seconds(LEAST_PATIENCE + (baseline.startup + slowest) * 3)),
        ("ANSWERS", answers(&writer)),
    ];
    if dialect.framing != Framing::Lines {
        settings.extend([("frame", "frame_with_a_header".into()), ("parse", "parse_headers".into())]);
    }
    let show = format!("def show(server: Server) -> str | None:{body}");
    Some(format!("{}\n{}", introduction(runner, cause, &show), assemble(&show, &settings)))
}

fn introduction(runner: &Runner, cause: &Cause, show: &str) -> String {
    let needed = show.split("secret(\"").skip(1).filter_map(|rest| rest.split('"').next()).unique().join(", ");
    let lines = [
        format!("Shows {}. {}", cause.id(), cause.violation().message),
        String::new(),
        format!("    {} THIS_FILE -- {}", Platform::CURRENT.python(), save::command_line(runner)),
        String::new(),
        "It exits 1 if the defect shows, 0 if it does not, and 2 if it cannot tell.".into(),
    ];
    let variables = (!needed.is_empty()).then(|| format!("It reads these variables: {needed}."));
    literal::docstring(lines.into_iter().chain(variables))
}

/// What the trial answered to each request of the server's.
fn answers(writer: &Writer) -> String {
    let asked = select!(writer.example.history.events, (_, EventKind::Asked { method, answered: true }) => method);
    let answer = |method: &String| {
        let result = writer.adapter.answer(method, &json!({}), &writer.client);
        let refusal = json!({ "error": { "code": crate::protocol::METHOD_NOT_FOUND, "message": "Method not found" } });
        (method.clone(), result.map_or(refusal, |result| json!({ "result": result })))
    };
    literal::constant(&asked.map(answer).collect())
}
