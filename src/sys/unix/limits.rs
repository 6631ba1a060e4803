//! How much room the limits on processes and descriptors leave.

use super::listing;

/// nix has no name for the limit on processes on macOS, and the type of a name differs among C libraries.
fn soft_limit(resource: impl Into<i64>) -> Option<usize> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` outlives the call, which leaves it alone if it fails.
    unsafe { libc::getrlimit(resource.into() as _, &mut limit) };
    Some(limit.rlim_cur).filter(|soft| *soft != libc::RLIM_INFINITY)?.try_into().ok()
}

/// How many more processes and threads can start, if anything limits that.
pub fn spare_threads() -> Option<usize> {
    let user = super::procs::user_id();
    let of_the_user = soft_limit(libc::RLIMIT_NPROC).filter(|_| user != 0);
    let of_the_user = of_the_user.map(|limit| limit.saturating_sub(listing::threads_of_user(user)));
    of_the_user.into_iter().chain(listing::spare_threads_of_the_container()).min()
}

pub fn spare_descriptors() -> Option<usize> {
    let open = listing::numbered_entries(listing::OWN_DESCRIPTORS).len();
    Some(soft_limit(libc::RLIMIT_NOFILE)?.saturating_sub(open))
}
