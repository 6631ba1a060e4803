//! The formats of a report, and how to know a file in each of them.

use crate::config;
use crate::model::Report;
use crate::report;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    Junit,
    Checks,
    Markdown,
    Html,
    Badge,
}

impl Format {
    pub const ALL: [Self; 6] = [Self::Json, Self::Junit, Self::Checks, Self::Markdown, Self::Html, Self::Badge];

    pub fn flag(self) -> &'static str {
        match self {
            Self::Json => "--json",
            Self::Junit => "--junit",
            Self::Checks => "--checks",
            Self::Markdown => "--markdown",
            Self::Html => "--html",
            Self::Badge => "--badge",
        }
    }

    /// Only Markdown is cut to fit `room`.
    pub fn render(self, report: &Report, room: usize) -> String {
        match self {
            Self::Json => report::json::write(report),
            Self::Junit => report::junit(report),
            Self::Checks => report::checks(report),
            Self::Markdown => report::markdown(report, room),
            Self::Html => report::html(report),
            Self::Badge => report::badge(report),
        }
    }

    /// The format of a report that halfclose wrote. A report may be too large to read whole.
    pub fn of_file(path: &Path) -> Option<Self> {
        let head = config::read_head(path).ok()?;
        Self::ALL.into_iter().find(|format| format.is_the_start(head.trim_start()))
    }

    fn is_the_start(self, head: &str) -> bool {
        let (opening, marks): (_, &[_]) = match self {
            Self::Json => ("{", &["\"schema_version\"", "\"tool_version\""]),
            Self::Junit => ("<?xml", &["<testsuites name=\"halfclose\""]),
            Self::Checks => ("[", &["\"halfclose-run\""]),
            Self::Markdown => ("## halfclose: ", &[]),
            Self::Html => ("<!doctype html>", &["<title>halfclose: "]),
            Self::Badge => ("<svg", &["<title>halfclose: "]),
        };
        head.starts_with(opening) && marks.iter().all(|mark| head.contains(mark))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_is_known_by_what_it_writes() {
        let report = report::json::read(include_str!("../../tests/samples/report-v1.json")).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        for format in Format::ALL {
            std::fs::write(&file, format.render(&report, usize::MAX)).unwrap();
            assert_eq!(Format::of_file(file.path()), Some(format));
        }
    }
}
