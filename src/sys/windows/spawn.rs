//! Starts a process inside a job, with exactly the handles that it is meant to have.
//!
//! `Command::spawn` would pass on every inheritable handle, and a stray end of a pipe hides EOF.

use super::command_line::{self, Places};
use super::handles::{check, owned, set_inheritable, wide};
use super::job::Job;
use super::process::Process;
use super::{Pid, guard, machine};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::{null, null_mut};
use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::Threading::*;

/// These tell a process of ours its role, so they go no further.
const PRIVATE_VARIABLES: [&str; 2] = [machine::STARTED_AGAIN, guard::KEEPER_HANDLES];

/// A command in the form that `CreateProcessW` takes.
#[derive(Serialize, Deserialize)]
pub struct Prepared {
    application: Vec<u16>,
    line: Vec<u16>,
    environment: Vec<u16>,
    folder: Vec<u16>,
}

/// What a new process is given.
pub struct Setting<'a> {
    pub stdio: [HANDLE; 3],
    pub other_handles: &'a [HANDLE],
    /// It is a member before its first instruction. Without one, it joins the jobs of this process.
    pub job: Option<&'a OwnedHandle>,
    pub flags: PROCESS_CREATION_FLAGS,
}

impl Prepared {
    pub fn of(command: &Command) -> io::Result<Self> {
        let variables = variables(command);
        let value = |name: &str| variables.get(OsStr::new(name)).map(|(_, value)| value.as_os_str());
        let folder = without_a_prefix(std::path::absolute(command.get_current_dir().unwrap_or(Path::new(".")))?);
        let places = Places { folder: &folder, path: value("PATH"), extensions: value("PATHEXT") };
        let program = without_a_prefix(places.find(command.get_program().as_ref())?);
        let (application, line) = command_line::join(&program, &command.get_args().collect_vec())?;
        let pairs = variables.values().map(|(name, value)| OsString::from_iter([name, OsStr::new("="), value]));
        let environment = pairs.flat_map(wide).chain([0, 0]).collect();
        Ok(Self { application: wide(application), line: wide(line), environment, folder: wide(folder) })
    }

    /// Starts a process that may outlive this one, on a hidden console of its own, so that no Ctrl-C passes between them.
    ///
    /// A new process is suspended until `CreateProcessW` has finished, and would stay so if we were killed meanwhile.
    /// So a job ties it to this process for that long.
    pub fn start_apart(self, stdio: [HANDLE; 3], other_handles: &[HANDLE]) -> io::Result<Process> {
        let tie = Job::new()?;
        let process = self.start(Setting { stdio, other_handles, job: Some(&tie.handle), flags: CREATE_NO_WINDOW })?;
        tie.release().map(|()| process)
    }

    pub fn start(mut self, setting: Setting) -> io::Result<Process> {
        let given = setting.stdio.iter().chain(setting.other_handles).copied();
        let inherited = given.filter(|handle| !handle.is_null()).unique().collect_vec();
        inherited.iter().try_for_each(|handle| set_inheritable(*handle, true))?;
        let jobs = Vec::from_iter(setting.job.map(AsRawHandle::as_raw_handle));
        let lists = [(PROC_THREAD_ATTRIBUTE_HANDLE_LIST, &inherited[..]), (PROC_THREAD_ATTRIBUTE_JOB_LIST, &jobs[..])];
        let mut attributes = Attributes::of(&lists)?;
        let [stdin, stdout, stderr] = setting.stdio;
        let startup = STARTUPINFOEXW {
            StartupInfo: STARTUPINFOW {
                cb: size_of::<STARTUPINFOEXW>() as u32,
                dwFlags: STARTF_USESTDHANDLES,
                hStdInput: stdin,
                hStdOutput: stdout,
                hStdError: stderr,
                ..Default::default()
            },
            lpAttributeList: attributes.as_mut_ptr(),
        };
        let mut started = PROCESS_INFORMATION::default();
        // SAFETY: every string ends in a zero, and all outlive the call. The two handles that it gives are new.
        unsafe {
            check(CreateProcessW(
                self.application.as_ptr(),
                self.line.as_mut_ptr(),
                null(),
                null(),
                true.into(),
                setting.flags | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT,
                self.environment.as_ptr().cast(),
                self.folder.as_ptr(),
                (&raw const startup).cast(),
                &mut started,
            ))?;
            drop(owned(started.hThread));
            Ok(Process { pid: started.dwProcessId as Pid, handle: owned(started.hProcess)? })
        }
    }
}

/// Each name and value, by the name in upper case: Windows ignores the case, and wants them in that order.
fn variables(command: &Command) -> BTreeMap<OsString, (OsString, OsString)> {
    let inherited = std::env::vars_os().filter(|(name, _)| !PRIVATE_VARIABLES.iter().any(|private| name == private));
    let inherited =
        inherited.filter(|(name, _)| command.get_envs().all(|(given, _)| !given.eq_ignore_ascii_case(name)));
    let given = command.get_envs().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
    inherited.chain(given).map(|(name, value)| (name.to_ascii_uppercase(), (name, value))).collect()
}

/// `C:\x` for `\\?\C:\x`, which `cmd.exe` refuses.
fn without_a_prefix(path: PathBuf) -> PathBuf {
    let plain = path.to_str().and_then(|text| text.strip_prefix(r"\\?\")).filter(|rest| rest.get(1..2) == Some(":"));
    plain.map(PathBuf::from).unwrap_or(path)
}

/// It points into the lists that it was made of.
struct Attributes<'a> {
    words: Vec<usize>,
    lists: std::marker::PhantomData<&'a [HANDLE]>,
}

impl<'a> Attributes<'a> {
    fn of(lists: &[(u32, &'a [HANDLE])]) -> io::Result<Self> {
        let (count, mut size) = (lists.len() as u32, 0);
        // SAFETY: the first call only gives the size, and the second gets a buffer of that size.
        let words = unsafe {
            InitializeProcThreadAttributeList(null_mut(), count, 0, &mut size);
            let mut words = vec![0_usize; size.div_ceil(size_of::<usize>())];
            check(InitializeProcThreadAttributeList(words.as_mut_ptr().cast(), count, 0, &mut size))?;
            words
        };
        let mut attributes = Self { words, lists: Default::default() };
        for &(kind, list) in lists.iter().filter(|(_, list)| !list.is_empty()) {
            let (into, value) = (attributes.as_mut_ptr(), list.as_ptr().cast());
            // SAFETY: the size is the list's, which outlives the attributes.
            check(unsafe {
                UpdateProcThreadAttribute(into, 0, kind as usize, value, size_of_val(list), null_mut(), null())
            })?;
        }
        Ok(attributes)
    }

    fn as_mut_ptr(&mut self) -> LPPROC_THREAD_ATTRIBUTE_LIST {
        self.words.as_mut_ptr().cast()
    }
}

impl Drop for Attributes<'_> {
    fn drop(&mut self) {
        // SAFETY: the list was initialised.
        unsafe { DeleteProcThreadAttributeList(self.as_mut_ptr()) };
    }
}
