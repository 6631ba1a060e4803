//! Shares the machine among the campaigns of one run, such as those for the servers of a config.
//!
//! Campaigns run side by side, and their trials draw on the same CPU slots and the same memory. Two servers may also
//! have a port or a file in common. So a campaign that could meet another in that way takes the one *turn* first.

use super::capacity;
use futures_util::{StreamExt, stream};
use itertools::Itertools;
use std::cell::RefCell;
use std::sync::Arc;
use tokio::sync::{Mutex, OwnedMutexGuard, Semaphore, SemaphorePermit};

/// All the room for living servers, in parts. It is large so that a share of it can be rounded down.
const ROOM: u32 = 1 << 20;

/// Its clones are the same scheduler.
#[derive(Clone)]
pub struct Scheduler {
    cpus: Arc<Semaphore>,
    room: Arc<Semaphore>,
    turn: Arc<Mutex<()>>,
    /// How many campaigns may be under way.
    at_once: usize,
}

impl Scheduler {
    pub fn new(jobs: usize, servers: usize) -> Self {
        let (cpus, room) = (Semaphore::new(jobs).into(), Semaphore::new(ROOM as usize).into());
        Self { cpus, room, turn: Arc::default(), at_once: capacity::campaigns(jobs).min(servers).max(1) }
    }

    /// Awaits the campaigns, some at a time, and returns their results in order.
    pub async fn run_all<T>(&self, campaigns: impl Iterator<Item = impl Future<Output = T>>) -> Vec<T> {
        let numbered = stream::iter(campaigns.enumerate()).map(async |(place, campaign)| (place, campaign.await));
        let ended: Vec<_> = numbered.buffer_unordered(self.at_once).collect().await;
        ended.into_iter().sorted_by_key(|(place, _)| *place).map(|(_, result)| result).collect()
    }
}

/// One campaign's use of the scheduler.
pub struct Seat {
    scheduler: Scheduler,
    turn: RefCell<Option<OwnedMutexGuard<()>>>,
}

impl Seat {
    pub fn new(scheduler: Scheduler) -> Self {
        Self { scheduler, turn: RefCell::default() }
    }

    pub fn campaigns_at_once(&self) -> usize {
        self.scheduler.at_once
    }

    pub async fn cpu(&self) -> Option<SemaphorePermit<'_>> {
        self.scheduler.cpus.acquire().await.ok()
    }

    /// Room for one server, of a kind of which the machine holds `fitting`.
    pub async fn room(&self, fitting: usize) -> Option<SemaphorePermit<'_>> {
        self.scheduler.room.acquire_many((ROOM as usize / fitting) as u32).await.ok()
    }

    /// Waits until no other campaign has the turn. It is kept until the campaign ends or gives it up.
    pub async fn take_the_turn(&self) {
        if self.turn.borrow().is_none() {
            let turn = self.scheduler.turn.clone().lock_owned().await;
            self.turn.replace(Some(turn));
        }
    }

    pub fn give_up_the_turn(&self) {
        self.turn.take();
    }
}
