//! Turns a server's bytes into lines and messages, in bounded memory.

pub mod capture;
pub mod frames;
mod headers;
pub mod inert;
pub mod lines;
pub mod message;
pub mod redact;
pub mod skim;
pub mod sorter;
