"""Turns saved reports into the Markdown of docs/scoreboard.md."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from .table import Row

LEVELS = ("advice", "convention", "should", "must")
SPECIFIED = ("should", "must")
UNFAILED = {"pass": "pass", "skip": "n/a"}
WIDTH = 120

INTRODUCTION = """\
What `halfclose check` finds in pinned releases of real servers, and `halfclose client` in [real clients](#clients). \
`ci/scoreboard` runs the checks and writes this page, or with `--board NAME` one section of it.

Each failure here was also reproduced with a separate script that does not use halfclose. A result holds for the \
version shown and speaks only of how the process ends and what it keeps. \
A failure that depends on a race may be missing from a run."""

LEGEND = """\
| cell | meaning |
|---|---|
| pass | at least one trial exercised the rule, and none broke it |
| **must**, **should** | fails what the protocol's specification asks for, at that level |
| convention | fails what hosts and Unix users rely on; no specification is violated |
| advice | has only findings that do not fail a run |
| n/a | the rule is for another protocol, or no trial could exercise it |"""

SCOPE = """\
[The rules](rules.md) give the source of each level. Servers built on an SDK here are its quick start, from \
[`fixtures/`](../fixtures/README.md). Those on an MCP SDK add one tool that waits 150 ms, which the check \
calls. A server that stores data gets the write and the read that its entry names, and its `keeps-state` cell \
speaks of those tools only. No tool of the other servers is called, so their passes say nothing about slow requests."""

CLIENTS = """\
Here halfclose [plays the server](client.md). Each library runs under a short script from \
[`fixtures/`](../fixtures/README.md#clients) that connects, makes one request with a timeout of 3 s, and closes. After \
a failure the script tries once more with a new connection, so a pass of `restarts` is its own. It handles no signal, \
so the other cells show what the library does by itself.

Each failure was confirmed by running the same client against a small Python server that misbehaves in the same way \
and logs its messages and signals, while the process table showed what was left."""

BOARD_INTRODUCTIONS = {"Clients": CLIENTS}


@dataclass(frozen=True)
class Entry:
    """A row and the JSON report of its check."""

    row: Row
    report: dict[str, Any]

    @property
    def server(self) -> dict[str, Any]:
        server: dict[str, Any] = self.report["clients" if self.row.client else "servers"][0]
        return server

    @property
    def title(self) -> str:
        return self.row.title or self.row.name

    @property
    def failures(self) -> list[dict[str, Any]]:
        failing = (finding for finding in self.server["findings"] if finding["failing"])
        return sorted(failing, key=lambda finding: (-LEVELS.index(finding["level"]), finding["id"]))


def render(sections: Iterable[str]) -> str:
    return "\n\n".join(["# Scoreboard", wrapped(INTRODUCTION), LEGEND, wrapped(SCOPE), *sections]) + "\n"


def section(board: str, entries: Sequence[Entry]) -> str:
    introduction = [wrapped(BOARD_INTRODUCTIONS[board])] if board in BOARD_INTRODUCTIONS else []
    details = (block for entry in entries for block in _details(entry))
    return "\n\n".join([f"## {board}", *introduction, checked_with(entries), _grid(entries), *details])


def checked_with(entries: Sequence[Entry]) -> str:
    """Each section names its halfclose, since the sections of one page can come from different runs."""
    tools = sorted({f"halfclose {entry.report['tool_version']} on {entry.report['platform']}" for entry in entries})
    return f"Checked with {' and '.join(tools)}."


def sections_of(text: str) -> dict[str, str]:
    """The sections of a rendered page, by board."""
    _, *sections = re.split(r"^(?=## )", text, flags=re.MULTILINE)
    return {it.partition("\n")[0].removeprefix("## "): it.rstrip() for it in sections}


def cell(entry: Entry, rule: str) -> str:
    levels = [finding["level"] for finding in entry.server["findings"] if finding["rule"] == rule]
    if levels:
        strictest: str = max(levels, key=LEVELS.index)
        return f"**{strictest}**" if strictest in SPECIFIED else strictest
    verdicts = {result["rule"]: result["verdict"] for result in entry.server["rules"]}
    return UNFAILED[verdicts.get(rule, "skip")]


def _grid(entries: Sequence[Entry]) -> str:
    rules = dict.fromkeys(result["rule"] for entry in entries for result in entry.server["rules"])
    lines = [line(["rule", *(entry.title for entry in entries)]), "|---" * (len(entries) + 1) + "|"]
    lines += [line([f"`{rule}`", *(cell(entry, rule) for entry in entries)]) for rule in rules]
    return "\n".join(lines)


def _details(entry: Entry) -> list[str]:
    server = entry.server
    run = (
        f"{server['protocol'].upper()} {' and '.join(server['revisions'])}, {server['trials_run']} trials "
        f"(`ci/interop {entry.row.name}`)."
    )
    if entry.row.read:
        writes = " and ".join(_tool(call) for call in entry.row.writes)
        run += f" Written with {writes}, read with {_tool(entry.row.read)}."
    lines = [f"- `{finding['id']}` ({finding['level']}): {_as_text(finding['message'])}" for finding in entry.failures]
    remarks = [entry.row.remark] if entry.row.remark else []
    return [f"### {entry.title}", run, "\n".join(lines) or "No failing finding.", *remarks]


def _tool(call: str) -> str:
    return f"`{call.partition('=')[0]}`"


def _as_text(message: str) -> str:
    """A message quotes the server, whose words may hold markup or a path of the machine that ran it."""
    without_folders = re.sub(r"(?<![\w$])(?:file://)?/(?:[^\s/]+/)+", "", " ".join(message.split()))
    return re.sub(r"[\\`*_<>\[\]&~]", r"\\\g<0>", without_folders)


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def wrapped(text: str) -> str:
    paragraphs = text.split("\n\n")
    return "\n\n".join(textwrap.fill(paragraph, WIDTH, break_on_hyphens=False) for paragraph in paragraphs)
