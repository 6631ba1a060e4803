//! `halfclose ps`

use super::console::{self, Console};
use super::exit::{Exit, Failure};
use crate::guard::{Limits, journal};
use crate::model::{counted, seconds};
use crate::report::running as render;
use crate::running::{self, Outcome, State, Survey};

const EXAMPLES: &str = "\
Examples:
  halfclose ps
  halfclose ps --end

Exit status: 0 done, 1 an abandoned server could not be ended, 2 not confirmed, 3 processes cannot be listed.";

/// List your hosts' servers that are running now, and end the abandoned ones
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Ps {
    /// End the abandoned servers, which no host can reach any more, after asking
    #[arg(long)]
    end: bool,
    /// Do not ask
    #[arg(long, requires = "end")]
    yes: bool,
    /// Print JSON in place of the table
    #[arg(long)]
    json: bool,
}

impl Ps {
    pub fn run(self) -> Result<Exit, Failure> {
        let Survey { mut servers, unread } = running::survey().map_err(Failure::broken)?;
        unread.iter().for_each(|error| console::warn(&format!("not read: {error}")));
        let abandoned = servers.iter().flat_map(|it| &it.copies).filter(|copy| copy.state == State::Abandoned).count();
        if self.end && abandoned > 0 {
            Console::Stderr.print(&render::abandoned(&servers))?;
            if !self.yes {
                console::confirm(&format!("End {}?", counted(abandoned, "abandoned server")), "nothing was ended")?;
            }
            let grace = seconds(Limits::USUAL.grace);
            console::inform(&format!("each has {grace} to finish saving, and as long again after SIGTERM"));
            running::end(&mut servers).map_err(Failure::broken)?;
        }
        Console::Stdout.print(&match self {
            Self { json: true, .. } => render::json(&servers, &journal::read()),
            Self { end: true, .. } if abandoned == 0 => "No server is abandoned.\n".into(),
            Self { end: true, .. } => render::outcomes(&servers),
            Self { .. } => render::table(&servers, &journal::read()),
        })?;
        let mut outcomes = servers.iter().flat_map(|server| &server.copies).filter_map(|copy| copy.outcome);
        Ok(if outcomes.all(|outcome| outcome == Outcome::Gone) { Exit::Passed } else { Exit::Failed })
    }
}
