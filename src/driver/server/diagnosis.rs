//! Looks at a server that hangs, once its deadline has passed.
//!
//! Every trial looks from outside, which disturbs nothing. A diagnostic run also asks the runtime for a dump.

use super::session::Session;
use crate::driver::Progress;
use crate::driver::output::Mode;
use crate::driver::plan::{Launch, Plan};
use crate::model::{Abandoned, EventKind, Language, Reason, SignalName, Stream, Symptom};
use crate::runtime::diagnosis::{self, Dump, Mailbox};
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
    pub fn new(plan: &Plan, folder: Option<&Path>) -> io::Result<Self> {
        let dump = plan.probe.and_then(|probe| Dump::of(probe.language));
        let (Some(Dump::Preload(preload)), Some(folder)) = (dump, folder) else { return Ok(Self::default()) };
        let (mailbox, additions) = Mailbox::install(preload, folder)?;
        let variables =
            additions.iter().map(|it| (it.variable.into(), it.after(plan.launch.variable(it.variable).as_deref())));
        Ok(Self { mailbox: Some(mailbox), variables: variables.collect(), examined: Vec::new() })
    }

    pub fn prepare(&self, launch: &Launch) -> Launch {
        Launch { env: [&launch.env[..], &self.variables].concat(), ..launch.clone() }
    }
}

impl Session<'_, '_> {
    /// Records why the server shows a symptom, the first time that it does.
    pub fn diagnose(&mut self, symptom: Symptom) -> Progress {
        // A control run does not know yet which process is the server.
        if self.is_control_run() || self.examiner.examined.contains(&symptom) {
            return Ok(());
        }
        self.examiner.examined.push(symptom);
        match self.examine(symptom) {
            Err(Abandoned::Starved) => Ok(()),
            other => other,
        }
    }

    fn examine(&mut self, symptom: Symptom) -> Progress {
        let Some(server) = self.find_the_server() else { return Ok(()) };
        let Some(scene) = self.observe(server, symptom)? else { return Ok(()) };
        let language = self.plan.probe.filter(|probe| probe.symptom == symptom).map(|probe| probe.language);
        let dump = language.map_or(Ok(None), |language| self.dump(server, language, scene.spinner.is_some()))?;
        let mut found = diagnosis::explain(&scene, language.zip(dump.as_deref()));
        let here = std::env::current_dir().unwrap_or_default();
        for Reason { what, at } in &mut found.why {
            *what = self.recorder.quote(what);
            let whole = at.take().map(|at| self.recorder.quote(&at));
            *at = whole.map(|at| Path::new(&at).strip_prefix(&here).map_or(at.clone(), |it| it.display().to_string()));
        }
        self.recorder.record(EventKind::Diagnosed(found));
        Ok(())
    }

    fn dump(&mut self, server: Pid, language: Language, is_spinning: bool) -> Progress<Option<String>> {
        let deadline = self.charged_at_most() + DUMP_WAIT;
        match Dump::of(language) {
            Some(Dump::Preload(_)) => {
                let Some(mailbox) = self.examiner.mailbox.take().filter(|it| it.ask(server)) else { return Ok(None) };
                self.wait(|_| deadline, |session| mailbox.answer(server).is_some() || session.tree.is_empty())?;
                Ok(mailbox.answer(server))
            }
            // Without a handler, as under the JVM's `-Xrs`, the signal would only kill.
            Some(Dump::Quit { to, is_fatal }) if is_fatal || activity::catches(server, SignalName::Quit) => {
                let printed = self.dump_on_quit(server, to, is_spinning, deadline)?;
                if is_fatal && printed.is_some() {
                    self.end_the_helpers()?;
                }
                Ok(printed)
            }
            _ => Ok(None),
        }
    }

    /// The dump is read past the scanners, because it is neither stray output nor a crash.
    fn dump_on_quit(
        &mut self,
        server: Pid,
        to: Stream,
        is_spinning: bool,
        deadline: Duration,
    ) -> Progress<Option<String>> {
        let output = self.output(to);
        // A reader for a broken output would end a spin on it.
        let mut reopened = (output.mode == Mode::Closed && !is_spinning).then(|| Reader::reopen(server, to)).flatten();
        let mode = output.mode;
        if (mode != Mode::Read && reopened.is_none())
            || self.tree.control.signal_descendant(server, SignalName::Quit).is_err()
        {
            return Ok(None);
        }
        self.output(to).mode = Mode::Held;
        let mut printed = Vec::new();
        let is_complete = |session: &mut Self| {
            let (was_empty, before) = (session.tree.is_empty(), printed.len());
            if let Some(reader) = reopened.as_mut().or(session.output(to).reader()) {
                read_all(reader, &mut printed);
            }
            let has_ended = printed.len() > before && Dump::is_complete(&String::from_utf8_lossy(&printed));
            has_ended || was_empty || printed.len() >= LARGEST_DUMP
        };
        let waited = self.wait(|_| deadline, is_complete);
        self.output(to).mode = mode;
        waited.map(|_| Some(String::from_utf8_lossy(&printed).into_owned()))
    }

    /// They get the SIGTERM that the escalation would have sent, had the server still been there.
    fn end_the_helpers(&mut self) -> Progress {
        self.tree.signal_group(SignalName::Term);
        self.pump_for(HELPERS_WAIT, |session| session.tree.is_empty())
    }
}

fn read_all(reader: &mut Reader, into: &mut Vec<u8>) {
    let mut buffer = [0; 16 << 10];
    while let Ok(Some(count @ 1..)) = reader.read(&mut buffer) {
        into.extend(&buffer[..count]);
        if into.len() >= LARGEST_DUMP {
            break;
        }
    }
}
