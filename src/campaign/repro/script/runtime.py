# The runtime: everything from here on is the same in every script that halfclose writes.
#
# `main` calls `show` up to TRIES times, each time with a new `Server`, and then ends every process that was started.
# There are no threads to follow: `write` only queues bytes, and every wait goes through `pump`, which does the writing
# and reading. A check returns what went wrong in words, or None.

import contextlib
import ctypes
import fnmatch
import itertools
import json
import os
import random
import re
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    # The first part of a script defines these. Its `from __future__` line lets Python 3.9 read the annotations here.
    EXPECTED, TRIES, GRACE, PATIENCE, HAS_HEADERS = "", 0, 0.0, 0.0, False
    ANSWERS: dict[str, Any] = {}

    def show(server: "Server") -> str | None: ...


class Call:
    """One of the user's calls, or their read."""

    def __init__(self, name: str, method: str) -> None:
        self.name, self.method = name, method
        self.value = f"halfclose{random.randrange(10**10):010}"  # What stands for {unique} in it.
        self.params: Any = None
        self.response: dict[str, Any] = {}

    def has_failed(self) -> bool:
        result = self.response.get("result")
        return "error" in self.response or (isinstance(result, dict) and result.get("isError") is True)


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
        self.cancelled: dict[object, int] = {}  # For each such id, how many requests had been sent by then.
        self.heard: list[dict[str, Any]] = []
        self.strays: list[bytes] = []
        self.calls: dict[str, Call] = {}  # The user's calls that have no result yet, by their ids.
        self.done: list[Call] = []
        self.is_filtered, self.listener = False, -1  # The filter reports its changes to files.
        self.wanted: tuple[str, str, int] | None = None
        self.held: int | None = None
        COPIES.append(self)


COPIES: list[Server] = []
PROCESSES: list[subprocess.Popen[bytes]] = []  # Kept, because Python would reap one that is dropped.


def next_copy(server: Server) -> Server:
    """Another copy on the same files."""
    return Server(server.folder)


def secret(name: str) -> str:
    if name not in os.environ:
        raise OSError(f"set the variable {name} first")
    return os.environ[name]


class Refusal(Exception):
    """The server would run on its real files, and the user has not agreed to that."""


# The variables that name a folder below the home folder, and would still lead to the real one.
BELOW_HOME = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
}
if sys.platform == "win32":
    BELOW_HOME |= {"USERPROFILE": "", "APPDATA": "AppData/Roaming", "LOCALAPPDATA": "AppData/Local"}


def launch(server: Server, cwd: str | None, env: dict[str, str] | None) -> dict[str, Any]:
    """The arguments of Popen, with {scratch} filled in and {host_pid} still in them.

    Every start goes through here, so this is where the script refuses to run. It looks at the command that it was
    given, which need not be the one that halfclose checked.
    """

    def fill(text: str) -> str:
        return text.replace("{scratch}", server.folder)

    command = sys.argv[sys.argv.index("--") + 1 :]
    given = {name.upper() if sys.platform == "win32" else name: value for name, value in (env or {}).items()}
    if cwd and cwd.startswith("{scratch}"):
        Path(fill(cwd)).mkdir(parents=True, exist_ok=True)
    elif sys.argv[1] != "--in-place" and not any("{scratch}" in text for text in [*command, *given.values()]):
        raise Refusal
    # The script has no --env, so its user moves the home folder with `env HOME={scratch} COMMAND`.
    home = next((word.removeprefix("HOME=") for word in command if word.startswith("HOME=")), given.get("HOME", ""))
    if home.startswith("{scratch}"):
        given = {**{name: str(Path(home, place)) for name, place in BELOW_HOME.items()}, **given}
        # Windows programs expect these folders to exist.
        for name in given.keys() & {"APPDATA", "LOCALAPPDATA"}:
            if given[name].startswith("{scratch}"):
                Path(fill(given[name])).mkdir(parents=True, exist_ok=True)
    return {
        "args": [fill(word) for word in command],
        "cwd": cwd and fill(cwd),
        "env": {**os.environ, **{name: fill(value) for name, value in given.items()}},
    }


def as_its_host(arguments: dict[str, Any]) -> dict[str, Any]:
    """Fills in {host_pid} with the pid of this process."""
    return dict(json.loads(json.dumps(arguments).replace("{host_pid}", str(os.getpid()))))


def frame(text: str) -> bytes:
    body = text.encode()
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body) if HAS_HEADERS else body + b"\n"


def parse(server: Server) -> None:
    (parse_headers if HAS_HEADERS else parse_lines)(server)


def parse_lines(server: Server) -> None:
    *lines, server.unparsed = server.unparsed.split(b"\n")
    for line in lines:
        hear(server, line)


def parse_headers(server: Server) -> None:
    while header := re.search(rb"(?i)(content-type.*\n)?content-length: *(\d+)\r?\n(\w.*\n)*\r?\n", server.unparsed):
        end = header.end() + int(header[2])
        if len(server.unparsed) < end:
            return
        if header.start() or not header[0].endswith(b"\r\n\r\n"):
            server.strays.append(server.unparsed[: header.end()])
        body, server.unparsed = server.unparsed[header.end() : end], server.unparsed[end:]
        hear(server, body)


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
        if made := server.calls.pop(str(message.get("id")), None):
            settle(server, made, message)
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
    write(server, frame(json.dumps(message if params is None else {**message, "params": filled(server, params, "")})))


def call(server: Server, method: str, params: object = None, text_id: bool = False, name: str = "") -> bytes:
    """A request of the user's, with its placeholders filled in."""
    made = Call(name, method)
    made.params = filled(server, params, made.value)
    data = request(server, method, made.params, text_id)
    server.calls[str(server.asked[-1])] = made
    return data


def settle(server: Server, made: Call, response: dict[str, Any]) -> None:
    result = response.get("result")
    if not isinstance(result, dict) or result.get("resultType") != "input_required" or len(server.asked) > 10_000:
        made.response = response
        server.done.append(made)
        return
    asked = result.get("inputRequests", {}).items()
    answers = {key: ANSWERS.get(key, ANSWERS.get(it["method"], {})).get("result") for key, it in asked}
    state = {name: result[name] for name in ["requestState"] if name in result}
    ask(server, made.method, {**made.params, "inputResponses": answers, **state})
    server.calls[str(server.asked[-1])] = made


def filled(server: Server, value: object, unique: str) -> object:
    """Fills in {unique}, {TOOL.FIELD} and {TOOL#N/PATH}."""
    if isinstance(value, dict):
        return {name.replace("{unique}", unique): filled(server, it, unique) for name, it in value.items()}
    if isinstance(value, list):
        return [filled(server, it, unique) for it in value]
    if not isinstance(value, str):
        return value
    for inner in re.findall(r"\{([^{}]+)\}", value):
        found = unique if inner == "unique" else look_up(server, inner)
        if found is not None and value == f"{{{inner}}}":
            return found
        value = value if found is None else value.replace(f"{{{inner}}}", str(found))
    return value


def look_up(server: Server, reference: str) -> object:
    for made in reversed(server.done):
        tool, found = made.name.rpartition("#")[0], made.response.get("result")
        if tool and reference.startswith(f"{tool}."):
            return member(found, reference[len(tool) + 1 :])
        if f"{reference}/".startswith(f"{made.name}/"):
            with contextlib.suppress(LookupError, TypeError, ValueError):
                for step in reference[len(made.name) :].split("/")[1:]:
                    found = json.loads(str(found)) if step == "+" else parts(found)[step]
                return found
    return None


def parts(value: object) -> dict[str, Any]:
    """What a step of a path can pick: members, items, or the words of a text that holds no JSON."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = json.loads(value) if value.lstrip()[:1] in ("{", "[") else value
    items = re.findall(r"[\w-]+", value, re.ASCII) if isinstance(value, str) else value
    if isinstance(items, list):
        return {str(n): it for n, it in enumerate(items)}
    return items if isinstance(items, dict) else {}


def member(value: object, name: str) -> object:
    is_json = isinstance(value, (dict, list)) or str(value).lstrip()[:1] in ("{", "[")
    found = (it if key == name else member(it, name) for key, it in (parts(value) if is_json else {}).items())
    return next((it for it in found if it is not None), None)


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
    pump(server, PATIENCE, lambda: not server.owed or server.held is not None or has_exited(server))


def pause(server: Server, seconds: float) -> None:
    pump(server, seconds, lambda: has_exited(server))


SHARES_OF_A_PAUSE = itertools.cycle((1, 1 / 2, 1 / 8))


def pause_in_the_call(server: Server, seconds: float) -> None:
    """The call's time may have been measured on a busier machine, so later tries pause for less."""
    pause(server, seconds * next(SHARES_OF_A_PAUSE))


def hold_before(server: Server, operation: str, name: str, time: int) -> None:
    """From now on, the server is to stop just before it changes a file of this name in this way, for the nth time."""
    server.wanted = (operation, name, time)


def await_the_hold(server: Server) -> None:
    await_answers(server)
    pump(server, GRACE, lambda: server.held is not None or has_exited(server))


def release(server: Server) -> None:
    """Lets the change go on, after a moment in which the server can act on its fault."""
    pause(server, 0.1)
    server.wanted = None
    if sys.platform == "linux" and server.held is not None:
        let_go(server, server.held)
    server.held = None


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


def await_exit(server: Server, seconds: float) -> bool:
    server.stalled.clear()
    has_gone = pump(server, seconds, lambda: has_exited(server))
    pump(server, 0.2, lambda: list(server.ours) in ([], ["stdin"]))
    return has_gone


def still_running(server: Server, seconds: float) -> str | None:
    return None if await_exit(server, seconds) else f"the server was still running {seconds} s later"


def left_behind(server: Server, *excused: str) -> str | None:
    """Every descendant counts, whatever it calls itself, unless it matches a pattern of --allow-process."""
    if not await_exit(server, GRACE + PATIENCE) or pump(server, GRACE, lambda: not leftovers(server, excused)):
        return None
    return f"the server exited, and {GRACE} s later this still ran: {', '.join(leftovers(server, excused))}"


def matches(text: str, patterns: tuple[str, ...]) -> bool:
    """Only * and ? are special in a pattern."""
    return any(fnmatch.fnmatchcase(text, pattern.replace("[", "[[]")) for pattern in patterns)


def unanswered(server: Server) -> str | None:
    methods = ", ".join(sorted(set(server.owed.values())))
    return f"{len(server.owed)} of {len(server.asked)} requests got no answer ({methods})" if methods else None


def answered_with(server: Server, code: int) -> str | None:
    errors = [it["error"] for it in server.heard if isinstance(it.get("error"), dict)]
    return next((f"a request was answered with {it}" for it in errors if it.get("code") == code), None)


def printed(server: Server, text: str) -> str | None:
    lines = re.sub(r"\x1b\[[\d;]*m", "", server.output.decode(errors="replace")).splitlines()
    return next((f"the server printed {line.strip()!r}" for line in lines if text in line), None)


def left_early(server: Server) -> str | None:
    return f"the server ended with status {server.status}, with stdin open" if has_exited(server) else None


def stray_output(server: Server) -> str | None:
    strays = server.strays + ([server.unparsed] if server.unparsed else [])
    return f"stdout held {strays[0][:200]!r}" if strays else None


def sent_after_cancelling(server: Server) -> str | None:
    """The answer to a request that was sent after a cancellation shows that the server had read that."""
    ids = [it.get("id", (it.get("params") or {}).get("progressToken")) for it in server.heard]
    for id, sent in server.cancelled.items():
        known = next((place for place, it in enumerate(ids) if it in server.asked[sent:]), len(ids))
        if id in ids[known:]:
            return f"the server sent more for request {id}, which had been cancelled"
    return None


def family(server: Server) -> dict[Path, list[str]]:
    """The folder in /proc of the server and of each descendant, with the fields of its stat. Only Linux has them."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            found[path.parent] = path.read_text(errors="replace").rsplit(")", 1)[1].split()
    pids = [str(server.pid)]
    for pid in pids:
        pids.extend(path.name for path, fields in found.items() if fields[1] == pid)
    if not found:
        raise OSError("looking at the server's processes needs Linux")
    return {path: fields for path, fields in found.items() if path.name in pids}


def await_children(server: Server, number: int) -> None:
    pump(server, PATIENCE, lambda: len(family(server)) > number or not server.owed)


def await_its_first_sleep(server: Server) -> None:
    for _ in range(5):
        pause(server, 0.01)
        pump(server, PATIENCE, lambda: sys.platform != "linux" or all(it[0] in "SZ" for it in family(server).values()))


def count(server: Server, what: str) -> int:
    pause(server, 0.3)
    processes = family(server)
    alive = {path: fields for path, fields in processes.items() if fields[0] != "Z"}
    return {
        "children": len(alive),
        "zombies": len(processes) - len(alive),
        "descriptors": sum(len(list(path.glob("fd/*"))) for path in alive),
        "threads": sum(int(fields[17]) for fields in alive.values()),
        "memory": sum(int(fields[21]) for fields in alive.values()) // 256,
    }[what]


def piled_up(server: Server, what: str, before: int, least: int) -> str | None:
    after = count(server, what)
    return f"its {what} grew from {before} to {after}" if after - before > least else None


def own_request(server: Server) -> str | None:
    return next((f"the server asked {it['method']!r}" for it in server.heard if "method" in it and "id" in it), None)


def sent(server: Server, method: str, early: bool = False) -> str | None:
    """With `early`, only what came before the first response counts."""
    methods = [it.get("method") for it in server.heard]
    end = methods.index(None) if early and None in methods else len(methods)
    return f"the server sent {method!r}" if method in methods[:end] else None


def not_refused(server: Server, code: int) -> str | None:
    reply = next((it for it in server.heard if "method" not in it and it.get("id") == server.asked[-1]), {})
    if isinstance(reply.get("error"), dict) and reply["error"].get("code") == code:
        return None
    return f"the last request got {json.dumps(reply)[:200] if reply else 'no answer'}, and not error {code}"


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


def acknowledged(copies: list[Server]) -> list[Call]:
    return [made for copy in copies for made in copy.done if "#" in made.name and not made.has_failed()]


def failed_call(copies: list[Server], name: str) -> str | None:
    last_tries = [made for copy in copies for made in [it for it in copy.done if it.name == name][-1:]]
    return next((f"{name.removesuffix('#1')} failed" for made in last_tries if made.has_failed()), None)


def lost_values(reader: Server, writers: list[Server]) -> str | None:
    stored = [made.value for made in acknowledged(writers) if made.value in json.dumps(made.params)]
    reads = [json.dumps(it.response).lower() for it in reader.done if "#" not in it.name and not it.has_failed()]
    lost = [value for value in stored if reads and value not in reads[-1]]
    return f"the read lacks {len(lost)} of {len(stored)} values that were acknowledged" if lost else None


def verify(server: Server, command: str, writers: list[Server], cwd: str | None = None) -> str | None:
    answered = len(acknowledged(writers))
    env = {**os.environ, "HALFCLOSE_SCRATCH": server.folder, "HALFCLOSE_ANSWERED": str(answered)}
    status = subprocess.call(command, shell=True, cwd=cwd, env=env, stdin=subprocess.DEVNULL)
    return f"after {answered} answered calls, the check of its state failed with status {status}" if status else None


# Holding a server just before a change to a file, with a seccomp filter.
if sys.platform == "linux":
    import fcntl
    import select
    import socket

    # For each system call: what it does, the argument with a descriptor, and the one with a path.
    FILE_CALLS: dict[int, tuple[str, int | None, int | None]] = {}
    for numbers, meaning in [
        ((1, 64), ("write", 0, None)),
        ((20, 66), ("write", 0, None)),
        ((18, 68), ("write", 0, None)),
        ((296, 70), ("write", 0, None)),
        ((326, 285), ("write", 2, None)),
        ((77, 46), ("truncate", 0, None)),
        ((257, 56), ("create", 0, 1)),
        ((2, -1), ("create", None, 0)),
        ((82, -1), ("rename", None, 1)),
        ((264, 38), ("rename", 2, 3)),
        ((316, 276), ("rename", 2, 3)),
        ((265, 37), ("rename", 2, 3)),
        ((87, -1), ("remove", None, 0)),
        ((84, -1), ("remove", None, 0)),
        ((263, 35), ("remove", 0, 1)),
    ]:
        FILE_CALLS[numbers[os.uname().machine == "aarch64"] & 0xFFFF] = meaning

    def install_the_filter(line: socket.socket) -> None:
        """Runs in the server's process before its program, and sends the filter's listener down the line."""
        allow, report, refuse = 0x7FFF0000, 0x7FC00000, 0x50026
        program = [(0x20, 0, 0, 0), (0x15, 0, 1, 425), (0x06, 0, 0, refuse)]  # io_uring would hide writes.
        for number, (operation, _, path) in FILE_CALLS.items():
            # Only an open with O_CREAT or O_TRUNC is reported. The others come before this script can answer.
            flags = [(0x20, 0, 0, 24 + 8 * (path or 0)), (0x45, 1, 0, 0o1100), (0x06, 0, 0, allow)]
            block = [*(flags if operation == "create" else []), (0x06, 0, 0, report)]
            program += [(0x15, 0, len(block), number), *block]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *it) for it in [*program, (0x06, 0, 0, allow)]))
        system, seccomp = ctypes.CDLL(None), 277 if os.uname().machine == "aarch64" else 317
        system.prctl(38, 1, 0, 0, 0)  # PR_SET_NO_NEW_PRIVS
        listener = system.syscall(seccomp, 1, 0x28, struct.pack("HP", len(program) + 1, ctypes.addressof(code)))
        socket.send_fds(line, [b"-"], [listener] if listener >= 0 else [])

    def serve_the_filter(server: Server) -> None:
        """Lets each reported call go on, but for the wanted one."""
        poll = select.poll()
        poll.register(server.listener, select.POLLIN)
        while any(events & select.POLLIN for _, events in poll.poll(0)):
            with contextlib.suppress(OSError):
                id, pid, _, number, _, _, *arguments = struct.unpack(
                    "QIIiIQ6Q", fcntl.ioctl(server.listener, 0xC0502100, bytes(80))
                )
                operation, name, time = server.wanted or ("", "", 0)
                change = change_of(pid, number, arguments) if server.wanted else None
                if change and change[0] == operation and fnmatch.fnmatchcase(change[1].name, name):
                    server.wanted, server.held = ((operation, name, time - 1), None) if time > 1 else (None, id)
                if server.held != id:
                    let_go(server, id)

    def let_go(server: Server, id: int) -> None:
        with contextlib.suppress(OSError):
            fcntl.ioctl(server.listener, 0xC0182101, struct.pack("QqiI", id, 0, 0, 1))

    def change_of(pid: int, number: int, arguments: list[int]) -> tuple[str, Path] | None:
        operation, descriptor, text = FILE_CALLS[number]
        with contextlib.suppress(OSError):
            folder = -100 if descriptor is None else ctypes.c_int(arguments[descriptor]).value
            path = Path(f"/proc/{pid}/cwd" if folder < 0 else f"/proc/{pid}/fd/{folder}").readlink()
            if text is not None:
                with Path(f"/proc/{pid}/mem").open("rb", 0) as memory:
                    path /= os.fsdecode(os.pread(memory.fileno(), 4096, arguments[text]).split(b"\0")[0])
                if operation == "create" and path.exists():
                    is_emptied = arguments[text + 1] & os.O_TRUNC and path.stat().st_size
                    return ("truncate", path) if is_emptied else None
            return operation, path
        return None


# Processes and streams on Unix.
if sys.platform != "win32":
    import fcntl
    import select
    import socket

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

    def spawn(server: Server, arguments: dict[str, Any]) -> None:
        ends = server.theirs
        streams: dict[str, Any] = {"stdin": ends["stdin"], "stdout": ends.pop("stdout"), "stderr": ends.pop("stderr")}
        ours, theirs = socket.socketpair()
        if server.is_filtered and sys.platform == "linux":
            streams["preexec_fn"] = lambda: install_the_filter(theirs)
            # A program that cannot be run would report that with a write, which nobody could answer yet.
            if not shutil.which(arguments["args"][0], path=arguments["env"].get("PATH")) and not arguments["cwd"]:
                raise OSError("the server's program was not found")
        PROCESSES.append(subprocess.Popen(**as_its_host(arguments), start_new_session=True, **streams))
        if server.is_filtered:
            server.listener = next(iter(socket.recv_fds(ours, 1, 1)[1]), -1) if sys.platform == "linux" else -1
            if server.listener < 0:
                raise OSError("holding a write needs Linux 5.19")
        server.pid = PROCESSES[-1].pid
        os.close(streams["stdout"])
        os.close(streams["stderr"])

    def start(server: Server, cwd: str | None = None, env: dict[str, str] | None = None) -> None:
        arguments = launch(server, cwd, env)
        pump(server, 0)
        spawn(server, arguments)

    def start_under_a_host(server: Server, cwd: str | None = None, env: dict[str, str] | None = None) -> None:
        """Gives the server a parent that can be killed."""
        arguments = launch(server, cwd, env)
        pump(server, 0)
        reader, writer = os.pipe()
        server.host = os.fork()
        if server.host == 0:
            try:
                spawn(server, arguments)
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
            for copy in COPIES:
                if sys.platform == "linux" and copy.listener >= 0:
                    serve_the_filter(copy)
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

    def await_reading(server: Server) -> None:
        def has_read_all() -> bool:
            return not server.unwritten and not select.select([server.theirs["stdin"]], [], [], 0)[0]

        pump(server, PATIENCE, lambda: "stdin" not in server.ours or has_read_all() or has_exited(server))

    def await_a_reply_without_reading(server: Server) -> None:
        stalled, server.stalled = server.stalled, server.stalled | {"stdout"}
        pump(
            server,
            PATIENCE,
            lambda: "stdout" not in server.ours or select.select([server.ours["stdout"]], [], [], 0)[0],
        )
        server.stalled = stalled

    def kill_the_host(server: Server) -> None:
        send_signal(server.host, signal.SIGKILL)
        os.waitpid(server.host, 0)
        server.host = os.getpid()

    def orphans() -> dict[int, str]:
        """The command line of each process that has lost its parent to us. Only Linux shows them."""
        found = {}
        for path in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                head, tail = path.read_text(errors="replace").rsplit(")", 1)
                (pid, name), (state, parent) = head.split(" (", 1), tail.split()[:2]
                if int(parent) == os.getpid() and state != "Z":
                    words = path.with_name("cmdline").read_text(errors="replace")
                    found[int(pid)] = words.replace("\0", " ").strip() or name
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

    def leftovers(server: Server, excused: tuple[str, ...]) -> list[str]:
        if sys.platform != "linux":
            return [] if has_no_group(server) else ["a process of its group"]
        commands = [command for pid, command in orphans().items() if pid != server.host]
        names = {command: command.split(" ")[0].rpartition("/")[2] for command in commands}
        return [name for command, name in names.items() if not (matches(name, excused) or matches(command, excused))]

    def ended_with(server: Server, status: int) -> str | None:
        how = f"status {status}" if status >= 0 else signal.Signals(-status).name
        return f"the server ended with {how}" if server.status == status else None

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

    def prepare() -> None:
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(36, 1)  # PR_SET_CHILD_SUBREAPER: orphans become our children.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: sys.exit(128 + number))


# The stand-in host on Windows, which has no fork.
HOST = """
import json, os, pathlib, signal, subprocess, sys, time
signal.signal(signal.SIGINT, lambda *_: None)
arguments = json.loads(os.environ["SERVER"].replace("{host_pid}", str(os.getpid())))
server = subprocess.Popen(**arguments, stdin=0, stdout=1, stderr=2)
os.closerange(0, 3)
pathlib.Path(sys.argv[1]).write_text(str(server.pid))
time.sleep(600)
"""


# Processes and streams on Windows.
if sys.platform == "win32":
    import _winapi
    import msvcrt
    import threading

    def use_pipes(server: Server) -> None:
        server.theirs["stdin"], server.ours["stdin"] = pipe(1 << 24)  # So that no write blocks.
        for name in ("stdout", "stderr"):
            server.ours[name], server.theirs[name] = pipe(1 << 16)

    def pipe(size: int) -> tuple[int, int]:
        reader, writer = _winapi.CreatePipe(None, size)
        return msvcrt.open_osfhandle(reader, os.O_NOINHERIT), msvcrt.open_osfhandle(writer, os.O_NOINHERIT)

    def shrink_the_buffer(server: Server, name: str) -> None:
        """Lets a few small writes fill a stream."""
        os.close(server.ours[name])
        os.close(server.theirs[name])
        server.ours[name], server.theirs[name] = pipe(4096)

    def use_a_file(server: Server, name: str, path: str) -> None:
        writer, reader = (os.open(path, mode | os.O_BINARY) for mode in (os.O_WRONLY | os.O_CREAT, os.O_RDONLY))
        server.ours[name], server.theirs[name] = (writer, reader) if name == "stdin" else (reader, writer)

    def with_its_program_found(arguments: dict[str, Any]) -> dict[str, Any]:
        """Windows itself would not look in the server's PATH, or for a .cmd file."""
        program, *words = arguments["args"]
        return {**arguments, "args": [shutil.which(program, path=arguments["env"].get("PATH")) or program, *words]}

    def spawn(server: Server, arguments: dict[str, Any]) -> int:
        pump(server, 0)
        PROCESSES.append(subprocess.Popen(**arguments, **server.theirs))  # type: ignore[call-overload]
        while server.theirs:
            os.close(server.theirs.popitem()[1])
        return PROCESSES[-1].pid

    def start(server: Server, cwd: str | None = None, env: dict[str, str] | None = None) -> None:
        server.pid = spawn(server, as_its_host(with_its_program_found(launch(server, cwd, env))))

    def start_under_a_host(server: Server, cwd: str | None = None, env: dict[str, str] | None = None) -> None:
        """Gives the server a parent that can be killed."""
        arguments = with_its_program_found(launch(server, cwd, env))
        env, pid = {**os.environ, "SERVER": json.dumps(arguments)}, Path(server.folder, ".pid")
        pid.touch()
        server.host = spawn(server, {"args": [PYTHON, "-I", "-S", "-c", HOST, pid], "env": env})
        if not pump(server, PATIENCE, lambda: pid.stat().st_size):
            raise OSError("the server could not be started")
        server.pid = int(pid.read_text())
        handle_of(server.pid)

    PYTHON: str = getattr(sys, "_base_executable", sys.executable)  # That of a virtual environment is a launcher.

    def handle_of(pid: int) -> int:
        """It stays open, so that the pid cannot pass to a stranger."""
        if pid not in HANDLES:
            HANDLES[pid] = _winapi.OpenProcess(0x101801, False, pid)  # To wait, ask, suspend and terminate.
        return HANDLES[pid]

    HANDLES: dict[int, int] = {}

    def has_ended(pid: int) -> bool:
        return _winapi.WaitForSingleObject(handle_of(pid), 0) == 0

    def has_exited(server: Server) -> bool:
        if server.pid and server.status is None and has_ended(server.pid):
            server.status = _winapi.GetExitCodeProcess(handle_of(server.pid))
        return server.status is not None

    KERNEL = ctypes.WinDLL("kernel32")

    def join_a_job() -> int:
        """A job holds every descendant of this process, and ends them with it."""
        job: int = KERNEL.CreateJobObjectW(None, None)
        limits = (ctypes.c_uint32 * 36)()
        limits[4] = 0x2400  # Kill on close, and no dialog after a crash.
        if not (
            KERNEL.SetInformationJobObject(job, 9, limits, ctypes.sizeof(limits))
            and KERNEL.AssignProcessToJobObject(job, ctypes.c_void_p(-1))
        ):
            raise OSError("cannot create a job object")
        return job

    JOB = join_a_job()

    def members() -> dict[int, str]:
        """The name of each process in the job, but for this one, the stand-in hosts and the system's console hosts."""
        pids, found = (ctypes.c_size_t * 4096)(), {}
        KERNEL.QueryInformationJobObject(JOB, 3, pids, ctypes.sizeof(pids), None)
        for pid in set(pids[1 : 1 + (pids[0] >> 32)]) - {os.getpid(), *(it.host for it in COPIES)}:
            path, size = ctypes.create_unicode_buffer(4096), ctypes.c_uint32(4096)
            with contextlib.suppress(OSError):
                KERNEL.QueryFullProcessImageNameW(handle_of(pid), 0, path, ctypes.byref(size))
                name = Path(path.value).name.lower().removesuffix(".exe")
                if name != "conhost" and not has_ended(pid):
                    found[pid] = name
        return found

    def press_ctrl_c() -> None:
        KERNEL.GenerateConsoleCtrlEvent(0, 0)

    def terminate(pid: int) -> None:
        with contextlib.suppress(OSError):
            _winapi.TerminateProcess(handle_of(pid), 1)
            _winapi.WaitForSingleObject(handle_of(pid), 10_000)

    def terminate_all() -> None:
        set_frozen(True)
        for pid in members():
            terminate(pid)

    def set_frozen(is_frozen: bool) -> None:
        system = ctypes.WinDLL("ntdll")
        for pid in members():
            (system.NtSuspendProcess if is_frozen else system.NtResumeProcess)(handle_of(pid))

    def unread_bytes(end: int) -> int | None:
        """None at the end of a pipe."""
        try:
            return _winapi.PeekNamedPipe(msvcrt.get_osfhandle(end))[-2]
        except BrokenPipeError:
            return None
        except OSError:
            return max(0, os.fstat(end).st_size - os.lseek(end, 0, os.SEEK_CUR))

    def pump(server: Server, seconds: float, until: Callable[[], object] = lambda: False) -> bool:
        """Writes and reads until a condition holds, and says whether it did in time."""
        deadline = time.monotonic() + seconds
        while True:
            if server.unwritten and "stdin" in server.ours:
                data, server.unwritten = server.unwritten, b""
                with contextlib.suppress(OSError):
                    os.write(server.ours["stdin"], data)
            is_met = bool(until())
            counts = {
                name: unread_bytes(end) for name, end in server.ours.items() if name not in {"stdin", *server.stalled}
            }
            for name, count in counts.items():
                data = os.read(server.ours[name], count) if count else b""
                server.output = server.output[-(1 << 20) :] + data
                if name == "stdout":
                    server.unparsed += data
                    parse(server)
                if count is None:
                    close(server, name)
            if is_met or time.monotonic() >= deadline:
                return is_met
            time.sleep(0 if any(counts.values()) else 0.002)

    def await_reading(server: Server) -> None:
        pump(server, 0)
        if "stdin" in server.ours:
            end = msvcrt.get_osfhandle(server.ours["stdin"])
            flusher = threading.Thread(
                target=KERNEL.FlushFileBuffers, args=[end], daemon=True
            )  # It ends once all is read.
            flusher.start()
            if not pump(server, PATIENCE, lambda: not flusher.is_alive()):
                KERNEL.CancelIoEx(end, None)

    def await_a_reply_without_reading(server: Server) -> None:
        stalled, server.stalled = server.stalled, server.stalled | {"stdout"}
        pump(server, PATIENCE, lambda: "stdout" not in server.ours or unread_bytes(server.ours["stdout"]) != 0)
        server.stalled = stalled

    def kill_the_host(server: Server) -> None:
        terminate(server.host)
        server.host = os.getpid()

    def end(server: Server) -> None:
        """Ends a server that is still there: by EOF, then Ctrl-C, then by force."""
        if not server.pid:
            return
        close(server, "stdin")
        set_frozen(False)
        for step in (press_ctrl_c, terminate_all):
            if not (await_exit(server, GRACE) and pump(server, GRACE, lambda: not members())):
                step()
        await_exit(server, GRACE)
        server.pid = 0

    def leftovers(server: Server, excused: tuple[str, ...]) -> list[str]:
        return [name for name in members().values() if not matches(name, excused)]

    def ended_with(server: Server, status: int) -> str | None:
        return f"the server ended with status {status:#x}" if server.status == status else None

    def crashed(server: Server) -> str | None:
        """An exception has a code with the top bit set. So has an unhandled Ctrl-C."""
        is_a_crash = server.status is not None and server.status >> 31 and server.status != 0xC000013A
        return f"the server crashed with status {server.status:#x}" if is_a_crash else None

    def attempt() -> str | None:
        folder = tempfile.mkdtemp()
        try:
            return show(Server(folder))
        finally:
            for server in COPIES:
                close(server, "stdin")
            for server in COPIES:
                end(server)
                for name in list(server.ours):
                    close(server, name)
            COPIES.clear()
            terminate_all()
            shutil.rmtree(folder, ignore_errors=True)

    IGNORE = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)(lambda _: 1)

    def prepare() -> None:
        if not os.environ.pop("REPRO_HAS_A_CONSOLE", ""):
            # Ctrl-C reaches every process on a console, so the steps are taken on a hidden one.
            env, hidden = {**os.environ, "REPRO_HAS_A_CONSOLE": "1"}, subprocess.CREATE_NO_WINDOW
            command = [PYTHON, "-I", "-Xutf8", *sys.argv]
            steps = subprocess.run(
                command, env=env, creationflags=hidden, stdin=subprocess.DEVNULL, capture_output=True
            )
            sys.stdout.buffer.write(steps.stdout)
            sys.stderr.buffer.write(steps.stderr)
            sys.exit(steps.returncode)
        KERNEL.SetConsoleCtrlHandler(None, False)
        KERNEL.SetConsoleCtrlHandler(IGNORE, True)


def main() -> int:
    words = sys.argv[2:] if sys.argv[1:2] == ["--in-place"] else sys.argv[1:]
    if len(words) < 2 or words[0] != "--":
        print(__doc__, file=sys.stderr)
        return 2
    prepare()
    try:
        actual = next(filter(None, (attempt() for _ in range(TRIES))), None)
    except Refusal:
        print(
            "This script may kill the server and so damage its real files: "
            "keep them in {scratch}, or accept that with --in-place before the --.",
            file=sys.stderr,
        )
        return 2
    except OSError as error:
        print(f"Cannot tell: {error}", file=sys.stderr)
        return 2
    print(f"Expected: {EXPECTED}\nActual:   {actual or 'as expected'}")
    return 1 if actual else 0


if __name__ == "__main__":
    sys.exit(main())
