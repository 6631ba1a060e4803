//! Asks libproc and sysctl, which tell only about the processes of this user.

use super::LiveProcess;
use crate::sys::Pid;
use crate::sys::tree::{State, Thread};
use libc::c_int;
use std::ffi::OsString;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::time::Duration;

pub const OWN_DESCRIPTORS: &str = "/dev/fd";

/// `None` for a zombie too.
///
/// # Safety
/// `T` must be the structure that `flavor` fills in.
unsafe fn info<T>(pid: Pid, flavor: c_int) -> Option<T> {
    let (mut info, size) = (MaybeUninit::<T>::zeroed(), size_of::<T>() as c_int);
    // SAFETY: the call writes at most `size` bytes, and the value is used only if it wrote them all.
    unsafe { (libc::proc_pidinfo(pid, flavor, 0, info.as_mut_ptr().cast(), size) == size).then(|| info.assume_init()) }
}

fn bsd_info(pid: Pid) -> Option<libc::proc_bsdinfo> {
    // SAFETY: the structure belongs to the flavor.
    unsafe { info(pid, libc::PROC_PIDTBSDINFO) }
}

fn task_info(pid: Pid) -> Option<libc::proc_taskinfo> {
    // SAFETY: the structure belongs to the flavor.
    unsafe { info(pid, libc::PROC_PIDTASKINFO) }
}

pub fn verify() -> Result<(), String> {
    let own = crate::sys::procs::own_pid();
    let is_listed = pids().contains(&own) && entry(own).is_some();
    if is_listed { Ok(()) } else { Err("processes cannot be listed here; a sandbox may forbid it".into()) }
}

pub fn has_scheduler_statistics() -> bool {
    false
}

pub fn pids() -> Vec<Pid> {
    const ROOM_FOR_NEWCOMERS: usize = 256;
    // SAFETY: without a buffer the call only counts.
    let count = unsafe { libc::proc_listallpids(null_mut(), 0) };
    let mut pids: Vec<Pid> = vec![0; count.max(0) as usize + ROOM_FOR_NEWCOMERS];
    // SAFETY: the size is the buffer's, in bytes.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(pids.as_slice()) as c_int) };
    pids.truncate(count.max(0) as usize);
    pids.retain(|pid| *pid > 0);
    pids
}

pub fn entry(pid: Pid) -> Option<LiveProcess> {
    let info = bsd_info(pid).filter(|info| info.pbi_status != libc::SZOMB)?;
    Some(LiveProcess {
        pid,
        parent: info.pbi_ppid as Pid,
        group: info.pbi_pgid as Pid,
        session: crate::sys::procs::session_of(pid)?,
        started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
    })
}

#[allow(deprecated, reason = "libc points to another crate for this one stable call")]
fn from_mach_ticks(ticks: u64) -> Duration {
    let mut timebase = libc::mach_timebase_info { numer: 1, denom: 1 };
    // SAFETY: `timebase` outlives the call.
    unsafe { libc::mach_timebase_info(&mut timebase) };
    Duration::from_nanos((u128::from(ticks) * u128::from(timebase.numer) / u128::from(timebase.denom.max(1))) as u64)
}

/// One thread stands for them all.
pub fn threads(pid: Pid) -> Vec<Thread> {
    let Some((process, task)) = bsd_info(pid).zip(task_info(pid)) else { return Vec::new() };
    let state = match process.pbi_status {
        libc::SSTOP => State::Stopped,
        _ if task.pti_numrunning > 0 => State::Busy,
        _ => State::Asleep,
    };
    let ran = from_mach_ticks(task.pti_total_user + task.pti_total_system);
    vec![Thread { id: pid, state, ran, waited: Duration::ZERO, reaped: Duration::ZERO }]
}

/// The kernel gives the number of arguments, the executable's path, padding, the arguments and the environment.
fn arguments_and_environment(pid: Pid) -> Option<(Vec<u8>, Vec<u8>)> {
    // SAFETY: `sysconf` touches no memory.
    let mut size = usize::try_from(unsafe { libc::sysconf(libc::_SC_ARG_MAX) }).ok()?;
    let (mut name, mut buffer) = ([libc::CTL_KERN, libc::KERN_PROCARGS2, pid], vec![0_u8; size]);
    // SAFETY: `name` has three parts, and `size` is the buffer's.
    if unsafe { libc::sysctl(name.as_mut_ptr(), 3, buffer.as_mut_ptr().cast(), &mut size, null_mut(), 0) } != 0 {
        return None;
    }
    let (count, strings) = buffer.get(..size)?.split_first_chunk()?;
    let mut words = strings.split_inclusive(|byte| *byte == 0).skip(1).skip_while(|word| **word == [0]);
    let arguments = words.by_ref().take(c_int::from_ne_bytes(*count).max(0) as usize).flatten().copied().collect();
    Some((arguments, words.flatten().copied().collect()))
}

/// Words that each end in a zero byte.
pub fn arguments(pid: Pid) -> Vec<u8> {
    arguments_and_environment(pid).unwrap_or_default().0
}

/// Variables that each end in a zero byte.
pub fn environment(pid: Pid) -> Vec<u8> {
    arguments_and_environment(pid).unwrap_or_default().1
}

pub fn short_name(pid: Pid) -> Option<String> {
    let name: Vec<u8> = bsd_info(pid)?.pbi_comm.iter().map(|c| *c as u8).take_while(|byte| *byte != 0).collect();
    Some(String::from_utf8_lossy(&name).into_owned())
}

/// The executable's real path, and one by which to open it.
pub fn executable(pid: Pid) -> Option<(PathBuf, PathBuf)> {
    let mut bytes = vec![0_u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the size is the buffer's.
    let length = unsafe { libc::proc_pidpath(pid, bytes.as_mut_ptr().cast(), bytes.len() as u32) };
    bytes.truncate(length.max(0) as usize);
    let path = PathBuf::from(OsString::from_vec(bytes));
    (length > 0).then(|| (path.clone(), path))
}

/// How often its threads have left a CPU.
pub fn context_switches(pid: Pid) -> Option<u64> {
    task_info(pid)?.pti_csw.try_into().ok()
}

pub fn resident_bytes(pid: Pid) -> u64 {
    task_info(pid).map_or(0, |task| task.pti_resident_size)
}

/// macOS keeps hardly any memory free, so half of all that it has stands in.
pub fn available_memory() -> Option<u64> {
    // SAFETY: `sysconf` touches no memory.
    let [pages, size] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    Some(u64::try_from(pages).ok()? * u64::try_from(size).ok()? / 2)
}

/// The limit here counts processes, and so does this.
pub fn threads_of_user(user: u32) -> usize {
    pids().into_iter().filter_map(bsd_info).filter(|info| info.pbi_ruid == user).count()
}

pub fn spare_threads_of_the_container() -> Option<usize> {
    None
}
