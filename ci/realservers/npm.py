"""Node packages: one project each, pinned by a lock file that names no registry."""

import json
import shutil
from pathlib import Path

from . import places
from .table import Package
from .tools import run

COMPILER = "node-tools"
NPM_FLAGS = ("--ignore-scripts", "--no-audit", "--no-fund")
NOT_PINS = frozenset({"resolved", "funding", "license", "deprecated", "engines"})


def lock_file(package: Package) -> Path:
    return places.LOCKS / f"{package.name}.json"


def resolve(package: Package, scratch: Path) -> str:
    """The lock file's entries, one on each line so that an update reads well as a diff."""
    _write_manifest(package, scratch)
    run("npm", "install", "--package-lock-only", *NPM_FLAGS, cwd=scratch)
    entries = json.loads((scratch / "package-lock.json").read_text(encoding="utf-8"))["packages"]
    lines = [
        f"{json.dumps(path)}: {json.dumps({key: value for key, value in entry.items() if key not in NOT_PINS})}"
        for path, entry in entries.items()
    ]
    return '{"lockfileVersion": 3, "packages": {\n' + ",\n".join(lines) + "\n}}\n"


def install(package: Package) -> None:
    _write_manifest(package, package.prefix)
    shutil.copy(lock_file(package), package.prefix / "package-lock.json")
    run("npm", "ci", *NPM_FLAGS, cwd=package.prefix)


def compile_typescript(package: Package) -> None:
    """Type-check the sources against this package's SDK, and write the JavaScript beside them."""
    modules = places.cache() / COMPILER / "node_modules"
    config = {
        "extends": str(places.FIXTURES / "typescript" / "tsconfig.json"),
        "compilerOptions": {"typeRoots": [str(modules / "@types")]},
        "files": [Path(source).name for source in package.sources],
    }
    (package.prefix / "tsconfig.json").write_text(json.dumps(config), encoding="utf-8")
    run(modules / ".bin" / "tsc", cwd=package.prefix)


def _write_manifest(package: Package, folder: Path) -> None:
    versions = dict(requirement.rsplit("@", 1) for requirement in package.requires)
    manifest = {"name": package.name, "private": True, "type": "module", "dependencies": versions}
    (folder / "package.json").write_text(json.dumps(manifest), encoding="utf-8")
