"""Real editors and agents, each made to start one server and to quit, with no account and no network."""

import json
import os
import pty
import subprocess
import termios
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from realservers import install, places, table
from realservers.check import isolated_environment
from realservers.tools import run

EDITORS = places.cache() / "editors"
AGENTS = places.cache() / "agent-hosts" / "node_modules"
NO_CALLS_HOME = {"OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_DISABLE_MODELS_FETCH": "1"}


@dataclass(frozen=True)
class Application:
    name: str
    # Its row in halfclose's table of hosts.
    host: str
    protocol: str
    command: tuple[str | Path, ...]
    # A file below the home, and its text. COMMAND, PROGRAM and ARGUMENTS stand for the server's, in JSON.
    config: tuple[str, str]
    # What is typed to make it start the server, and to make it quit. Without the second, it quits by itself.
    opening: bytes = b""
    closing: bytes = b""
    needs_a_terminal: bool = False


NEOVIM_CONFIG = """
local command = vim.json.decode([==[COMMAND]==])
vim.lsp.start({ name = "observed", cmd = command, on_init = function() vim.defer_fn(vim.cmd.qall, 300) end })
"""
HELIX_CONFIG = """
language-server.observed = { command = PROGRAM, args = ARGUMENTS }
language = [{ name = "note", scope = "text.note", file-types = ["note"], language-servers = ["observed"] }]
"""
GEMINI_CONFIG = """{
  "mcpServers": { "observed": { "command": PROGRAM, "args": ARGUMENTS } },
  "security": { "folderTrust": { "enabled": false } },
  "privacy": { "usageStatisticsEnabled": false }
}"""
OPENCODE_CONFIG = '{ "mcp": { "observed": { "type": "local", "command": COMMAND } } }'
CODEX_CONFIG = "analytics.enabled = false\nmcp_servers.observed = { command = PROGRAM, args = ARGUMENTS }"
CODEX_OPENING = b"""\
{"id":1,"method":"initialize","params":{"clientInfo":{"name":"halfclose","version":"1"}}}
{"method":"initialized"}
{"id":2,"method":"mcpServerStatus/list","params":{}}
"""

APPLICATIONS = {
    application.name: application
    for application in (
        Application(
            "neovim",
            "neovim-quit",
            "lsp",
            (EDITORS / "bin/nvim", "--headless", "a.note"),
            (".config/nvim/init.lua", NEOVIM_CONFIG),
        ),
        Application(
            "helix",
            "helix",
            "lsp",
            (EDITORS / "bin/hx", "a.note"),
            (".config/helix/languages.toml", HELIX_CONFIG),
            closing=b":lsp-stop\r",
            needs_a_terminal=True,
        ),
        Application(
            "opencode",
            "opencode",
            "mcp",
            (AGENTS / f"opencode-linux-{places.NPM_ARCHITECTURE}/bin/opencode", "mcp", "list"),
            (".config/opencode/opencode.json", OPENCODE_CONFIG),
        ),
        Application(
            "gemini-cli",
            "gemini-cli",
            "mcp",
            (AGENTS / ".bin/gemini", "mcp", "list"),
            (".gemini/settings.json", GEMINI_CONFIG),
        ),
        Application(
            "codex",
            "codex",
            "mcp",
            (AGENTS / ".bin/codex", "app-server"),
            (".codex/config.toml", CODEX_CONFIG),
            opening=CODEX_OPENING,
        ),
    )
}


def install_all() -> None:
    install.ensure(table.packages()["agent-hosts"])
    if not (EDITORS / "bin/hx").exists():
        editors = ("nvim=0.12.2", "helix=25.07.1")
        run("micromamba", "create", "--yes", "--prefix", EDITORS, "--channel", "conda-forge", *editors, cwd=places.ROOT)


@contextmanager
def started(application: Application, home: Path, server: list[str]) -> Iterator[int]:
    """Gives the descriptor to type on. Its output goes to the file `output` in the home."""
    file, text = application.config
    for placeholder, value in (("COMMAND", server), ("PROGRAM", server[0]), ("ARGUMENTS", server[1:])):
        text = text.replace(placeholder, json.dumps(value))
    (home / file).parent.mkdir(parents=True)
    (home / file).write_text(text, encoding="utf-8")
    with (home / "output").open("wb", buffering=0) as output:

        def copy_the_screen() -> None:
            with suppress(OSError, ValueError):
                while output.write(os.read(keys, 1 << 16)):
                    pass

        if application.needs_a_terminal:
            keys, stdin = pty.openpty()
            termios.tcsetwinsize(keys, (24, 80))
            threading.Thread(target=copy_the_screen, daemon=True).start()
        else:
            stdin, keys = os.pipe()
        with subprocess.Popen(
            application.command,
            cwd=home,
            env={**isolated_environment(str(home)), **NO_CALLS_HOME, "TERM": "xterm"},
            stdin=stdin,
            stdout=stdin if application.needs_a_terminal else output,
            stderr=output,
            start_new_session=True,
        ) as process:
            os.close(stdin)
            try:
                os.write(keys, application.opening)
                yield keys
            finally:
                process.kill()
                os.close(keys)
