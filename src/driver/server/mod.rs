//! A trial of a server: an interpreter takes the scenario's steps on a session, which then awaits the exit.

mod calls;
pub mod container;
mod conversation;
mod decisions;
mod diagnosis;
mod ending;
mod faults;
mod file_watch;
mod folders;
mod fork_server;
mod helpers;
mod interpreter;
mod messages;
mod orderings;
mod outbox;
mod repetition;
mod rest;
mod scene;
mod sender;
mod session;
mod survey;
mod swallowed;
mod system;
#[cfg(test)]
mod tests;
mod time_skip;
mod torn;
mod trial;
mod verify;
mod work;
mod writes;

pub use conversation::PADDING;
pub use fork_server::{ForkServer, ForkServerSpec};
pub use sender::NOT_JSON;
pub use session::NO_SUCH_PID;
