//! A client with switchable defects and near misses.

use crate::model::{Platform, SignalName};
use crate::specimen::{LIFETIME, end_after_lifetime, log};
use crate::sys::lineage::Group;
use crate::sys::{Pid, lineage, misbehave};
use clap::Parser;
use serde_json::{Value, json};
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, ExitCode, Stdio};
use std::sync::{Mutex, mpsc};
use std::thread::sleep;
use std::time::Duration;

pub const SPECIMEN_CLIENT: &str = "specimen-client";

/// How long it waits after EOF, and again after SIGTERM.
const PATIENCE: Duration = Duration::from_millis(900);

/// An MCP client with switchable defects, to try `halfclose client` on
#[derive(Parser)]
#[command(name = "halfclose specimen-client", no_binary_name = true)]
struct Flags {
    /// The server's executable
    server: String,
    /// Behaviours to combine [default: correct]
    #[arg(value_name = "NAME")]
    quirks: Vec<Quirk>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Quirk {
    /// Leaves the server in its own process group, and signals one pid
    Attached,
    /// Stops the server only in its own close: not on a signal, nor on an error
    OnlyInClose,
    /// Sends SIGTERM with stdin still open
    SignalsFirst,
    /// Sends SIGTERM 50 ms after EOF
    Impatient,
    /// Never follows SIGTERM with SIGKILL
    NeverKills,
    /// After closing, reads the server's stdout to its end
    DrainsStdout,
    /// Panics once it has closed
    PanicsOnClose,
    /// Near miss: logs alarming words while it closes
    AlarmingWords,
    /// Near miss: probes the era with a second process, and kills that at once
    Probes,
    /// Near miss: takes an error response in its stride
    CatchesErrors,
}

struct Client {
    flags: Flags,
    server: Mutex<Option<(Child, Group)>>,
}

/// `halfclose specimen-client ARGS…`
pub fn specimen_client(args: &[String]) -> ExitCode {
    let flags = Flags::try_parse_from(args).unwrap_or_else(|error| error.exit());
    let client: &'static Client = Box::leak(Box::new(Client { flags, server: Mutex::new(None) }));
    client.run().map_or_else(
        |error| {
            log(&format!("error: {error}"));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

impl Client {
    fn has(&self, quirk: Quirk) -> bool {
        self.flags.quirks.contains(&quirk)
    }

    fn run(&'static self) -> io::Result<()> {
        if self.has(Quirk::Probes) {
            self.probe()?;
        }
        let (mut server, group, mut replies) = self.spawn()?;
        let (closing, is_closing) = mpsc::channel();
        if !self.has(Quirk::OnlyInClose) {
            misbehave::on_signal(move |signal| {
                let _ = closing.send(());
                self.close();
                misbehave::die_by(signal)
            })?;
        }
        end_after_lifetime();
        let mut held = self.server.lock().expect("no holder panics");
        let identity = json!({ "name": SPECIMEN_CLIENT, "version": env!("CARGO_PKG_VERSION") });
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": identity });
        send(&mut server, json!({ "id": 1, "method": "initialize", "params": hello }))?;
        receive(&mut replies)?;
        send(&mut server, json!({ "method": "notifications/initialized" }))?;
        send(&mut server, json!({ "id": 2, "method": "tools/list" }))?;
        *held = Some((server, group));
        drop(held);

        let listed = receive(&mut replies).or_else(|error| self.has(Quirk::CatchesErrors).then_some(()).ok_or(error));
        if is_closing.try_recv().is_ok() {
            sleep(LIFETIME);
        }
        if listed.is_ok() || !self.has(Quirk::OnlyInClose) {
            self.close();
        }
        if self.has(Quirk::DrainsStdout) {
            io::copy(&mut replies, &mut io::sink())?;
        }
        if self.has(Quirk::AlarmingWords) {
            log("ERROR: unhandled exception or panic would be logged here; the server was killed");
        }
        assert!(!self.has(Quirk::PanicsOnClose), "the transport is already closed");
        listed
    }

    fn spawn(&self) -> io::Result<(Child, Group, BufReader<ChildStdout>)> {
        let mut command = Command::new(&self.flags.server);
        // No program starts on Windows without that one.
        command.env_clear().envs(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut server, group) = Group::spawn(&mut command, !self.has(Quirk::Attached))?;
        let replies = BufReader::new(server.stdout.take().expect("it is piped"));
        Ok((server, group, replies))
    }

    fn probe(&self) -> io::Result<()> {
        let (mut server, group, mut replies) = self.spawn()?;
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        send(&mut server, json!({ "id": 0, "method": "server/discover", "params": { "_meta": meta } }))?;
        receive(&mut replies)?;
        group.signal(&server, SignalName::Kill);
        server.wait().map(drop)
    }

    /// The server is reaped last, so that its pid and group stay its own for every signal.
    fn close(&self) {
        let mut held = self.server.lock().expect("no holder panics");
        let Some((mut server, group)) = held.take() else { return };
        if self.has(Quirk::SignalsFirst) {
            group.signal(&server, SignalName::Term);
            wait_for(&server, PATIENCE);
        }
        drop(server.stdin.take());
        wait_for(&server, if self.has(Quirk::Impatient) { Duration::from_millis(50) } else { PATIENCE });
        // On Windows, SIGTERM would kill.
        if !(Platform::CURRENT.is_windows() && self.has(Quirk::NeverKills)) {
            group.signal(&server, SignalName::Term);
        }
        wait_for(&server, PATIENCE);
        if !self.has(Quirk::NeverKills) {
            group.signal(&server, SignalName::Kill);
        }
        let _ = server.wait();
    }
}

/// Counts ticks and not the wall clock, so that a machine which holds the server up holds this up too.
fn wait_for(server: &Child, patience: Duration) {
    const TICK: Duration = Duration::from_millis(20);
    let ticks = 0..patience.as_millis().div_ceil(TICK.as_millis());
    ticks.take_while(|_| lineage::is_running(server.id() as Pid)).for_each(|_| sleep(TICK));
}

fn send(server: &mut Child, mut message: Value) -> io::Result<()> {
    message["jsonrpc"] = "2.0".into();
    server.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(format!("{message}\n").as_bytes())
}

fn receive(replies: &mut impl BufRead) -> io::Result<()> {
    let line = replies.lines().next().ok_or(io::ErrorKind::UnexpectedEof)??;
    match serde_json::from_str::<Value>(&line)?.get("error") {
        Some(error) => Err(io::Error::other(format!("the server answered {error}"))),
        None => Ok(()),
    }
}
