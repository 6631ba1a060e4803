"""Finds the processes of a run through /proc, without halfclose's own code."""

import os
import time
from contextlib import suppress
from pathlib import Path


def processes_of(folder: Path) -> dict[int, bytes]:
    """The command line of each process that works in the folder, or names it in an argument or a variable."""
    found, name = {}, os.fsencode(folder)
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            # It comes first, because it is readable where the other two are not.
            command = (process / "cmdline").read_bytes()
            if name in command or name in (process / "environ").read_bytes() or (process / "cwd").readlink() == folder:
                found[int(process.name)] = command
    return found


def left_in(folder: Path, seconds: float) -> list[int]:
    """Those that have not gone within that time."""
    deadline = time.monotonic() + seconds
    while (left := processes_of(folder)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return list(left)
