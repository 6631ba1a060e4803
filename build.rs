//! Refuses an unsupported system, and lists the files in `cases/` for `src/config/built_in.rs`, so that
//! adding a case takes only its file.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    // Here it is the only error, where the compiler would bury it under hundreds.
    let (system, bits) = (env::var("CARGO_CFG_TARGET_OS"), env::var("CARGO_CFG_TARGET_POINTER_WIDTH"));
    if !matches!((system.as_deref(), bits.as_deref()), (Ok("linux" | "macos"), _) | (Ok("windows"), Ok("64"))) {
        println!("cargo::error=halfclose needs Linux, macOS or 64-bit Windows.");
        return Ok(());
    }
    println!("cargo::rerun-if-changed=cases");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("cases.rs"), listing("cases")?)?;
    fs::write(out.join("windows_cases.rs"), listing("cases/windows")?)
}

/// An array of each file's name and text.
fn listing(folder: &str) -> io::Result<String> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let file = entry?.file_name().to_string_lossy().into_owned();
        if file.ends_with(".toml") && !file.starts_with('.') {
            entries.push(format!(
                "({file:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/{folder}/\", {file:?})))"
            ));
        }
    }
    entries.sort();
    Ok(format!("[{}]", entries.join(",\n")))
}
