//! Gathers what the system shows of a server that hangs.

use super::session::Session;
use crate::driver::Progress;
use crate::model::{EventKind, Process, SignalName, Symptom, Target, select, shorten};
use crate::runtime::diagnosis::{Neighbour, Scene};
use crate::sys::activity::{self, ChannelId, IoCounts};
use crate::sys::tree::{Member, State, Thread};
use crate::sys::{Pid, procs};
use itertools::Itertools;
use std::time::Duration;

/// For how long a spin is watched.
const SPIN_WINDOW: Duration = Duration::from_millis(40);
const MOST_NEIGHBOURS: usize = 50;
const LONGEST_COMMAND: usize = 80;

impl Session<'_, '_> {
    /// The process that spoke in the control run: the one of its name below the same launchers, or below what is
    /// left of them. `None` if there are several.
    pub fn find_the_server(&self) -> Option<Pid> {
        let chain = &self.plan.baseline.chain;
        if chain.len() < 2 {
            return self.tree.leader;
        }
        let fits = |member: &&Member| {
            let line = self.lineage(member).collect_vec();
            let is_named = |(member, link): (&&Member, &Process)| {
                self.recorder.quote_process(procs::describe(member.pid)).name == link.name
            };
            let is_whole = line.len() == chain.len() || line.last().map(|top| top.pid) != self.tree.leader;
            is_whole && line.len() <= chain.len() && line.iter().zip(chain.iter().rev()).all(is_named)
        };
        self.living().filter(fits).exactly_one().ok().map(|member| member.pid)
    }

    /// `None` if the server has gone, or if nothing has told the server itself to exit.
    pub fn observe(&mut self, server: Pid, symptom: Symptom) -> Progress<Option<Scene>> {
        let signals = self.signals_sent_to(server);
        let mut faults = self.recorder.events().iter().filter_map(|event| event.kind.fault());
        let was_told = !signals.is_empty() || faults.any(|fault| fault.ends_the_server() && !fault.is_signal());
        if symptom == Symptom::Stays && !was_told {
            return Ok(None);
        }
        let (spinner, io) =
            if self.tree.clock.is_spinning() { self.watch_the_spin(server)? } else { Default::default() };
        let Some(program) = self.program(server) else { return Ok(None) };
        let stdin = [self.stdin.channel].into_iter().chain(activity::stdin_of(server)).dedup().collect_vec();
        Ok(Some(Scene {
            symptom,
            program,
            threads: activity::threads(server),
            spinner,
            io,
            is_stdin_closed: !self.stdin.is_open(),
            ignored_signals: signals.iter().copied().filter(|signal| activity::ignores(server, *signal)).collect(),
            signals,
            silence: self.silence(),
            sockets: activity::sockets(server),
            neighbours: self.neighbours(server, &stdin),
            stdin,
        }))
    }

    fn living(&self) -> impl Iterator<Item = &Member> {
        self.tree.members.iter().filter(|member| member.threads.iter().any(|thread| thread.state != State::Dead))
    }

    /// A process, its parent, and so on.
    fn lineage<'s>(&'s self, member: &'s Member) -> impl Iterator<Item = &'s Member> {
        let parent = |child: &&Member| self.tree.members.iter().find(|member| member.pid == child.parent);
        std::iter::successors(Some(member), parent).take(self.tree.members.len())
    }

    /// A launcher may not have passed on a signal that went only to it.
    fn signals_sent_to(&self, server: Pid) -> Vec<SignalName> {
        let sent = select!(self.recorder.events(), (_, EventKind::Signalled { signal, to }) => (signal.name(), *to));
        let reached = sent.filter(|(_, to)| *to == Target::Group || self.tree.leader == Some(server));
        reached.map(|(signal, _)| signal).dedup().collect()
    }

    /// The time since the first request that was given up on was sent.
    fn silence(&self) -> Duration {
        let events = self.recorder.events();
        let id = select!(events, (_, EventKind::Unanswered { id, .. }) => id).next();
        let sent = select!(events, (at, EventKind::Sent(request)) if Some(&request.id) == id => at).next();
        sent.map_or(Duration::ZERO, |sent| self.recorder.now().saturating_sub(sent))
    }

    /// The server's busiest thread, unless it is another process that spins, and what the server read and wrote.
    fn watch_the_spin(&mut self, server: Pid) -> Progress<(Option<Pid>, IoCounts)> {
        let threads = |session: &Self| -> Vec<Thread> {
            session.tree.members.iter().filter(|it| it.pid == server).flat_map(|it| it.threads.clone()).collect()
        };
        self.sample();
        let (before, counts, began) = (threads(self), activity::io_counts(server), self.charged());
        self.wait(|_| began + SPIN_WINDOW, |session| session.tree.is_empty())?;
        let ran = |now: &Thread| {
            now.ran.saturating_sub(before.iter().find(|it| it.id == now.id).map_or(now.ran, |it| it.ran))
        };
        let after = threads(self);
        let is_busy = after.iter().map(ran).sum::<Duration>() * 3 > self.charged() - began;
        let busiest = after.iter().max_by_key(|thread| ran(thread)).filter(|_| is_busy);
        Ok((busiest.map(|thread| thread.id), activity::io_counts(server).since(counts)))
    }

    fn neighbours(&self, server: Pid, stdin: &[ChannelId]) -> Vec<Neighbour> {
        let neighbour = |member: &Member| {
            let is_below = self.lineage(member).any(|above| above.pid == server);
            Neighbour {
                pid: member.pid,
                command: shorten(&self.recorder.quote(&procs::describe(member.pid).command), LONGEST_COMMAND),
                is_child: member.parent == server,
                reads_stdin: is_below && stdin.iter().any(|it| activity::awaits_input_from(member.pid, *it)),
                holds_stdin: stdin.iter().any(|it| activity::can_write_to(member.pid, *it)),
            }
        };
        self.living().filter(|member| member.pid != server).take(MOST_NEIGHBOURS).map(neighbour).collect()
    }
}
