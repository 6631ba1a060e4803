"""A stand-in for a container engine, written from Docker's command-line reference.

`engine.py FOLDER` is the daemon. It puts the clients `docker` and `podman` in FOLDER, prints a
line, and serves until its stdin ends. A container is the command after the image's name, run as a
child of the daemon and so outside its client's tree. As in Docker:

- the client relays the streams and passes signals on, and the container outlives it;
- the container's stdin ends when the client's does, or when the client dies;
- without `--init` the container ignores a signal that it has no handler for, as a pid 1 does.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

PROXIED = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
ENGINE_ERROR = 125
# Reads one argument, and runs the rest with the signals in it ignored.
LAUNCH = ["sh", "-c", '[ -z "$0" ] || trap "" $0; exec "$@"']


def address(folder: Path) -> str:
    """An abstract socket, which a client reaches from any view of the files."""
    return f"\0{folder.resolve()}"


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    verbs = parser.add_subparsers(dest="verb", required=True)
    run, ps, stop, kill, rm = map(verbs.add_parser, ["run", "ps", "stop", "kill", "rm"])
    for switch in (["-i", "--interactive"], ["--rm"], ["--init"]):
        run.add_argument(*switch, action="store_true")
    for repeated in (["-l", "--label"], ["-e", "--env"], ["-v", "--volume"]):
        run.add_argument(*repeated, action="append", default=[])
    run.add_argument("--name")
    run.add_argument("--sig-proxy", default="true")
    run.add_argument("image")
    run.add_argument("command", nargs=argparse.REMAINDER)
    for switch in (["-a", "--all"], ["-q", "--quiet"], ["--no-trunc"]):
        ps.add_argument(*switch, action="store_true")
    ps.add_argument("-f", "--filter", default="name=")
    stop.add_argument("-t", type=int, default=10)
    kill.add_argument("-s", "--signal", default="KILL")
    for switch in (["-f", "--force"], ["-v", "--volumes"]):
        rm.add_argument(*switch, action="store_true")
    for verb in (stop, kill, rm):
        verb.add_argument("id")
    return parser.parse_args(words[1:] if words[0] == "container" else words)


class Container:
    def __init__(self, options: argparse.Namespace, streams: list[int]) -> None:
        self.id = os.urandom(32).hex()
        self.name: str = options.name or self.id
        self.labels: list[str] = [label.partition("=")[0] for label in options.label]
        self.stopped = threading.Event()
        self.process = subprocess.Popen(
            [*LAUNCH, "" if options.init else "TERM INT HUP", *options.command],
            stdin=streams[0] if options.interactive else subprocess.DEVNULL,
            stdout=streams[1],
            stderr=streams[2],
            start_new_session=True,
        )

    def matches(self, wanted: str) -> bool:
        kind, _, value = wanted.partition("=")
        return value in self.labels if kind == "label" else bool(re.search(value, getattr(self, kind)))

    def wait(self) -> int:
        """The rest of a container dies with its first process."""
        os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOWAIT)
        os.killpg(self.process.pid, signal.SIGKILL)
        status = self.process.wait()
        return status if status >= 0 else 128 - status

    def send(self, number: int) -> None:
        if not self.stopped.is_set():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.process.pid, number)

    def stop(self, seconds: int) -> None:
        if seconds:
            self.send(signal.SIGTERM)
        if not self.stopped.wait(seconds):
            self.send(signal.SIGKILL)
            self.stopped.wait()


class Daemon:
    def __init__(self) -> None:
        self.containers: dict[str, Container] = {}

    def accept(self, listener: socket.socket) -> None:
        while True:
            threading.Thread(target=self.serve, args=listener.accept()[:1], daemon=True).start()

    def serve(self, client: socket.socket) -> None:
        with client, contextlib.suppress(ConnectionError):
            request, streams, _, _ = socket.recv_fds(client, 1 << 16, 5)
            if request:
                options = argparse.Namespace(**json.loads(request))
                reply = self.run(options, client, streams) if streams else self.answer(options)
                client.send(json.dumps(reply).encode())

    def run(self, options: argparse.Namespace, client: socket.socket, streams: list[int]) -> tuple[int, str]:
        """The last two streams read the container's output, so that it never sees EPIPE."""
        is_taken = any(it.name == options.name for it in list(self.containers.values()))
        container = None if is_taken else Container(options, streams)
        for stream in streams[:3]:
            os.close(stream)
        reply = (ENGINE_ERROR, "the container's name is already in use\n")
        if container:
            self.containers[container.id] = container
            threading.Thread(target=self.proxy, args=(client, container), daemon=True).start()
            reply = (container.wait(), "")
            if options.rm:
                self.containers.pop(container.id, None)
            container.stopped.set()
        for stream in streams[3:]:
            os.close(stream)
        return reply

    def proxy(self, client: socket.socket, container: Container) -> None:
        with contextlib.suppress(OSError):
            while number := client.recv(1):
                container.send(number[0])

    def answer(self, options: argparse.Namespace) -> tuple[int, str]:
        if options.verb == "ps":
            found = [it for it in list(self.containers.values()) if it.matches(options.filter)]
            ids = [it.id for it in found if options.all or not it.stopped.is_set()]
            return 0, "".join(f"{it if options.no_trunc else it[:12]}\n" for it in ids)
        container = self.containers.get(options.id)
        if container is None:
            return 1, "no such container\n"
        if options.verb == "stop":
            container.stop(options.t)
        elif options.verb == "kill":
            container.send(signal.Signals["SIG" + options.signal.removeprefix("SIG")])
        elif options.force or container.stopped.is_set():
            container.stop(0)
            self.containers.pop(container.id, None)
        else:
            return 1, "the container is running\n"
        return 0, f"{container.id}\n"


def daemon_main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name in ("docker", "podman"):
        (folder / name).write_text(f"#!{sys.executable} -S\n{Path(__file__).read_text()}")
        (folder / name).chmod(0o755)
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(address(folder))
    listener.listen(128)
    daemon = Daemon()
    threading.Thread(target=daemon.accept, args=(listener,), daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()
    for container in list(daemon.containers.values()):
        container.stop(0)


def relay(source: int, sink: int) -> threading.Thread:
    def copy() -> None:
        with contextlib.suppress(OSError), open(sink, "wb", closefd=sink > 2) as output:
            while data := os.read(source, 1 << 16):
                output.write(data)
                output.flush()

    thread = threading.Thread(target=copy, daemon=True)
    thread.start()
    return thread


def client_main(folder: Path, options: argparse.Namespace) -> int:
    daemon = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    if daemon.connect_ex(address(folder)):
        print("cannot connect to the daemon", file=sys.stderr)
        return ENGINE_ERROR
    request, outputs = json.dumps(vars(options)).encode(), []
    if options.verb == "run":
        stdin, stdout, stderr = os.pipe(), os.pipe(), os.pipe()
        theirs = [stdin[0], stdout[1], stderr[1]]
        socket.send_fds(daemon, [request], [*theirs, stdout[0], stderr[0]])
        for stream in theirs:
            os.close(stream)
        for number in PROXIED if options.sig_proxy == "true" else ():
            signal.signal(number, lambda received, _: daemon.send(bytes([received])))
        relay(0, stdin[1])
        outputs = [relay(stdout[0], 1), relay(stderr[0], 2)]
    else:
        daemon.send(request)
    status, text = json.loads(daemon.recv(1 << 16) or f'[{ENGINE_ERROR}, ""]')
    for output in outputs:
        output.join()
    if text:
        print(text, end="", file=sys.stderr if status else sys.stdout, flush=True)
    return int(status)


if __name__ == "__main__":
    if Path(__file__).suffix == ".py":
        daemon_main(Path(sys.argv[1]))
    else:
        os._exit(client_main(Path(__file__).parent, parse(sys.argv[1:])))
