//! Who is who in a client's trial, from what the played processes have told.

use crate::model::{Action, Played};
use crate::sys::{Pid, lineage};
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Cast {
    /// The client proper, which a launcher may stand in front of.
    pub client: Option<Pid>,
    pub was_spawned: bool,
    /// The played processes that are running.
    pub played: BTreeSet<Pid>,
    /// The running processes that the client itself spawned.
    pub spawned: BTreeSet<Pid>,
    /// The last server to get a request beyond the handshake.
    pub in_use: Option<Played>,
    known: BTreeSet<Pid>,
}

impl Cast {
    pub fn learn(&mut self, who: Played, action: &Action) {
        match action {
            Action::Started { client } => {
                (self.was_spawned, self.client) = (true, client.or(self.client));
                if self.known.insert(who.spawn) {
                    self.spawned.insert(who.spawn);
                }
                self.played.insert(who.pid);
            }
            Action::Asked { .. } => self.in_use = Some(who),
            _ => {}
        }
    }

    pub fn departed(&self) -> Vec<Pid> {
        self.played.union(&self.spawned).copied().filter(|pid| !lineage::is_running(*pid)).collect()
    }

    pub fn forget(&mut self, pid: Pid) {
        self.played.remove(&pid);
        self.spawned.remove(&pid);
    }
}
