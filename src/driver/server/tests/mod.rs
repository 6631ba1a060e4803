//! Whole scenarios against the fake machine. No process is started, and no real time passes.

mod endings;
mod fake;
mod harness;
mod real_files;
