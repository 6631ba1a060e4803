//! The Windows side of [`crate::sys::guard`].

mod family;
mod halves;
mod starter;
mod streams;

pub use super::wait::{FOR_EVER, for_any as wait_for_any};
pub use family::{Family, inputs_of, inputs_of as inputs_fed_by, takes_clients};
pub(super) use halves::KEEPER_HANDLES;
pub use halves::{Leader, start, step_aside};
pub use starter::Starter;
pub use streams::{Inlet, Outlet};
