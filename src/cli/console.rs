//! halfclose's own stdout and stderr.

use super::exit::Failure;
use crate::report::page::{BAD, DOUBTFUL, PLAIN, Page};
use anstream::ColorChoice;
use std::io::{self, ErrorKind, IsTerminal, Write};

#[derive(Clone, Copy)]
pub enum Console {
    Stdout,
    Stderr,
}

impl Console {
    /// A reader that has left, as `head` does, is no error.
    pub fn print(self, text: &str) -> Result<(), Failure> {
        let mut stream: Box<dyn Write> = match self {
            Self::Stdout => Box::new(anstream::stdout().lock()),
            Self::Stderr => Box::new(anstream::stderr().lock()),
        };
        match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Failure::broken(format!("cannot write the output: {error}")))
            }
            _ => Ok(()),
        }
    }
}

/// Asks on the terminal, and fails with `refusal` unless the answer is yes. The command has a `--yes`.
pub fn confirm(question: &str, refusal: &str) -> Result<(), Failure> {
    if !io::stdin().is_terminal() {
        return Err(Failure::usage(format!("there is no terminal to ask on, so {refusal}; add --yes to go ahead")));
    }
    Console::Stderr.print(&format!("{question} [y/N] "))?;
    reads_a_yes().then_some(()).ok_or_else(|| Failure::usage(refusal))
}

/// Reads one line from the terminal.
pub fn reads_a_yes() -> bool {
    let line = io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    ["y", "yes"].contains(&line.trim().to_lowercase().as_str())
}

pub fn complain(message: &str) {
    let mut page = Page::default();
    for (index, line) in message.lines().enumerate() {
        page.line(&[if index == 0 { (BAD, "error: ") } else { (PLAIN, "  ") }, (PLAIN, line)]);
    }
    // With stderr gone there is nobody left to tell.
    let _ = Console::Stderr.print(&page.finish());
}

pub fn warn(message: &str) {
    say(&[(DOUBTFUL, "warning: "), (PLAIN, message)]);
}

pub fn inform(message: &str) {
    say(&[(PLAIN, "halfclose: "), (PLAIN, message)]);
}

/// Writes to stderr why each trial ran, if `HALFCLOSE_LOG` names a level.
pub fn start_the_log() -> Result<(), String> {
    let Some(level) = std::env::var("HALFCLOSE_LOG").ok().filter(|level| !level.is_empty()) else { return Ok(()) };
    let level: tracing::Level = level.parse().map_err(|_| "HALFCLOSE_LOG has to be `info` or `debug`")?;
    let log = tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr).with_target(false);
    log.with_timer(tracing_subscriber::fmt::time::uptime()).init();
    Ok(())
}

fn say(line: &[(anstyle::Style, &str)]) {
    let mut page = Page::default();
    page.line(line);
    // A run is worth more than a remark on it.
    let _ = Console::Stderr.print(&page.finish());
}

pub fn choose_colour(flag: clap::ColorChoice) {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    // anstream reads every convention but this one.
    let forced = variable("FORCE_COLOR").is_some_and(|value| value != "0") && variable("NO_COLOR").is_none();
    let choice = match flag {
        clap::ColorChoice::Always => ColorChoice::Always,
        clap::ColorChoice::Never => ColorChoice::Never,
        clap::ColorChoice::Auto if forced => ColorChoice::Always,
        clap::ColorChoice::Auto => ColorChoice::Auto,
    };
    choice.write_global();
}
