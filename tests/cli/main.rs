//! Uses the real binary as a person or a CI job would. It takes `sh`, `/proc` and user namespaces.

#![cfg(target_os = "linux")]

mod action;
mod bisect;
mod client;
mod config;
mod containers;
mod conversations;
mod demo;
mod diagnosis;
mod docs;
mod expected;
mod failed;
mod fork_server;
mod fuzz;
mod gate;
mod guard;
mod hostile;
mod hosts;
mod inputs;
mod installed;
mod life;
mod merge;
mod output;
mod places;
mod portable;
mod private_copy;
mod ps;
mod released;
mod replay;
mod reports;
mod repro;
mod requirements;
mod runs;
#[cfg(target_os = "linux")]
mod scheduler;
mod secrets;
mod shards;
mod shell;
mod state;
mod stores;
mod supervisor;
#[path = "../support/mod.rs"]
mod support;
mod unjudged;
mod unusual;
mod usage;
mod work;

use support::{BACKEND, Desk, HALFCLOSE, SAMPLES, list, stdout};
