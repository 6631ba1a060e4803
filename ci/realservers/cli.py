"""The command line of ci/interop."""

import argparse
import os
import shlex
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from . import install, places, table
from .check import Job, check
from .compare import differences
from .errors import SetupError
from .table import Row

USAGE = """\
ci/interop [--all] [--repeat N] [ROW...]   check rows (default: as CI does)
       ci/interop --ci ROW...                     check rows with only the cases that CI runs on them
       ci/interop --fuzz RUNS [ROW...]            fuzz them instead; only unlisted findings differ
       ci/interop install [--all] [ROW...]        only install them
       ci/interop command ROW                     print the server's shell command
       ci/interop list                            print the rows
       ci/interop prefix PACKAGE                  install a package and print its folder
       ci/interop lock PACKAGE...                 pin a package's dependencies again"""
ENVIRONMENT = (
    "Servers are installed in $HALFCLOSE_SERVERS (default: ~/.cache/halfclose/servers) and checked with "
    "$HALFCLOSE (default: target/debug/halfclose). Status: 0 all rows agree, 1 some differ, 2 anything else."
)


def main(arguments: list[str]) -> int:
    # So that `ci/interop list | head` ends quietly.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    parser = argparse.ArgumentParser(prog="ci/interop", usage=USAGE, epilog=ENVIRONMENT)
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("--all", action="store_true", help="every row, not only those marked for CI")
    parser.add_argument("--ci", action="store_true", help="only the cases that CI runs on each row")
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="check each row N times")
    parser.add_argument("--at-once", type=int, default=1, metavar="N", help="check N rows side by side")
    parser.add_argument("--fuzz", type=int, metavar="RUNS", help="run `halfclose fuzz` from a fresh seed")
    parser.add_argument("--cold", action="store_true", help="without warm starts, which must change no finding")
    options = parser.parse_intermixed_args(arguments)
    if min(options.repeat, options.at_once) < 1:
        parser.error("--repeat and --at-once need 1 or more")
    job = Job(fuzz_runs=options.fuzz, as_in_ci=options.ci or not (options.words or options.all), cold=options.cold)
    try:
        return _dispatch(options.words, options.all, options.repeat, job, options.at_once)
    except SetupError as error:
        print(f"ci/interop: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _dispatch(words: list[str], everything: bool, repeat: int, job: Job, at_once: int) -> int:
    match words:
        case ["install", *names]:
            _install(_choose(names, everything))
        case ["command", name]:
            [row] = _choose([name], everything)
            _install([row])
            print(shlex.join(row.argv()))
        case ["list"]:
            for row in table.rows().values():
                print(f"{row.name:40}{row.protocol:6}{'CI' if row.ci else 'on demand'}")
        case ["prefix", name]:
            [package] = table.pick(table.packages(), [name])
            install.ensure(package)
            print(package.prefix)
        case ["lock", first, *others]:
            for package in table.pick(table.packages(), [first, *others]):
                install.lock(package)
        case ["command" | "list" | "prefix" | "lock", *_]:
            raise SetupError(f"wrong number of arguments\nusage: {USAGE}")
        case names:
            return check_all(_choose(names, everything), repeat, job, at_once)
    return 0


def _choose(names: list[str], everything: bool) -> list[Row]:
    rows = table.rows()
    if names and everything:
        raise SetupError("give either --all or names")
    return table.pick(rows, names) if names else [row for row in rows.values() if everything or row.ci]


def _install(rows: list[Row]) -> None:
    for package in table.pick(table.packages(), [row.package for row in rows]):
        install.ensure(package)


def check_all(rows: list[Row], repeat: int, job: Job, at_once: int = 1) -> int:
    if not os.access(places.binary(), os.X_OK):
        raise SetupError(f"no program at {places.binary()}; run `cargo build` or set HALFCLOSE")
    rows = [row for row in rows if job.fuzz_runs is None or not row.client]
    _install(rows)
    with ThreadPoolExecutor(at_once) as pool:
        # The repeats of one row share a folder, so they take turns.
        agreed = [agrees for _ in range(repeat) for agrees in pool.map(lambda row: _check_one(row, job), rows)]
    print(f"interop: {agreed.count(True)} passed, {agreed.count(False)} failed")
    return 0 if agreed and all(agreed) else 1


def _check_one(row: Row, job: Job) -> bool:
    began = time.monotonic()
    outcome = check(row, job)
    if job.fuzz_runs is not None:
        # Generated runs need not reach every known finding.
        row = replace(row, required=(), races=(*row.required, *row.races))
    found = differences(row, outcome)
    seen = " ".join(sorted(outcome.failing)) or f"status {outcome.status}"
    verdict = f"{'DIFFERS' if found else 'ok':8}{row.name} ({time.monotonic() - began:.0f} s): {seen}"
    lines = [outcome.text, verdict, *(f"{'':8}{difference}" for difference in found)] if found else [verdict]
    # One write, so that rows do not mix.
    print("\n".join(lines) + "\n", end="", flush=True)
    return not found
