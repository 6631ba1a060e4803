//! Completions and the manual page.

use crate::{Desk, stdout};
use predicates::str::contains;

#[test]
fn bash_completes_commands_flags_and_values() {
    let desk = Desk::new();
    desk.write(
        "complete",
        r#"source <(halfclose completions bash)
        COMP_WORDS=(halfclose "$@") COMP_CWORD=$#
        _halfclose halfclose "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}""#,
    );
    desk.sh("bash complete che").stdout("check\n");
    desk.sh("bash complete check --prot").stdout("--protocol\n");
    desk.sh("bash complete check --protocol l").stdout("lsp\n");
}

#[test]
fn an_unknown_shell_is_refused_with_the_known_ones() {
    Desk::new().sh("halfclose completions csh").code(2).stderr(contains("zsh"));
}

#[test]
fn the_manual_page_has_every_flag_of_every_command() {
    let desk = Desk::new();
    let page = stdout(&desk.sh("halfclose man").success()).replace(r"\-", "-");
    for command in ["check", "fuzz", "replay", "diff"] {
        let title = format!(".SH \"HALFCLOSE {}\"", command.to_uppercase());
        let section = page.split_once(&title).expect(&title).1.split("\n.SH ").next().unwrap();
        let help = stdout(&desk.sh(&format!("halfclose {command} --help")));
        let flags: Vec<_> = help.lines().filter_map(|line| line.strip_prefix("      --")?.split(' ').next()).collect();
        assert!(!flags.is_empty(), "{help}");
        for flag in flags {
            assert!(section.contains(&format!("--{flag}")), "{command} --{flag}");
        }
    }
}
