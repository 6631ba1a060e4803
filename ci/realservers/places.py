"""Where the inputs, the installed servers and the binary are."""

import os
import platform
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "fixtures"
LOCKS = ROOT / "ci" / "locks"
PACKAGES = ROOT / "ci" / "packages.toml"
SERVERS = ROOT / "ci" / "servers.toml"
SCOREBOARD = ROOT / "docs" / "scoreboard.md"
# How the folder of an npm package with a native program names this processor.
NPM_ARCHITECTURE = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine())


def cache() -> Path:
    if chosen := os.environ.get("HALFCLOSE_SERVERS"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "halfclose" / "servers"


def binary() -> Path:
    return Path(os.environ.get("HALFCLOSE") or ROOT / "target" / "debug" / "halfclose").resolve()
