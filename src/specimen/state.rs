//! The locks and files that a specimen keeps.

use super::catalogue::{Quirk, STATE_VARIABLE};
use super::server::Server;
use crate::sys::procs;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{env, io, mem, process, thread};

/// The first thread to leave cleans up, and keeps this until the process has gone.
static LEAVING: Mutex<()> = Mutex::new(());

pub fn path_of(name: &str) -> io::Result<PathBuf> {
    let folder = env::var_os(STATE_VARIABLE).ok_or_else(|| io::Error::other(format!("{STATE_VARIABLE} is not set")))?;
    Ok(Path::new(&folder).join(name))
}

impl Server {
    /// Returns the lock that it has to hold, if any.
    pub fn claim_state(&'static self) -> io::Result<Option<File>> {
        self.open_the_notes()?;
        if self.has(Quirk::EndsOlderCopy) {
            let (owner, own_pid) = (path_of("owner")?, process::id().to_string());
            fs::write(&owner, &own_pid)?;
            thread::spawn(move || {
                while fs::read_to_string(&owner).is_ok_and(|pid| pid.is_empty() || pid == own_pid) {
                    thread::sleep(Duration::from_millis(50));
                }
                self.exit(0)
            });
        }
        if self.has(Quirk::StaleLock) {
            File::create_new(path_of("lock")?).map_err(|error| io::Error::other(format!("the lock file: {error}")))?;
        }
        if self.has(Quirk::CrashesBesideCopy) {
            return Ok(Some(lock(&path_of("lock")?).expect("the lock is free")));
        }
        if self.has(Quirk::SingleCopy) {
            let usual = || env::temp_dir().join(format!("halfclose-specimen-{}.lock", procs::user_id()));
            return lock(&env::var_os("SPECIMEN_LOCK").map_or_else(usual, PathBuf::from)).map(Some);
        }
        self.has(Quirk::LocksItsState).then(|| lock(&path_of("lock")?)).transpose()
    }

    /// No other thread gets past this afterwards.
    pub fn clean_up(&self) {
        let savers = [Quirk::SavesOnTheWayOut, Quirk::LosesStateOnSigterm, Quirk::LosesStateOnSigint];
        let saves = savers.into_iter().any(|quirk| self.has(quirk));
        if self.has(Quirk::SavesTooLate) || self.has(Quirk::LocksInFirstCall) {
            mem::forget(LEAVING.lock());
            let _ = self.close_the_notes();
        } else if saves || self.has(Quirk::StaleLock) {
            mem::forget(LEAVING.lock());
            let _ = match saves {
                true => {
                    path_of("notes").and_then(|path| fs::write(path, self.calls.load(Ordering::Relaxed).to_string()))
                }
                false => path_of("lock").and_then(fs::remove_file),
            };
        }
    }

    pub fn exit(&self, status: i32) -> ! {
        self.clean_up();
        process::exit(status)
    }
}

fn lock(path: &Path) -> io::Result<File> {
    let failed = |cause: &dyn std::fmt::Display| io::Error::other(format!("cannot lock {}: {cause}", path.display()));
    let file = File::options().create(true).append(true).open(path).map_err(|error| failed(&error))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(failed(&"another copy is running")),
        Err(TryLockError::Error(error)) => Err(failed(&error)),
    }
}
