//! `halfclose check --installed`: which of the servers on this machine leak, and whether the guard stops that.

mod cases;
mod checks;
mod servers;

use super::console::{self, Console};
use super::exit::{Exit, Failure};
use super::flags::Flags;
use super::run::{self, Batch, Stop};
use crate::campaign::Server;
use crate::model::{Report, counted};
use crate::report::leaks::{self, Checked, Paste, Use};
use crate::report::page::{PLAIN, Page, STRONG};
use checks::Guard;
use itertools::Itertools;
use servers::{Found, InstalledServer, Registration};

pub fn run(flags: &Flags, has_consent: bool) -> Result<Exit, Failure> {
    let Found { servers, skipped, unread, inputs } = servers::find(flags)?;
    let sinks = flags.outputs.open(&inputs)?;
    unread.iter().for_each(|error| console::warn(&format!("not checked: {error}")));
    if servers.is_empty() {
        skipped.iter().for_each(|entry| console::inform(&format!("{} is skipped: {}", entry.id, entry.reason)));
        console::complain("no host's config names a server to start. For a file elsewhere, use --config FILE");
        return Ok(Exit::Unjudged);
    }
    Console::Stderr.print(&announcement(&servers))?;
    if !has_consent {
        console::confirm("Start them?", "nothing was started")?;
    }
    let program = std::env::current_exe().map_err(|error| Failure::broken(format!("cannot find itself: {error}")))?;
    let guard = Guard { program: program.display().to_string(), grace: flags.grace };
    let (checked, signalled) = run::supervised(async |stop| check_each(&servers, &guard, stop).await)?;
    let reports = checked
        .iter()
        .flat_map(|it| [Some(&it.alone), it.guard.as_ref().map(|guard| &guard.report)])
        .flatten()
        .cloned()
        .collect();
    let report = Report { skipped_servers: skipped, ..Report::new(0, reports) };
    sinks.deliver_with(&report, &leaks::table(&checked, &report.skipped_servers))?;
    Ok(signalled.unwrap_or(match () {
        () if checked.iter().any(Checked::leaks) => Exit::Failed,
        () if checked.iter().all(Checked::was_judged) && unread.is_empty() => Exit::Passed,
        () => Exit::Unjudged,
    }))
}

fn announcement(servers: &[InstalledServer]) -> String {
    let mut page = Page::default();
    let what =
        format!("halfclose will start {}, each a few times, as your hosts do:", counted(servers.len(), "server"));
    page.line(&[(PLAIN, &what)]);
    for InstalledServer { target, entries } in servers {
        let (redactor, files) = (target.server.redactor(), entries.iter().map(|it| it.file.display()).join(", "));
        page.line(&[(PLAIN, "  "), (STRONG, &entries[0].name), (PLAIN, &format!(", from {files}"))]);
        page.command("    ", &target.server.command.iter().map(|word| redactor.shell_word(word)).join(" "));
    }
    page.paragraph(
        0,
        "They run with their real settings. Where a private copy of your files can be made, they work on that.",
    );
    page.finish()
}

async fn check_each(servers: &[InstalledServer], guard: &Guard, stop: Stop) -> Vec<Checked> {
    let batch = Batch::of(&Vec::from_iter(servers.iter().map(|server| &server.target)), servers.len(), stop);
    let check = async |place: usize| {
        let server = &servers[place];
        let uses =
            |words: &[String]| server.entries.iter().map(|it| use_of(it, &server.target.server, words)).collect();
        checks::check(server, guard, uses, &batch).await
    };
    batch.each(check).await.into_iter().flatten().collect()
}

fn use_of(entry: &Registration, server: &Server, guard: &[String]) -> Use {
    let redactor = server.redactor();
    let paste = entry.written.as_ref().filter(|_| !guard.is_empty()).map(|written| {
        // Keys with a hidden secret in them would lose it if they were pasted.
        let is_whole = written.words.iter().all(|word| redactor.redact(word) == *word);
        let words =
            if is_whole { written.words.clone() } else { vec![redactor.redact(&written.words[0]), "…".into()] };
        Paste { keys: written.keys_for(&[guard, &words].concat()), is_whole }
    });
    let (name, file) = (entry.name.clone(), entry.file.display().to_string());
    Use {
        name,
        file,
        host: entry.host.name,
        way: cases::way_of(entry.host),
        is_assumed: entry.host.case.is_none(),
        paste,
    }
}
