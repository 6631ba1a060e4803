"""Python packages: one virtual environment each, pinned by a full list of versions."""

import json
import sys
from pathlib import Path

from . import places
from .table import Package
from .tools import run

# Not sys.executable: ci/lint puts an environment without pip first on the PATH.
BASE_PYTHON = str(Path(sys.base_prefix, "bin", "python3"))


PIP = (BASE_PYTHON, "-m", "pip", "--quiet")


def lock_file(package: Package) -> Path:
    return places.LOCKS / f"{package.name}.txt"


def resolve(package: Package, scratch: Path) -> str:
    report = run(*PIP, "install", "--dry-run", "--ignore-installed", "--report", "-", *package.requires, cwd=scratch)
    chosen = (item["metadata"] for item in json.loads(report)["install"])
    return "".join(sorted(f"{metadata['name'].lower()}=={metadata['version']}\n" for metadata in chosen))


def install(package: Package) -> None:
    prefix = package.prefix
    run(BASE_PYTHON, "-m", "venv", "--without-pip", prefix, cwd=prefix)
    # Naming the requirements too makes pip refuse a lock file that no longer matches them.
    pinned = ("--no-deps", "--requirement", str(lock_file(package)), *package.requires)
    run(*PIP, "--python", prefix / "bin" / "python", "install", *pinned, cwd=prefix)
