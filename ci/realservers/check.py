"""Runs halfclose on one row, away from the user's home and environment."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import places
from .errors import SetupError
from .table import Row

# Nothing else is inherited: a variable such as PYTHONUNBUFFERED changes how a server dies.
INHERITED = ("PATH", "TMPDIR")
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "OTEL_SDK_DISABLED": "true",
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
}


@dataclass(frozen=True)
class Outcome:
    """What one run of halfclose said."""

    status: int
    failing: frozenset[str]
    inconclusive: frozenset[str]
    # Why the server could not be judged, with the end of its stderr.
    error: str | None
    # Everything that halfclose printed.
    text: str


def results(row: Row) -> Path:
    """The folder with the row's latest JSON report, replay files and logs."""
    return places.cache() / "results" / row.name


def check(row: Row, fuzz_runs: int | None) -> Outcome:
    """Run `halfclose check`, `halfclose fuzz` if given a number of runs, or `halfclose client` on a client."""
    folder = results(row)
    folder.mkdir(parents=True, exist_ok=True)
    report = folder / "report.json"
    report.unlink(missing_ok=True)
    flags = ["--json", str(report), "--out", str(folder), *row.flags]
    if not row.client:
        flags += ["--protocol", row.protocol]
    if row.call:
        flags += ["--call", row.call]
    job = ["check"] if fuzz_runs is None else ["fuzz", "--runs", str(fuzz_runs)]
    job, side = (["client"], "clients") if row.client else (job, "servers")
    done = _run_isolated([str(places.binary()), *job, *flags, "--", *row.argv()])
    try:
        [server] = json.loads(report.read_text(encoding="utf-8"))[side]
    except (OSError, ValueError) as error:
        raise SetupError(
            f"{row.name}: halfclose exited with {done.returncode} and no report:\n{done.stdout}"
        ) from error
    unjudged = server["error"]
    return Outcome(
        status=done.returncode,
        failing=frozenset(finding["id"] for finding in server["findings"] if finding["failing"]),
        inconclusive=frozenset(rule["rule"] for rule in server["rules"] if rule["verdict"] == "inconclusive"),
        error="\n".join([unjudged["message"], *unjudged["stderr"]]) if unjudged else None,
        text=done.stdout,
    )


def _run_isolated(command: list[str]) -> subprocess.CompletedProcess[str]:
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    with tempfile.TemporaryDirectory(prefix="halfclose-home-") as home:
        return subprocess.run(
            command,
            cwd=home,
            env={**inherited, **NO_TELEMETRY, "HOME": home, "LANG": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
