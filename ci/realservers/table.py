"""The checked-in tables: what to install, what halfclose must find in it, and who reported that."""

import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from . import places
from .errors import SetupError

FORMAT_VERSION = 1

Entry = TypeVar("Entry")


@dataclass(frozen=True)
class Package:
    """One installation, in a folder of its own."""

    name: str
    installer: str
    requires: Sequence[str] = ()
    sources: Sequence[str] = ()

    @property
    def prefix(self) -> Path:
        return places.cache() / self.name


@dataclass(frozen=True)
class Row:
    """One server command, and the failing findings that it must and may give."""

    name: str
    package: str
    command: Sequence[str]
    protocol: str = "mcp"
    call: str | None = None
    writes: Sequence[str] = ()
    read: str | None = None
    setup: str | None = None
    hardened: bool = False
    advice: Sequence[str] = ()
    client: bool = False
    only: Sequence[str] = ()
    offline: bool = False
    flags: Sequence[str] = ()
    ci: bool = False
    ci_only: Sequence[str] = ()
    cannot_start: str | None = None
    required: Sequence[str] = ()
    races: Sequence[str] = ()
    board: str | None = None
    title: str | None = None
    remark: str | None = None

    def argv(self) -> list[str]:
        prefix = places.cache() / self.package
        for_halfclose = {"server": "{server}", "scratch": "{scratch}"}
        here = {"prefix": prefix, "fixtures": places.FIXTURES, "architecture": places.NPM_ARCHITECTURE}
        return [word.format(**here, **for_halfclose) for word in self.command]


@dataclass(frozen=True)
class PublicReport:
    """A defect that someone reported, the finding that stands for it, and the rows before and after its fix."""

    name: str
    url: str
    defect: str
    finding: str
    release: str
    fix: str | None = None
    no_fix: str | None = None

    @property
    def rows(self) -> list[str]:
        return [self.release, *([self.fix] if self.fix else [])]


def packages() -> dict[str, Package]:
    return _load(places.PACKAGES, "package", Package)


def rows() -> dict[str, Row]:
    loaded = _load(places.SERVERS, "row", Row)
    pick(packages(), [row.package for row in loaded.values()])
    return loaded


def public_reports() -> list[PublicReport]:
    loaded = list(_load(places.SERVERS, "report", PublicReport).values())
    pick(rows(), [name for report in loaded for name in report.rows])
    return loaded


def pick(entries: dict[str, Entry], names: Sequence[str]) -> list[Entry]:
    """The named entries in the order given, each once."""
    for name in names:
        if name not in entries:
            raise SetupError(f"unknown name {name!r}; choose from: {', '.join(entries)}")
    return [entries[name] for name in dict.fromkeys(names)]


def _load(path: Path, section: str, build: Callable[..., Entry]) -> dict[str, Entry]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8"))
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise SetupError(f"{path}: {error}") from error
    if document.get("version") != FORMAT_VERSION:
        raise SetupError(f"{path}: expected version = {FORMAT_VERSION}")
    entries = {}
    for name, fields in document.get(section, {}).items():
        try:
            entries[name] = build(name=name, **fields)
        except TypeError as error:
            raise SetupError(f"{path}: {section} {name!r}: {error}") from error
    return entries
