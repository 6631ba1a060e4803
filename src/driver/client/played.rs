//! The processes of a client's trial, as the played ones have reported them.

use crate::model::{Action, Played};
use crate::sys::{Pid, lineage};
use std::collections::BTreeSet;

#[derive(Default)]
pub struct PlayedProcesses {
    /// The client proper, which a launcher may stand in front of.
    pub client: Option<Pid>,
    /// The played processes that are running.
    pub running: BTreeSet<Pid>,
    /// The running processes that the client itself spawned.
    pub spawned: BTreeSet<Pid>,
    /// The last server to get a request beyond the handshake.
    pub in_use: Option<Played>,
    known: BTreeSet<Pid>,
    /// The spawned processes that have been told to go, or have gone.
    stopped: BTreeSet<Pid>,
}

impl PlayedProcesses {
    pub fn learn(&mut self, who: Played, action: &Action) {
        match action {
            Action::Started { client } => {
                self.client = client.or(self.client);
                if self.known.insert(who.spawn) {
                    self.spawned.insert(who.spawn);
                }
                self.running.insert(who.pid);
            }
            Action::Asked { .. } => self.in_use = Some(who),
            _ => {}
        }
    }

    /// Says whether that is news.
    pub fn stop(&mut self, spawn: Pid) -> bool {
        self.known.contains(&spawn) && self.stopped.insert(spawn)
    }

    /// Whether the server in use has been told to go, or has gone.
    pub fn is_closing(&self) -> bool {
        self.in_use.is_some_and(|server| self.stopped.contains(&server.spawn) || !self.running.contains(&server.pid))
    }

    /// How many the client has spawned so far.
    pub fn copies(&self) -> usize {
        self.known.len()
    }

    pub fn departed(&self) -> Vec<Pid> {
        self.running.union(&self.spawned).copied().filter(|pid| !lineage::is_running(*pid)).collect()
    }

    pub fn forget(&mut self, pid: Pid) {
        self.running.remove(&pid);
        self.spawned.remove(&pid);
    }
}
