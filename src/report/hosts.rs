//! The part of the terminal report about real hosts and launchers.

use super::page::{BAD, DOUBTFUL, FAINT, GOOD, PLAIN, Page, STRONG};
use crate::model::{HostOutcome, HostReport, ServerReport, shorten};
use itertools::Itertools;

const LONGEST_COMMAND: usize = 70;

/// Hosts with an outcome below `detailed_from` share a row. Without one, the chain of processes is left out too.
pub fn hosts(page: &mut Page, server: &ServerReport, detailed_from: Option<HostOutcome>) {
    // Without its detail, "killed outright" would read as the server's fault.
    let needs_its_detail = |row: &HostReport| row.crashed || row.outcome == HostOutcome::KilledOutright;
    let in_detail = |row: &HostReport| needs_its_detail(row) || detailed_from.is_some_and(|least| row.outcome >= least);
    if !server.hosts.is_empty() {
        page.gap();
        page.line(&[(STRONG, "When a real host stops it")]);
    }
    let mut rows: Vec<&HostReport> = server.hosts.iter().collect();
    rows.sort_by_key(|row| (row.outcome, &row.detail));
    let alike = |one: &&HostReport, other: &&HostReport| {
        let are_brief = !in_detail(one) && !in_detail(other);
        one.outcome == other.outcome && (are_brief || one.detail == other.detail)
    };
    for group in rows.chunk_by(alike) {
        let HostReport { outcome, detail, .. } = group[0];
        let style = match outcome {
            HostOutcome::Left => GOOD,
            HostOutcome::KilledOutright => FAINT,
            HostOutcome::NeededSigterm | HostOutcome::NeededSigkill => DOUBTFUL,
            HostOutcome::Leaked => BAD,
        };
        let names = group.iter().map(|row| &row.host).sorted().join(", ");
        let text = if detail.is_empty() || !in_detail(group[0]) { names } else { format!("{names}: {detail}") };
        page.wrapped(&[(PLAIN, "  "), (style, &format!("{:<18}", outcome.in_words()))], &text);
    }
    let impatient = server.hosts.iter().filter(|row| row.gives_up_after_ms.is_some());
    let impatient = Vec::from_iter(impatient.sorted_by_key(|row| row.gives_up_after_ms));
    for group in impatient.chunk_by(|one, other| one.gives_up_after_ms == other.gives_up_after_ms) {
        let (names, limit) = (group.iter().map(|row| &row.host).join(", "), group[0].impatience().unwrap_or_default());
        page.wrapped(&[(PLAIN, "  "), (DOUBTFUL, &format!("{:<18}", "starts too late"))], &format!("{names}: {limit}"));
    }
    if detailed_from.is_some() && !server.processes.is_empty() {
        processes(page, server);
    }
}

fn processes(page: &mut Page, server: &ServerReport) {
    page.gap();
    page.line(&[(STRONG, "Processes")]);
    for (depth, process) in server.processes.iter().enumerate() {
        let part = if depth + 1 == server.processes.len() { "server    " } else { "launcher  " };
        let branch = if depth == 0 { String::new() } else { format!("{}└ ", "  ".repeat(depth - 1)) };
        page.line(&[
            (PLAIN, "  "),
            (FAINT, part),
            (PLAIN, &branch),
            (PLAIN, &shorten(&process.command, LONGEST_COMMAND)),
        ]);
    }
}
