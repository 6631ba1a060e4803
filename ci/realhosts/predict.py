"""What halfclose's table of hosts says about a server."""

import json
import subprocess
from collections.abc import Iterable

from realservers import places
from realservers.check import isolated_environment
from realservers.errors import SetupError

from . import servers
from .servers import Server


def predict(hosts: Iterable[str], server: Server, protocol: str = "mcp") -> dict[str, str]:
    """The outcome for each host that is in the table."""
    with servers.installed() as home:
        report = home / "report.json"
        work = ["--call", servers.TOOL] if protocol == "mcp" else ["--protocol", protocol]
        flags = ["--json", str(report), *work, *(f"--host={host}" for host in hosts)]
        done = subprocess.run(
            [str(places.binary()), "check", *flags, "--", *server.argv(home)],
            cwd=home,
            env=isolated_environment(str(home)),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode not in (0, 1):
            raise SetupError(f"halfclose exited with {done.returncode} ({server}):\n{done.stdout}{done.stderr}")
        [checked] = json.loads(report.read_text(encoding="utf-8"))["servers"]
    return {row["host"]: row["outcome"] for row in checked["hosts"]}
