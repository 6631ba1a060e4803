//! The Unix side of [`crate::sys::guard`].

#[cfg(target_os = "linux")]
mod channels;
mod family;
mod mark;
mod start;
mod streams;
mod watched;

pub use super::wait::{FOR_EVER, for_any as wait_for_any};
#[cfg(target_os = "linux")]
pub use channels::{can_receive_no_more, inputs_fed_by, inputs_of, takes_clients};
pub use family::Family;
pub use mark::is_guarded;
pub use start::{start, step_aside};
pub use streams::{Inlet, Outlet};
pub use watched::{Leader, Starter};

#[cfg(not(target_os = "linux"))]
pub use unseen::{inputs_of, inputs_of as inputs_fed_by, takes_clients};

#[cfg(not(target_os = "linux"))]
mod unseen {
    pub fn inputs_of(_: crate::sys::Pid) -> Vec<crate::sys::activity::ChannelId> {
        Vec::new()
    }

    pub fn takes_clients(_: crate::sys::Pid) -> bool {
        false
    }
}
