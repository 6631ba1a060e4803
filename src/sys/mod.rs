//! Every operating-system call, and all `unsafe`. Nothing above this module knows which system it is.
//!
//! A platform is one folder. It implements the traits of [`tree`] and [`streams`], and offers what is re-exported here.

#![allow(unsafe_code)]

#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux tells what a thread does"))]
pub mod activity;
pub mod census;
pub mod files;
pub mod forks;
pub mod guard;
pub mod namespace;
pub mod private_copy;
pub mod streams;
pub mod tree;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
pub mod write_filter;

#[cfg(unix)]
use unix as platform;
#[cfg(windows)]
use windows as platform;

pub use platform::{SupervisorProcess, backend, executable, limits, lineage, machine, misbehave, procs};

pub type Pid = i32;

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::{Path, PathBuf};

    fn sources(folder: &Path) -> Vec<PathBuf> {
        let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let product =
            entries.filter(|path| !["unix", "windows", "tests", "tests.rs"].iter().any(|name| path.ends_with(name)));
        let files = product.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
        files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
    }

    #[test]
    fn only_the_platform_folder_uses_a_systems_type_or_a_signal_number() {
        let files = sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
        assert!(files.iter().any(|path| path.ends_with("driver/mod.rs")));
        for path in files {
            let text = fs::read_to_string(&path).unwrap();
            let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            for word in ["libc::", "nix::", "os::unix", "os::fd", "os::linux", "os::windows", "windows_sys"] {
                assert!(!product.contains(word), "{} uses {word}", path.display());
            }
        }
    }
}
