//! The specimen's parts in `halfclose client`: the server that it plays, and a client with switchable defects.

mod connection;
mod defects;
mod listener;
mod played;
mod quirks;
mod replies;
mod responder;
mod script;

pub use defects::{SPECIMEN_CLIENT, specimen_client};
pub use played::play;
pub use script::{PLAYED_FLAG, Script};
