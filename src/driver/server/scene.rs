//! Gathers what the system shows of a server that hangs.

use super::session::Session;
use super::survey;
use super::system::System;
use crate::driver::progress::Progress;
use crate::model::{EventKind, Process, SignalName, Symptom, Target, select, shorten};
use crate::runtime::diagnosis::{Neighbour, Scene};
use crate::sys::activity::{self, ChannelId, IoCounts};
use crate::sys::tree::{Member, Thread};
use crate::sys::{Pid, procs};
use itertools::Itertools;
use std::time::Duration;

/// For how long a spin is watched.
const SPIN_WINDOW: Duration = Duration::from_millis(40);
const MOST_NEIGHBOURS: usize = 50;
const LONGEST_COMMAND: usize = 80;

/// The process that spoke in the control run: the one of its name below the same launchers, or below what is
/// left of them. `None` if there are several.
pub fn find_the_server(session: &Session<impl System>) -> Option<Pid> {
    let chain = &session.spec().baseline.chain;
    if chain.len() < 2 {
        return session.tree().leader;
    }
    let fits = |member: &&Member| {
        let line = lineage(&session.tree().members, member).collect_vec();
        let is_named = |(member, link): (&&Member, &Process)| {
            session.recorder().quote_process(procs::describe(member.pid)).name == link.name
        };
        let is_whole = line.len() == chain.len() || line.last().map(|top| top.pid) != session.tree().leader;
        is_whole && line.len() <= chain.len() && line.iter().zip(chain.iter().rev()).all(is_named)
    };
    session.tree().alive().filter(fits).exactly_one().ok().map(|member| member.pid)
}

/// `None` if the server has gone, or if nothing has told the server itself to exit.
pub fn observe(session: &mut Session<impl System>, server: Pid, symptom: Symptom) -> Progress<Option<Scene>> {
    let signals = signals_sent_to(session, server);
    let mut faults = session.recorder().events().iter().filter_map(|event| event.kind.fault());
    let was_told = !signals.is_empty() || faults.any(|fault| fault.ends_the_server() && !fault.is_signal());
    if symptom == Symptom::Stays && !was_told {
        return Ok(None);
    }
    let (spinner, io) =
        if session.tree().clock.is_spinning() { watch_the_spin(session, server)? } else { Default::default() };
    let Some(program) = survey::program(server, &session.spec().launch) else { return Ok(None) };
    let stdin = [session.stdin().channel].into_iter().chain(activity::stdin_of(server)).dedup().collect_vec();
    Ok(Some(Scene {
        symptom,
        program,
        threads: activity::threads(server),
        spinner,
        io,
        is_stdin_closed: !session.stdin().is_open(),
        ignored_signals: signals.iter().copied().filter(|signal| activity::ignores(server, *signal)).collect(),
        signals,
        silence: silence(session),
        sockets: activity::sockets(server),
        neighbours: neighbours(session, server, &stdin),
        stdin,
    }))
}

/// A process, its parent, and so on.
fn lineage<'s>(members: &'s [Member], member: &'s Member) -> impl Iterator<Item = &'s Member> {
    let parent = |child: &&Member| members.iter().find(|member| member.pid == child.parent);
    std::iter::successors(Some(member), parent).take(members.len())
}

/// A launcher may not have passed on a signal that went only to it.
fn signals_sent_to(session: &Session<impl System>, server: Pid) -> Vec<SignalName> {
    let sent = select!(session.recorder().events(), (_, EventKind::Signalled { signal, to }) => (signal.name(), *to));
    let reached = sent.filter(|(_, to)| *to == Target::Group || session.tree().leader == Some(server));
    reached.map(|(signal, _)| signal).dedup().collect()
}

/// The time since the first request that was given up on was sent.
fn silence(session: &Session<impl System>) -> Duration {
    let events = session.recorder().events();
    let id = select!(events, (_, EventKind::Unanswered { id, .. }) => id).next();
    let sent = select!(events, (at, EventKind::Sent(request)) if Some(&request.id) == id => at).next();
    sent.map_or(Duration::ZERO, |sent| session.recorder().now().saturating_sub(sent))
}

/// The server's busiest thread, unless it is another process that spins, and what the server read and wrote.
fn watch_the_spin<S: System>(session: &mut Session<S>, server: Pid) -> Progress<(Option<Pid>, IoCounts)> {
    let threads = |session: &Session<S>| -> Vec<Thread> {
        session.tree().members.iter().filter(|it| it.pid == server).flat_map(|it| it.threads.clone()).collect()
    };
    session.sample();
    let (before, counts, began) = (threads(session), activity::io_counts(server), session.charged());
    session.wait(|_| began + SPIN_WINDOW, |session| session.tree().is_empty())?;
    let ran =
        |now: &Thread| now.ran.saturating_sub(before.iter().find(|it| it.id == now.id).map_or(now.ran, |it| it.ran));
    let after = threads(session);
    let is_busy = after.iter().map(ran).sum::<Duration>() * 3 > session.charged() - began;
    let busiest = after.iter().max_by_key(|thread| ran(thread)).filter(|_| is_busy);
    Ok((busiest.map(|thread| thread.id), activity::io_counts(server).since(counts)))
}

fn neighbours(session: &Session<impl System>, server: Pid, stdin: &[ChannelId]) -> Vec<Neighbour> {
    let neighbour = |member: &Member| {
        let is_below = lineage(&session.tree().members, member).any(|above| above.pid == server);
        Neighbour {
            pid: member.pid,
            command: shorten(&session.recorder().quote(&procs::describe(member.pid).command), LONGEST_COMMAND),
            is_child: member.parent == server,
            reads_stdin: is_below && stdin.iter().any(|it| activity::awaits_input_from(member.pid, *it)),
            holds_stdin: stdin.iter().any(|it| activity::can_write_to(member.pid, *it)),
        }
    };
    session.tree().alive().filter(|member| member.pid != server).take(MOST_NEIGHBOURS).map(neighbour).collect()
}
