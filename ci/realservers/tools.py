"""Runs a package manager or compiler, silently unless it fails."""

import shlex
import subprocess
from pathlib import Path

from .errors import SetupError


def run(*command: str | Path, cwd: Path) -> str:
    """Return the command's stdout."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    except OSError as error:
        raise SetupError(f"cannot run {words[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise SetupError(f"`{shlex.join(words)}` in {cwd} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout
