"""The scoreboard must show what the reports say, and refuse a report that nobody has confirmed."""

import unittest
from dataclasses import replace
from typing import Any

from realservers import page, places, reported, table
from realservers.check import work_flags
from realservers.page import Entry
from realservers.scoreboard import objections, rows_by_board

HANG = "eof:exit-on-eof"
ROW = table.Row("row", "package", ["server"], required=[HANG], board="Servers", title="`server` 1.0")

STORE = replace(ROW, writes=["open", 'add={"text":"a={unique}"}'], read="list={}")


def finding(name: str, level: str, message: str = "It hung.") -> dict[str, Any]:
    rule, failing = name.split(":")[1], level != "advice"
    return {"id": name, "rule": rule, "level": level, "failing": failing, "unconfirmed": None, "message": message}


def entry(*findings: dict[str, Any], selection: tuple[str, ...] = ()) -> Entry:
    verdicts = {"exit-on-eof": "fail", "no-crash": "pass", "exit-code": "pass", "exit-on-request": "skip"}
    server = {
        "mode": "check",
        "protocol": "mcp",
        "revisions": ["2026-07-28"],
        "trials_run": 9,
        "verdict": "fail",
        "error": None,
        "interrupted": False,
        "selection": selection,
        "rules": [{"rule": rule, "verdict": verdict} for rule, verdict in verdicts.items()],
        "findings": findings,
    }
    return Entry(ROW, {"tool_version": "0.1.0", "platform": "linux-x86_64", "servers": [server]})


class Page(unittest.TestCase):
    def test_a_cell_holds_the_strictest_level_of_its_rule(self) -> None:
        checked = entry(finding(HANG, "convention"), finding(HANG, "should"), finding("sigint:exit-code", "advice"))
        cells = [page.cell(checked, rule["rule"]) for rule in checked.server["rules"]]
        self.assertEqual(cells, ["**should**", "pass", "advice", "n/a"])

    def test_only_failures_are_listed_and_they_lose_paths_and_markup(self) -> None:
        hostile = finding(HANG, "should", "<b>tools/list</b>\nin /home/me/app/main.js")
        lines = page.section("Servers", [entry(hostile, finding("sigint:exit-code", "advice"))]).splitlines()
        listed = [line for line in lines if line.startswith("- ")]
        self.assertEqual(listed, [rf"- `{HANG}` (should): \<b\>tools/list\</b\> in main.js"])

    def test_a_section_is_kept_whole_with_the_version_that_checked_it(self) -> None:
        sections = {board: page.section(board, [entry(finding(HANG, "should", "a\n## b"))]) for board in ("A", "B c")}
        self.assertEqual(page.sections_of(page.render(sections.values())), sections)
        self.assertIn("halfclose 0.1.0 on linux-x86_64", sections["A"])

    def test_the_page_has_the_current_introduction_and_each_board(self) -> None:
        text = places.SCOREBOARD.read_text(encoding="utf-8")
        self.assertEqual(page.render(page.sections_of(text)[board] for board in rows_by_board()), text)

    def test_each_title_ends_in_the_pinned_version(self) -> None:
        for row in (row for row in table.rows().values() if row.title):
            package = table.packages()[row.package]
            sources = [(places.FIXTURES / source).read_text(encoding="utf-8") for source in package.sources]
            self.assertIn(str(row.title).split()[-1], " ".join([*package.requires, *sources]), row.name)


class Stores(unittest.TestCase):
    def test_the_writes_are_passed_in_order_with_the_read(self) -> None:
        self.assertEqual(work_flags(STORE), ["--call=open", '--call=add={"text":"a={unique}"}', "--read=list={}"])

    def test_the_page_names_the_tools(self) -> None:
        text = page.section("Servers", [replace(entry(finding(HANG, "should")), row=STORE)])
        self.assertIn("Written with `open` and `add`, read with `list`.", text)

    def test_each_row_with_a_read_writes_a_unique_value(self) -> None:
        for row in table.rows().values():
            self.assertEqual(bool(row.read), any("{unique}" in call for call in row.writes), row.name)


def client(*findings: dict[str, Any], tested: tuple[str, ...] = (), selection: tuple[str, ...] = ()) -> Entry:
    checked = entry(*findings, selection=selection)
    subject = {**checked.server, "mode": "client", "tested": tested}
    return Entry(replace(ROW, client=True), {**checked.report, "servers": [], "clients": [subject]})


class PublicReports(unittest.TestCase):
    REPORT = table.PublicReport("sdk 1", "https://example.com/1", "It hangs.", HANG, release="old", fix="new")

    def results(self, old: Entry, new: Entry) -> list[str]:
        last_line = reported.section([self.REPORT], {"old": old, "new": new}).splitlines()[-1]
        return [cell.partition(": ")[2] for cell in last_line.strip("| ").split(" | ")[-2:]]

    def test_a_defect_is_found_before_its_fix_and_gone_after_it(self) -> None:
        self.assertEqual(self.results(client(finding(HANG, "should")), client(tested=(HANG,))), ["found", "gone"])

    def test_a_miss_and_a_fix_that_does_not_help_are_shown(self) -> None:
        self.assertEqual(self.results(client(tested=(HANG,)), client(finding(HANG, "should"))), ["**missed**", "found"])

    def test_a_defect_that_is_still_advice_is_not_gone(self) -> None:
        advised = client(finding(HANG, "advice"), tested=(HANG,))
        self.assertEqual(self.results(client(finding(HANG, "should")), advised), ["found", "found, as advice"])

    def test_a_defect_is_not_gone_if_its_rule_was_not_reached(self) -> None:
        self.assertEqual(self.results(client(finding(HANG, "should")), client()), ["found", "**not reached**"])

    def test_each_report_has_a_fix_or_says_why_not(self) -> None:
        for report in table.public_reports():
            self.assertNotEqual(bool(report.fix), bool(report.no_fix), report.name)


class Objections(unittest.TestCase):
    def test_a_report_that_agrees_with_its_row_is_accepted(self) -> None:
        self.assertEqual(objections(entry(finding(HANG, "should"))), [])

    def test_an_unlisted_failure_is_refused(self) -> None:
        surprise = entry(finding(HANG, "should"), finding("eof:no-crash", "convention"))
        self.assertEqual(objections(surprise), ["unexpected eof:no-crash"])

    def test_a_narrowed_run_is_refused(self) -> None:
        narrowed = entry(finding(HANG, "should"), selection=("--only eof-*",))
        self.assertEqual(objections(narrowed), ["the report is not of a whole check"])

    def test_a_client_may_be_narrowed_only_as_its_row_says(self) -> None:
        narrowed = client(finding(HANG, "should"), selection=("--only fails/*",))
        self.assertEqual(objections(narrowed), ["the report is not of a whole check"])
        self.assertEqual(objections(replace(narrowed, row=replace(narrowed.row, only=["fails/*"]))), [])
