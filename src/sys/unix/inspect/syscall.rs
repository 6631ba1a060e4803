//! Tells what a thread is waiting for from the system call that it is blocked in.

use crate::sys::Pid;
use crate::sys::activity::Activity;
use procfs_core::process::Syscall;

pub fn activity(pid: Pid, call: Syscall) -> Activity {
    match call {
        Syscall::Running => Activity::Running,
        Syscall::Blocked { syscall_number, argument_registers: [a, b, c, ..], .. } => {
            of_call(pid, syscall_number as libc::c_long, [a, b, c].map(|argument| argument as i32))
        }
        _ => Activity::Unknown,
    }
}

#[cfg(target_os = "linux")]
fn of_call(pid: Pid, number: libc::c_long, [fd, operation, expected]: [i32; 3]) -> Activity {
    use super::descriptors::{channel, watched_by};
    // glibc's `pthread_join` waits on a shared futex whose expected value is the other thread's id.
    let awaits_a_thread = || {
        matches!(operation & !libc::FUTEX_CLOCK_REALTIME, libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET)
            && std::path::Path::new(&format!("/proc/{pid}/task/{expected}")).exists()
    };
    match number {
        libc::SYS_read | libc::SYS_readv | libc::SYS_recvfrom | libc::SYS_recvmsg | libc::SYS_splice => {
            channel(pid, fd).map_or(Activity::Unknown, Activity::Reading)
        }
        libc::SYS_write | libc::SYS_writev | libc::SYS_sendto | libc::SYS_sendmsg => {
            channel(pid, fd).map_or(Activity::Unknown, Activity::Writing)
        }
        libc::SYS_epoll_pwait => Activity::Polling(watched_by(pid, fd)),
        libc::SYS_ppoll | libc::SYS_pselect6 => Activity::Polling(Vec::new()),
        libc::SYS_accept4 => Activity::Accepting,
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => Activity::Sleeping,
        libc::SYS_wait4 | libc::SYS_waitid => Activity::AwaitingChild,
        libc::SYS_rt_sigsuspend | libc::SYS_rt_sigtimedwait => Activity::AwaitingSignal,
        libc::SYS_flock => Activity::AwaitingFileLock,
        libc::SYS_futex if awaits_a_thread() => Activity::Joining(expected),
        libc::SYS_futex => Activity::Parked,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => Activity::Polling(watched_by(pid, fd)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll | libc::SYS_select => Activity::Polling(Vec::new()),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_accept => Activity::Accepting,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_pause => Activity::AwaitingSignal,
        _ => Activity::Unknown,
    }
}

#[cfg(not(target_os = "linux"))]
fn of_call(_: Pid, _: libc::c_long, _: [i32; 3]) -> Activity {
    Activity::Unknown
}
