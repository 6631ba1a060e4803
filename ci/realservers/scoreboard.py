"""The command line of ci/scoreboard, and what a saved report must meet to be on the page."""

import argparse
import json
import sys
from typing import Any

from . import page, places, reported, table
from .check import Job, outcome_of, results
from .cli import ENVIRONMENT, check_all
from .compare import COULD_NOT_JUDGE, FAILED, PASSED, differences
from .errors import SetupError
from .page import Entry
from .table import Row

STATUS = {"pass": PASSED, "fail": FAILED}


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="ci/scoreboard", description="Write docs/scoreboard.md.", epilog=ENVIRONMENT)
    parser.add_argument("--reuse", action="store_true", help="use each row's latest report instead of checking it")
    parser.add_argument("--board", action="append", metavar="NAME", help="write only this section; repeatable")
    options = parser.parse_args(arguments)
    try:
        boards = rows_by_board()
        chosen = table.pick({board: board for board in boards}, options.board or list(boards))
        sections = _kept_sections([board for board in boards if board not in chosen])
        rows = list({row.name: row for board in chosen for row in boards[board]}.values())
        if not options.reuse and check_all(rows, repeat=1, job=Job()) != 0:
            return 1
        entries = {row.name: Entry(row, _saved_report(row)) for row in rows}
        refused = [f"{name}: {objection}" for name, entry in entries.items() for objection in objections(entry)]
        if refused:
            print(*refused, "ci/scoreboard: nothing written", sep="\n", file=sys.stderr)
            return 1
        for board in chosen:
            if board == reported.BOARD:
                sections[board] = reported.section(table.public_reports(), entries)
            else:
                sections[board] = page.section(board, [entries[row.name] for row in boards[board]])
        places.SCOREBOARD.write_text(page.render(sections[board] for board in boards), encoding="utf-8")
    except SetupError as error:
        print(f"ci/scoreboard: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    print(f"wrote {places.SCOREBOARD.relative_to(places.ROOT)}: {len(entries)} rows")
    return 0


def rows_by_board() -> dict[str, list[Row]]:
    """The page's sections in order, each with the rows that it shows."""
    rows = table.rows()
    boards: dict[str, list[Row]] = {}
    for row in rows.values():
        if row.board:
            boards.setdefault(row.board, []).append(row)
    boards[reported.BOARD] = table.pick(rows, [name for report in table.public_reports() for name in report.rows])
    return boards


def objections(entry: Entry) -> list[str]:
    """The page says that its failures were reproduced, which holds only for those that the row lists."""
    server = entry.server
    found = differences(entry.row, outcome_of(server, STATUS.get(server["verdict"], COULD_NOT_JUDGE), ""))
    is_narrowed = list(server["selection"]) != [f"--only {pattern}" for pattern in entry.row.only]
    if server["mode"] not in ("check", "client") or is_narrowed or server["interrupted"]:
        found.append("the report is not of a whole check")
    return found


def _kept_sections(boards: list[str]) -> dict[str, str]:
    written = page.sections_of(places.SCOREBOARD.read_text(encoding="utf-8")) if places.SCOREBOARD.exists() else {}
    for board in boards:
        if board not in written:
            raise SetupError(f"the page has no section {board!r} to keep; name it with --board too")
    return {board: written[board] for board in boards}


def _saved_report(row: Row) -> dict[str, Any]:
    try:
        report: dict[str, Any] = json.loads((results(row) / "report.json").read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise SetupError(f"{row.name}: {error}; write the report with `ci/interop {row.name}`") from error
    return report
