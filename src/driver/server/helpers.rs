//! The steps that are about a server's children: waiting for one to start, killing one, and finding one that works on.

use super::scene::find_the_server;
use super::session::Session;
use super::system::System;
use crate::driver::deadline::Answer;
use crate::driver::progress::Progress;
use crate::model::{EventKind, Process, SignalName};
use crate::sys::Pid;
use crate::sys::tree::TreeControl;

/// The helper that the scenario names, as of the last look. An excused daemon is none, since other trials may use it.
pub fn find(session: &Session<impl System>) -> Option<Process> {
    let (spec, tree, server) = (session.spec(), session.tree(), find_the_server(session)?);
    let up_to_it = spec.baseline.helpers.get(..usize::from(spec.scenario.helper.unwrap_or(1)))?;
    let wanted = &up_to_it.last()?.signature;
    let unexcused = tree.leader_and_descendants(&spec.allow_process);
    let children = tree.alive().filter(|member| member.parent == server && unexcused.contains(&member.pid));
    let children = children.map(|member| session.recorder().quote_process(tree.control.describe(member.pid)));
    let like_it_before = up_to_it.iter().filter(|helper| helper.signature == *wanted).count() - 1;
    children.filter(|child| child.signature() == *wanted).nth(like_it_before)
}

/// Sends SIGKILL to that helper, and waits until it has gone.
pub fn kill<S: System>(session: &mut Session<S>) -> Progress {
    session.look();
    let Some(helper) = find(session) else { return Ok(()) };
    let pid = helper.pid;
    if session.prepare_fault()? && session.tree().control.signal_descendant(pid, SignalName::Kill).is_ok() {
        session.record_fault(EventKind::HelperKilled(helper));
        session.restart_the_grace();
        session.wait(Session::exit_deadline, |session| session.tree().alive().all(|member| member.pid != pid))?;
    }
    Ok(())
}

/// Every process that is alive now.
pub fn everyone(session: &mut Session<impl System>) -> Vec<Pid> {
    session.look();
    session.tree().alive().map(|member| member.pid).collect()
}

/// If a call has been cancelled, records a process that has started since the `earlier` ones and still runs.
pub fn look_for_cancelled_work(session: &mut Session<impl System>, earlier: &[Pid]) {
    if session.conversation().open.iter().any(|open| open.is_the_users() && open.answer == Answer::Cancelled)
        && let Some(pid) = everyone(session).into_iter().find(|pid| !earlier.contains(pid))
    {
        let child = session.recorder().quote_process(session.tree().control.describe(pid));
        session.record(EventKind::WorkedOn(child));
    }
}
