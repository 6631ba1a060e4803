//! Tells from a process's executable which language it is written in.

use crate::model::Language;
use crate::sys::{self, Pid};
use std::fs::File;
use std::io::Read;

const MOST_SEARCHED: u64 = 64 << 20;

pub fn language(pid: Pid) -> Option<Language> {
    let (path, link) = sys::executable(pid)?;
    match path.file_name()?.to_str()?.trim_end_matches(".exe") {
        name if name.to_lowercase().starts_with("python") || name.starts_with("pypy") => Some(Language::Python),
        "node" | "nodejs" | "bun" | "deno" => Some(Language::TypeScript),
        "java" => Some(Language::Java),
        // The specimen stands for servers in any language.
        _ if std::env::current_exe().is_ok_and(|own| own == path) => None,
        _ => compiled_language(File::open(link).ok()?),
    }
}

/// Each toolchain leaves a mark in what it builds, even when that is stripped.
fn compiled_language(executable: File) -> Option<Language> {
    const MARKS: [(&[u8], Language); 2] = [(b"\xff Go buildinf:", Language::Go), (b"/rustc/", Language::Rust)];
    let (mut executable, mut chunk) = (executable.take(MOST_SEARCHED), Vec::new());
    while executable.by_ref().take(1 << 20).read_to_end(&mut chunk).ok()? > 0 {
        if let Some((_, language)) = MARKS.iter().find(|(mark, _)| memchr::memmem::find(&chunk, mark).is_some()) {
            return Some(*language);
        }
        chunk.drain(..chunk.len().saturating_sub(16));
    }
    None
}
