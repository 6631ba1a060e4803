//! What a finding carries so that it can be seen again: its timeline, its saved files, a script and a shell pipeline.

pub mod again;
mod narration;
pub mod save;
pub mod script;
pub mod shell;
pub mod timeline;
