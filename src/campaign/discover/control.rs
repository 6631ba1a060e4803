//! One dialect's control run: finds which requests the server takes while nothing is wrong, and how long they take.

use super::baseline::measure;
use super::calls::{self, result_of};
use super::launcher;
use crate::campaign::executor::Start;
use crate::campaign::profile::{Control, Sighting};
use crate::campaign::request::Setup;
use crate::campaign::runner::Runner;
use crate::campaign::specs::REST;
use crate::campaign::subject::{Run, Subject};
use crate::campaign::unjudged;
use crate::driver::{Launch, Notice, Purpose, Spec};
use crate::model::*;
use crate::protocol::{Introduction, RequestCatalog};
use crate::rules::{self, Topic};
use itertools::Itertools;
use std::time::Duration;
use tokio::sync::Notify;

const KINDS: [RequestKind; 5] =
    [RequestKind::Cheap, RequestKind::List, RequestKind::Padded, RequestKind::Slow, RequestKind::Unknown];

/// What the control runs so far have left.
#[derive(Default)]
pub struct Seen {
    pub sightings: Vec<Sighting>,
    pub histories: Vec<History>,
}

/// How long a control run waits.
#[derive(Clone, Copy, Default)]
pub struct Patience<'a> {
    /// For the reply to a handshake that the server has read; `None` is the whole start-up timeout.
    pub handshake: Option<Duration>,
    /// What an earlier control run found. A server or an orphan that stayed then is not given the whole grace again.
    pub known: Option<&'a Baseline>,
}

pub enum Failure {
    /// The history shows how the handshake failed.
    Handshake(Box<History>),
    /// The server and halfclose have no revision of this era in common.
    Revision(Unjudged),
    Other(Unjudged),
}

pub fn spec(setup: &Setup, catalog: &RequestCatalog, steps: Vec<Step>, patience: Patience) -> Spec {
    let purpose = Purpose::Control { patience: patience.handshake };
    let scenario = setup.orderly(catalog, steps, patience.known.is_some_and(|known| known.exit.is_none()));
    let known_orphans = patience.known.map(|known| known.orphans.clone()).unwrap_or_default();
    Spec { known_orphans, ..setup.spec(catalog, &Baseline::default(), scenario, purpose) }
}

/// A request that the server ignores or dies on is a finding. The run is then repeated without it, so that the other
/// trials still say something of their own.
pub async fn control(
    runner: &Runner<'_>,
    mut catalog: RequestCatalog,
    patience: Patience<'_>,
    silent: &Notify,
    seen: &mut Seen,
) -> Result<Control, Failure> {
    let (mut notes, mut is_remeasured) = (Vec::new(), false);
    let setup = runner.setup;
    let (mut may_choose_calls, mut may_await_tools) = (setup.server.call_read_only, true);
    loop {
        let spec = spec(setup, &catalog, [&KINDS.map(Step::request)[..], &[REST]].concat(), patience);
        let (mut cpu, mut launched) = (setup.seat.cpu().await, None);
        let mut watch = |notice: &Notice| match notice {
            Notice::Idle => cpu = None,
            Notice::Silent => silent.notify_one(),
            Notice::Speaker(launch) => launched = Some(Launch::clone(launch)),
            _ => {}
        };
        let why = format!("the control run of {}", catalog.dialect.revision);
        let history = runner.execute_watching(&spec, Start::Cold, &why, &mut watch).await;
        drop(cpu);
        seen.histories.push(history.clone());
        let Some(introduction) = introduction(&catalog, &history) else {
            let restart = |note| format!("{note} After that it did not start again; it may have left a lock behind");
            return Err(match notes.last().map(restart) {
                Some(message) => Failure::Other(unjudged::with_output(message, &history)),
                None => Failure::Handshake(Box::new(history)),
            });
        };
        if let Some(why) = history.abandoned() {
            return Err(Failure::Other(unjudged::with_output(why.to_string(), &history)));
        }
        agree_on_a_revision(setup, &mut catalog, &introduction.revision)
            .map_err(|message| Failure::Revision(unjudged::with_output(message, &history)))?;
        // Times that include our own stop would make every trial that hangs wait far too long.
        if history.survey().is_some_and(|survey| survey.held_up) && !std::mem::replace(&mut is_remeasured, true) {
            continue;
        }
        catalog.learn(introduction.clone());

        let mut failed = first_unanswered(&history);
        let exit = history.own_exit().filter(|_| history.unanswered().next().is_none());
        if failed.is_none() && calls::lacks_tools(setup, &history) {
            let awaits_them = introduction.has_changing_tools && std::mem::take(&mut may_await_tools);
            catalog.late_tools = awaits_them.then(|| calls::named_tools(setup).map(String::from).collect());
            if awaits_them {
                continue;
            }
        }
        let is_a_plain_copy = setup.server.conversation.is_some() && !catalog.recorded.has_references;
        if failed.is_none()
            && is_a_plain_copy
            && let Some(linked) = calls::link_ids_by_name(&mut catalog, &history)
        {
            let linked = setup.redactor.redact(&linked);
            notes.push(format!(
                "`{linked}` failed with the id in the file, so it gets the one that an earlier call returns."
            ));
            continue;
        }
        if failed.is_none() && std::mem::take(&mut may_choose_calls) && calls::add_read_only(&mut catalog, &history) {
            continue;
        }
        if failed.is_some() && exit.is_some() && leaves_unasked(runner, &catalog, &history).await {
            failed = None;
        }
        let (subject, sighting) = judge(setup, &catalog, &history, failed.as_ref().map(|(kind, _)| *kind));
        seen.sightings.extend(sighting);
        let Some((kind, label)) = failed else {
            let direct = launched.filter(|it| launcher::only_starts(&spec.launch, &subject.baseline.chain, it));
            return conclude(setup, subject, introduction, &history, notes)
                .map(|control| Control { direct, ..control })
                .map_err(|message| Failure::Other(unjudged::because(message)));
        };
        let silence = if lost_a_request_to_a_child(&history) { "lost a request during" } else { "did not answer" };
        let how = exit.map_or(silence.into(), |exit| format!("stopped ({}) on", exit.status));
        let is_named = |call: &Call| setup.redactor.redact(&call.label()) == label || call.label() == label;
        let which = leave_out(&mut catalog, kind, is_named);
        notes.push(format!("The server {how} `{label}`{which} in the control run, so no other trial sends it."));
    }
}

/// A report names a revision only if the server named it, and halfclose speaks it or the user asked for it.
fn agree_on_a_revision(setup: &Setup, catalog: &mut RequestCatalog, offered: &str) -> Result<(), String> {
    let (facts, shown) = (catalog.dialect.facts(), shorten(offered, 80));
    match &setup.server.mcp_version {
        Some(asked) if asked != offered => {
            Err(format!("the server does not speak {} {asked}; it offers {shown}", facts.name))
        }
        None if !facts.revisions.contains(&offered) => Err(format!(
            "the server offers {} {shown}, and halfclose speaks only {}",
            facts.name,
            facts.revisions.join(", ")
        )),
        _ => {
            catalog.dialect.revision = offered.into();
            Ok(())
        }
    }
}

/// Measures a control run, and judges it up to its first fault. Its ending is left to the cases.
fn judge(
    setup: &Setup,
    catalog: &RequestCatalog,
    history: &History,
    failed: Option<RequestKind>,
) -> (Subject, Option<Sighting>) {
    let baseline = measure(history, &setup.server.command[0]);
    let mut subject = Subject {
        catalog: catalog.clone(),
        baseline,
        grace: setup.settings.grace,
        start_limits: start_limits(setup),
        faultless: Vec::new(),
    };
    let scenario = as_a_trial(history, failed);
    let mut judgement = subject.judge(&scenario, history);
    judgement.violations.retain(|violation| violation.faults.is_empty() && violation.level > Level::Advice);
    let of_output = judgement.violations.iter().filter(|violation| rules::topic(violation.rule) == Topic::Output);
    subject.faultless = of_output.cloned().collect();
    let sighting = (!judgement.violations.is_empty()).then(|| Sighting {
        subject: subject.clone(),
        scenario,
        run: Run { history: history.clone(), judgement },
    });
    (subject, sighting)
}

/// Those of the built-in hosts, whichever cases run, and those of the user's own.
fn start_limits(setup: &Setup) -> Vec<(String, Duration)> {
    let built_in = crate::config::built_in_cases();
    let cases = setup.work.cases().iter().chain(&built_in).filter(|case| case.applies_to(setup.server.protocol));
    let limits = cases.flat_map(|case| case.hosts().filter_map(|host| Some((host.clone(), case.gives_up_after?))));
    limits.unique_by(|(host, _)| host.clone()).sorted().collect()
}

/// The steps that a control run got to. The user's calls are left out if another request failed.
fn as_a_trial(history: &History, failed: Option<RequestKind>) -> Scenario {
    let was_sent = |kind: Option<RequestKind>| history.requests().skip(1).any(|(_, request)| request.kind == kind);
    let is_needed = |kind: &RequestKind| {
        failed == Some(*kind) || (was_sent(Some(*kind)) && (*kind != RequestKind::Slow || failed.is_none()))
    };
    let mut steps = vec![Step::HANDSHAKE];
    steps.extend(KINDS.into_iter().filter(is_needed).flat_map(|kind| [Step::request(kind), Step::AWAIT_ANSWERS]));
    if failed.is_none() && was_sent(None) {
        steps.extend([Step::Shutdown {}, Step::AWAIT_ANSWERS]);
    }
    if failed.is_none() && history.left_early() {
        steps.push(Step::Wait { pause: outlasting(history) });
    }
    Scenario { about: "The control run's requests, one at a time".into(), ..Scenario::of(steps) }
}

/// One method can serve as several kinds of request. Returns the words that tell which form of it failed.
fn leave_out(catalog: &mut RequestCatalog, kind: RequestKind, is_named: impl Fn(&Call) -> bool) -> &'static str {
    let failed: Vec<Call> = catalog.calls(kind).iter().filter(|call| is_named(call)).cloned().collect();
    for (other, calls) in &mut catalog.requests {
        calls.retain(|call| match kind {
            _ if *other != kind && [kind, *other].contains(&RequestKind::Slow) => true,
            RequestKind::Padded if *other != kind => true,
            // Asking for everything can fail where asking for little does not.
            RequestKind::List => !failed.contains(call),
            _ => !is_named(call),
        });
    }
    match kind {
        RequestKind::Padded => " padded to 100 kB",
        RequestKind::List if catalog.calls(RequestKind::Cheap).iter().any(is_named) => {
            " with a query that matches everything"
        }
        _ => "",
    }
}

/// Whether a server that is only greeted leaves as soon as it did in `history`. Then no request is to blame.
async fn leaves_unasked(runner: &Runner<'_>, catalog: &RequestCatalog, history: &History) -> bool {
    let steps = vec![Step::Await { until: When::Consumed }, Step::Wait { pause: outlasting(history) }];
    let why = "to see whether the server leaves without any request";
    let unasked = runner.execute(&spec(runner.setup, catalog, steps, Patience::default()), &why).await;
    unasked.spoke() && unasked.left_early()
}

/// A pause that is well over the time for which the server stayed after its handshake.
fn outlasting(history: &History) -> Pause {
    let greeted = history.responses().next().map_or(Duration::ZERO, |(at, _)| at);
    let lasted = history.own_exit().map_or(Duration::ZERO, |exit| exit.at.saturating_sub(greeted));
    Pause::millis(millis(lasted) * 2 + 200)
}

pub fn introduction(catalog: &RequestCatalog, history: &History) -> Option<Introduction> {
    // A reply that only EOF brought out is none.
    let in_time = history.abandoned() != Some(&Abandoned::HandshakeUnanswered);
    let response = history.response_to(history.requests().next()?.1).filter(|_| in_time)?;
    catalog.adapter().introduction(response.error.as_ref().map_or(Ok(&result_of(response)), Err))
}

fn lost_a_request_to_a_child(history: &History) -> bool {
    history.events.iter().any(|event| matches!(event.kind, EventKind::Swallowed { .. }))
}

/// The kind and label of the request that the server failed on. An answer after the wait was given up is none.
fn first_unanswered(history: &History) -> Option<(RequestKind, String)> {
    let mut sent = history.requests().map(|(_, request)| request).filter(|request| request.kind.is_some());
    let padded_was_cut = select!(history.events, (_, EventKind::SentPartOfAFrame) => ()).next().is_some();
    if padded_was_cut {
        let cheap = sent.find(|request| request.kind == Some(RequestKind::Cheap))?;
        return Some((RequestKind::Padded, cheap.label.clone()));
    }
    if lost_a_request_to_a_child(history) {
        let call = sent.filter(|request| request.kind == Some(RequestKind::Slow)).last()?;
        return Some((RequestKind::Slow, call.label.clone()));
    }
    let was_given_up = |request: &Request| history.unanswered().any(|id| *id == request.id);
    let failed = sent.find(|request| was_given_up(request) || history.response_to(request).is_none())?;
    Some((failed.kind?, failed.label.clone()))
}

fn conclude(
    setup: &Setup,
    mut subject: Subject,
    introduction: Introduction,
    history: &History,
    mut notes: Vec<String>,
) -> Result<Control, String> {
    let catalog = &mut subject.catalog;
    let of_kind = |kind| history.exchanges().filter(move |(request, _)| request.kind == Some(kind));
    let tools = calls::tools(history);
    calls::check_names(setup, history, &mut notes)?;
    let failed_calls = calls::settle(setup, catalog, history, &mut notes);

    let largest = of_kind(RequestKind::List).max_by_key(|(_, response)| (response.error.is_none(), response.bytes));
    let lists = catalog.requests.entry(RequestKind::List).or_default();
    lists.retain(|call| largest.is_some_and(|(request, _)| request.label == call.method));
    if catalog.stand_in(RequestKind::Cheap).is_none() {
        notes.push("The server answers no safe request, so trials send only the handshake and what you allow.".into());
    }
    if history.survey().is_some_and(|survey| survey.stderr_diverted) {
        notes.push("The server's stderr goes to a file, so its stack traces cannot be seen.".into());
    }
    let software = history.survey().map(|survey| *survey.software.clone()).unwrap_or_default();
    let mut at_the_end = subject.judge(&as_a_trial(history, None), history).violations;
    at_the_end.retain(|violation| !violation.faults.is_empty());
    let (left_early, copy_bytes) = (history.left_early(), history.copy.bytes);
    Ok(Control {
        subject,
        introduction,
        software,
        tools,
        failed_calls,
        writes_files: history.copy.was_written || history.used_the_scratch,
        notes,
        left_early,
        copy_bytes,
        at_the_end,
        direct: None,
    })
}
