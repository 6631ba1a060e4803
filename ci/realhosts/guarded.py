"""The command line of ci/applications. It compares three things for each application:

- a 3 s save that the server finishes without the guard, it finishes behind it;
- a server that ignores EOF and SIGTERM does not stay behind the guard, with its default times;
- the fate of a server without the guard is the one in halfclose's table of hosts.
"""

import argparse
import os
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Semaphore

from processes import processes_of
from realservers import places, table
from realservers.errors import SetupError

from . import servers
from .applications import APPLICATIONS, Application, install_all, started
from .observe import ending_of, events_in, story_of
from .predict import predict
from .servers import Server

# No network, and no process but our own to signal. The shell is pid 1, and reaps the orphans.
ISOLATION = [
    *("unshare", "--user", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *("sh", "-c", '"$@"; exit', "sh"),
]
START_SECONDS = 180
# Longer than any application's own way of stopping a server, and than the save.
STOP_SECONDS = 12
# The guard's 60 s, and room for a busy machine. The server itself stays for longer.
GUARD_SECONDS = 100
# An application needs a core while it starts, and then mostly waits.
STARTS = Semaphore(2)

SAVERS = {"at EOF": ("slow-save", "no-handler"), "at EOF or SIGTERM": ("slow-save",)}
LEAKER = ("eof", "sigterm")


@dataclass(frozen=True)
class Fate:
    events: dict[str, float]
    has_stayed: bool


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="ci/applications", epilog="Status: 0 all hold, 1 some do not, 2 anything else."
    )
    parser.add_argument("names", nargs="*", metavar="APPLICATION", help=f"default: {', '.join(APPLICATIONS)}")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    try:
        applications = table.pick(APPLICATIONS, options.names or list(APPLICATIONS))
        if not os.access(places.binary(), os.X_OK):
            raise SetupError(f"no program at {places.binary()}; run `cargo build` or set HALFCLOSE")
        if not options.isolated:
            install_all()
            os.execvp(ISOLATION[0], [*ISOLATION, sys.executable, sys.argv[0], "--isolated", *arguments])
        results = [holds for application in applications for holds in _compare(application)]
    except SetupError as error:
        print(f"ci/applications: {error}", file=sys.stderr)
        return 2
    print(f"applications: {results.count(True)} hold, {results.count(False)} do not")
    return 0 if all(results) else 1


def _compare(application: Application) -> list[bool]:
    with ThreadPoolExecutor(16) as pool:
        ways = (False, True)
        pending = [pool.submit(_leak, application, is_killed) for is_killed in ways]
        pending += [pool.submit(_save, application, saver, is_killed) for saver in SAVERS for is_killed in ways]
        pending += [pool.submit(_row, application, ignores) for ignores in ((), ("eof",), LEAKER)]
        if application.name == "helix":
            pending.append(pool.submit(_restart, application))
        results = [each.result() for each in pending]
    print(
        application.name, *(f"  {'ok' if holds else 'FAILS':7}{text}" for holds, text in results), sep="\n", flush=True
    )
    return [holds for holds, _ in results]


def _way(is_killed: bool) -> str:
    return "the host is killed" if is_killed else "the host stops it"


def _save(application: Application, saver: str, is_killed: bool) -> tuple[bool, str]:
    fates = [_run(application, SAVERS[saver], is_killed, is_guarded) for is_guarded in (False, True)]
    alone, guarded = ("kept" if "exit" in fate.events else "lost" for fate in fates)
    text = f"a 3 s save {saver}, {_way(is_killed)}: {alone} alone, {guarded} behind the guard"
    return guarded == "kept" or alone == "lost", text


def _leak(application: Application, is_killed: bool) -> tuple[bool, str]:
    fates = [_run(application, LEAKER, is_killed, is_guarded) for is_guarded in (False, True)]
    alone, guarded = ("stays" if fate.has_stayed else "goes" for fate in fates)
    return guarded == "goes", f"a stubborn server, {_way(is_killed)}: {alone} alone, {guarded} behind the guard"


def _row(application: Application, ignores: tuple[str, ...]) -> tuple[bool, str]:
    server = Server(ignores, behind_npx=False, at_once=True)
    fate = _run(application, ignores, is_killed=False, is_guarded=False)
    with STARTS:
        predicted = predict([application.host], server, application.protocol).get(application.host, "nothing")
    seen = "leaked" if fate.has_stayed else ending_of(fate.events)
    # Such a host's SIGKILL races with the server's exit.
    agrees = seen == predicted or (predicted == "killed-outright" and seen != "leaked")
    return agrees, f"a server that {server}: {seen} ({story_of(fate.events)}); the table says {predicted}"


def _restart(helix: Application) -> tuple[bool, str]:
    with servers.installed() as home, STARTS, started(helix, home, _command(home, ("slow-save",), True)) as keys:
        old = _first_log(helix, home, "ready")
        os.write(keys, b":lsp-restart\r")
        has_restarted = _happens(lambda: len(servers.logs(home)) > 1, START_SECONDS)
        holds = has_restarted and not servers.is_running(old)
    return holds, ":lsp-restart behind the guard: the old copy has gone when the new one starts"


def _command(home: Path, habits: tuple[str, ...], is_guarded: bool) -> list[str]:
    guard = [str(places.binary()), "guard", "--"] if is_guarded else []
    return [*guard, *Server(habits, behind_npx=False, at_once=True).argv(home)]


def _run(application: Application, habits: tuple[str, ...], is_killed: bool, is_guarded: bool) -> Fate:
    # A host that waits for an answer cannot have begun to stop the server when it is killed.
    habits = (*habits, "mute") if is_killed else habits
    with servers.installed() as home:
        STARTS.acquire()
        with started(application, home, _command(home, habits, is_guarded)) as keys:
            try:
                log = _first_log(application, home, "asked" if is_killed else "ready")
            finally:
                STARTS.release()
            if is_killed:
                os.kill(_parent_of(servers.pid_of(log)), signal.SIGKILL)
            elif application.closing:
                os.write(keys, application.closing)
            has_gone = _happens(lambda: not servers.is_running(log), GUARD_SECONDS if is_guarded else STOP_SECONDS)
            fate = Fate(events_in(log), not has_gone)
        for pid in processes_of(home):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    return fate


def _first_log(application: Application, home: Path, event: str) -> Path:
    """That of the first server, once it has the event."""
    if not _happens(lambda: any(f" {event}\n" in log.read_text() for log in servers.logs(home)[:1]), START_SECONDS):
        raise SetupError(f"{application.name} did not start its server:\n{(home / 'output').read_text()[-2000:]}")
    return servers.logs(home)[0]


def _parent_of(pid: int) -> int:
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def _happens(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (has_happened := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return has_happened
