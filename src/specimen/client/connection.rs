//! One server of the specimen client: starting it, asking it, and stopping it.

use super::quirks::{Flags, Quirk};
use crate::model::{Platform, SignalName};
use crate::specimen::frames::{self, Frames};
use crate::sys::lineage::Group;
use crate::sys::{Pid, lineage};
use serde_json::{Value, json};
use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, sleep};
use std::time::Duration;

/// How long it waits after EOF, and again after SIGTERM.
const PATIENCE: Duration = Duration::from_millis(900);
/// How long it waits for a reply.
const TIMEOUT: Duration = Duration::from_secs(2);
/// Waits count ticks and not the wall clock, so that a machine which holds the server up holds them up too.
const TICK: Duration = Duration::from_millis(20);

/// Why a request has no result.
#[derive(Debug)]
pub enum Trouble {
    /// The code of an error response.
    Refused(i64),
    TimedOut,
    Gone,
}

pub struct Connection {
    flags: &'static Flags,
    /// `None` once it is closed.
    server: Mutex<Option<(Child, Group)>>,
    replies: Mutex<Receiver<Value>>,
}

impl Connection {
    pub fn open(flags: &'static Flags) -> io::Result<Self> {
        let mut command = Command::new(&flags.server);
        // No program starts on Windows without that one.
        command.env_clear().envs(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        if flags.has(Quirk::PipesStderr) || flags.has(Quirk::ReadsStderr) {
            command.stderr(Stdio::piped());
        }
        let (mut server, group) = Group::spawn(&mut command, !flags.has(Quirk::Attached))?;
        if let Some(mut stderr) = server.stderr.take_if(|_| flags.has(Quirk::ReadsStderr)) {
            thread::spawn(move || io::copy(&mut stderr, &mut io::sink()));
        }
        let (mut stdout, (sender, replies)) = (server.stdout.take().expect("it is piped"), mpsc::channel());
        thread::spawn(move || {
            let (mut frames, mut buffer) = (Frames::new(flags.protocol.facts().framing), [0; 4096]);
            while let Ok(count @ 1..) = stdout.read(&mut buffer) {
                frames.feed(&buffer[..count]);
                while let Some(body) = frames.next_body() {
                    let _ = sender.send(serde_json::from_slice(body).unwrap_or_default());
                }
            }
        });
        Ok(Self { flags, server: Mutex::new(Some((server, group))), replies: Mutex::new(replies) })
    }

    /// A server that has gone shows in the wait for its reply, so a failed write is not reported.
    pub fn write(&self, text: &str) {
        let mut server = self.server.lock().expect("no holder panics");
        let stdin = server.as_mut().and_then(|(server, _)| server.stdin.as_mut());
        let _ = stdin.map(|stdin| stdin.write_all(frames::wrap(self.flags.protocol.facts().framing, text).as_bytes()));
    }

    pub fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.write(&message.to_string());
    }

    pub fn ask(&self, id: u32, method: &str, params: Value) -> Result<(), Trouble> {
        let has = |quirk| self.flags.has(quirk);
        self.send(json!({ "id": id, "method": method, "params": params }));
        let replies = self.replies.lock().expect("no holder panics");
        let is_endless = has(Quirk::Patient) || has(Quirk::WaitsForEver);
        for _ in 0..if is_endless { u128::MAX } else { ticks(TIMEOUT) } {
            match replies.recv_timeout(TICK) {
                Ok(reply) if reply["id"] == id => {
                    return reply["error"]["code"].as_i64().map_or(Ok(()), |code| Err(Trouble::Refused(code)));
                }
                Err(RecvTimeoutError::Disconnected) if has(Quirk::WaitsForEver) || has(Quirk::WaitsOutItsTimeout) => {
                    sleep(TICK)
                }
                Err(RecvTimeoutError::Disconnected) => return Err(Trouble::Gone),
                _ => {}
            }
        }
        Err(if replies.try_recv() == Err(mpsc::TryRecvError::Disconnected) { Trouble::Gone } else { Trouble::TimedOut })
    }

    /// Returns once nothing holds the server's stdout.
    pub fn drain(&self) {
        self.replies.lock().expect("no holder panics").iter().count();
    }

    pub fn kill(&self) {
        if let Some((mut server, group)) = self.server.lock().expect("no holder panics").take() {
            group.signal(&server, SignalName::Kill);
            let _ = server.wait();
        }
    }

    /// The server is reaped last, so that its pid and group stay its own for every signal.
    pub fn close(&self) {
        let has = |quirk| self.flags.has(quirk);
        let mut held = self.server.lock().expect("no holder panics");
        let Some((mut server, group)) = held.take() else { return };
        if has(Quirk::SignalsFirst) {
            group.signal(&server, SignalName::Term);
            wait_for(&server, PATIENCE);
        }
        drop(server.stdin.take());
        wait_for(&server, if has(Quirk::Impatient) { Duration::from_millis(50) } else { PATIENCE });
        // On Windows, SIGTERM would kill.
        if !(Platform::CURRENT.is_windows() && has(Quirk::NeverKills)) {
            group.signal(&server, SignalName::Term);
        }
        wait_for(&server, PATIENCE);
        if !has(Quirk::NeverKills) {
            group.signal(&server, SignalName::Kill);
        }
        let _ = server.wait();
    }
}

fn wait_for(server: &Child, patience: Duration) {
    (0..ticks(patience)).take_while(|_| lineage::is_running(server.id() as Pid)).for_each(|_| sleep(TICK));
}

fn ticks(time: Duration) -> u128 {
    time.as_millis().div_ceil(TICK.as_millis())
}
