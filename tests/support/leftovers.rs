//! Finds the processes that a run has left, on each platform and without halfclose's own code.

use std::path::Path;

/// The run must have been started in the folder, with the folder as the specimen's `--tag`.
#[cfg(unix)]
pub fn assert_none(folder: &Path) {
    let left: Vec<String> = commands().into_iter().filter(|line| line.contains(folder.to_str().unwrap())).collect();
    assert_eq!(left, Vec::<String>::new(), "processes were left behind");
}

#[cfg(target_os = "linux")]
fn commands() -> Vec<String> {
    let entries = std::fs::read_dir("/proc").unwrap();
    let commands = entries.filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
    commands.map(|bytes| String::from_utf8_lossy(&bytes).replace('\0', " ")).collect()
}

#[cfg(target_os = "macos")]
fn commands() -> Vec<String> {
    let listing = std::process::Command::new("ps").args(["-axww", "-o", "command"]).output().unwrap();
    String::from_utf8_lossy(&listing.stdout).lines().map(String::from).collect()
}

/// The run must have been started in the folder. A process ends a little after it is terminated, so this waits, but
/// for less time than any specimen stays.
#[cfg(windows)]
pub fn assert_none(folder: &Path) {
    let began = std::time::Instant::now();
    while is_in_use(folder) {
        assert!(began.elapsed().as_secs() < 5, "processes were left behind");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

/// Each process holds its working folder open, and shares no right to delete it.
#[cfg(windows)]
pub fn is_in_use(folder: &Path) -> bool {
    use std::os::windows::fs::OpenOptionsExt;
    use windows_sys::Win32::Storage::FileSystem::{DELETE, FILE_FLAG_BACKUP_SEMANTICS};
    std::fs::File::options().access_mode(DELETE).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(folder).is_err()
}
