//! How many trials the machine has room for. A server that cannot fork because of its copies would crash.

use super::unjudged;
use crate::model::{Footprint, Unjudged};
use crate::sys::{limits, machine};

/// The most servers alive at once, unless `--jobs` asks for more.
const MOST_ALIVE: usize = 128;
const MOST_MEMORY: u64 = 2 << 30;
/// A private copy has a supervisor, a holder and an init, and its worker has a second process.
const PROCESSES_PER_COPY: usize = 4;
/// The supervisor, the worker and the host.
const OWN_PROCESSES: usize = 3;
/// A server may start more threads in a trial than it had in its control run.
const THREADS_HEADROOM: usize = 2;
/// Two pipes and a handle on the process.
const DESCRIPTORS_PER_WORKER: usize = 3;
/// For the moment of a spawn, and for files.
const DESCRIPTORS_KEPT_FREE: usize = 8;
/// A campaign mostly waits, in its control runs and for a server that hangs.
const CAMPAIGNS_PER_JOB: usize = 4;
/// Campaigns overlap only as far as the limits leave this many threads and this many descriptors for each.
const KEPT_FOR_A_CAMPAIGN: (usize, usize) = (512, 64);

/// How many servers to check at once.
pub fn campaigns(jobs: usize) -> usize {
    let by_threads = limits::spare_threads().unwrap_or(usize::MAX) / KEPT_FOR_A_CAMPAIGN.0;
    let by_descriptors = limits::spare_descriptors().unwrap_or(usize::MAX) / KEPT_FOR_A_CAMPAIGN.1;
    if jobs == 1 { 1 } else { jobs.saturating_mul(CAMPAIGNS_PER_JOB).min(by_threads).min(by_descriptors) }
}

/// How many trials to keep under way. Most of them only wait, so that is far more than `jobs`.
pub fn width(each: Footprint, jobs: usize) -> usize {
    by_memory(each, MOST_MEMORY).min(MOST_ALIVE).max(jobs)
}

/// How many private copies fit in half of the free space of their store.
pub fn by_space(each_bytes: u64, free_bytes: u64) -> usize {
    (free_bytes / 2 / each_bytes.max(1)).max(1) as usize
}

/// How many fit in half of the free memory, and in `most_bytes`.
pub fn by_memory(each: Footprint, most_bytes: u64) -> usize {
    let memory = machine::available_memory().map_or(most_bytes, |free| (free / 2).min(most_bytes));
    (memory / each.memory_bytes.max(1)) as usize
}

/// How many fit in the limits on processes and descriptors, which `--jobs` cannot lift.
pub fn by_limits(each: Footprint, has_a_copy: bool) -> Result<usize, Unjudged> {
    let copies = usize::from(has_a_copy);
    let needed = each.threads * THREADS_HEADROOM + OWN_PROCESSES + copies * PROCESSES_PER_COPY;
    let spare = limits::spare_threads().unwrap_or(usize::MAX);
    if spare < needed {
        return Err(unjudged::because(format!(
            "the limit on processes leaves room for {spare} more threads and a trial may need {needed}, so a failure \
             could be the machine's; raise `ulimit -u`, or the container's limit"
        )));
    }
    let descriptors = limits::spare_descriptors().unwrap_or(usize::MAX).saturating_sub(DESCRIPTORS_KEPT_FREE);
    Ok((spare / needed).min(descriptors / (DESCRIPTORS_PER_WORKER * (1 + copies))).max(1))
}
