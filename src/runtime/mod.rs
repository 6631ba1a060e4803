//! What is known of each language runtime: how to tell it and its packages, how its stack traces look, and how to
//! find what holds it.

pub mod clock;
pub mod diagnosis;
mod files;
mod go;
mod javascript;
mod jvm;
mod language;
mod managed;
mod native;
mod perl;
mod php;
mod python;
mod ruby;
mod rust;
mod software;
mod trace;

pub use javascript::compile_cache;
pub use language::language;
pub use python::warm;
pub use software::software;
pub use trace::TraceScanner;
