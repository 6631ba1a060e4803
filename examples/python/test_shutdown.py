"""Checks a server from pytest, with `halfclose` on the PATH."""

import json
import subprocess
from typing import Any

import pytest

# Put your server here. This one is built into halfclose.
SERVER = ["halfclose", "specimen", "correct"]
FLAGS = ["--call", "slow"]


@pytest.fixture(scope="module")
def check() -> subprocess.CompletedProcess[str]:
    """With `--json -` the report is on stdout, and the text for people on stderr."""
    command = ["halfclose", "check", "--json", "-", *FLAGS, "--", *SERVER]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


def test_the_server_ends_properly(check: subprocess.CompletedProcess[str]) -> None:
    assert check.returncode == 0, check.stderr


def test_slow_requests_were_in_flight(check: subprocess.CompletedProcess[str]) -> None:
    server: dict[str, Any] = json.loads(check.stdout)["servers"][0]
    assert server["trials_run"] > 0
    assert server["thin"] is None
