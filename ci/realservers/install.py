"""Brings a package's folder up to date, redoing only the stages whose inputs changed."""

import fcntl
import hashlib
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from . import compilers, conda, npm, pip, places, table
from .errors import SetupError
from .table import Package


@dataclass(frozen=True)
class Registry:
    """How the requirements of one ecosystem are pinned and installed."""

    lock_file: Callable[[Package], Path]
    resolve: Callable[[Package, Path], str]
    install: Callable[[Package], None]


REGISTRIES = {
    "pip": Registry(pip.lock_file, pip.resolve, pip.install),
    "npm": Registry(npm.lock_file, npm.resolve, npm.install),
    "conda": Registry(conda.lock_file, conda.resolve, conda.install),
}
BUILDERS: dict[str, Callable[[Package], None]] = {
    "npm": npm.compile_typescript,
    "go": compilers.go,
    "maven": compilers.maven,
    "cargo": compilers.cargo,
}


def ensure(package: Package) -> None:
    if package.installer == "npm" and package.sources:
        ensure(table.packages()[npm.COMPILER])
    places.cache().mkdir(parents=True, exist_ok=True)
    # Several runs may share one cache.
    with (places.cache() / f".{package.name}.lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if package.requires:
            _install_requirements(package)
        if package.sources:
            _build_sources(package)


def lock(package: Package) -> None:
    """Pin today's versions of everything that the package's requirements pull in."""
    registry = _registry(package)
    with tempfile.TemporaryDirectory() as scratch:
        registry.lock_file(package).write_text(registry.resolve(package, Path(scratch)), encoding="utf-8")


def _registry(package: Package) -> Registry:
    if package.installer not in REGISTRIES:
        raise SetupError(f"{package.name}: installer {package.installer!r} takes no `requires`")
    return REGISTRIES[package.installer]


def _install_requirements(package: Package) -> None:
    registry = _registry(package)
    lock_file = registry.lock_file(package)
    if not lock_file.exists():
        raise SetupError(f"{lock_file} is missing; write it with `ci/interop lock {package.name}`")

    def install() -> None:
        shutil.rmtree(package.prefix, ignore_errors=True)
        package.prefix.mkdir()
        registry.install(package)

    _once(package, "installed", [lock_file.read_bytes(), *map(str.encode, package.requires)], install)


def _build_sources(package: Package) -> None:
    if package.installer not in BUILDERS:
        raise SetupError(f"{package.name}: installer {package.installer!r} takes no `sources`")
    sources = [places.FIXTURES / source for source in package.sources]

    def build() -> None:
        for source in sources:
            copy = package.prefix / Path(*source.relative_to(places.FIXTURES).parts[1:])
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy)
        BUILDERS[package.installer](package)

    _once(package, "built", [source.read_bytes() for source in sources], build)


def _once(package: Package, stage: str, inputs: Iterable[bytes], work: Callable[[], None]) -> None:
    stamp = package.prefix / f".{stage}"
    digest = hashlib.sha256(b"\0".join(inputs)).hexdigest()
    if stamp.exists() and stamp.read_text(encoding="ascii") == digest:
        return
    stamp.unlink(missing_ok=True)
    began = time.monotonic()
    work()
    stamp.write_text(digest, encoding="ascii")
    print(f"{stage} {package.name} in {time.monotonic() - began:.0f} s", file=sys.stderr)
