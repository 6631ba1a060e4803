"""Runs halfclose on one row, away from the user's home and environment."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import places
from .errors import SetupError
from .table import Row
from .tools import run

# Nothing else is inherited: a variable such as PYTHONUNBUFFERED changes how a server dies.
INHERITED = ("PATH", "TMPDIR")
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "OTEL_SDK_DISABLED": "true",
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
}
NO_NETWORK = ("unshare", "--user", "--map-root-user", "--net")
# A hardened server saves a line for each call that it has answered.
NOTES_ARE_SAVED = 'test "$(cat "$HALFCLOSE_SCRATCH/notes" 2>/dev/null | wc -l)" -ge "$HALFCLOSE_ANSWERED"'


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
    # The findings that did not come back when tried alone.
    unconfirmed: frozenset[str] = frozenset()
    advice: frozenset[str] = frozenset()


def results(row: Row) -> Path:
    """The folder with the JSON report, replay files and logs of the row's latest whole check."""
    return places.cache() / "results" / row.name


@dataclass(frozen=True)
class Job:
    """Which run to make of a row: by default, a whole check."""

    fuzz_runs: int | None = None
    as_in_ci: bool = False
    cold: bool = False

    def words_and_folder(self, row: Row) -> tuple[list[str], Path]:
        """Other runs get a folder of their own, so that they leave the scoreboard's report alone."""
        if row.client:
            return ["client", *(f"--only={pattern}" for pattern in row.only)], results(row)
        if self.fuzz_runs is not None:
            return ["fuzz", "--runs", str(self.fuzz_runs)], results(row) / "fuzz"
        if self.as_in_ci and row.ci_only:
            return ["check", *(f"--only={pattern}" for pattern in row.ci_only)], results(row) / "ci"
        return ["check"], results(row)


def check(row: Row, job: Job) -> Outcome:
    words, folder = job.words_and_folder(row)
    folder.mkdir(parents=True, exist_ok=True)
    report = folder / "report.json"
    report.unlink(missing_ok=True)
    flags = ["--json", str(report), "--out", str(folder), *row.flags]
    flags += ["--protocol", row.protocol, *(["--cold"] if job.cold and not row.client else [])]
    flags += work_flags(row)
    if row.hardened:
        flags += ["--verify", NOTES_ARE_SAVED]
    wrapper = NO_NETWORK if row.offline else ()
    done = _run_isolated([*wrapper, str(places.binary()), *words, *flags, "--", *row.argv()], row.setup)
    try:
        [server] = json.loads(report.read_text(encoding="utf-8"))["clients" if row.client else "servers"]
    except (OSError, ValueError) as error:
        raise SetupError(
            f"{row.name}: halfclose exited with {done.returncode} and no report:\n{done.stdout}"
        ) from error
    return outcome_of(server, done.returncode, done.stdout)


def work_flags(row: Row) -> list[str]:
    calls = [*([row.call] if row.call else []), *row.writes]
    return [*(f"--call={call}" for call in calls), *([f"--read={row.read}"] if row.read else [])]


def outcome_of(server: dict[str, Any], status: int, text: str) -> Outcome:
    """The outcome that one entry under `servers` in a JSON report describes."""
    unjudged = server["error"]
    return Outcome(
        status=status,
        failing=frozenset(finding["id"] for finding in server["findings"] if finding["failing"]),
        inconclusive=frozenset(rule["rule"] for rule in server["rules"] if rule["verdict"] == "inconclusive"),
        error="\n".join([unjudged["message"], *unjudged["stderr"]]) if unjudged else None,
        text=text,
        unconfirmed=frozenset(finding["id"] for finding in server["findings"] if finding["unconfirmed"]),
        advice=frozenset(finding["id"] for finding in server["findings"] if finding["level"] == "advice"),
    )


def isolated_environment(home: str) -> dict[str, str]:
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    return {**inherited, **NO_TELEMETRY, "HOME": home, "LANG": "C.UTF-8"}


def _run_isolated(command: list[str], setup: str | None) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory(prefix="halfclose-home-") as home:
        if setup:
            variables = (f"{name}={value}" for name, value in isolated_environment(home).items())
            run("env", "-i", *variables, "sh", "-ec", setup, cwd=Path(home))
        return subprocess.run(
            command,
            cwd=home,
            env=isolated_environment(home),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
