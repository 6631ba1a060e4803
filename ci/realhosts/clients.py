"""The official clients, and the host that halfclose copies each of them as."""

from collections.abc import Sequence
from dataclasses import dataclass

from realservers import places


@dataclass(frozen=True)
class Client:
    """A program that takes a tool and a server's command, calls the tool, and closes."""

    name: str
    host: str
    package: str
    command: Sequence[str]
    # It stops a throw-away copy before any call, and that copy is the one to watch.
    probes: bool = False

    def argv(self) -> list[str]:
        return [word.format(prefix=places.cache() / self.package, fixtures=places.FIXTURES) for word in self.command]


_NODE_V1 = ("node", "{prefix}/caller-v1.js")
_NODE = ("node", "{prefix}/caller.js")
_PYTHON = ("{prefix}/bin/python", "{fixtures}/clients/caller.py")
_JAVA = ("java", "-XX:TieredStopAtLevel=1", "-classpath", "{prefix}/classes:{prefix}/lib/*", "Caller")

CLIENTS = {
    client.name: client
    for client in (
        Client("typescript-1.23.0", "typescript-sdk-old", "typescript-1.23.0", _NODE_V1),
        Client("typescript-1.32.3", "typescript-sdk", "typescript-1.32.3", _NODE_V1),
        Client("typescript-2.6.0", "typescript-sdk", "typescript-client-2.6.0", (*_NODE, "legacy")),
        Client("typescript-probe", "typescript-sdk-probe", "typescript-client-2.6.0", (*_NODE, "auto"), probes=True),
        Client("python-1.30.0", "python-sdk", "python-1.30.0", _PYTHON),
        Client("python-2.4.1", "python-sdk", "python-2.4.1", _PYTHON),
        Client("go", "go-sdk", "go-client", ("{prefix}/bin/client",)),
        Client("java", "java-sdk", "java-client", _JAVA),
        Client("rust", "rust-sdk", "rust-client", ("{prefix}/target/debug/caller",)),
    )
}
