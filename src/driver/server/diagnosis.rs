//! Looks at a server that hangs, once its deadline has passed.
//!
//! Every trial looks from outside, which disturbs nothing. A diagnostic run also asks the runtime for a dump.

use super::scene;
use super::session::Session;
use super::system::System;
use crate::driver::output::Mode;
use crate::driver::progress::Progress;
use crate::driver::spec::{Launch, Probe, Spec};
use crate::driver::streams::Source;
use crate::model::{Abandoned, EventKind, Language, SignalName, Stream, Symptom};
use crate::runtime::clock;
use crate::runtime::diagnosis::{self, Dump, Mailbox, Scene};
use crate::sys::streams::{ReadEnd, Reader};
use crate::sys::tree::TreeControl;
use crate::sys::{Pid, activity};
use std::io;
use std::path::Path;
use std::time::Duration;

/// A preload gives up on a blocked main thread before this.
const DUMP_WAIT: Duration = Duration::from_secs(4);
const LARGEST_DUMP: usize = 8 << 20;
/// What the helpers of a server that its dump has ended get to clean up in.
const HELPERS_WAIT: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Examiner {
    mailbox: Option<Mailbox>,
    /// What the server's environment needs for a preload.
    variables: Vec<(String, String)>,
    examined: Vec<Symptom>,
}

impl Examiner {
    pub fn new(spec: &Spec, folder: Option<&Path>) -> io::Result<Self> {
        let dump = probe_of(spec).and_then(|probe| Dump::of(probe.language));
        let (mailbox, additions) = match (dump, folder) {
            (_, Some(folder)) if spec.scenario.skips_a_day() => clock::install(spec.baseline.language, folder)?,
            (Some(Dump::Preload(preload)), Some(folder)) => Mailbox::install(preload, folder)?,
            _ => return Ok(Self::default()),
        };
        let variables =
            additions.iter().map(|it| (it.variable.into(), it.after(spec.launch.variable(it.variable).as_deref())));
        Ok(Self { mailbox: Some(mailbox), variables: variables.collect(), examined: Vec::new() })
    }

    pub fn mailbox(&self) -> Option<&Mailbox> {
        self.mailbox.as_ref()
    }

    pub fn prepare(&self, launch: &Launch) -> Launch {
        Launch { env: [&launch.env[..], &self.variables].concat(), ..launch.clone() }
    }

    /// Records why the server shows a symptom, the first time that it does.
    pub fn diagnose(&mut self, session: &mut Session<impl System>, symptom: Symptom) -> Progress {
        // A control run does not know yet which process is the server.
        if session.is_control_run() || self.examined.contains(&symptom) {
            return Ok(());
        }
        self.examined.push(symptom);
        match self.examine(session, symptom) {
            Err(Abandoned::Starved) => Ok(()),
            other => other,
        }
    }

    fn examine(&mut self, session: &mut Session<impl System>, symptom: Symptom) -> Progress {
        let Some(server) = scene::find_the_server(session) else { return Ok(()) };
        // A server that only polls is asleep at almost any moment, and a look at it would mislead.
        let is_telling = |scene: &Scene| symptom != Symptom::Restless || scene.spinner.is_some();
        let Some(scene) = scene::observe(session, server, symptom)?.filter(is_telling) else { return Ok(()) };
        let language = probe_of(session.spec()).filter(|probe| probe.symptom == symptom).map(|probe| probe.language);
        let dump =
            language.map_or(Ok(None), |language| self.dump(session, server, language, scene.spinner.is_some()))?;
        let mut found = diagnosis::explain(&scene, language.zip(dump.as_deref()));
        found.why = found.why.into_iter().map(|reason| session.recorder().quote_reason(reason)).collect();
        session.record(EventKind::Diagnosed(found));
        Ok(())
    }

    fn dump(
        &mut self,
        session: &mut Session<impl System>,
        server: Pid,
        language: Language,
        is_spinning: bool,
    ) -> Progress<Option<String>> {
        let deadline = session.charged_at_most() + DUMP_WAIT;
        match Dump::of(language) {
            Some(Dump::Preload(_)) => {
                let Some(mailbox) = self.mailbox.take().filter(|it| it.ask(server)) else { return Ok(None) };
                session.wait(|_| deadline, |session| mailbox.answer(server).is_some() || session.tree().is_empty())?;
                Ok(mailbox.answer(server))
            }
            // Without a handler, as under the JVM's `-Xrs`, the signal would only kill.
            Some(Dump::Quit { to, is_fatal }) if is_fatal || activity::catches(server, SignalName::Quit) => {
                let printed = dump_on_quit(session, server, to, is_spinning, deadline)?;
                if is_fatal && printed.is_some() {
                    // Its children get the SIGTERM that the ladder would have sent, had the server still been there.
                    session.tree().signal_group(SignalName::Term);
                    session.pump_for(HELPERS_WAIT, |session| session.tree().is_empty())?;
                }
                Ok(printed)
            }
            _ => Ok(None),
        }
    }
}

/// A dump can take a signal, or end the server, so none is asked for on the user's real files.
fn probe_of(spec: &Spec) -> Option<Probe> {
    spec.probe.filter(|_| spec.signals_after.is_none() && !spec.scenario.skips_a_day())
}

/// The dump is read past the scanners, because it is neither stray output nor a crash.
fn dump_on_quit<S: System>(
    session: &mut Session<S>,
    server: Pid,
    to: Stream,
    is_spinning: bool,
    deadline: Duration,
) -> Progress<Option<String>> {
    let mode = session.output(to).mode;
    // A reader for a broken output would end a spin on it.
    let mut reopened = (mode == Mode::Closed && !is_spinning).then(|| Reader::reopen(server, to)).flatten();
    if (mode != Mode::Read && reopened.is_none())
        || session.tree().control.signal_descendant(server, SignalName::Quit).is_err()
    {
        return Ok(None);
    }
    let mut printed = Vec::new();
    let is_complete = |session: &mut Session<S>| {
        let (was_empty, before) = (session.tree().is_empty(), printed.len());
        if let Some(reader) = reopened.as_mut().map(|it| it as &mut dyn Source).or(session.raw_reader(to)) {
            read_all(reader, &mut printed);
        }
        let has_ended = printed.len() > before && Dump::is_complete(&String::from_utf8_lossy(&printed));
        has_ended || was_empty || printed.len() >= LARGEST_DUMP
    };
    session.holding(to, |session| session.wait(|_| deadline, is_complete))?;
    Ok(Some(String::from_utf8_lossy(&printed).into_owned()))
}

fn read_all(reader: &mut dyn Source, into: &mut Vec<u8>) {
    let mut buffer = [0; 16 << 10];
    while let Ok(Some(count @ 1..)) = reader.read(&mut buffer) {
        into.extend(&buffer[..count]);
        if into.len() >= LARGEST_DUMP {
            break;
        }
    }
}
