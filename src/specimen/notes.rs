//! A store of notes behind the tools `add_note` and `list_notes`, in each of the ways in which servers keep one.
//!
//! Unless a quirk says otherwise, it reads the file for each change, holds a lock meanwhile, and saves by renaming.

use super::catalogue::Quirk::{self, *};
use super::server::Server;
use super::state::path_of;
use std::fs::{self, File};
use std::io::{self, Write};
use std::sync::Mutex;
use std::time::Duration;
use std::{process, thread};

pub const STORES: [Quirk; 11] = [
    SavesInPlace,
    RefusesTornFile,
    RewritesAtStart,
    SavesWithoutALock,
    CachesItsStore,
    LocksInFirstCall,
    WipesSibling,
    SavesTooLate,
    RenamesUnderALock,
    AppendsToAJournal,
    KeepsNotesInMemory,
];

/// The notes that are only in memory or, with a cache, all of them.
static HELD: Mutex<Vec<String>> = Mutex::new(Vec::new());
/// Whether this copy has made the lock file.
static HAS_THE_LOCK_FILE: Mutex<bool> = Mutex::new(false);
/// Ends a whole file, so that one which was cut off can be told.
const END: &str = "end\n";

fn own_folder() -> io::Result<std::path::PathBuf> {
    Ok(path_of("work")?.join(process::id().to_string()))
}

fn append(notes: &[String]) -> io::Result<()> {
    let lines: String = notes.iter().map(|note| format!("{note}\n")).collect();
    File::options().create(true).append(true).open(path_of("notes")?)?.write_all(lines.as_bytes())
}

impl Server {
    pub fn open_the_notes(&self) -> io::Result<()> {
        if self.has(CachesItsStore) {
            *HELD.lock().unwrap() = self.load()?;
        }
        if self.has(WipesSibling) {
            let _ = fs::remove_dir_all(path_of("work")?);
            fs::create_dir_all(own_folder()?)?;
        }
        if self.has(RewritesAtStart) {
            let _lock = self.lock()?;
            fs::write(path_of("notes")?, self.load()?.join("\n") + "\n" + END)?;
        }
        Ok(())
    }

    pub fn close_the_notes(&self) -> io::Result<()> {
        if self.has(SavesTooLate) {
            thread::sleep(Duration::from_millis(1500));
            append(&HELD.lock().unwrap())?;
        }
        let has_it = HAS_THE_LOCK_FILE.lock().unwrap();
        let removed = if *has_it { fs::remove_file(path_of("lock-file")?) } else { Ok(()) };
        // No call may take it again.
        std::mem::forget(has_it);
        removed
    }

    pub fn add_note(&self, note: &str) -> io::Result<String> {
        self.get_ready()?;
        let _lock = self.lock()?;
        if self.has(AppendsToAJournal) {
            append(&[note.into()])?;
        } else if self.has(SavesTooLate) || self.has(KeepsNotesInMemory) {
            HELD.lock().unwrap().push(note.into());
        } else {
            let mut notes = if self.has(CachesItsStore) { HELD.lock().unwrap().clone() } else { self.load()? };
            notes.push(note.into());
            // The time in which another call reads the same old notes.
            thread::sleep(Duration::from_millis(if self.has(SavesWithoutALock) { 100 } else { 0 }));
            self.save(&notes, note)?;
            *HELD.lock().unwrap() = if self.has(CachesItsStore) { notes } else { Vec::new() };
        }
        Ok("saved".into())
    }

    pub fn list_notes(&self) -> io::Result<String> {
        Ok([self.load()?, HELD.lock().unwrap().clone()].concat().join("\n"))
    }

    fn get_ready(&self) -> io::Result<()> {
        let mut has_it = HAS_THE_LOCK_FILE.lock().unwrap();
        if self.has(LocksInFirstCall) && !*has_it {
            File::create_new(path_of("lock-file")?)?;
            *has_it = true;
        }
        if self.has(WipesSibling) { own_folder()?.metadata().map(drop) } else { Ok(()) }
    }

    /// The system releases it, and it also keeps this process's own threads apart.
    fn lock(&self) -> io::Result<Option<File>> {
        if self.has(SavesWithoutALock) {
            return Ok(None);
        }
        let file = File::options().create(true).write(true).truncate(false).open(path_of("lock")?)?;
        file.lock().map(|()| Some(file))
    }

    fn load(&self) -> io::Result<Vec<String>> {
        match fs::read_to_string(path_of("notes")?) {
            Ok(text) if self.has(RefusesTornFile) && !text.ends_with(END) => {
                Err(io::Error::other("the notes are damaged"))
            }
            text => Ok(text.unwrap_or_default().trim_end_matches(END).split_whitespace().map(String::from).collect()),
        }
    }

    fn save(&self, notes: &[String], newest: &str) -> io::Result<()> {
        let text = notes.join("\n") + "\n" + END;
        if self.has(SavesInPlace) || self.has(RefusesTornFile) {
            return fs::write(path_of("notes")?, text);
        }
        let new = path_of(&format!("notes.{newest}"))?;
        fs::write(&new, text).and_then(|()| fs::rename(new, path_of("notes")?))
    }
}
