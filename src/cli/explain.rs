//! `halfclose explain`

use super::console::Console;
use super::exit::{Exit, Failure};
use super::values;
use crate::model::{Language, RuleId};
use crate::report::{fixes, manual};
use crate::rules;

const EXAMPLES: &str = "\
Examples:
  halfclose explain exit-on-eof
  halfclose explain broken-stdout:no-crash --lang typescript";

/// Say why a rule matters and how to meet it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Explain {
    /// A rule, or the id of a finding
    #[arg(value_parser = values::rule_of)]
    rule: RuleId,
    /// Also show the code that fixes it on this language's MCP SDKs
    #[arg(long, value_name = "LANG", ignore_case = true)]
    lang: Option<Language>,
}

impl Explain {
    pub fn run(self) -> Result<Exit, Failure> {
        // A server's rule and a client's may share an id.
        let for_servers = rules::all().into_iter().filter(|rule| rule.id == self.rule).map(|rule| {
            let fixes = self.lang.map(|language| format!("\n{}", fixes::for_rule(rule.id, language)));
            manual::explain(rule) + &fixes.unwrap_or_default()
        });
        let for_clients = rules::client::all()
            .into_iter()
            .filter(|rule| rule.id == self.rule)
            .map(|rule| format!("{}\n{}", manual::client_heading(), manual::explain(rule)));
        Console::Stdout.print(&for_servers.chain(for_clients).collect::<Vec<_>>().join("\n"))?;
        Ok(Exit::Passed)
    }
}
