"""Uses halfclose.exe under Wine. Each function prints what it saw, and says whether that was right."""

import json
import os
import random
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from processes import left_in, processes_of
from realservers import places

from . import setup, wine

KILLS = 50
EARLY_KILLS = 5
START_SECONDS = 120
SWEEP_SECONDS = 5
# So that it has ended everything within a check's grace, and within the time above.
GUARD = ("guard", "--grace=400ms", "--end-detached")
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

    def start(self, *words: str | Path, stdin: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
        with (self.folder / "output").open("wb") as output:
            return subprocess.Popen(
                [wine.LOADER, *words],
                cwd=self.folder,
                env=setup.environment(),
                stdin=stdin,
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
            status = desk.start(setup.RUNTIMES / "python.exe", finding["repro"], "--in-place", "--", *command).wait()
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

    bare, guarded = leaks(r".\shim.cmd"), leaks(desk.itself, *GUARD, "--", r".\shim.cmd")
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
        command = [desk.itself, "specimen-client", "{server}", *quirks]
        client = desk.report("client", "--in-place", "--only", "*/close", "--", *command)
        results.append(agrees(f"client {quirks}", failing(client), expected))
    return all(results)


def demo(desk: Desk) -> bool:
    """Every defect and every near miss, each with only the cases that show it."""
    status = desk.start(desk.halfclose, "demo").wait()
    if status:
        print((desk.folder / "output").read_text(encoding="utf-8"))
    return agrees("demo", status, 0)


def is_clean_after_a_kill(desk: Desk, words: list[str], is_due: Callable[[list[bytes]], bool], delay: float) -> bool:
    """Kills halfclose a while after `is_due` holds for the command lines of its other processes."""
    # Stdin stays open, so that only the kill can end a guard.
    with desk.start(desk.halfclose, *words, stdin=subprocess.PIPE) as victim:
        deadline, came = time.monotonic() + START_SECONDS, False
        while not came and victim.poll() is None and time.monotonic() < deadline:
            came = is_due([command for pid, command in processes_of(desk.folder).items() if pid != victim.pid])
        time.sleep(delay)
        was_running = came and victim.poll() is None
        victim.kill()
        left = left_in(desk.folder, SWEEP_SECONDS)
    if not was_running:
        print("halfclose never reached the moment of the kill")
    for pid in left:
        print(f"left behind: {processes_of(desk.folder).get(pid)!r}")
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return was_running and not left


def specimen_words(desk: Desk, name: str) -> list[str]:
    return ["--", desk.itself, "specimen", "--tag", str(desk.folder), name]


def kills(desk: Desk) -> bool:
    """Kills a checker at a random moment after its first server has started."""

    def has_a_server(commands: list[bytes]) -> bool:
        return any(b"specimen" in command and b"fuzz" not in command for command in commands)

    dice, clean = random.Random(0), 0
    for _ in range(KILLS):
        words = ["fuzz", *specimen_words(desk, dice.choice(("leaks-daemon", "ignores-eof")))]
        clean += is_clean_after_a_kill(desk, words, has_a_server, dice.uniform(0, 3))
    return agrees(f"kills of {KILLS} that left nothing", clean, KILLS)


def guard_kills(desk: Desk) -> bool:
    """Kills a guard at a random moment after it has started its keeper."""
    dice, clean = random.Random(0), 0
    for _ in range(KILLS):
        words = [*GUARD, *specimen_words(desk, dice.choice(("leaks-daemon", "ignores-eof")))]
        clean += is_clean_after_a_kill(desk, words, has_a_helper, dice.uniform(0, 2))
    return agrees(f"kills of {KILLS} guards that left nothing", clean, KILLS)


def has_a_helper(commands: list[bytes]) -> bool:
    return any(b"--internal-supervisor" in command or b"guard" in command for command in commands)


def early_kills(desk: Desk) -> bool:
    """Kills a checker and a guard while each starts its first helper, which is suspended until then."""
    results = []
    for command, *flags in (("fuzz",), GUARD):
        words = [command, *flags, *specimen_words(desk, "ignores-eof")]
        clean = sum(is_clean_after_a_kill(desk, words, has_a_helper, 0) for _ in range(EARLY_KILLS))
        results.append(agrees(f"early kills of {command}, of {EARLY_KILLS}, that left nothing", clean, EARLY_KILLS))
    return all(results)
