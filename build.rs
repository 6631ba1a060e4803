//! Refuses an unsupported system, and lists `cases/*.toml` for `src/config/built_in.rs`, so that
//! adding a case takes only its file.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    // Here it is the only error, where the compiler would bury it under hundreds.
    if !matches!(env::var("CARGO_CFG_TARGET_OS").as_deref(), Ok("linux" | "macos")) {
        println!("cargo::error=halfclose needs Linux or macOS. On Windows, install and run it inside WSL.");
        return Ok(());
    }
    println!("cargo::rerun-if-changed=cases");
    let mut entries = Vec::new();
    for entry in fs::read_dir("cases")? {
        let file = entry?.file_name().to_string_lossy().into_owned();
        if file.ends_with(".toml") && !file.starts_with('.') {
            entries.push(format!(
                "({file:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/cases/\", {file:?})))"
            ));
        }
    }
    entries.sort();
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("cases.rs"), format!("[{}]", entries.join(",\n")))
}
