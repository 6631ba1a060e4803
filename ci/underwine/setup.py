"""Installs what runs under Wine: the cross compiler, Python and Node for Windows, and the fixtures."""

import os
import shutil
from pathlib import Path

from realservers import install, pip, places, table
from realservers.tools import run

from . import wine

TARGET = "x86_64-pc-windows-gnu"
LINKER = "x86_64-w64-mingw32-gcc"
HOME = wine.HOME.with_name("windows")
RUNTIMES, PROGRAMS = HOME / "runtimes", HOME / "programs"
# The hardened servers start `sleep 60` as their helper.
SLEEP = "#include <windows.h>\nint main(void) { Sleep(60000); }\n"


def toolchain() -> None:
    if not (shutil.which(LINKER) and shutil.which("patchelf")):
        apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
        run(*apt, "update", cwd=places.ROOT)
        packages = ("gcc-mingw-w64-x86-64-win32", "patchelf")
        run(*apt, "install", "--yes", "--no-install-recommends", *packages, cwd=places.ROOT)
    run("rustup", "target", "add", TARGET, cwd=places.ROOT)
    wine.install()
    if not (RUNTIMES / "node.exe").exists():
        channel = ("--platform", "win-64", "--channel", "conda-forge")
        run(
            "micromamba", "create", "--yes", "--prefix", RUNTIMES, *channel, "python=3.12", "nodejs=22", cwd=places.ROOT
        )


def servers() -> None:
    packages = table.packages()
    install.ensure(packages["go"])
    install.ensure(packages["typescript-2.6.0"])
    PROGRAMS.mkdir(exist_ok=True)
    build = ("go", "build", "-buildvcs=false", "-o", f"{PROGRAMS}/", "./stock", "./hardened")
    run("env", "GOOS=windows", *build, cwd=packages["go"].prefix)
    (PROGRAMS / "sleep.c").write_text(SLEEP, encoding="ascii")
    run(LINKER, "sleep.c", "-o", "sleep.exe", cwd=PROGRAMS)
    site = RUNTIMES / "Lib/site-packages"
    if not (site / "mcp").exists():
        # pip judges markers by this machine, so it has to be told what only Windows needs.
        wanted = ("--requirement", pip.lock_file(packages["python-2.4.1"]), "pywin32", "colorama")
        foreign = ("--platform", "win_amd64", "--python-version", "3.12", "--only-binary=:all:", "--target", site)
        run(*pip.PIP, "install", *foreign, *wanted, cwd=HOME)


def environment() -> dict[str, str]:
    folders = (RUNTIMES, RUNTIMES / "Library/bin", PROGRAMS)
    # Windows has no private copy, and nothing under Wine holds real data.
    return {**wine.environment(), "CI": "true", "WINEPATH": ";".join(map(wine.path, folders))}


def halfclose() -> Path:
    if chosen := os.environ.get("HALFCLOSE_EXE"):
        return Path(chosen).resolve()
    # With the test, so that both share one build of the dependencies.
    run("cargo", "build", "--locked", "--target", TARGET, "--bins", "--test", "dynamic", cwd=places.ROOT)
    return places.ROOT / "target" / TARGET / "debug/halfclose.exe"
