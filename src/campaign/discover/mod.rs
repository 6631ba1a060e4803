//! Learns about a server before any trial is planned.
//!
//! A *control run* talks to the server while nothing is wrong. `dialects` makes one for each revision that the server
//! speaks. `isolate` makes them in a private copy first, and decides from them whether trials can have such a copy.
//! `measure` then finds how many trials can run at once and, with `store`, what the server keeps. It gives the profile.
//! `warm` prepares the warm starts.

mod baseline;
mod calls;
mod control;
mod dialects;
mod early_exit;
mod handshake;
mod isolate;
mod launcher;
mod measure;
pub mod probes;
mod store;
mod warm;

pub use isolate::isolate;
pub use measure::profile;
pub use warm::warm_up;
