//! What is known of each language runtime: how to tell it from its executable, and how its stack traces look.

mod go;
mod javascript;
mod language;
mod managed;
mod native;
mod python;
mod ruby;
mod rust;
mod trace;

pub use language::language;
pub use trace::TraceScanner;
