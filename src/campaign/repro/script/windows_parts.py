"""The parts of a repro script on Windows. Each takes the place of the one with its name in parts.py."""

from __future__ import annotations

import _winapi
import contextlib
import ctypes
import json
import msvcrt
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from parts import COPIES, EXPECTED, GRACE, PATIENCE, TRIES, Server, await_exit, close, parse, show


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


def launch(server: Server, cwd: str | None, env: dict[str, str] | None) -> dict[str, Any]:
    """The arguments of Popen, with {host_pid} still in them."""

    def fill(text: str) -> str:
        return text.replace("{scratch}", server.folder)

    if cwd and cwd.startswith("{scratch}"):
        Path(fill(cwd)).mkdir(parents=True, exist_ok=True)
    program, *words = (fill(word) for word in sys.argv[2:])
    env = {**os.environ, **{name.upper(): fill(value) for name, value in (env or {}).items()}}
    return {
        "args": [shutil.which(program, path=env.get("PATH")) or program, *words],
        "cwd": cwd and fill(cwd),
        "env": env,
    }


def spawn(server: Server, arguments: dict[str, Any]) -> int:
    pump(server, 0)
    PROCESSES.append(subprocess.Popen(**arguments, **server.theirs))  # type: ignore[call-overload]
    while server.theirs:
        os.close(server.theirs.popitem()[1])
    return PROCESSES[-1].pid


PROCESSES: list[subprocess.Popen[bytes]] = []


def start(server: Server, cwd: str | None = None, env: dict[str, str] | None = None) -> None:
    arguments = json.dumps(launch(server, cwd, env)).replace("{host_pid}", str(os.getpid()))
    server.pid = spawn(server, json.loads(arguments))


HOST = """
import json, os, pathlib, signal, subprocess, sys, time
signal.signal(signal.SIGINT, lambda *_: None)
arguments = json.loads(os.environ["SERVER"].replace("{host_pid}", str(os.getpid())))
server = subprocess.Popen(**arguments, stdin=0, stdout=1, stderr=2)
os.closerange(0, 3)
pathlib.Path(sys.argv[1]).write_text(str(server.pid))
time.sleep(600)
"""


def start_under_a_host(server: Server, cwd: str | None = None, env: dict[str, str] | None = None) -> None:
    """Gives the server a parent that can be killed."""
    env, pid = {**os.environ, "SERVER": json.dumps(launch(server, cwd, env))}, Path(server.folder, ".pid")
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
        flusher = threading.Thread(target=KERNEL.FlushFileBuffers, args=[end], daemon=True)  # It ends once all is read.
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


def left_behind(server: Server, name: str | None) -> str | None:
    def names() -> list[str]:
        return [it for it in members().values() if name in (None, it)]

    if not await_exit(server, GRACE + PATIENCE) or pump(server, GRACE, lambda: not names()):
        return None
    return f"the server exited, and {GRACE} s later this still ran: {', '.join(names())}"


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


def main() -> int:
    if len(sys.argv) < 3 or sys.argv[1] != "--":
        print(__doc__, file=sys.stderr)
        return 2
    if not os.environ.pop("REPRO_HAS_A_CONSOLE", ""):
        # Ctrl-C reaches every process on a console, so the steps are taken on a hidden one.
        env, hidden = {**os.environ, "REPRO_HAS_A_CONSOLE": "1"}, subprocess.CREATE_NO_WINDOW
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen([PYTHON, "-I", "-Xutf8", *sys.argv], env=env, creationflags=hidden, **streams) as steps:
            sys.stdout.buffer.write(steps.communicate()[0])
        return steps.returncode
    KERNEL.SetConsoleCtrlHandler(None, False)
    KERNEL.SetConsoleCtrlHandler(IGNORE, True)
    try:
        actual = next(filter(None, (attempt() for _ in range(TRIES))), None)
    except OSError as error:
        print(f"Cannot tell: {error}", file=sys.stderr)
        return 2
    print(f"Expected: {EXPECTED}\nActual:   {actual or 'as expected'}")
    return 1 if actual else 0
