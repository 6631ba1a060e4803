//! The checks of one installed server. Each runs only if the one before it found a leak.
//!
//! 1. A *quick* check, with the usual grace. Most servers need no other.
//! 2. The same endings, watched for as long as a guard may take. A server that leaves in that time is only slow.
//! 3. The same behind the guard.
//! 4. The same behind the guard with `--end-detached`.

use super::cases;
use super::servers::InstalledServer;
use crate::campaign::{Server, Settings, Work};
use crate::cli::progress;
use crate::cli::run::Batch;
use crate::cli::targets::Target;
use crate::guard::{self, Limits};
use crate::judge::{self, GuardEffect};
use crate::model::{Allowed, IsolationKind, Protocol, ServerReport, Verdict, seconds};
use crate::report::leaks::{Checked, GuardTrial, Use};
use crate::rules;
use std::time::Duration;

/// For the guard's last kill and its own exit.
const MARGIN: Duration = Duration::from_secs(2);

/// The guard that is tried, and then offered.
pub struct Guard {
    /// In full, because a host may not have the user's `PATH`.
    pub program: String,
    /// Set if the user has given `--grace`.
    pub grace: Option<Duration>,
}

impl Guard {
    /// From EOF until the guard has sent SIGKILL, with room to spare.
    fn longest_ending(&self) -> Duration {
        self.grace.unwrap_or(Limits::USUAL.grace).mul_f64(2.1) + MARGIN
    }

    /// What goes in front of the server's command.
    pub fn words(&self, server: &Server, ends_detached: bool) -> Vec<String> {
        let grace = self.grace.map(|grace| format!("--grace={}ms", grace.as_millis()));
        let excused = server.allow_process.iter().map(|pattern| format!("--allow-process={pattern}"));
        let flags = grace.into_iter().chain(ends_detached.then(|| "--end-detached".into())).chain(excused);
        [self.program.clone(), "guard".into()].into_iter().chain(flags).chain(["--".into()]).collect()
    }
}

/// `uses` is given the words to put in front of the command, which are none unless a guard was tried.
pub async fn check(
    InstalledServer { target, entries }: &InstalledServer,
    guard: &Guard,
    uses: impl Fn(&[String]) -> Vec<Use>,
    batch: &Batch,
) -> Checked {
    let (name, hosts) = (&entries[0].name, Vec::from_iter(entries.iter().map(|entry| entry.host)));
    let work = Work::Check { cases: cases::for_hosts(&hosts), runs: 0 };
    let run = async |target: &Target| batch.campaign(target, &work).await.report;
    let leaks = |report: &ServerReport| {
        judge::on_installed(report, hosts.iter().map(|host| cases::way_of(host))) == Verdict::Fail
    };
    let (quick, waited) = (run(target).await, guard.longest_ending());
    let mut checked = Checked { quick: quick.hosts.clone(), alone: quick, waited, guard: None, uses: uses(&[]) };
    if !leaks(&checked.alone) {
        return checked;
    }
    progress::inform(&format!("{name} stays, so it gets {} to exit", seconds(waited)));
    let watched = patient(target, &checked.alone, waited);
    let long = run(&watched).await;
    if !leaks(&long) {
        return Checked { alone: long, ..checked };
    }
    // Only the quick check has looked into its findings.
    checked.alone.hosts = long.hosts;
    // Only a private copy shows what a server has saved, and only there may a guard be tried on it.
    if long.interrupted || !watched.server.needs_a_copy || guard::is_started_by(&target.server.command) {
        return checked;
    }
    for ends_detached in [false, true] {
        let words = guard.words(&target.server, ends_detached);
        progress::inform(&format!(
            "{name}, behind the guard{}",
            if ends_detached { " with --end-detached" } else { "" }
        ));
        let mut guarded = patient(target, &checked.alone, waited);
        guarded.server.command.splice(..0, words.clone());
        let report = run(&guarded).await;
        let mut effect = judge::guard_effect(&checked.quick, &checked.alone.hosts, &report);
        if let GuardEffect::Loses(file) = &mut effect {
            *file = target.server.redactor().redact(&file.to_string_lossy()).into();
        }
        let is_settled = effect != GuardEffect::StillLeaks || report.interrupted;
        let report = ServerReport { name: format!("{} (guarded)", report.name), ..report };
        (checked.guard, checked.uses) = (Some(GuardTrial { report, effect, ends_detached }), uses(&words));
        if is_settled {
            break;
        }
    }
    checked
}

/// The target with `waited` as its trials' time to leave. Only the hosts' rows of its report count, so every rule is
/// excused, which spares the long reruns of a finding. No replay file is saved, since no flag gives such a trial.
fn patient(Target { server, settings, selection }: &Target, quick: &ServerReport, waited: Duration) -> Target {
    let every_rule = rules::for_protocol(Protocol::Mcp).into_iter().map(|rule| Allowed::Rule(rule.id));
    Target {
        server: Server {
            extra_time: waited.saturating_sub(settings.grace),
            needs_a_copy: quick.isolation == Some(IsolationKind::Private),
            ..server.clone()
        },
        settings: Settings { out: None, allow: every_rule.collect(), ..settings.clone() },
        selection: selection.clone(),
    }
}
