//! The command line.

mod attachments;
mod check;
mod client;
mod completions;
mod console;
mod demo;
mod diff;
mod exit;
mod expected;
mod explain;
mod failed;
mod flags;
mod format;
mod fuzz;
mod guard;
mod help;
mod init;
mod installed;
mod list;
mod man;
mod outputs;
mod overwrite;
mod person;
mod progress;
mod ps;
mod record;
mod replay;
mod report;
mod report_file;
mod run;
mod suite;
mod targets;

pub use suite::{Suite, test_main};

use crate::config::values;
use crate::wire::inert;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{FromArgMatches, Parser, Subcommand};
use console::Console;
use exit::{Exit, Failure};
use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  halfclose check -- python server.py   check an MCP server
  halfclose check --installed           see which servers in your editors' and agents' configs leak
  halfclose check -h                    see the flags that most people need; --help shows all

Exit status: 0 passed, 1 failing findings, 2 bad usage, 3 could not judge.";

/// Checks that a stdio JSON-RPC server ends its life properly: EOF, signals, EPIPE, orphans
#[derive(Parser)]
#[command(name = "halfclose", version, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", help_heading = "Output")]
    color: clap::ColorChoice,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Check),
    Fuzz(fuzz::Fuzz),
    Replay(replay::Replay),
    Record(record::Record),
    Guard(guard::Guard),
    Ps(ps::Ps),
    Init(init::Init),
    Report(report::Render),
    Client(client::Client),
    Diff(diff::Diff),
    Demo(demo::Demo),
    List(list::List),
    Explain(explain::Explain),
    Completions(completions::Completions),
    Man(man::Man),
}

pub fn main() -> ExitCode {
    let args: Vec<String> = std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    // The specimen's defects need a process without a runtime or signal handlers.
    if let Some(("specimen", rest)) = args.split_first().map(|(first, rest)| (first.as_str(), rest)) {
        return crate::specimen::main(rest);
    }
    if let Some(status) = client::serve_if_helper(&args) {
        return status;
    }
    // Known before parsing, because git would take bad usage or a panic for a bad commit.
    let bisecting = args.iter().take_while(|arg| *arg != "--").any(|arg| arg == "--bisect");
    let exit = std::panic::catch_unwind(|| parse_and_run(&args)).unwrap_or(Exit::Broken);
    ExitCode::from(if bisecting { exit.bisect_status() } else { exit.status() })
}

fn parse_and_run(args: &[String]) -> Exit {
    console::choose_colour(clap::ColorChoice::Auto);
    let cli = match help::command(args).try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        Err(error) => return refuse(&safe_to_print(error), args),
    };
    console::choose_colour(cli.color);
    if let Err(message) = console::start_the_log() {
        console::complain(&message);
        return Exit::BadUsage;
    }
    let outcome = match cli.command {
        Command::Check(check) => check.run(),
        Command::Fuzz(fuzz) => fuzz.run(),
        Command::Replay(replay) => replay.run(),
        Command::Record(record) => record.run(),
        Command::Guard(guard) => guard.run(),
        Command::Ps(ps) => ps.run(),
        Command::Init(init) => init.run(),
        Command::Report(render) => render.run(),
        Command::Client(client) => client.run(),
        Command::Diff(diff) => diff.run(),
        Command::Demo(demo) => demo.run(),
        Command::List(list) => list.run(),
        Command::Explain(explain) => explain.run(),
        Command::Completions(completions) => completions.run(),
        Command::Man(man) => man.run(),
    };
    outcome.unwrap_or_else(|Failure { exit, message }| {
        console::complain(&message);
        exit
    })
}

/// clap quotes what it refuses, and a value that does not parse cannot be redacted.
fn safe_to_print(mut error: clap::Error) -> clap::Error {
    let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    let may_hold_a_secret =
        ["--env ", "--call ", "--request ", "--read ", "--handshake "].iter().any(|name| flag.starts_with(name));
    if may_hold_a_secret && error.kind() == ErrorKind::ValueValidation {
        error.insert(ContextKind::InvalidValue, ContextValue::String("…".into()));
    }
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand] {
        if let Some(ContextValue::String(text)) = error.get(kind) {
            error.insert(kind, ContextValue::String(inert::text(text)));
        }
    }
    error
}

fn refuse(error: &clap::Error, args: &[String]) -> Exit {
    // With the stream gone there is nobody left to tell.
    let _ = error.print();
    let launches = args.iter().find(|arg| ["check", "fuzz", "init", "record", "replay"].contains(&arg.as_str()));
    let misplaced = matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::MissingRequiredArgument);
    if let Some(command) = launches.filter(|_| misplaced && !args.iter().any(|arg| arg == "--")) {
        let file = if command.starts_with("re") { " FILE" } else { "" };
        let tip = format!("\nThe server's command goes after `--`: halfclose {command}{file} -- python server.py\n");
        let _ = Console::Stderr.print(&tip);
    }
    if error.use_stderr() { Exit::BadUsage } else { Exit::Passed }
}
