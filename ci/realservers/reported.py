"""The scoreboard's section on public reports: does halfclose find each defect, and is it gone after the fix?"""

from collections.abc import Mapping, Sequence

from . import page
from .page import Entry
from .table import PublicReport

BOARD = "Public reports on clients"

INTRODUCTION = """\
Leaks and hangs that other people reported, each checked with `halfclose client` on a release that has the defect and \
on one after its fix. A finding is gone only if the later release reached the same rule and passed it. Each result was \
also seen with the small server that confirms the clients above."""


def section(reports: Sequence[PublicReport], entries: Mapping[str, Entry]) -> str:
    """`entries` holds the rows that the reports name."""
    lines = [page.line(["report", "defect", "finding", "before the fix", "after it"]), "|---" * 5 + "|"]
    for report in reports:
        before = f"{entries[report.release].title}: {result(report, entries[report.release], absent='**missed**')}"
        after = (
            f"{entries[report.fix].title}: {result(report, entries[report.fix], absent='gone')}" if report.fix else ""
        )
        link = f"[{report.name}]({report.url})"
        lines.append(page.line([link, report.defect, f"`{report.finding}`", before, after or str(report.no_fix)]))
    checked = page.checked_with([entries[name] for report in reports for name in report.rows])
    return "\n\n".join([f"## {BOARD}", page.wrapped(INTRODUCTION), checked, "\n".join(lines)])


def result(report: PublicReport, entry: Entry, absent: str) -> str:
    if any(finding["id"] == report.finding for finding in entry.failures):
        return "found"
    if any(finding["id"] == report.finding for finding in entry.server["findings"]):
        return "found, as advice"
    return absent if report.finding in entry.server["tested"] else "**not reached**"
