//! `halfclose check --installed`: which of the servers on this machine leak, and whether the guard stops that.

mod cases;
mod servers;

use super::console::{self, Console};
use super::exit::{Exit, Failure};
use super::flags::Flags;
use super::run::{self, Stop};
use super::targets::Target;
use crate::campaign::{Server, Settings, Work};
use crate::config::HostSpec;
use crate::model::{Report, ServerReport, counted};
use crate::report::leaks::{self, Checked, Paste, Use};
use crate::report::page::{PLAIN, Page, STRONG};
use futures_util::FutureExt;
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
    let guard = guard_words(&servers[0].target)?;
    let (checked, signalled) = run::supervised(async |stop| check_each(&servers, &guard, stop).await)?;
    let reports = checked.iter().flat_map(|it| [Some(&it.alone), it.guarded.as_ref()]).flatten().cloned().collect();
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

/// What goes in front of a command. The path is in full, because a host may not have the user's `PATH`.
fn guard_words(Target { server, settings, .. }: &Target) -> Result<Vec<String>, Failure> {
    let program = std::env::current_exe().map_err(|error| Failure::broken(format!("cannot find itself: {error}")))?;
    let excused = server.allow_process.iter().map(|pattern| format!("--allow-process={pattern}"));
    // The guard has to act inside the grace that it is judged by, and to leave a slow server most of that.
    let grace = format!("--grace={}ms", (settings.grace * 3 / 4).as_millis());
    let flags = [grace, "--end-detached".into()].into_iter().chain(excused);
    Ok([program.display().to_string(), "guard".into()].into_iter().chain(flags).chain(["--".into()]).collect())
}

async fn check_each(servers: &[InstalledServer], guard: &[String], stop: Stop) -> Vec<Checked> {
    let mut all = Vec::new();
    for (index, InstalledServer { target, entries }) in servers.iter().enumerate() {
        if stop.clone().now_or_never().is_some() {
            break;
        }
        console::inform(&format!("{} ({} of {})", entries[0].name, index + 1, servers.len()));
        let hosts: Vec<&HostSpec> = entries.iter().map(|entry| entry.host).collect();
        let work = Work::Check { cases: cases::for_hosts(&hosts), runs: 0 };
        let alone = run::campaign(target, &work, stop.clone()).await.report;
        let uses = entries.iter().map(|entry| use_of(entry, &target.server, guard)).collect();
        let mut checked = Checked { alone, guarded: None, uses };
        if checked.leaks() && !checked.alone.interrupted && !crate::guard::is_started_by(&target.server.command) {
            console::inform(&format!("{}, behind the guard", entries[0].name));
            let report = run::campaign(&guarded(target, guard), &work, stop.clone()).await.report;
            checked.guarded = Some(ServerReport { name: format!("{} (guarded)", report.name), ..report });
        }
        all.push(checked);
    }
    all
}

/// No config holds this command, so no replay file is saved for it.
fn guarded(Target { server, settings, selection }: &Target, guard: &[String]) -> Target {
    Target {
        server: Server { command: [guard, &server.command].concat(), ..server.clone() },
        settings: Settings { out: None, ..settings.clone() },
        selection: selection.clone(),
    }
}

fn use_of(entry: &Registration, server: &Server, guard: &[String]) -> Use {
    let redactor = server.redactor();
    let paste = entry.written.as_ref().map(|written| {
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
