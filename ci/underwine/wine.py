"""A private Wine 10, unpacked from Debian 13's packages. It runs on an older Debian too, and changes nothing there.

Wine 8 cannot run npm's `.cmd` shims or `taskkill /T`, and gives a wrong status after Ctrl-C.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from realservers.tools import run

HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "halfclose" / "wine-10"
ROOT = HOME / "root"
LIBRARIES = ROOT / "usr/lib/x86_64-linux-gnu"
LOADER, SERVER = ROOT / "usr/lib/wine/wine64", ROOT / "usr/lib/wine/wineserver64"

SOURCE = "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian trixie main\n"
PACKAGES = ("wine64", "libwine", "libz-mingw-w64", "libc6", "libgcc-s1", "libunwind8", "liblzma5")
SETTINGS = {
    "WINEPREFIX": str(HOME / "prefix"),
    "WINELOADER": str(LOADER),
    "WINEDEBUG": "-all",
    # Without these, Wine offers downloads, writes menu entries and opens a debugger after a crash.
    "WINEDLLOVERRIDES": "mscoree=;mshtml=;winemenubuilder.exe=;winedbg.exe=",
}


def install() -> None:
    stamp = HOME / ".installed"
    if stamp.exists():
        return
    for folder in (ROOT, HOME / "apt", HOME / "prefix"):
        shutil.rmtree(folder, ignore_errors=True)
    _unpack()
    _relocate()
    quiet = subprocess.DEVNULL
    subprocess.run([LOADER, "wineboot", "--init"], env=environment(), stdout=quiet, stderr=quiet, check=True)
    subprocess.run([SERVER, "--wait"], env=environment(), check=True)
    stamp.touch()


def environment() -> dict[str, str]:
    """Little is inherited: a server under test sees all of it."""
    return {"PATH": os.environ["PATH"], "HOME": str(HOME), "LANG": "C.UTF-8", **SETTINGS}


@contextmanager
def running() -> Iterator[None]:
    """Keeps Wine's own processes up, so that they inherit no test's streams. They leave by themselves afterwards."""
    quiet = subprocess.DEVNULL
    command = [str(LOADER), "cmd", "/c", "echo ready & pause"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=environment(), stdin=pipe, stdout=pipe, stderr=quiet) as holder:
        assert holder.stdout
        holder.stdout.readline()
        yield


def path(unix: Path) -> str:
    """As a Windows program names it."""
    return "Z:" + str(unix).replace("/", "\\")


def _unpack() -> None:
    apt = HOME / "apt"
    (apt / "lists/partial").mkdir(parents=True)
    (apt / "sources.list").write_text(SOURCE, encoding="ascii")
    settings = {
        "Dir::Etc::sourcelist": apt / "sources.list",
        "Dir::Etc::sourceparts": "-",
        "Dir::State::lists": apt / "lists",
        "Dir::State::status": os.devnull,
        "Dir::Cache": apt,
    }
    options = [f"--option={name}={value}" for name, value in settings.items()]
    run("apt-get", *options, "update", cwd=apt)
    run("apt-get", *options, "download", *PACKAGES, cwd=apt)
    for package in apt.glob("*.deb"):
        run("dpkg", "--extract", package, ROOT, cwd=apt)
    shutil.rmtree(apt)


def _relocate() -> None:
    """Makes it use the C library that came with it, and find its files away from /usr."""
    for program in (LOADER, SERVER):
        linker = LIBRARIES / "ld-linux-x86-64.so.2"
        run("patchelf", "--set-interpreter", linker, "--force-rpath", "--set-rpath", LIBRARIES, program, cwd=ROOT)
    SERVER.with_name("wineserver").unlink()
    SERVER.with_name("wineserver").symlink_to(SERVER.name)
    (ROOT / "usr/share/wine/wine").symlink_to(".")
    # Wine takes a library for one of its own only with this mark after the DOS header.
    zlib = bytearray((ROOT / "usr/x86_64-w64-mingw32/lib/zlib1.dll").read_bytes())
    zlib[64:96] = b"Wine builtin DLL".ljust(32, b"\0")
    (LIBRARIES / "wine/x86_64-windows/zlib1.dll").write_bytes(zlib)
