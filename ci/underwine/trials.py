"""Uses halfclose.exe under Wine. Each function prints what it saw, and says whether that was right."""

import json
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from realservers import places

from . import setup, wine

KILLS = 50
SWEEP_SECONDS = 5
NOTES_ARE_SAVED = (
    "import os, sys; path = os.path.join(os.environ['HALFCLOSE_SCRATCH'], 'notes')\n"
    "sys.exit((len(open(path).readlines()) if os.path.exists(path) else 0) < int(os.environ['HALFCLOSE_ANSWERED']))\n"
)
# The Python SDK takes over 10 s to start under Wine, so it gets one case for each fault, in one era.
FEW_CASES = ("eof-burst", "eof-slow-request", "sigint", "broken-stdout-in-call", "host-death", "restart-after-eof")
FLAGS = {"python": ["--mcp-version=2025-11-25", *(f"--only={case}" for case in FEW_CASES)]}


@dataclass(frozen=True)
class Desk:
    """An empty folder to work in."""

    halfclose: Path
    folder: Path

    @property
    def itself(self) -> str:
        return wine.path(self.halfclose)

    def start(self, *words: str | Path) -> subprocess.Popen[bytes]:
        with (self.folder / "output").open("wb") as output:
            return subprocess.Popen(
                [wine.LOADER, *words],
                cwd=self.folder,
                env=setup.environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def report(self, command: str, *words: str) -> dict[str, Any]:
        status = self.start(self.halfclose, command, "--json", "report.json", *words).wait()
        if status not in (0, 1):
            print((self.folder / "output").read_text(encoding="utf-8"))
        report = json.loads((self.folder / "report.json").read_text(encoding="utf-8"))
        entry: dict[str, Any] = report["clients" if command == "client" else "servers"][0]
        return entry

    def processes(self) -> list[str]:
        """Those that have this folder's name in their command line."""
        commands = []
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                commands.append(path.read_bytes().decode(errors="replace"))
        return [command for command in commands if self.folder.name in command]

    def is_in_use(self) -> bool:
        """Also by halfclose's own helpers, which only have this folder as their working directory."""
        for path in Path("/proc").glob("[0-9]*/cwd"):
            with suppress(OSError):
                if path.readlink() == self.folder:
                    return True
        return bool(self.processes())


@contextmanager
def desk_for(halfclose: Path) -> Iterator[Desk]:
    with tempfile.TemporaryDirectory(prefix="halfclose-wine-") as folder:
        yield Desk(halfclose, Path(folder))


def agrees(what: str, seen: object, expected: object) -> bool:
    print(f"ok      {what}: {seen}" if seen == expected else f"DIFFERS {what}: {seen}, not {expected}", flush=True)
    return seen == expected


def failing(entry: dict[str, Any]) -> list[str]:
    """The ids of the failing findings, or else the verdict."""
    return sorted({finding["id"] for finding in entry["findings"] if finding["failing"]}) or [entry["verdict"]]


def servers(desk: Desk) -> bool:
    """The stock servers give their findings, each of which its script shows too, and the hardened twins pass."""
    setup.servers()
    node, python = wine.path(places.cache() / "typescript-2.6.0"), wine.path(places.FIXTURES / "python")
    lost = "eof:answers-before-eof"
    stock = [
        (["stock.exe"], [lost]),
        (["node", rf"{node}\stock.js"], [lost]),
        (
            ["python", rf"{python}\stock.py"],
            ["broken-stdout:no-crash", lost, "sigint:exit-on-signal", "sigint:no-crash"],
        ),
    ]
    results = []
    for command, expected in stock:
        server = desk.report("check", "--call", "slow", *FLAGS.get(command[0], []), "--", *command)
        results.append(agrees(command[-1].rpartition("\\")[2], failing(server), expected))
        for finding in (finding for finding in server["findings"] if finding["failing"]):
            status = desk.start(setup.RUNTIMES / "python.exe", finding["repro"], "--", *command).wait()
            results.append(agrees(f"  the script for {finding['id']}", status, 1))
    (desk.folder / "verify.py").write_text(NOTES_ARE_SAVED, encoding="ascii")
    for command in (["hardened.exe"], ["node", rf"{node}\hardened.js"], ["python", rf"{python}\hardened.py"]):
        flags = ["--call", "slow", "--verify", "python -S verify.py", *FLAGS.get(command[0], [])]
        server = desk.report("check", *flags, "--", *command, "{scratch}")
        results.append(agrees(command[-1].rpartition("\\")[2], failing(server), ["pass"]))
    return all(results)


def guard(desk: Desk) -> bool:
    """A server that ignores EOF outlives the `.cmd` file that a host terminates, but not behind the guard."""
    (desk.folder / "shim.cmd").write_text(f'@"{desk.itself}" specimen ignores-eof\r\n', encoding="utf-8")

    def leaks(*command: str) -> bool:
        [host] = desk.report("check", "--host", "typescript-sdk", "--", *command)["hosts"]
        return bool(host["outcome"] == "leaked")

    bare, guarded = leaks(r".\shim.cmd"), leaks(desk.itself, "guard", "--", r".\shim.cmd")
    return agrees("leaks without and with the guard", [bare, guarded], [True, False])


def commands(desk: Desk) -> bool:
    """The commands that the specimens' tests do not use."""
    specimen = ["--", desk.itself, "specimen"]
    found = desk.report("fuzz", "--seed", "1", "--runs", "30", *specimen, "when:string-id+unknown")
    results = [agrees("fuzz", failing(found), ["none:no-crash"])]
    for name, status in (("when:string-id+unknown", 1), ("correct", 0)):
        replay = desk.start(desk.halfclose, "replay", found["findings"][0]["replay"], *specimen, name)
        results.append(agrees(f"replay on {name}", replay.wait(), status))
    guarded = desk.report("check", "--call", "slow", "--", desk.itself, "guard", *specimen)
    results.append(agrees("the correct specimen behind the guard", failing(guarded), ["pass"]))
    for quirks, expected in (([], ["pass"]), (["never-kills"], ["close:escalates"])):
        client = desk.report("client", "--only", "*/close", "--", desk.itself, "specimen-client", "{server}", *quirks)
        results.append(agrees(f"client {quirks}", failing(client), expected))
    return all(results)


def demo(desk: Desk) -> bool:
    """Every defect and every near miss, each with only the cases that show it."""
    status = desk.start(desk.halfclose, "demo").wait()
    if status:
        print((desk.folder / "output").read_text(encoding="utf-8"))
    return agrees("demo", status, 0)


def kills(desk: Desk) -> bool:
    """Kills a checker at a random moment after its first server has started."""
    dice, clean = random.Random(0), 0
    for _ in range(KILLS):
        server = [desk.itself, "specimen", "--tag", desk.folder.name, dice.choice(("leaks-daemon", "ignores-eof"))]
        checker = desk.start(desk.halfclose, "fuzz", "--", *server)
        while len(desk.processes()) < 2 and checker.poll() is None:
            time.sleep(0.02)
        time.sleep(dice.uniform(0, 3))
        was_running = checker.poll() is None
        checker.kill()
        checker.wait()
        deadline = time.monotonic() + SWEEP_SECONDS
        while desk.is_in_use() and time.monotonic() < deadline:
            time.sleep(0.05)
        clean += was_running and not desk.is_in_use()
    return agrees(f"kills of {KILLS} that left nothing", clean, KILLS)
