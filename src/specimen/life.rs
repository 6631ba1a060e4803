//! What a specimen does between its start and its end: what each call leaves behind, and what it does with no work.

use super::catalogue::Quirk::*;
use super::helper::{self, Role};
use super::server::Server;
use std::fs::File;
use std::io;
use std::process::Child;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

/// The size of the pool that levels off.
const POOL: usize = 16;
/// Only the case `long-life` makes this many calls one at a time, so no other trial pays for a busy specimen.
const CALLS_BEFORE_IT_IS_BUSY: usize = 5;

/// The helper that the specimen's calls need.
static ENGINE: Mutex<Option<Child>> = Mutex::new(None);

impl Server {
    pub fn start_the_engine(&self) -> io::Result<()> {
        if self.has(UselessWithoutHelper) || self.has(ReplacesItsHelper) {
            *ENGINE.lock().unwrap() = Some(helper::command(Role::Follow, &self.options)?.spawn()?);
        }
        Ok(())
    }

    /// `number` counts the calls from 1.
    pub fn begin_a_call(&self, number: usize) -> io::Result<()> {
        if self.has(LeaksThreads) || (self.has(GrowsAPool) && number <= POOL) {
            thread::Builder::new().spawn(|| thread::sleep(super::LIFETIME))?;
        }
        if self.has(LeaksDescriptors) {
            std::mem::forget(File::open(std::env::current_exe()?)?);
        }
        if self.has(LeavesZombies) {
            drop(helper::command(Role::Follow, &self.options)?.spawn()?);
        }
        if number == CALLS_BEFORE_IT_IS_BUSY && (self.has(PollsWhenIdle) || self.has(IndexesForAWhile)) {
            let length = if self.has(PollsWhenIdle) { super::LIFETIME } else { Duration::from_secs(2) };
            thread::Builder::new().spawn(move || keep_busy(length))?;
        }
        let has_died = ENGINE.lock().unwrap().as_mut().map(Child::try_wait).transpose()?.flatten().is_some();
        match has_died {
            true if self.has(ReplacesItsHelper) => self.start_the_engine(),
            true => Err(io::Error::other("the helper has gone")),
            false => Ok(()),
        }
    }
}

fn keep_busy(length: Duration) {
    let began = Instant::now();
    while began.elapsed() < length {
        std::hint::spin_loop();
    }
}
