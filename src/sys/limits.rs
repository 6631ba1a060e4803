//! How much room the limits on processes and descriptors leave.

use super::listing;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

fn soft_limit(resource: Resource) -> Option<usize> {
    getrlimit(resource).ok().filter(|(soft, _)| *soft != RLIM_INFINITY)?.0.try_into().ok()
}

/// How many more processes and threads can start, if anything limits that.
pub fn spare_threads() -> Option<usize> {
    let user = super::procs::user_id();
    let of_the_user = soft_limit(Resource::RLIMIT_NPROC).filter(|_| user != 0);
    let of_the_user = of_the_user.map(|limit| limit.saturating_sub(listing::threads_of_user(user)));
    of_the_user.into_iter().chain(listing::spare_threads_of_the_container()).min()
}

pub fn spare_descriptors() -> Option<usize> {
    let open = listing::numbered_entries(listing::OWN_DESCRIPTORS).len();
    Some(soft_limit(Resource::RLIMIT_NOFILE)?.saturating_sub(open))
}
