//! The specimen's command line.

use super::catalogue::{Quirk, catalogue};
use super::combination::Recipe;
use super::helper::Role;
use crate::model::{Framing, Protocol};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

const ONE_IN_FIVE: &str = "one-in-five";

/// A JSON-RPC server with switchable defects, to try halfclose on
#[derive(Parser)]
#[command(name = "halfclose specimen", no_binary_name = true)]
struct Flags {
    /// The protocol to speak [default: mcp, or the one that a NAME implies]
    #[arg(long)]
    protocol: Option<Protocol>,
    /// How messages are delimited [default: headers in LSP, else lines]
    #[arg(long)]
    framing: Option<Framing>,
    /// Print every NAME and the findings that it gives, as JSON
    #[arg(long)]
    list: bool,
    /// Print the ingredients of `when:A+B`, each after its dimension
    #[arg(long)]
    ingredients: bool,
    /// Text that every process of this specimen carries in its command line
    #[arg(long)]
    tag: Option<String>,
    #[arg(long, hide = true)]
    helper: Option<Role>,
    /// Behaviours to combine. `when:A+B` aborts once it has seen both ingredients, and with
    /// `one-in-five` it does so in a random fifth of processes [default: correct]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
}

pub enum Invocation {
    Serve(Options),
    Help(Role),
    List,
    Ingredients,
}

#[derive(Default)]
pub struct Options {
    pub protocol: Protocol,
    pub framing: Framing,
    pub tag: Option<String>,
    pub recipes: Vec<Recipe>,
    pub one_in_five: bool,
    quirks: Vec<Quirk>,
}

impl Invocation {
    pub fn parse(args: &[String]) -> Result<Self, clap::Error> {
        match Flags::try_parse_from(args)? {
            Flags { helper: Some(role), .. } => Ok(Self::Help(role)),
            Flags { list: true, .. } => Ok(Self::List),
            Flags { ingredients: true, .. } => Ok(Self::Ingredients),
            flags => Options::from_flags(flags)
                .map(Self::Serve)
                .map_err(|message| Flags::command().error(ErrorKind::InvalidValue, message)),
        }
    }
}

impl Options {
    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    fn from_flags(flags: Flags) -> Result<Self, String> {
        let mut options = Self { tag: flags.tag, ..Self::default() };
        let mut protocol = flags.protocol;
        for name in &flags.names {
            if name == ONE_IN_FIVE {
                options.one_in_five = true;
            } else if let Some(ingredients) = name.strip_prefix("when:") {
                options.recipes.push(ingredients.parse()?);
            } else {
                let entry = catalogue().iter().find(|entry| entry.name == name).ok_or_else(|| unknown_name(name))?;
                if entry.protocol == Protocol::Lsp && *protocol.get_or_insert(Protocol::Lsp) != Protocol::Lsp {
                    return Err(format!("`{name}` needs --protocol lsp"));
                }
                options.quirks.push(entry.quirk);
            }
        }
        if options.one_in_five && options.recipes.is_empty() {
            return Err(format!("`{ONE_IN_FIVE}` needs a `when:A+B` to apply to"));
        }
        options.protocol = protocol.unwrap_or_default();
        let usual = if options.protocol == Protocol::Lsp { Framing::Headers } else { Framing::Lines };
        options.framing = flags.framing.unwrap_or(usual);
        Ok(options)
    }
}

fn unknown_name(name: &str) -> String {
    let names: Vec<&str> = catalogue().iter().map(|entry| entry.name).collect();
    format!("no specimen is named {name:?}. The names are: {}, when:A+B, {ONE_IN_FIVE}", names.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Options, String> {
        Options::from_flags(Flags::try_parse_from(line.split_whitespace()).unwrap())
    }

    #[test]
    fn an_lsp_name_implies_its_protocol_and_framing() {
        let options = parse("banner lsp-ignores-exit").unwrap();
        assert_eq!((options.protocol, options.framing), (Protocol::Lsp, Framing::Headers));
        assert!(options.has(Quirk::Banner) && options.has(Quirk::LspIgnoresExit) && !options.has(Quirk::Farewell));
    }

    #[test]
    fn errors_name_the_cause() {
        let error = |line| parse(line).err().unwrap();
        assert!(error("nonsense").contains("leaks-daemon"));
        assert!(error("when:socket+nonsense").contains("string-id"));
        assert!(error("--protocol acp lsp-ignores-exit").contains("--protocol lsp"));
        assert!(error("one-in-five").contains("when:"));
    }
}
