"""The servers to be stopped, and the throw-away home that each runs in."""

import fcntl
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from realservers import places

TOOL = "work"
PROGRAM = "observed-server"


@dataclass(frozen=True)
class Server:
    """One way to run fixtures/clients/observed_server.py."""

    ignores: tuple[str, ...]
    behind_npx: bool
    # It is stubborn from its start, not only once its tool has run.
    at_once: bool = False

    def __str__(self) -> str:
        habit = f"ignores {' and '.join(self.ignores)}" if self.ignores else "leaves at eof"
        return f"{habit}, behind npx" if self.behind_npx else habit

    def argv(self, home: Path) -> list[str]:
        program = ["npx", PROGRAM] if self.behind_npx else [str(home / "node_modules" / ".bin" / PROGRAM)]
        return [*program, str(home), *self.ignores, *(["at-once"] if self.at_once else [])]


SERVERS = [Server(ignores, npx) for npx in (False, True) for ignores in ((), ("eof",), ("eof", "sigterm"))]


def logs(home: Path) -> list[Path]:
    """One for each copy of the server, in the order of their starts."""
    return sorted(home.glob("*.log"))


def pid_of(log: Path) -> int:
    return int(log.stem.rpartition("-")[2])


def is_running(log: Path) -> bool:
    with log.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@contextmanager
def installed() -> Iterator[Path]:
    """A home in which npx finds the server. Every copy has exited before the folder is removed."""
    with tempfile.TemporaryDirectory(prefix="halfclose-home-") as folder:
        home = Path(folder)
        program = home / "node_modules" / ".bin" / PROGRAM
        program.parent.mkdir(parents=True)
        command = shlex.join([sys.executable, str(places.FIXTURES / "clients" / "observed_server.py")])
        program.write_text(f'#!/bin/sh\nexec {command} "$@"\n', encoding="utf-8")
        program.chmod(0o755)
        # Most clients pass on only a few variables, so npm's settings go in a file.
        (home / ".npmrc").write_text("offline=true\nupdate-notifier=false\n", encoding="utf-8")
        try:
            yield home
        finally:
            (home / "stop").touch()
            for log in logs(home):
                with log.open() as file:
                    fcntl.flock(file, fcntl.LOCK_SH)
