//! The Linux side of [`crate::sys::private_copy`].

mod changes;
mod holder;
mod layers;
mod mounts;
mod places;

pub use holder::{PrivateCopy, join, namespaces_of};
pub use places::{data_folders, folder_to_cover, is_writable, live_sockets, stores};
