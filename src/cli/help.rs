//! The layout of `-h` and `--help`. Each command and flag has its own text where it is defined.

use super::Cli;
use crate::report::page::{PLAIN, Page, STRONG};
use clap::{Arg, Command, CommandFactory};

/// Every command, under the job that it serves.
const JOBS: [(&str, &[&str]); 5] = [
    ("Check a server or a client", &["check", "record", "client", "demo"]),
    ("Stop leaks on this machine", &["ps", "guard"]),
    ("Track down a failure", &["explain", "replay", "fuzz", "diff"]),
    ("Set up CI", &["init", "report"]),
    ("Look things up", &["list", "man", "completions"]),
];

/// The flags that `-h` shows, in order, for each command that has more than ten.
const COMMON_FLAGS: [(&str, &str); 4] = [
    ("check", "call read protocol env only failed expected-failures update-expected-failures html verbose"),
    ("fuzz", "time runs seed call read protocol env allow json verbose"),
    ("replay", "allow-calls repeat bisect env html verbose"),
    ("client", "only protocol env deadline allow expected-failures update-expected-failures json verbose"),
];

/// The command line, with the help that `args` would ask for.
///
/// clap has a short and a long help of its own, but its long one takes three lines for each flag.
pub fn command(args: &[String]) -> Command {
    let root = Cli::command();
    let template =
        format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}\n{{options}}{{after-help}}\n", commands(&root));
    let root = root.help_template(template);
    if !args.iter().take_while(|arg| *arg != "--").any(|arg| arg == "-h") {
        return root;
    }
    let root = root.mut_arg("color", |flag| flag.hide(true));
    COMMON_FLAGS.iter().fold(root, |root, (name, flags)| root.mut_subcommand(name, |it| shortened(it, flags)))
}

fn commands(root: &Command) -> String {
    let mut page = Page::default();
    for (job, names) in JOBS {
        page.line(&[(STRONG, &format!("{job}:"))]);
        for command in names.iter().filter_map(|name| root.find_subcommand(name)) {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            page.wrapped(&[(PLAIN, &format!("  {:<13}", command.get_name()))], &about);
        }
        page.gap();
    }
    page.line(&[(STRONG, "Options:")]);
    page.finish().trim_end().into()
}

fn shortened(command: Command, flags: &str) -> Command {
    let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let more = format!("`halfclose {} --help` shows every flag.", command.get_name());
    let shown_or_hidden = |flag: Arg| match flags.split(' ').position(|name| flag.get_long() == Some(name)) {
        Some(place) => flag.help_heading(None).display_order(place),
        None if flag.is_positional() => flag,
        None => flag.hide(true),
    };
    let help = Arg::new("help").short('h').long("help").action(clap::ArgAction::Help).hide(true);
    command.mut_args(shown_or_hidden).disable_help_flag(true).arg(help).after_help(format!("{examples}\n\n{more}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use itertools::Itertools;

    fn shown_flags(asked_with: &str, name: &str) -> Vec<String> {
        let help = command(&[asked_with.into()]).try_get_matches_from(["halfclose", name, asked_with]).unwrap_err();
        let flag = |line: &str| {
            let rest = line.strip_prefix("  ")?.get(4..)?.strip_prefix("--")?;
            rest.split(' ').next().filter(|flag| *flag != "help").map(String::from)
        };
        help.render().to_string().lines().filter_map(flag).collect()
    }

    #[test]
    fn every_command_stands_under_one_job() {
        let listed = JOBS.iter().flat_map(|(_, names)| names.iter().copied()).sorted();
        let root = Cli::command();
        assert_eq!(listed.collect_vec(), root.get_subcommands().map(Command::get_name).sorted().collect_vec());
    }

    #[test]
    fn the_short_help_has_ten_flags_at_most_and_the_long_one_has_all() {
        for command in Cli::command().get_subcommands() {
            let name = command.get_name();
            let (short, long) = (shown_flags("-h", name), shown_flags("--help", name));
            assert!(short.len() <= 10, "{name}: {short:?}");
            for flag in command.get_arguments().filter_map(Arg::get_long) {
                assert!(long.iter().any(|shown| shown == flag), "{name} --{flag}");
            }
        }
        for (name, flags) in COMMON_FLAGS {
            assert_eq!(shown_flags("-h", name).join(" "), flags);
        }
    }
}
