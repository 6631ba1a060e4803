//! Finds the process that really speaks, by looking at which one reads stdin.

use crate::driver::process_tree::ProcessTree;
use crate::driver::recorder::Recorder;
use crate::driver::spec::Launch;
use crate::model::{Helper, Language, Software, Survey};
use crate::runtime;
use crate::sys::activity::{self, Invocation, Program, Socket};
use crate::sys::tree::{Member, TreeControl};
use crate::sys::{Pid, machine, procs};
use std::collections::HashMap;
use std::time::Duration;

/// More than a busy machine puts between two samples.
const HELD_UP: Duration = Duration::from_secs(1);
const MOST_HELPERS: usize = 20;

/// How much each process had read, and how much the host had written, after the handshake.
#[derive(Default)]
pub struct ReadCounts {
    read: HashMap<Pid, u64>,
    written: usize,
}

impl ReadCounts {
    pub fn take(members: &[Member], written: usize) -> Self {
        let read = members.iter().filter_map(|member| Some((member.pid, procs::intake(member.pid)?)));
        Self { read: read.collect(), written }
    }

    /// The highest process that has since read as much as was written.
    fn reader<'a>(&self, members: &'a [Member], written: usize) -> Option<&'a Member> {
        let grown = |pid| procs::intake(pid)?.checked_sub(*self.read.get(&pid)?);
        let due = procs::intake_of(written - self.written);
        members.iter().find(|member| grown(member.pid).is_some_and(|grown| grown >= due))
    }

    /// Describes a tree that has just been sampled. `written` is how much the host has written by now. Also says how
    /// the process that speaks was started.
    pub fn survey(
        &self,
        tree: &ProcessTree<impl TreeControl>,
        written: usize,
        launch: &Launch,
        recorder: &Recorder,
    ) -> (Survey, Option<Launch>) {
        let members = &tree.members;
        let highest = || members.iter().find(|member| !procs::is_never_a_server(member.pid)).or(members.first());
        let reader = self.reader(members, written).or_else(highest);
        let parent = |child: &&Member| members.iter().find(|member| member.pid == child.parent);
        let describe = |member: &Member| recorder.quote_process(tree.control.describe(member.pid));
        let mut chain: Vec<_> = std::iter::successors(reader, parent).map(describe).collect();
        chain.reverse();
        let children = tree.alive().filter(|member| Some(member.parent) == reader.map(|reader| reader.pid));
        let helper =
            |it: &Member| Helper { signature: describe(it).signature(), is_early: self.read.contains_key(&it.pid) };
        let language = reader.and_then(|member| runtime::language(member.pid));
        let software =
            reader.zip(language).and_then(|(member, language)| software(member.pid, language, launch, recorder));
        let listens =
            |member: &Member| activity::sockets(member.pid).iter().any(|it| matches!(it, Socket::Listening(_)));
        // The server may have changed its folder since, and its launcher has not.
        let speaker = reader.and_then(|it| launch_of(it.pid, parent(&it).unwrap_or(it).pid));
        let survey = Survey {
            descendants: tree.descendants_seen(),
            chain,
            helpers: children.take(MOST_HELPERS).map(helper).collect(),
            language,
            software: software.unwrap_or_default().into(),
            stderr_diverted: reader.is_some_and(|member| procs::has_a_file_as_stderr(member.pid)),
            held_up: tree.clock.longest_gap > HELD_UP,
            listens: members.iter().any(listens),
            is_self_contained: reader.is_some_and(|member| activity::sees_no_address_or_lock(member.pid)),
            footprint: tree.footprint(),
        };
        (survey, speaker)
    }
}

/// The launch that would start a process anew, in the working folder of `folder_of`.
fn launch_of(pid: Pid, folder_of: Pid) -> Option<Launch> {
    let Invocation { command, variables, folder } = activity::invocation(pid, folder_of)?;
    let inherited = Vec::from_iter(machine::environment());
    let unset = inherited.iter().map(|(name, _)| name).filter(|name| variables.iter().all(|(own, _)| own != *name));
    let env = variables.iter().filter(|variable| !inherited.contains(variable)).cloned().collect();
    Some(Launch { command, env, unset: unset.cloned().collect(), cwd: Some(folder) })
}

/// A survey that holds only the number of descendants that were ever seen.
pub fn of_descendants(tree: &ProcessTree<impl TreeControl>) -> Survey {
    Survey { descendants: tree.descendants_seen(), ..Survey::default() }
}

/// What a process of this launch runs.
pub fn program(pid: Pid, launch: &Launch) -> Option<Program> {
    let started_in = std::env::current_dir().ok()?.join(launch.cwd.clone().unwrap_or_default());
    activity::program(pid, &started_in)
}

fn software(pid: Pid, language: Language, launch: &Launch, recorder: &Recorder) -> Option<Software> {
    let mut software = runtime::software(language, &program(pid, launch)?);
    for package in [&mut software.package, &mut software.sdk, &mut software.runtime].into_iter().flatten() {
        for text in [&mut package.name].into_iter().chain(&mut package.version) {
            *text = recorder.quote(text);
        }
    }
    Some(software)
}
