//! Finds the process that really speaks, by looking at which one reads stdin.

use super::session::Session;
use crate::model::{EventKind, Language, Process, Software, Survey};
use crate::runtime;
use crate::sys::activity::{self, Program};
use crate::sys::tree::Member;
use crate::sys::{Pid, procs};
use std::collections::HashMap;
use std::time::Duration;

/// More than a busy machine puts between two samples.
const HELD_UP: Duration = Duration::from_secs(1);

/// How much each process had read, and how much the host had written, after the handshake.
#[derive(Default)]
pub struct ReadCounts {
    read: HashMap<Pid, u64>,
    written: usize,
}

impl ReadCounts {
    /// The highest process that has since read as much as was written.
    fn reader<'a>(&self, members: &'a [Member], written: usize) -> Option<&'a Member> {
        let grown = |pid| procs::intake(pid)?.checked_sub(*self.read.get(&pid)?);
        let due = procs::intake_of(written - self.written);
        members.iter().find(|member| grown(member.pid).is_some_and(|grown| grown >= due))
    }
}

impl Session<'_, '_> {
    pub fn start_counting_reads(&mut self) {
        self.tree.look();
        let read = self.tree.members.iter().filter_map(|member| Some((member.pid, procs::intake(member.pid)?)));
        self.read_counts = ReadCounts { read: read.collect(), written: self.stdin.written };
    }

    pub fn survey(&mut self) {
        self.sample();
        let members = &self.tree.members;
        let highest = || members.iter().find(|member| !procs::is_never_a_server(member.pid)).or(members.first());
        let reader = self.read_counts.reader(members, self.stdin.written).or_else(highest);
        let parent = |child: &&Member| members.iter().find(|member| member.pid == child.parent);
        let mut chain: Vec<_> = std::iter::successors(reader, parent).map(|member| self.describe(member.pid)).collect();
        chain.reverse();
        let language = reader.and_then(|member| runtime::language(member.pid));
        let software = reader.zip(language).and_then(|(member, language)| self.software(member.pid, language));
        let survey = Survey {
            descendants: self.tree.descendants_seen(),
            chain,
            language,
            software: software.unwrap_or_default().into(),
            stderr_diverted: reader.is_some_and(|member| procs::has_a_file_as_stderr(member.pid)),
            held_up: self.tree.clock.longest_gap > HELD_UP,
            footprint: self.tree.footprint(),
        };
        self.recorder.record(EventKind::Surveyed(survey));
    }

    pub fn program(&self, pid: Pid) -> Option<Program> {
        let started_in = std::env::current_dir().ok()?.join(self.plan.launch.cwd.clone().unwrap_or_default());
        activity::program(pid, &started_in)
    }

    fn software(&self, pid: Pid, language: Language) -> Option<Software> {
        let mut software = runtime::software(language, &self.program(pid)?);
        for package in [&mut software.package, &mut software.sdk, &mut software.runtime].into_iter().flatten() {
            for text in [&mut package.name].into_iter().chain(&mut package.version) {
                *text = self.recorder.quote(text);
            }
        }
        Some(software)
    }

    fn describe(&self, pid: Pid) -> Process {
        self.recorder.quote_process(procs::describe(pid))
    }

    pub fn survey_descendants(&mut self) {
        let survey = Survey { descendants: self.tree.descendants_seen(), ..Survey::default() };
        self.recorder.record(EventKind::Surveyed(survey));
    }
}
