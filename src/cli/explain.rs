//! `halfclose explain`

use super::console::Console;
use super::exit::{Exit, Failure};
use super::values;
use crate::config;
use crate::model::{Ending, FindingId, Language, RuleId};
use crate::report::{fixes, glossary, manual};
use crate::rules::{self, Rule};
use itertools::Itertools;

const EXAMPLES: &str = "\
Examples:
  halfclose explain eof:exit-on-eof              a finding
  halfclose explain no-crash --lang typescript   a rule, with code that meets it
  halfclose explain sigterm-writing              a case
  halfclose explain claude-code                  how a host stops its servers
  halfclose explain killed outright              a word from a report
  halfclose explain                              every such word";

/// Say what a finding, a rule, a case or a word in a report means
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Explain {
    /// A finding's id, a rule, a case, a host, or words from a report
    what: Vec<String>,
    /// Also show the code that meets a rule on this language's MCP SDKs
    #[arg(long, value_name = "LANG", ignore_case = true, requires = "what")]
    lang: Option<Language>,
}

impl Explain {
    pub fn run(self) -> Result<Exit, Failure> {
        let name = self.what.join(" ");
        let parts = match name.trim_end_matches([':', ',', '.']) {
            "" => vec![glossary::all()],
            id if id.contains(':') => self.finding(id)?,
            name => self.everything_named(name),
        };
        if parts.is_empty() {
            return Err(unknown(&name));
        }
        Console::Stdout.print(&parts.join("\n"))?;
        Ok(Exit::Passed)
    }

    /// A rule may hold for servers and for clients, and the first half of an id often tells which is meant.
    fn finding(&self, id: &str) -> Result<Vec<String>, Failure> {
        let rule = values::rule_of(id).map_err(Failure::usage)?;
        let trigger = id.split(':').next().unwrap_or_default();
        let fits = (FindingId::parse_faults(trigger).is_ok(), values::named::<Ending>("fault", trigger).is_ok());
        let rules = match (fits, self.for_servers(rule), for_clients(rule)) {
            ((true, false), Some(text), _) | ((false, _), _, Some(text)) => vec![text],
            (_, for_servers, for_clients) => for_servers.into_iter().chain(for_clients).collect(),
        };
        Ok([vec![manual::finding_id(trigger, rule)], rules].concat())
    }

    /// One name can mean several things, as `parent-watch` is a rule and a case.
    fn everything_named(&self, name: &str) -> Vec<String> {
        let rule = values::rule_of(name).ok();
        let rules = rule.into_iter().flat_map(|rule| [self.for_servers(rule), for_clients(rule)]).flatten();
        let cases = config::built_in_cases();
        let cases = cases.iter().filter(|case| case.name == name || case.hosts().any(|host| host == name));
        rules.chain(glossary::explain(name)).chain(cases.map(manual::case)).collect()
    }

    fn for_servers(&self, id: RuleId) -> Option<String> {
        let fixes = self.lang.map(|language| format!("\n{}", fixes::for_rule(id, language)));
        Some(manual::explain(among(rules::all(), id)?) + &fixes.unwrap_or_default())
    }
}

fn for_clients(id: RuleId) -> Option<String> {
    Some(format!("{}\n{}", manual::client_heading(), manual::explain(among(rules::client::all(), id)?)))
}

fn among(rules: impl IntoIterator<Item = &'static Rule>, id: RuleId) -> Option<&'static Rule> {
    rules.into_iter().find(|rule| rule.id == id)
}

fn unknown(name: &str) -> Failure {
    let rules = rules::ids().into_iter().map(|id| id.to_string());
    let cases = config::built_in_cases().into_iter().map(|case| case.name);
    let known = rules.chain(glossary::words().map(String::from)).chain(cases);
    let similar = known.filter(|known| known.contains(&name.to_lowercase())).unique().take(8).join(", ");
    let guess = if similar.is_empty() { String::new() } else { format!(" Perhaps you mean one of these: {similar}.") };
    Failure::usage(format!(
        "nothing is named `{name}`.{guess} `halfclose list` shows the cases and rules, and `halfclose explain` the words"
    ))
}
