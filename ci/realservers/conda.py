"""Programs from conda-forge: one environment each, pinned by a full list of versions."""

import json
from pathlib import Path

from . import places
from .table import Package
from .tools import run

CREATE = ("micromamba", "create", "--yes", "--channel", "conda-forge")


def lock_file(package: Package) -> Path:
    return places.LOCKS / f"{package.name}.txt"


def resolve(package: Package, scratch: Path) -> str:
    plan = run(*CREATE, "--dry-run", "--json", "--prefix", scratch / "environment", *package.requires, cwd=scratch)
    return "".join(sorted(f"{item['name']}=={item['version']}\n" for item in json.loads(plan)["actions"]["LINK"]))


def install(package: Package) -> None:
    # micromamba refuses a folder that exists and is not an environment.
    package.prefix.rmdir()
    pinned = lock_file(package).read_text(encoding="utf-8").split()
    run(*CREATE, "--prefix", package.prefix, *pinned, *package.requires, cwd=places.cache())
