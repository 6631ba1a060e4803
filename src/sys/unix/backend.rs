//! Which back end is in use. `docs/platforms.md` says what each one sees.

use std::sync::LazyLock;

const VARIABLE: &str = "HALFCLOSE_BACKEND";

/// What a back end may use. On Linux each part can be switched off, so that doing without it is tested.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Backend {
    pub portable: bool,
    pub scheduler_statistics: bool,
    pub children_files: bool,
    pub pidfd: bool,
    pub namespaces: bool,
}

const PORTABLE: Backend =
    Backend { portable: true, scheduler_statistics: false, children_files: false, pidfd: false, namespaces: true };
const LINUX: Backend =
    Backend { portable: false, scheduler_statistics: true, children_files: true, pidfd: true, namespaces: true };
const NATIVE: Backend = if cfg!(target_os = "linux") { LINUX } else { PORTABLE };

static CHOSEN: LazyLock<Result<Backend, String>> =
    LazyLock::new(|| parse(&std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy()));

fn parse(words: &str) -> Result<Backend, String> {
    words.split(',').try_fold(NATIVE, |backend, word| match word.trim() {
        "" => Ok(backend),
        "portable" => Ok(Backend { namespaces: backend.namespaces, ..PORTABLE }),
        "no-schedstat" => Ok(Backend { scheduler_statistics: false, ..backend }),
        "no-children" => Ok(Backend { children_files: false, ..backend }),
        "no-pidfd" => Ok(Backend { pidfd: false, ..backend }),
        "no-namespaces" => Ok(Backend { namespaces: false, ..backend }),
        other => Err(format!(
            "{VARIABLE} holds {other:?}; it takes portable, no-schedstat, no-children, no-pidfd and no-namespaces"
        )),
    })
}

pub(super) fn chosen() -> Backend {
    CHOSEN.as_ref().copied().unwrap_or(NATIVE)
}

/// Says what is wrong with the user's choice, if anything.
pub fn validate() -> Result<(), String> {
    CHOSEN.clone().map(drop)
}

/// Whether every orphan becomes the worker's child. Without that, finding none proves nothing.
pub fn adopts_orphans() -> bool {
    !chosen().portable
}

/// Fails with the reason if the back end does without them.
#[cfg(target_os = "linux")]
pub(super) fn allows_namespaces() -> Result<(), String> {
    if chosen().namespaces { Ok(()) } else { Err(format!("{VARIABLE} turns namespaces off")) }
}

/// Whether a pipe that is to be stalled gets a small buffer, as a socket always does.
pub fn shrinks_pipes() -> bool {
    !chosen().portable
}

/// Whether the writing end of a pipe or a socket tells how much is still unread.
pub fn sees_reads() -> bool {
    !chosen().portable
}

/// What the reader of a report has to know about the way it was made.
pub fn note() -> Option<&'static str> {
    if chosen().portable {
        return Some(
            "The portable back end was used. It can miss a process that starts its own session and clears its \
             environment or, as macOS's own programs do, hides it. It cannot see when stdin was read or how a server ended after its host was killed.",
        );
    }
    (!super::listing::has_scheduler_statistics())
        .then_some("There were no scheduler statistics, so a short wait for a CPU may have been charged to the server.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn switches_add_up_and_an_unknown_one_is_refused() {
        assert_eq!(parse(""), Ok(NATIVE));
        assert_eq!(parse("no-children,portable"), Ok(PORTABLE));
        assert_eq!(
            parse("no-children, no-schedstat,no-pidfd,no-namespaces"),
            Ok(Backend { portable: NATIVE.portable, namespaces: false, ..PORTABLE })
        );
        assert!(parse("portabel").unwrap_err().contains("\"portabel\""));
    }
}
