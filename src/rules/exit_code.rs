use super::no_crash;
use super::rule::{Rule, Topic};
use super::sign::Sign;
use super::trial::{Trial, occasion};
use super::violation::{Outcome, Violation};
use crate::model::{Fault, Faults, FixKind, Level, RuleId, Signal, SignalName, Status};

pub const RULE: Rule = Rule {
    id: RuleId::new("exit-code"),
    holds_when: "the exit status fits the way the server was stopped",
    levels: "should for LSP's exit, otherwise convention",
    why: "Hosts, shells and service managers read the status to tell a stop from a failure. An error status after an \
          orderly end shows the user a crash that never was, and can set off a restart.",
    clause: "LSP 3.17, Exit Notification: the server should exit with 0 if shutdown came before, and with 1 otherwise. \
             No specification names a status for any other ending.",
    exceptions: &[
        "After EOF between messages 0 fits; in LSP, so does any ordinary status (0 to 125).",
        "After EOF inside a frame, or a frame that is not JSON, any ordinary status fits.",
        "After a broken stdout or stderr, any ordinary status or SIGPIPE fits.",
        "After signal n, death by that signal, status 128+n or 0 fits. Exit 0 after SIGINT alone is advice.",
        "After the host's death, anything but a crash fits.",
        "With several faults, a status that fits any one of them is fine.",
        "It is advice where a launcher had the signal, because the status is then the launcher's.",
        "A crash is reported by no-crash alone, and the status after a hang is not judged.",
    ],
    fix: "Treat a disconnect as a normal end and exit 0. After cleaning up on a signal, restore its default action and \
          raise it again, or exit with 128 plus its number.",
    exercised_by: "a trial in which the server exits by itself after a fault, without crashing",
    topic: Topic::Status,
    at_stake: |_| true,
    consequence: Some("exits with a misleading status"),
    ..Rule::USUAL
};

pub fn check(trial: &Trial) -> Option<Outcome> {
    let (position, exit) = trial.own_exit?;
    let faults = trial.faults_before(position);
    if faults.is_empty() || exit.status == Status::Unknown || no_crash::crashed(trial) {
        return None;
    }
    let violation = if !faults.iter().any(|fault| fits(trial, *fault, exit.status)) {
        Some(misfit(trial, faults, exit.status))
    } else if exit.status == Status::SUCCESS && faults == Faults::from([Fault::Sigint]) {
        let message = "The server exited 0 after SIGINT, so a shell script that runs it carries on after Ctrl-C.";
        let fix = "after cleaning up, restore SIGINT's default action and raise it again";
        Some(Violation::advice(
            &RULE,
            faults,
            exit.status.to_string(),
            message.into(),
            FixKind::StatusAfterSignal.worded(fix),
        ))
    } else {
        None
    };
    Some(Outcome::of(violation.map(|violation| violation.shown_by(Sign::EndsWith(exit.status)))))
}

fn fits(trial: &Trial, fault: Fault, status: Status) -> bool {
    let by_signal = |signal: Signal| status == Status::SUCCESS || status.signal() == Some(signal.name());
    match fault {
        Fault::Eof if trial.protocol.has_exit_request || trial.input_ends_inside_a_frame() => status.is_ordinary(),
        Fault::Eof => status == Status::SUCCESS,
        Fault::BrokenStdout | Fault::BrokenStderr => status.is_ordinary() || status.signal() == Some(SignalName::Pipe),
        Fault::Sighup => by_signal(Signal::Hup),
        Fault::Sigint => by_signal(Signal::Int),
        Fault::Sigterm => by_signal(Signal::Term),
        Fault::BadFrame => status.is_ordinary(),
        Fault::HelperDeath | Fault::HostDeath | Fault::Overlap | Fault::SecondCopy | Fault::Sigkill => true,
        Fault::ExitRequest => matches!(status, Status::Code(code) if trial.codes_due_on_exit().contains(&code)),
    }
}

fn misfit(trial: &Trial, faults: Faults, status: Status) -> Violation {
    let signalled = faults.iter().any(Fault::is_signal);
    let (level, due, fix) = if faults == Faults::from([Fault::ExitRequest]) {
        let due = match trial.codes_due_on_exit() {
            [1] => "1, as no shutdown came before",
            _ => "0, as shutdown came before",
        };
        (
            Level::Should,
            due,
            FixKind::StatusAfterExitRequest.worded("on exit, use status 0 if shutdown came before and 1 otherwise"),
        )
    } else if signalled {
        (
            Level::Convention,
            "128 plus the signal's number, death by the signal, or 0",
            FixKind::StatusAfterSignal.worded("after cleaning up, exit with 128 plus the signal's number"),
        )
    } else if faults.iter().any(|fault| fits(trial, *fault, Status::Code(2))) {
        (
            Level::Convention,
            "one from 0 to 125",
            FixKind::StatusAfterDisconnect.worded("treat a disconnect as a normal end and exit 0"),
        )
    } else {
        (
            Level::Convention,
            "0",
            FixKind::StatusAfterDisconnect.worded("treat the end of stdin as a normal end and exit 0"),
        )
    };
    let ending = format!("ended with {status} {}", occasion(&faults));
    let violation = match trial.launcher().filter(|_| signalled) {
        Some(launcher) => {
            let message = format!("The launcher {launcher} {ending}, which hides the server's own status.");
            let fix = format!("start the server without {launcher}, or make it exec the server");
            Violation::advice(&RULE, faults, status.to_string(), message, FixKind::BypassLauncher.worded(fix))
        }
        None => {
            let message = format!("The server {ending}; the status that fits is {due}.");
            Violation { level, ..Violation::convention(&RULE, faults, status.to_string(), message, fix) }
        }
    };
    Violation { excerpt: trial.last_stderr_lines(), ..violation }
}
