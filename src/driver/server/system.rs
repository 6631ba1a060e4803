//! What a session needs from the machine and the checker. [`Native`] is the real thing, and `tests/fake.rs` the fake.

use crate::driver::lifeline::Lifeline;
use crate::driver::process_tree::ProcessTree;
use crate::driver::progress::Progress;
use crate::driver::spec::{Launch, Notice};
use crate::driver::streams::{Sink, Source};
use crate::model::{Endpoint, PidNamespace, Scenario, Step, Stream};
use crate::sys::streams::{ChildEnd, ReadEnd, Reader, Waitable, WriteEnd, Writer};
use crate::sys::tree::{NativeTree, TreeControl};
use crate::sys::{Pid, namespace};
use std::io;
use std::time::Duration;

pub trait System {
    /// What the process tree signals, reaps and samples through. It also tells the time.
    type Control: TreeControl;

    /// Starts the server on the other ends of the session's [`Streams`]. It is called at most once.
    fn start(&mut self, tree: &mut ProcessTree<Self::Control>, launch: &Launch, with_host: bool) -> Progress<Pid>;

    /// Waits until a stream is ready, a process ends or `timeout` passes. Fails if the trial has to stop.
    fn wait(&mut self, tree: &ProcessTree<Self::Control>, streams: &[Option<Waitable>], timeout: Duration) -> Progress;

    fn tell(&mut self, notice: Notice);

    /// See [`Lifeline::take_wakeup`].
    fn take_wakeup(&mut self) -> Option<usize>;

    /// Lets later waits go on after the checker has gone.
    fn ignore_the_checker(&mut self);
}

/// The host's ends of the server's stdio.
pub struct Streams {
    pub stdin: Box<dyn Sink>,
    pub stdout: Box<dyn Source>,
    pub stderr: Box<dyn Source>,
}

pub struct Native {
    lifeline: Lifeline,
    /// The server's ends of its stdio, until it starts.
    child_ends: Option<[ChildEnd; 3]>,
    starts_as_init: bool,
}

impl Native {
    /// Opens the streams that a scenario asks for. One that it stalls gets a small buffer.
    pub fn open(scenario: &Scenario) -> io::Result<(Self, Streams)> {
        let stalls = |stream| scenario.steps.contains(&Step::Stall { stream });
        let (writer, stdin) = Writer::open(scenario.stdio, scenario.stdin)?;
        let (out_reader, stdout) = Reader::open(scenario.stdio, scenario.stdout, stalls(Stream::Stdout))?;
        let (err_reader, stderr) = Reader::open(scenario.stdio, Endpoint::Host, stalls(Stream::Stderr))?;
        let streams = Streams { stdin: Box::new(writer), stdout: Box::new(out_reader), stderr: Box::new(err_reader) };
        let starts_as_init = scenario.pid_namespace == Some(PidNamespace::ServerIsInit);
        Ok((Self { lifeline: Lifeline::default(), child_ends: Some([stdin, stdout, stderr]), starts_as_init }, streams))
    }
}

impl System for Native {
    type Control = NativeTree;

    fn start(&mut self, tree: &mut ProcessTree, launch: &Launch, with_host: bool) -> Progress<Pid> {
        let stdio = self.child_ends.take().expect("a session starts its server once");
        match self.starts_as_init {
            true => namespace::start_as_init(|| tree.start(launch, stdio, false))?,
            false => tree.start(launch, stdio, with_host),
        }
    }

    fn wait(&mut self, tree: &ProcessTree, streams: &[Option<Waitable>], timeout: Duration) -> Progress {
        self.lifeline.wait(tree, streams, timeout)
    }

    fn tell(&mut self, notice: Notice) {
        self.lifeline.tell(notice);
    }

    fn take_wakeup(&mut self) -> Option<usize> {
        self.lifeline.take_wakeup()
    }

    fn ignore_the_checker(&mut self) {
        self.lifeline.ignore();
    }
}
