//! Runs one scenario against one fresh process, and only records. What the record means is for `rules` to say.
//!
//! The checker hands a [`Spec`] to a worker through [`Workers`], and gets a `History` back. Everything else here runs
//! inside that worker, which has one thread and adopts every process that the server starts. [`client`] does the same
//! for a trial of a client.
//!
//! # The model
//!
//! A trial of a server has three layers, in `server/`:
//!
//! - The *session* owns the process tree and the three streams. Its one loop writes, reads, reaps and samples, and it
//!   reaches the machine only through a `System`. Tests replace that with a fake, whose clock moves only in a wait.
//! - The *interpreter* takes the scenario's steps on the session. Before a step it waits for that step's ordering, such
//!   as "the server has read every byte".
//! - The *decisions* say how the server's life ends: how long to wait, when it is overdue, and which signal comes next.
//!   They are state machines without I/O, and `ending.rs` performs what they ask for.
//!
//! Deadlines are readings of a *charged* clock, which stands still while the server waits for a CPU. So a busy machine
//! can delay a verdict, but not cause a failure.
//!
//! # An example
//!
//! The scenario is a handshake and then EOF, the grace is 2 s, and the server ignores EOF. The interpreter starts it,
//! writes the handshake, waits for the answer and closes stdin. The decisions then ask for a wait until the server
//! exits or 2 s have been charged. It stays, so they have it recorded as overdue and ask for SIGTERM, of which it dies.
//! The session sweeps up whatever is left, and returns about this history:
//!
//! ```text
//! Started, Sent, Answered, Closed(Stdin), Overdue, Escalated(Terminate), Exited, Emptied
//! ```

pub mod client;
mod clock;
mod daemons;
mod deadline;
mod lifeline;
mod output;
mod private_copy;
mod process_tree;
mod progress;
mod recorder;
mod server;
mod spec;
mod streams;
mod supervisor;
mod task;
mod traces;

pub use clock::Clock;
pub use private_copy::CopySpec;
pub use process_tree::{cannot_spawn, matches_any};
pub use server::{ForkServer, ForkServerSpec, NO_SUCH_PID, NOT_JSON, PADDING};
pub use spec::{HOST_PID, Launch, Notice, Probe, Purpose, SecondCopy, Spec};
pub use supervisor::{Worker, Workers, serve_if_supervisor};
