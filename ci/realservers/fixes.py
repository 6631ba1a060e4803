"""ci/fixes: compares each server with and without each fix, by the notes that it loses and by its findings."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import install, places, table
from .check import isolated_environment
from .errors import SetupError
from .stateful import SAVE, SERVERS, Server, patched
from .tools import run

CASES = (
    "eof-slow-request",
    "eof-after-slow-cancel",
    "broken-stdout",
    "broken-stdout-in-call",
    "host-death-in-call",
    "sigint-in-call",
    "restart-after-eof",
    "restart-after-sigterm",
)
# What the kind of fix that this script exists to catch does.
HARMFUL = {"Exit at EOF": 'process.stdin.on("end", () => process.exit());\n'}
# How often the plain server is tried again for something that only the patched one has shown.
SECOND_LOOKS = 2


@dataclass(frozen=True)
class Behaviour:
    # Such as "SIGTERM loses old-note".
    losses: frozenset[str]
    findings: frozenset[str]
    report: dict[str, Any]

    def harms(self) -> frozenset[str]:
        return self.losses | self.findings


def main(arguments: list[str]) -> int:
    known = {server.name: server for server in SERVERS}
    parser = argparse.ArgumentParser(prog="ci/fixes", epilog="Status: 0 no fix does harm, 1 one does, 2 anything else.")
    parser.add_argument("names", nargs="*", metavar="SERVER", help=f"default: all of {', '.join(known)}")
    parser.add_argument("--install", action="store_true", help="only install the servers")
    options = parser.parse_args(arguments)
    try:
        servers = table.pick(known, options.names or list(known))
        for package in table.pick(table.packages(), ["stateful", *(server.package for server in servers)]):
            install.ensure(package)
        problems = [] if options.install else [problem for server in servers for problem in _try_fixes(server)]
    except SetupError as error:
        print(f"ci/fixes: {error}", file=sys.stderr)
        return 2
    print("".join(f"FAILED {problem}\n" for problem in problems), end="")
    return 1 if problems else 0


def printed_pieces(language: str) -> dict[str, str]:
    """All the code that `halfclose explain` prints for a language, by title."""
    pieces = {}
    for rule in ("exit-on-eof", "exit-on-signal", "answers-before-eof", "no-crash", "no-orphans", "restarts"):
        text = run(places.binary(), "explain", rule, "--lang", language, cwd=places.ROOT)
        for piece in text.split("Tested fix: ")[1:]:
            code = re.findall(r"(?m)^    //.*\n(?:(?:    .*)?\n)*", piece)[0]
            pieces[piece.split(",")[0]] = textwrap.dedent(code)
    return pieces


def _try_fixes(server: Server) -> list[str]:
    pieces, before = printed_pieces(server.language), _observe(server, {})
    print(f"{server.name}: {_summary(before)}", flush=True)
    if server.language == "python":
        own = [it["id"] for it in before.report["findings"] if it["failing"] and it["fix_kind"] != "wait-for-sdk"]
        misplaced = sorted(set(own) ^ set(server.own_findings))
        return [f"{server.name}: {it} is blamed wrongly" for it in misplaced] + [f"untried: {it}" for it in pieces]
    tried = {title for it in SERVERS if it.language == server.language for titles in it.fixes for title in titles}
    problems, usual = [f"untried: {title}" for title in pieces.keys() - tried], set(before.harms())
    for titles in server.fixes:
        after = _observe(server, {title: pieces[title] for title in titles})
        usual |= _uncovered(before, after)
        for _ in range(SECOND_LOOKS):
            if after.harms() - usual:
                usual |= _observe(server, {}).harms()
        print(f"  with {' + '.join(titles)}: {_summary(after)}", flush=True)
        wrong = [f"new: {harm}" for harm in sorted(after.harms() - usual)]
        wrong += [f"still: {loss}" for loss in after.losses if SAVE in titles and loss.endswith("old-note")]
        if (mended := server.mends.get(titles[0])) and mended not in before.findings - after.findings:
            wrong.append(f"does not mend {mended}")
        problems += [f"{server.name} with {titles[0]}: {it}" for it in wrong]
    if server is SERVERS[0]:
        caught = _observe(server, HARMFUL).losses - usual
        print(f"  with a forced exit, as a control: {len(caught)} new losses", flush=True)
        problems += [] if caught else ["a forced exit in mid-write went unnoticed"]
    return problems


def _uncovered(before: Behaviour, after: Behaviour) -> set[str]:
    """The SDK's own faults in trials that used to hang. A hang keeps a lost reply from being judged."""
    hung = {trial for it in before.report["findings"] if it["rule"] == "exit-on-eof" for trial in it["trials"]}
    of_the_sdk = (it for it in after.report["findings"] if it["fix_kind"] == "wait-for-sdk")
    return {it["id"] for it in of_the_sdk if hung.issuperset(it["trials"])}


def _summary(behaviour: Behaviour) -> str:
    endings = {loss.split(" loses ")[0] for loss in behaviour.losses}
    ruinous = sum(loss.endswith("old-note") for loss in behaviour.losses)
    findings = " ".join(sorted(behaviour.findings)) or "no finding"
    return f"{len(endings)} endings lose a note, and {ruinous} the whole store; {findings}"


def _observe(server: Server, pieces: Mapping[str, str]) -> Behaviour:
    with tempfile.TemporaryDirectory(prefix="halfclose-fixes-") as name:
        folder = Path(name).resolve()
        command = patched(server, pieces, folder)
        report = _check(server, command, folder)
        losses = _losses(server, command, folder) if server.fixes else frozenset()
    return Behaviour(losses, frozenset(it["id"] for it in report["findings"] if not it["unconfirmed"]), report)


def _check(server: Server, command: list[str], folder: Path) -> dict[str, Any]:
    arguments = json.dumps(server.arguments).replace("MARK", "note")
    words = [str(places.binary()), "check", "--json", "report.json", "--call", f"{server.tool}={arguments}"]
    words += [f"--only={case}" for case in CASES] + [f"--env={name}={value}" for name, value in server.env.items()]
    done = _run([word.replace("{data}", "{scratch}") for word in [*words, "--", *command]], folder)
    if done.returncode not in (0, 1):
        raise SetupError(f"{server.name}: halfclose exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return dict(json.loads((folder / "report.json").read_text(encoding="utf-8"))["servers"][0])


def _losses(server: Server, command: list[str], folder: Path) -> frozenset[str]:
    fixtures, client = places.FIXTURES / "stateful", folder / "client"
    client.mkdir()
    (client / "node_modules").symlink_to(places.cache() / "stateful" / "node_modules")
    script = shutil.copy(fixtures / "interrupter.mjs", client)
    slow_disk = {"NODE_OPTIONS": f'--require "{fixtures / "slow-disk.cjs"}"'}
    job = {
        "command": command,
        "env": {**isolated_environment(str(folder)), **server.env, **slow_disk},
        "tool": server.tool,
        "arguments": json.dumps(server.arguments),
        "data": "{data}",
    }
    done = _run(["node", str(script), json.dumps(job).replace("{data}", str(folder / "data"))], folder)
    if done.returncode != 0:
        raise SetupError(f"{server.name}: the client failed:\n{done.stderr}")
    return frozenset(f"{ending} loses {note}" for ending, notes in json.loads(done.stdout).items() for note in notes)


def _run(command: list[str], home: Path) -> subprocess.CompletedProcess[str]:
    env = isolated_environment(str(home))
    return subprocess.run(
        command, cwd=home, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
