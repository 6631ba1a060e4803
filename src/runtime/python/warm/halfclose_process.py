"""What a fork could not inherit faithfully. The recorder and the fork server both watch it."""

from __future__ import annotations

import os
import sys
from os import fstat, getcwd, listdir

# A signal is blocked, ignored or caught. These are fields of /proc/self/stat, counted from after the name.
SIGNAL_FIELDS = slice(29, 32)
THREADS_FIELD = 17


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def fields(path: str) -> list[str]:
    """The texts in a file, each of which ends in a zero byte."""
    return [os.fsdecode(field) for field in read(path).split(b"\0")[:-1]]


def stream(descriptor: int) -> tuple[int, bool] | None:
    try:
        return fstat(descriptor).st_ino, os.get_blocking(descriptor)
    except OSError:
        return None


def state() -> dict[str, object]:
    """Each key says what has happened if its value changes."""
    stat = read("/proc/self/stat").rpartition(b")")[2].split()
    root_logger = getattr(sys.modules.get("logging"), "root", None)
    return {
        "starts a thread": stat[THREADS_FIELD],
        "handles a signal": stat[SIGNAL_FIELDS],
        "keeps a descriptor": listdir("/proc/self/fd"),
        "changes stdio": (sys.stdin, sys.stdout, sys.stderr, stream(0), stream(1), stream(2)),
        "changes the working folder": getcwd(),
        "sets up logging": list(getattr(root_logger, "handlers", ())),
    }


def changes(before: dict[str, object], after: dict[str, object]) -> list[str]:
    return [what for what in before if before[what] != after[what]]
