//! Saves the texts that are too long for a report, beside each finding's log.

use crate::model::{Report, ServerReport};
use crate::report;
use crate::sys::files;
use std::io;
use std::path::Path;

pub fn save(report: &mut Report) {
    let issues = report::issues(report);
    for (server, issues) in report.servers.iter_mut().zip(issues) {
        if let Err(error) = save_for(server, issues) {
            server.notes.push(format!("A bug report or a fix could not be saved: {error}."));
        }
    }
}

fn save_for(server: &mut ServerReport, issues: Vec<String>) -> io::Result<()> {
    let write = |path: &Path, text: &str| files::replace(path, text).map(|()| Some(path.display().to_string()));
    let code = report::fixes_text(server);
    let findings = server.findings.iter_mut().zip(issues);
    for (finding, issue) in findings.filter(|(finding, _)| finding.failing && !finding.log.is_empty()) {
        let log = Path::new(&finding.log);
        finding.issue = write(&log.with_extension("md"), &issue)?;
        if let (None, Some(code)) = (&server.fix_file, &code) {
            server.fix_file = write(&log.with_file_name("fix.txt"), code)?;
        }
    }
    Ok(())
}
