//! Runs the user's `--verify` command, once the server's processes have gone.

use super::folders::{Folders, SCRATCH_VARIABLE};
use crate::driver::lifeline::Lifeline;
use crate::driver::output::Stderr;
use crate::driver::process_tree::ProcessTree;
use crate::driver::progress::Progress;
use crate::driver::recorder::Recorder;
use crate::driver::spec::{Launch, Spec};
use crate::model::{Abandoned, Endpoint, Status, Stdio, Verified, Verify, seconds, shorten};
use crate::sys::machine;
use crate::sys::streams::{ReadEnd, Reader, WriteEnd, Writer};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(20);

/// `earlier` and `own` count the calls that were acknowledged before this life, and during it. A command that fails for
/// both runs again for the first alone, to tell which data is missing.
pub fn run(
    spec: &Spec,
    tree: &mut ProcessTree,
    folders: &Folders,
    earlier: usize,
    own: usize,
) -> Progress<Option<Verified>> {
    let Some(verify) = &spec.verify else { return Ok(None) };
    let mut verified = run_once(spec, verify, tree, folders, earlier + own)?;
    verified.misses_earlier_data = verified.status != Status::SUCCESS
        && earlier > 0
        && (own == 0 || run_once(spec, verify, tree, folders, earlier)?.status != Status::SUCCESS);
    Ok(Some(verified))
}

fn run_once(
    spec: &Spec,
    verify: &Verify,
    tree: &mut ProcessTree,
    folders: &Folders,
    answered: usize,
) -> Progress<Verified> {
    let scratch = folders.scratch.as_ref().map(|path| path.to_string_lossy().into_owned()).unwrap_or_default();
    let launch = Launch {
        unset: Vec::new(),
        command: machine::shell_command(&verify.command),
        env: vec![(SCRATCH_VARIABLE.into(), scratch), ("HALFCLOSE_ANSWERED".into(), answered.to_string())],
        cwd: verify.cwd.clone(),
    };
    let (_, stdin) = Writer::open(Stdio::Pipe, Endpoint::Null)?;
    let (reader, stderr) = Reader::open(Stdio::Pipe, Endpoint::Host, false)?;
    let (mut output, mut recorder) = (Stderr::new(reader), Recorder::new(&spec.redactor));
    tree.begin_again();
    tree.start(&launch, [stdin, stderr.try_clone()?, stderr], false)?;
    let status = await_exit(tree, &mut output, &mut recorder, spec.startup_timeout);
    tree.sweep(&spec.allow_process)?;

    let output = spec.redactor.redact(&output.output.into_text());
    let cause = match status? {
        Some(status) if !machine::could_not_run(&verify.command, verify.cwd.as_deref(), status) => {
            return Ok(Verified { status, output, answered, misses_earlier_data: false });
        }
        Some(status) => format!("cannot run ({status}): {}", shorten(output.lines().last().unwrap_or_default(), 200)),
        None => format!("did not end within --startup-timeout ({})", seconds(spec.startup_timeout)),
    };
    Err(Abandoned::CannotVerify(format!("the --verify command {cause}")))
}

fn await_exit(
    tree: &mut ProcessTree,
    output: &mut Stderr,
    recorder: &mut Recorder,
    limit: Duration,
) -> Progress<Option<Status>> {
    let (began, mut status) = (Instant::now(), None);
    while status.is_none() && began.elapsed() < limit {
        Lifeline::default().wait(tree, &[output.output.waitable()], POLL)?;
        status = tree.reap();
        output.read(recorder)?;
    }
    Ok(status)
}
