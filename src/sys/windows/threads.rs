//! The state and CPU time of threads, from the system's list of all processes.

use super::ntdll::NtQuerySystemInformation;
use super::{Pid, procs};
use crate::sys::tree::{State, Thread};
use std::collections::HashMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use windows_sys::Win32::Foundation::STATUS_INFO_LENGTH_MISMATCH;
use windows_sys::Win32::System::WindowsProgramming::{SYSTEM_PROCESS_INFORMATION, SYSTEM_THREAD_INFORMATION};

const PROCESS_INFORMATION: u32 = 5;
const TERMINATED: u32 = 4;
const WAITING: u32 = 5;
/// The reasons for a wait that mean memory or the disk.
const PAGING: [u32; 8] = [1, 2, 3, 8, 9, 10, 18, 19];

/// What the last listing needed.
static ROOM: AtomicUsize = AtomicUsize::new(256 << 10);

/// Wine leaves every state at zero. Windows has the thread that asks running, and most others waiting.
pub fn are_states_told() -> bool {
    static TOLD: LazyLock<bool> = LazyLock::new(|| {
        listed(|pid| pid == procs::own_pid()).values().flatten().any(|thread| thread.ThreadState != 0)
    });
    *TOLD
}

/// Where states are not told, each thread is asleep.
pub fn of(is_wanted: impl Fn(Pid) -> bool) -> HashMap<Pid, Vec<Thread>> {
    let thread = |listed: SYSTEM_THREAD_INFORMATION| {
        let [kernel, user, _created] = listed.Reserved1;
        let state = match listed.ThreadState {
            _ if !are_states_told() => State::Asleep,
            TERMINATED => State::Dead,
            WAITING if !PAGING.contains(&listed.WaitReason) => State::Asleep,
            _ => State::Busy,
        };
        let ran = Duration::from_nanos((kernel + user).max(0) as u64 * 100);
        Thread { id: listed.ClientId.UniqueThread as Pid, state, ran, waited: Duration::ZERO, reaped: Duration::ZERO }
    };
    listed(is_wanted).into_iter().map(|(pid, threads)| (pid, threads.into_iter().map(thread).collect())).collect()
}

fn listed(is_wanted: impl Fn(Pid) -> bool) -> HashMap<Pid, Vec<SYSTEM_THREAD_INFORMATION>> {
    let (words, mut found, mut offset) = (listing(), HashMap::new(), 0);
    // SAFETY: any bytes make a valid one of either structure.
    while let Some(process) = unsafe { read::<SYSTEM_PROCESS_INFORMATION>(&words, offset) } {
        let (pid, first) = (process.UniqueProcessId as Pid, offset + size_of_val(&process));
        if is_wanted(pid) {
            let places = (first..).step_by(size_of::<SYSTEM_THREAD_INFORMATION>());
            // SAFETY: as above.
            let threads = places.take(process.NumberOfThreads as usize).map_while(|at| unsafe { read(&words, at) });
            found.insert(pid, threads.collect());
        }
        if process.NextEntryOffset == 0 {
            break;
        }
        offset += process.NextEntryOffset as usize;
    }
    found
}

/// In words, because Windows wants the buffer aligned. Empty after a failure.
fn listing() -> Vec<u64> {
    loop {
        let (mut words, mut needed) = (vec![0_u64; ROOM.load(Ordering::Relaxed) / 8], 0);
        let (into, size) = (words.as_mut_ptr().cast(), size_of_val(words.as_slice()));
        // SAFETY: the size is the buffer's.
        match unsafe { NtQuerySystemInformation(PROCESS_INFORMATION, into, size as u32, &mut needed) } {
            STATUS_INFO_LENGTH_MISMATCH => ROOM.store(size.max(needed as usize) * 3 / 2, Ordering::Relaxed),
            0.. => return words,
            _ => return Vec::new(),
        }
    }
}

/// # Safety
/// Any bytes must make a valid `T`.
unsafe fn read<T>(words: &[u64], offset: usize) -> Option<T> {
    // SAFETY: the bytes are inside the buffer. Wine does not align its entries.
    (offset + size_of::<T>() <= size_of_val(words))
        .then(|| unsafe { words.as_ptr().byte_add(offset).cast::<T>().read_unaligned() })
}
