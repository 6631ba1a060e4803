"""The parts of a repro script. A script takes only the imports, settings and functions that it names."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

EXPECTED = ""
TRIES = 1  # It may take a race.
GRACE = 2.0  # Seconds in which to exit.
PATIENCE = 10.0  # Seconds in which to start, or to answer.
ANSWERS: dict[str, Any] = {}  # For the server's own requests.


def show(server: Server) -> str | None:
    """Stands for the steps and the check of one finding."""
    return None


class Server:
    """One copy of the server, and what has been seen of it."""

    def __init__(self, folder: str) -> None:
        self.folder, self.host, self.pid = folder, os.getpid(), 0
        self.status: int | None = None
        self.ours: dict[str, int] = {}  # Our ends of its streams, while they are open.
        self.theirs: dict[str, int] = {}
        self.stalled: set[str] = set()
        self.unwritten, self.unparsed, self.output = b"", b"", b""
        self.asked: list[int | str] = []
        self.owed: dict[str, str] = {}  # The method of each unanswered request, by its id.
        self.heard: list[dict[str, Any]] = []
        self.strays: list[bytes] = []
        COPIES.append(self)


COPIES: list[Server] = []


def secret(name: str) -> str:
    if name not in os.environ:
        raise OSError(f"set the variable {name} first")
    return os.environ[name]


def use_pipes(server: Server) -> None:
    server.theirs["stdin"], server.ours["stdin"] = os.pipe()
    for name in ("stdout", "stderr"):
        server.ours[name], server.theirs[name] = os.pipe()
    os.set_blocking(server.ours["stdin"], False)


def use_sockets(server: Server) -> None:
    for name in ("stdin", "stdout", "stderr"):
        server.ours[name], server.theirs[name] = (end.detach() for end in socket.socketpair())
    os.set_blocking(server.ours["stdin"], False)


def shrink_the_buffer(server: Server, name: str) -> None:
    """Lets a few small writes fill a stream."""
    if sys.platform == "linux" and Path(f"/dev/fd/{server.theirs[name]}").is_fifo():
        fcntl.fcntl(server.theirs[name], 1031, 4096)  # F_SETPIPE_SZ
    elif Path(f"/dev/fd/{server.theirs[name]}").is_socket():
        with socket.socket(fileno=os.dup(server.theirs[name])) as end:
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)


def use_a_file(server: Server, name: str, path: str) -> None:
    writer, reader = os.open(path, os.O_WRONLY | os.O_CREAT), os.open(path, os.O_RDONLY)
    server.ours[name], server.theirs[name] = (writer, reader) if name == "stdin" else (reader, writer)


def start(server: Server, cwd: str | None = None, env: dict[str, str] | None = None) -> None:
    def fill(text: str) -> str:
        return text.replace("{scratch}", server.folder).replace("{host_pid}", str(os.getpid()))

    pump(server, 0)
    if cwd and cwd.startswith("{scratch}"):
        Path(fill(cwd)).mkdir(parents=True, exist_ok=True)
    command, ends = [fill(word) for word in sys.argv[2:]], server.theirs
    env = {**os.environ, **{name: fill(value) for name, value in (env or {}).items()}}
    streams: dict[str, Any] = {"stdin": ends["stdin"], "stdout": ends.pop("stdout"), "stderr": ends.pop("stderr")}
    PROCESSES.append(subprocess.Popen(command, cwd=cwd and fill(cwd), env=env, start_new_session=True, **streams))
    server.pid = PROCESSES[-1].pid
    os.close(streams["stdout"])
    os.close(streams["stderr"])


PROCESSES: list[subprocess.Popen[bytes]] = []  # Python would reap one that is dropped.


def start_under_a_host(server: Server, cwd: str | None = None, env: dict[str, str] | None = None) -> None:
    """Gives the server a parent that can be killed."""
    pump(server, 0)
    reader, writer = os.pipe()
    server.host = os.fork()
    if server.host == 0:
        try:
            start(server, cwd, env)
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            os.write(writer, str(server.pid).encode())
            os.closerange(0, 1024)
            time.sleep(600)
        finally:
            os._exit(0)
    for end in (writer, server.theirs.pop("stdout"), server.theirs.pop("stderr")):
        os.close(end)
    server.pid = int(os.read(reader, 32) or 0)
    if not server.pid:
        raise OSError("the server could not be started")


def has_exited(server: Server) -> bool:
    if server.pid and server.status is None:
        try:
            pid, status = os.waitpid(server.pid, os.WNOHANG)
            server.status = os.waitstatus_to_exitcode(status) if pid else None
        except ChildProcessError:
            server.status = None if send_signal(server.pid, 0) else 0
    return server.status is not None


def send_signal(pid: int, number: int) -> bool:
    """A negative pid names a process group."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)
        return True
    return False


def pump(server: Server, seconds: float, until: Callable[[], object] = lambda: False) -> bool:
    """Writes and reads until a condition holds, and says whether it did in time."""
    deadline = time.monotonic() + seconds
    while True:
        if server.unwritten and "stdin" in server.ours:
            with contextlib.suppress(BlockingIOError):
                server.unwritten = server.unwritten[os.write(server.ours["stdin"], server.unwritten) :]
        outputs = {end: name for name, end in server.ours.items() if name not in {"stdin", *server.stalled}}
        is_met = bool(until())
        ready = select.select(list(outputs), [], [], 0 if is_met or not seconds else 0.002)[0]
        for end in ready:
            data = os.read(end, 1 << 20)
            server.output = server.output[-(1 << 20) :] + data
            if outputs[end] == "stdout":
                server.unparsed += data
                parse(server)
            if not data and (has_exited(server) or not Path(f"/dev/fd/{end}").is_file()):
                close(server, outputs[end])
        if is_met or time.monotonic() >= deadline:
            return is_met


def frame_as_a_line(text: str) -> bytes:
    return text.encode() + b"\n"


def parse_lines(server: Server) -> None:
    *lines, server.unparsed = server.unparsed.split(b"\n")
    for line in lines:
        hear(server, line)


def frame_with_a_header(text: str) -> bytes:
    return b"Content-Length: %d\r\n\r\n%b" % (len(text.encode()), text.encode())


def parse_headers(server: Server) -> None:
    while header := re.search(rb"(?i)(content-type.*\n)?content-length: *(\d+)\r?\n(\w.*\n)*\r?\n", server.unparsed):
        end = header.end() + int(header[2])
        if len(server.unparsed) < end:
            return
        if header.start() or not header[0].endswith(b"\r\n\r\n"):
            server.strays.append(server.unparsed[: header.end()])
        body, server.unparsed = server.unparsed[header.end() : end], server.unparsed[end:]
        hear(server, body)


frame = frame_as_a_line
parse = parse_lines


def hear(server: Server, text: bytes) -> None:
    try:
        message = json.loads(text)
    except ValueError:
        message = None
    if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
        server.strays.append(text)
        return
    server.heard.append(message)
    if "method" not in message:
        server.owed.pop(str(message.get("id")), None)
    elif "id" in message and message["method"] in ANSWERS:
        server.unwritten += frame(json.dumps({"jsonrpc": "2.0", "id": message["id"], **ANSWERS[message["method"]]}))


def request(server: Server, method: str, params: object = None, text_id: bool = False, padding: int = 0) -> bytes:
    number = len(server.asked) + 1
    server.asked.append(f"request-{number}" if text_id else number)
    server.owed[str(server.asked[-1])] = method
    message = {"jsonrpc": "2.0", "id": server.asked[-1], "method": method}
    text = json.dumps(message if params is None else {**message, "params": params}, separators=(",", ":"))
    return frame("{" + " " * padding + text[1:])


def ask(server: Server, method: str, params: object = None, text_id: bool = False, padding: int = 0) -> None:
    write(server, request(server, method, params, text_id, padding))


def tell(server: Server, method: str, params: object = None) -> None:
    message = {"jsonrpc": "2.0", "method": method}
    write(server, frame(json.dumps(message if params is None else {**message, "params": params})))


def write(server: Server, data: bytes) -> None:
    """Queues bytes. They go out together, before the next wait or fault."""
    server.unwritten += data


def write_in_halves(server: Server, data: bytes) -> None:
    write(server, data[: len(data) // 2])
    await_reading(server)
    write(server, data[len(data) // 2 :])


def write_the_first_half(server: Server, data: bytes) -> None:
    write(server, data[: len(data) // 2])
    expect_no_answer(server)


def expect_no_answer(server: Server) -> None:
    del server.owed[str(server.asked[-1])]


def unanswered_ids(server: Server) -> list[int | str]:
    return [id for id in server.asked[1:] if str(id) in server.owed]


def await_the_handshake(server: Server) -> None:
    await_answers(server)
    if server.owed:
        raise OSError(f"the server did not answer its handshake; it wrote {server.output[-500:]!r}")


def await_answers(server: Server) -> None:
    pump(server, PATIENCE, lambda: not server.owed or has_exited(server))


def await_reading(server: Server) -> None:
    def has_read_all() -> bool:
        return not server.unwritten and not select.select([server.theirs["stdin"]], [], [], 0)[0]

    pump(server, PATIENCE, lambda: "stdin" not in server.ours or has_read_all() or has_exited(server))


def await_a_reply_without_reading(server: Server) -> None:
    stalled, server.stalled = server.stalled, server.stalled | {"stdout"}
    pump(server, PATIENCE, lambda: "stdout" not in server.ours or select.select([server.ours["stdout"]], [], [], 0)[0])
    server.stalled = stalled


def pause(server: Server, seconds: float) -> None:
    pump(server, seconds, lambda: has_exited(server))


def put_file(server: Server, place: str, text: str) -> None:
    Path(server.folder, place).parent.mkdir(parents=True, exist_ok=True)
    Path(server.folder, place).write_bytes(text.encode())


def flush(server: Server) -> None:
    stalled, server.stalled = server.stalled, server.stalled | {"stdout"}
    pump(server, 0)
    server.stalled = stalled
    if server.unwritten and "stdin" in server.ours:
        pump(server, GRACE, lambda: not server.unwritten)


def close(server: Server, name: str) -> None:
    if name in server.ours:
        os.close(server.ours.pop(name))


def kill_the_host(server: Server) -> None:
    send_signal(server.host, signal.SIGKILL)
    os.waitpid(server.host, 0)
    server.host = os.getpid()


def await_exit(server: Server, seconds: float) -> bool:
    server.stalled.clear()
    has_gone = pump(server, seconds, lambda: has_exited(server))
    pump(server, 0.2, lambda: list(server.ours) in ([], ["stdin"]))
    return has_gone


def orphans() -> dict[int, str]:
    """The name of each process that has lost its parent to us. Only Linux shows them."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            head, tail = path.read_text(errors="replace").rsplit(")", 1)
            (pid, name), (state, parent) = head.split(" (", 1), tail.split()[:2]
            if int(parent) == os.getpid() and state != "Z":
                found[int(pid)] = name
    return found


def end(server: Server) -> None:
    """Ends a server that is still there: by EOF, then SIGTERM, then SIGKILL."""
    if not server.pid:
        return
    close(server, "stdin")
    send_signal(-server.pid, signal.SIGCONT)
    for number in (signal.SIGTERM, signal.SIGKILL):
        if not (await_exit(server, GRACE) and pump(server, GRACE, lambda: has_no_group(server))):
            send_signal(-server.pid, number)
    await_exit(server, GRACE)
    server.pid = 0


def has_no_group(server: Server) -> bool:
    with contextlib.suppress(ChildProcessError):
        os.waitpid(-server.pid, os.WNOHANG)
    return not send_signal(-server.pid, 0)


def still_running(server: Server, seconds: float) -> str | None:
    return None if await_exit(server, seconds) else f"the server was still running {seconds} s later"


def left_behind(server: Server, name: str | None) -> str | None:
    def names() -> list[str]:
        if sys.platform != "linux":
            return [] if has_no_group(server) else ["a process of its group"]
        return [it for pid, it in orphans().items() if pid != server.host and (name is None or name[:15] == it)]

    if not await_exit(server, GRACE + PATIENCE) or pump(server, GRACE, lambda: not names()):
        return None
    return f"the server exited, and {GRACE} s later this still ran: {', '.join(names())}"


def unanswered(server: Server) -> str | None:
    methods = ", ".join(sorted(set(server.owed.values())))
    return f"{len(server.owed)} of {len(server.asked)} requests got no answer ({methods})" if methods else None


def answered_with(server: Server, code: int) -> str | None:
    errors = [it["error"] for it in server.heard if isinstance(it.get("error"), dict)]
    return next((f"a request was answered with {it}" for it in errors if it.get("code") == code), None)


def printed(server: Server, text: str) -> str | None:
    lines = re.sub(r"\x1b\[[\d;]*m", "", server.output.decode(errors="replace")).splitlines()
    return next((f"the server printed {line.strip()!r}" for line in lines if text in line), None)


def ended_with(server: Server, status: int) -> str | None:
    how = f"status {status}" if status >= 0 else signal.Signals(-status).name
    return f"the server ended with {how}" if server.status == status else None


def left_early(server: Server) -> str | None:
    return f"the server ended with status {server.status}, with stdin open" if has_exited(server) else None


def stray_output(server: Server) -> str | None:
    strays = server.strays + ([server.unparsed] if server.unparsed else [])
    return f"stdout held {strays[0][:200]!r}" if strays else None


def own_request(server: Server) -> str | None:
    return next((f"the server asked {it['method']!r}" for it in server.heard if "method" in it and "id" in it), None)


def flawed_response(server: Server, flaw: str) -> str | None:
    ids: list[object] = []
    for response in (it for it in server.heard if "method" not in it):
        id, error = response.get("id"), response.get("error", {"code": 0, "message": ""})
        is_an_error = isinstance(error, dict) and type(error.get("code")) is int and type(error.get("message")) is str
        flaws = {
            "answered twice": id is not None and id in ids,
            "unknown id": id is not None and str(id) not in map(str, server.asked),
            "no id": id is None,
            "id type": id not in server.asked and str(id) in map(str, server.asked),
            "error shape": not is_an_error,
            "result shape": not isinstance(response.get("result", {}), dict),
        }
        if flaws[flaw]:
            return f"{flaw}: {json.dumps(response)[:200]}"
        ids.append(id)
    return None


def did_not_serve(copy: Server, which: str) -> str | None:
    if not copy.owed:
        return None
    return f"the {which} copy did not answer (status {copy.status}); it wrote {copy.output[-300:]!r}"


def verify(server: Server, command: str, calls: list[int | str], cwd: str | None = None) -> str | None:
    results = [it for it in server.heard if "result" in it and it.get("id") in calls]
    answered = sum(not (isinstance(it["result"], dict) and it["result"].get("isError")) for it in results)
    env = {**os.environ, "HALFCLOSE_SCRATCH": server.folder, "HALFCLOSE_ANSWERED": str(answered)}
    status = subprocess.call(command, shell=True, cwd=cwd, env=env, stdin=subprocess.DEVNULL)
    return f"after {answered} answered calls, the check of its state failed with status {status}" if status else None


def attempt() -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        try:
            return show(Server(folder))
        finally:
            for server in COPIES:
                end(server)
                if server.host != os.getpid():
                    send_signal(server.host, signal.SIGKILL)
            COPIES.clear()
            while pids := orphans():
                for pid in pids:
                    send_signal(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)


def main() -> int:
    if len(sys.argv) < 3 or sys.argv[1] != "--":
        print(__doc__, file=sys.stderr)
        return 2
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(36, 1)  # PR_SET_CHILD_SUBREAPER: orphans become our children.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        actual = next(filter(None, (attempt() for _ in range(TRIES))), None)
    except OSError as error:
        print(f"Cannot tell: {error}", file=sys.stderr)
        return 2
    print(f"Expected: {EXPECTED}\nActual:   {actual or 'as expected'}")
    return 1 if actual else 0


if __name__ == "__main__":
    sys.exit(main())
