//! How the specimen meets each fault: the right way, unless a quirk says otherwise.

use super::catalogue::Quirk;
use super::combination::Ingredient;
use super::helper::{self, Role};
use super::methods::Phase;
use super::server::Server;
use super::{LIFETIME, log};
use crate::model::{SignalName, WATCHDOG_PERIOD};
use crate::sys::misbehave;
use std::process::{abort, exit};
use std::sync::atomic::Ordering;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};
use std::{io, panic};

const PANICKED: i32 = 101;
/// The work of formatting an error. Wine does each write in another process, so writes alone are hardly charged.
const TIME_TO_LOG: Duration = Duration::from_micros(500);

pub struct Eof {
    pub phase: Phase,
    pub mid_frame: bool,
}

fn lsp_status(phase: Phase) -> i32 {
    i32::from(phase != Phase::ShutDown)
}

/// Pid 1 gets no default action for a signal.
fn is_pid_1() -> bool {
    std::process::id() == 1
}

fn hang() -> ! {
    loop {
        thread::park();
    }
}

impl Server {
    /// Answers and writes all that is owed, then exits.
    pub fn leave(&self, status: i32) -> ! {
        self.outbox.drain(LIFETIME);
        self.combinations.take_a_last_look(true);
        self.exit(status)
    }

    pub fn on_eof(&self, eof: Eof) -> ! {
        self.stdin_ended.store(true, Ordering::Relaxed);
        self.combinations.saw_if(eof.mid_frame, Ingredient::EofMidFrame);
        self.combinations.saw_if(eof.phase == Phase::Initializing, Ingredient::EofMidHandshake);
        self.combinations.saw_if(self.outbox.has_requests_in_flight(), Ingredient::EofMidRequest);
        if self.has(Quirk::DropsReplies) {
            self.outbox.abandon_requests();
        }
        if self.has(Quirk::OrphanInCall) && self.outbox.has_requests_in_flight() {
            self.outbox.abandon_requests();
            if self.host.still_listens() {
                self.start_a_job(Role::Linger);
            }
        }
        if self.has(Quirk::ExitsBeforeFlush) {
            self.outbox.drain(Duration::from_millis(100));
            exit(0);
        }
        self.outbox.drain(LIFETIME);
        self.misbehave_at_eof(&eof);
        self.misbehave_if_the_host_died();
        if self.has(Quirk::SlowExit) {
            sleep(Duration::from_secs(1));
        }
        if self.has(Quirk::LspFailsOnEof) || self.has(Quirk::LspIgnoresExit) {
            self.leave(lsp_status(eof.phase));
        }
        self.leave(if self.has(Quirk::SurvivesPanic) { 7 } else { self.has(Quirk::FailsOnEof).into() })
    }

    fn misbehave_at_eof(&self, eof: &Eof) {
        let at_a_plain_eof = |quirk| self.has(quirk) && self.host.still_listens();
        if self.has(Quirk::Farewell) {
            self.outbox.push("Goodbye!\n".into());
        }
        if at_a_plain_eof(Quirk::PanicsInThread) {
            let _ = thread::spawn(|| panic!("the request channel closed")).join();
        }
        if at_a_plain_eof(Quirk::LeavesChild) {
            self.start_a_job(Role::Stay);
        }
        if at_a_plain_eof(Quirk::AbortsOnEof) {
            abort();
        }
        if self.has(Quirk::IgnoresEof) {
            hang();
        }
        let has_a_timer = self.has(Quirk::TimerAfterCall) && self.calls.load(Ordering::Relaxed) > 0;
        let waits = self.has(Quirk::WaitsForSubscription) && self.has_a_subscription.load(Ordering::Relaxed);
        while (has_a_timer || waits) && self.host.still_listens() {}
        if self.has(Quirk::MissesSocketEof) && misbehave::stdin_is_a_socket() {
            while self.host.still_listens() {}
        }
        if self.has(Quirk::SpinsOnEof) && eof.mid_frame {
            while !self.host.is_dead() && !misbehave::closes_within(io::stdout(), Duration::ZERO) {}
        }
    }

    fn start_a_job(&self, role: Role) {
        if let Err(error) = helper::command(role, &self.options).and_then(|mut job| job.spawn()) {
            log(&format!("cannot start a job: {error}"));
        }
    }

    fn misbehave_if_the_host_died(&self) {
        let applies = |quirk| self.has(quirk) && self.host.dies_now();
        if applies(Quirk::SurvivesHost) {
            hang();
        }
        if applies(Quirk::FailsOnHostDeath) {
            exit(1);
        }
    }

    /// EOF has its own way out, which comes first.
    pub fn watch_the_host(&self) {
        let period = if self.has(Quirk::SlowWatchdog) { WATCHDOG_PERIOD } else { Duration::from_millis(300) };
        while !self.host.is_dead() {
            sleep(period);
        }
        sleep(Duration::from_millis(300));
        if !self.stdin_ended.load(Ordering::Relaxed) {
            self.exit(0);
        }
    }

    pub fn on_exit_request(&self, phase: Phase) {
        if self.has(Quirk::LspSlowExit) {
            sleep(Duration::from_secs(1));
        }
        if !self.has(Quirk::LspIgnoresExit) {
            self.leave(if self.has(Quirk::LspAlwaysZero) { 0 } else { lsp_status(phase) });
        }
    }

    pub fn on_broken_stdout(&self) -> ! {
        self.combinations.saw(Ingredient::StdoutClosed);
        if self.has(Quirk::PanicsOnEpipe) && self.host.outlives_its_stream() {
            // The standard library's own panic, and the status that it gives on the main thread.
            let _ = panic::catch_unwind(|| println!());
            exit(PANICKED);
        }
        if self.has(Quirk::LoopsOnEpipe) && self.host.outlives_its_stream() {
            while !log("a write failed") && !self.host.is_dead() {
                let began = Instant::now();
                while began.elapsed() < TIME_TO_LOG {}
            }
        }
        self.misbehave_if_the_host_died();
        self.combinations.take_a_last_look(self.stdin_ended.load(Ordering::Relaxed));
        self.exit(0)
    }

    pub fn on_bad_frame(&self) {
        if self.has(Quirk::AbortsOnBadFrame) {
            abort();
        }
        if self.has(Quirk::QuitsOnBadFrame) {
            log("error: the input is not JSON");
            self.leave(1);
        }
    }

    pub fn log_request(&self, method: &str) {
        if self.has(Quirk::BlocksOnStderr) {
            log(&format!("handling {method:-<500}"));
        }
        let cannot_log = |quirk| self.has(quirk) && !log(&format!("handling {method:?}"));
        if cannot_log(Quirk::AbortsOnBrokenStderr) && self.host.outlives_its_stream() {
            abort();
        }
        if cannot_log(Quirk::QuitsOnBrokenStderr) {
            self.leave(0);
        }
    }

    /// Without a reason to handle them, signals keep their default action.
    pub fn handles_signals(&self) -> bool {
        use Quirk::*;
        let reasons = [
            IgnoresSigterm,
            FailsOnSigterm,
            Exits143,
            CleansUpOnSigterm,
            BlockedRead,
            SlowSigtermInCall,
            FinishesCallOnSigterm,
            StaleLock,
            LosesStateOnSigterm,
            LosesStateOnSigint,
            SavesOnTheWayOut,
            SavesTooLate,
            LocksInFirstCall,
        ];
        is_pid_1() || self.combinations.are_armed() || reasons.into_iter().any(|quirk| self.has(quirk))
    }

    pub fn on_signal(&'static self, signal: SignalName) {
        let (sigint, sigterm) = (signal == SignalName::Int, signal == SignalName::Term);
        self.combinations.saw_if(sigint, Ingredient::Sigint);
        self.combinations.saw_if(sigterm, Ingredient::Sigterm);
        self.combinations.saw_if(self.first_signal.set(signal).is_err(), Ingredient::TwoSignals);
        self.combinations.saw_if(self.stdin_ended.load(Ordering::Relaxed), Ingredient::SignalAfterEof);
        if sigterm && self.has(Quirk::IgnoresSigterm) {
            return;
        }
        if sigint && self.has(Quirk::BlockedRead) {
            log("interrupted, shutting down");
            return;
        }
        // On a thread of its own, so that a second signal is still seen.
        thread::spawn(move || {
            self.combinations.take_a_last_look(false);
            match sigterm {
                true if self.has(Quirk::FailsOnSigterm) => exit(1),
                true if self.has(Quirk::Exits143) || is_pid_1() => exit(143),
                true if self.has(Quirk::FinishesCallOnSigterm) => {
                    self.outbox.drain(Duration::from_secs(1));
                    exit(0)
                }
                true if self.has(Quirk::SlowSigtermInCall) && self.outbox.has_requests_in_flight() => {
                    self.outbox.abandon_requests();
                    sleep(helper::LINGER);
                    exit(0)
                }
                true if self.has(Quirk::CleansUpOnSigterm) => {
                    sleep(Duration::from_millis(500));
                    exit(0)
                }
                true if self.has(Quirk::LosesStateOnSigterm) => misbehave::die_by(signal),
                false if sigint && self.has(Quirk::LosesStateOnSigint) => misbehave::die_by(signal),
                _ => {
                    self.clean_up();
                    misbehave::die_by(signal)
                }
            }
        });
    }

    /// The only place where `blocked-read` acts on its signal.
    pub fn after_a_read(&self) {
        let sigint = SignalName::Int;
        if self.has(Quirk::BlockedRead) && self.first_signal.get() == Some(&sigint) {
            misbehave::die_by(sigint);
        }
    }
}
