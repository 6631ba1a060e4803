//! Writes a finding as a Python script that needs neither halfclose nor any package.
//!
//! A script has two parts. The first is generated: a docstring, a few settings, and `show()`, which takes the trial's
//! steps (`steps.rs`) and looks for the finding's sign (`check.rs`). The second is `runtime.py`, copied whole, which
//! defines every function that `show()` calls. A server that ignores EOF gets about this:
//!
//! ```python
//! def show(server: Server) -> str | None:
//!     use_pipes(server)
//!     start(server)
//!     ask(server, "initialize", {...})
//!     await_the_handshake(server)
//!     close(server, "stdin")
//!     return still_running(server, 2.0)
//! ```
//!
//! A script has no private copy of the user's files, and any script kills a server that will not leave. So the runtime
//! starts a server only with `{scratch}` or `--in-place`.

mod check;
mod literal;
mod steps;

use super::save;
use crate::campaign::cause::Cause;
use crate::campaign::request::Setup;
use crate::model::{EventKind, Fault, Framing, Platform, Step, select};
use crate::rules;
use literal::{plain_text, seconds};
use serde_json::json;
use std::time::Duration;
use steps::Writer;

const RUNTIME: &str = include_str!("runtime.py");
/// The script's timing is not the trial's, so even a steady finding gets a few tries.
const TRIES: (usize, usize) = (3, 30);
const LEAST_PATIENCE: Duration = Duration::from_secs(10);

/// `None` if only halfclose can see the finding.
pub fn of(setup: &Setup, cause: &Cause) -> Option<String> {
    let (example, violation) = (&cause.example, cause.violation());
    // The stand-in host of a script could not hand on the listener of a filter.
    let is_held_under_a_host =
        example.history.held().is_some() && example.scenario.faults().contains(&Fault::HostDeath);
    let needs_halfclose = example.scenario.skips_a_day() || example.scenario.steps.contains(&Step::KillHelper {});
    if example.scenario.pid_namespace.is_some() || is_held_under_a_host || needs_halfclose {
        return None;
    }
    let mut writer = Writer::new(setup, example);
    check::write(&mut writer, violation.sign.as_ref()?);
    let body: String = writer.lines.iter().map(|line| format!("\n    {line}")).collect();

    let (baseline, dialect) = (&example.subject.baseline, &example.subject.catalog.dialect);
    let slowest = baseline.service.values().max().copied().unwrap_or_default();
    let is_a_race = cause.rate.hits < cause.rate.tries;
    let tries = if is_a_race { cause.rate.tries_for(0.99).clamp(TRIES.0, TRIES.1) } else { TRIES.0 };
    Some(format!(
        "\
{introduction}

from __future__ import annotations

EXPECTED = {expected}
TRIES = {tries}  # It may take a race.
GRACE = {grace}  # Seconds in which to exit.
PATIENCE = {patience}  # Seconds in which to start, or to answer.
HAS_HEADERS = {has_headers}  # Whether a message has a Content-Length header, or is one line.
ANSWERS = {answers}  # For the server's own requests.


def show(server: Server) -> str | None:{body}


{RUNTIME}",
        introduction = introduction(setup, cause, &writer.literals.secrets()),
        expected = plain_text(rules::of(violation.rule).holds_when),
        grace = seconds(setup.settings.grace),
        patience = seconds(LEAST_PATIENCE + (baseline.startup + slowest) * 3),
        has_headers = literal::constant(&json!(dialect.framing != Framing::Lines)),
        answers = answers(&writer),
    ))
}

/// The script's docstring, which is also its usage text. `secrets` are the variables that it reads.
fn introduction(setup: &Setup, cause: &Cause, secrets: &[String]) -> String {
    let lines = [
        format!("Shows {}. {}", cause.id(), cause.violation().message),
        String::new(),
        format!("    {} THIS_FILE -- {}", Platform::CURRENT.python(), save::command_line(setup)),
        String::new(),
        "It exits 1 if the defect shows, 0 if it does not, and 2 if it cannot tell.".into(),
        "It may kill the server, which can damage the server's files. So it runs only if {scratch}, which stands for a \
         new and empty folder, is in the command or in the call that starts it below. To run it on the real files, put \
         --in-place before the --."
            .into(),
    ];
    let variables = (!secrets.is_empty()).then(|| format!("It reads these variables: {}.", secrets.join(", ")));
    literal::docstring(lines.into_iter().chain(variables))
}

/// What the trial answered to each request of the server's, and what it would to one for input.
fn answers(writer: &Writer) -> String {
    const INPUTS: [&str; 3] = ["elicitation/create", "roots/list", "sampling/createMessage"];
    let events = writer
        .example
        .history
        .lives()
        .flat_map(|life| select!(life.events, (_, EventKind::Asked { method, answered: true }) => method));
    let catalog = &writer.example.subject.catalog;
    let may_ask_for_input = !catalog.dialect.facts().server_may_ask && writer.example.subject.has_calls();
    let inputs = INPUTS.into_iter().chain(catalog.recorded.answers.iter().map(|(name, _)| name.as_str()));
    let answer = |method: &str| {
        let recorded = writer.client.recorded_answer([method; 2], 0).map(|it| writer.setup.redactor.redact_json(&it));
        let result = recorded.or_else(|| writer.adapter.answer(method, &json!({}), &writer.client));
        let refusal = json!({ "error": { "code": crate::protocol::METHOD_NOT_FOUND, "message": "Method not found" } });
        (method.to_owned(), result.map_or(refusal, |result| json!({ "result": result })))
    };
    literal::constant(&events.map(String::as_str).chain(inputs.filter(|_| may_ask_for_input)).map(answer).collect())
}
