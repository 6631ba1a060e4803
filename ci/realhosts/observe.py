"""What a real client does to a server, seen without halfclose."""

import select
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from realservers.check import isolated_environment
from realservers.errors import SetupError

from . import servers
from .clients import Client
from .servers import Server

GRACE_SECONDS = 2
CLOSE_LIMIT_SECONDS = 45
# No client waits less than 2 s between EOF and SIGTERM, unless it sends them together.
SHORTEST_WAIT_SECONDS = 1


@dataclass(frozen=True)
class Observation:
    """A server's fate, in the words of the hosts' table, and the events that it logged."""

    outcome: str
    story: str


def observe(client: Client, server: Server) -> Observation:
    with servers.installed() as home, (home / "stderr").open("w") as stderr:
        command = [*client.argv(), servers.TOOL, *server.argv(home)]
        environment, pipe = isolated_environment(str(home)), subprocess.PIPE
        with subprocess.Popen(command, cwd=home, env=environment, stdin=pipe, stdout=pipe, stderr=stderr) as process:
            assert process.stdout
            has_spoken = select.select([process.stdout], [], [], CLOSE_LIMIT_SECONDS)[0]
            if not has_spoken or process.stdout.readline() != b"closed\n":
                process.kill()
                raise SetupError(f"{client.name} did not close ({server}):\n{(home / 'stderr').read_text()}")
            # The client is still alive, as a host is after it has stopped one server.
            log = servers.logs(home)[0 if client.probes else -1]
            has_leaked = _outlasts_the_grace(log)
            events = events_in(log)
    if not client.probes and "work" not in events:
        raise SetupError(f"{client.name} never called the tool ({server})")
    return Observation("leaked" if has_leaked else ending_of(events), story_of(events))


def story_of(events: dict[str, float]) -> str:
    began = min(events.values(), default=0)
    return ", ".join(f"{event} {moment - began:.1f}" for event, moment in events.items())


def _outlasts_the_grace(log: Path) -> bool:
    deadline = time.monotonic() + GRACE_SECONDS
    while servers.is_running(log) and time.monotonic() < deadline:
        time.sleep(0.02)
    return servers.is_running(log)


def events_in(log: Path) -> dict[str, float]:
    """When each kind of event first happened."""
    events: dict[str, float] = {}
    for moment, event in map(str.split, log.read_text(encoding="ascii").splitlines()):
        events.setdefault(event, float(moment))
    return events


def ending_of(events: dict[str, float]) -> str:
    if "exit" not in events:
        return "needed-sigkill"
    waited = events["sigterm"] - events["eof"] if {"sigterm", "eof"} <= events.keys() else 0
    return "needed-sigterm" if waited >= SHORTEST_WAIT_SECONDS else "left"
