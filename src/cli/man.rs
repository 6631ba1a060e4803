//! `halfclose man`

use super::Cli;
use super::console::Console;
use super::exit::{Exit, Failure};
use clap::{Command, CommandFactory};
use clap_mangen::roff::{Roff, roman};
use std::io;

const EXAMPLES: &str = "\
Examples:
  halfclose man | man -l -
  halfclose man > ~/.local/share/man/man1/halfclose.1";

/// Print the manual page, in roff
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Man;

impl Man {
    pub fn run(self) -> Result<Exit, Failure> {
        let page = page().map_err(|error| Failure::broken(format!("cannot render the manual page: {error}")))?;
        Console::Stdout.print(&page)?;
        Ok(Exit::Passed)
    }
}

/// One page with a section for each command, so that one file installs it all.
fn page() -> io::Result<String> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    let man = clap_mangen::Man::new(root.clone());
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    Roff::new().control("SH", ["USE"]).to_writer(&mut page)?;
    examples(&root).to_writer(&mut page)?;
    let mut page = String::from_utf8_lossy(&page).into_owned();
    for command in root.get_subcommands().filter(|command| !command.is_hide_set()) {
        page += &section(command)?;
    }
    Ok(page)
}

fn section(command: &Command) -> io::Result<String> {
    let title = format!("HALFCLOSE {}", command.get_name().to_uppercase());
    let about = command.get_about().map(|about| format!("{about}.")).unwrap_or_default();
    // clap_mangen's own synopsis leaves out the `--` before a server's command.
    let usage = command.clone().render_usage().to_string();
    let mut head = Roff::new();
    head.control("SH", [title.as_str()]).text([roman(about)]).control("PP", []).text([roman(usage)]);
    let mut options = Vec::new();
    clap_mangen::Man::new(command.clone()).render_options_section(&mut options)?;
    let options = String::from_utf8_lossy(&options).replace("\n.SH ", "\n.SS ");
    Ok(head.render() + &options + &examples(command).render())
}

/// Unfilled, because their lines are aligned by hand.
fn examples(command: &Command) -> Roff {
    let mut roff = Roff::new();
    if let Some(text) = command.get_after_help() {
        roff.control("PP", []).control("nf", []).text([roman(text.to_string())]).control("fi", []);
    }
    roff
}
