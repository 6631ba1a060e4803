"""Imports a server's dependencies once, and then forks a worker and a waiting copy of itself for each trial.

    fork server ─► worker (runs halfclose) ─► (host) ─► server

A worker first enters its trial's private copy, if there is one. Only a fork that has become a server returns from
`begin`. This module imports only modules that are built in or always loaded, because the server may have modules of its
own with other names of the standard library.
"""

from __future__ import annotations

import _socket
import atexit
import gc
import os
import sys

import halfclose_process as process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

REAP_SECONDS = 0.5
DESCRIPTOR_BYTES = 4
MOST_DESCRIPTORS = 8
CAPABILITY_VERSION = 0x20080522
DIRECTORY = 0o040000


class Refusal(BaseException):
    """No `except Exception` in a library may swallow it."""


class Barrier:
    """An import finder that stops the modules which may not be preloaded."""

    def __init__(self, barred: list[str]) -> None:
        self.barred = set(barred)

    def find_spec(self, name: str, *_: object) -> None:
        if name in self.barred and sys._getframe(2).f_code.co_name == "_find_and_load_unlocked":
            raise Refusal(f"needs {name}")


def preload(folder: str) -> None:
    before, barrier = process.state(), Barrier(process.fields(f"{folder}/barred"))
    if os.path.exists(f"{folder}/finalise"):
        # Exit handlers run in reverse, so this one runs last, just before the interpreter collects what is left.
        atexit.register(gc.unfreeze)
    sys.meta_path.insert(0, barrier)
    for name in process.fields(f"{folder}/modules"):
        try:
            if name not in sys.modules:
                __import__(name)
        except (Exception, Refusal) as error:
            raise Refusal(f"importing {name} {error if isinstance(error, Refusal) else 'fails'}") from error
    sys.meta_path.remove(barrier)
    if changes := process.changes(before, process.state()):
        raise Refusal(f"an import {changes[0]}")
    # Otherwise each fork's collector would copy every page, which costs four times the rest of its life.
    gc.collect()
    gc.freeze()
    # So that the worker sees any output.
    sys.stdout.flush()
    sys.stderr.flush()


def stamp(path: str) -> tuple[int, ...]:
    try:
        facts = os.stat(path)
    except OSError:
        return ()
    return (DIRECTORY,) if facts.st_mode & DIRECTORY else (facts.st_ino, facts.st_size, facts.st_mtime_ns)


def receive(connection: _socket.socket) -> tuple[list[int], list[str], dict[str, str], str]:
    """Read an order to its end: its descriptors, the arguments, the variables and the working folder."""
    data, ancillary, _, _ = connection.recvmsg(1, _socket.CMSG_SPACE(MOST_DESCRIPTORS * DESCRIPTOR_BYTES))
    while more := connection.recv(1 << 16):
        data += more
    folder, count, *words = map(os.fsdecode, data.split(b"\0")[:-1])
    variables = {name: value for name, _, value in (word.partition("=") for word in words[int(count) :])}
    return list(memoryview(ancillary[0][2]).cast("i")), words[: int(count)], variables, folder


def take_as_stdio(streams: list[int]) -> None:
    for place, descriptor in enumerate(streams):
        os.dup2(descriptor, place)
        os.close(descriptor)


def serve(folder: str) -> _socket.socket:
    """Return only in a fork that is to be a worker, with the connection that has asked for one."""
    stamps = {path: stamp(path) for path in process.fields(f"{folder}/read")}
    listener = _socket.socket(_socket.AF_UNIX)
    listener.bind(f"{folder}/socket")
    listener.listen(1024)
    listener.settimeout(REAP_SECONDS)
    os.mkdir(f"{folder}/ready")
    while True:
        tend_workers()
        try:
            connection = _socket.socket(fileno=listener._accept()[0])  # type: ignore[attr-defined]
        except _socket.timeout:
            continue
        # Once a file that an import has read is different, no fork is like a cold start.
        if all(stamp(path) == known for path, known in stamps.items()) and os.fork() == 0:
            listener.close()
            return connection
        connection.close()


def tend_workers() -> None:
    """Reap those that have ended, and wake any that its server has stopped."""
    try:
        while (child := os.waitpid(-1, os.WNOHANG | os.WUNTRACED))[0]:
            if os.WIFSTOPPED(child[1]):
                os.kill(child[0], sys.modules["_signal"].SIGCONT)
    except ChildProcessError:
        return


def load_libc() -> Any:  # noqa: ANN401
    """The C library, or None without ctypes. It leaves no module behind that a cold start would lack."""
    known = set(sys.modules)
    try:
        return __import__("ctypes").CDLL(None)
    except ImportError:
        return None
    finally:
        for name in set(sys.modules) - known:
            del sys.modules[name]


def enter_the_copy(libc: Any, namespaces: list[int], others: list[int]) -> None:  # noqa: ANN401
    """Return only in a child that was born in those namespaces. This process waits for it, without `others`."""
    for namespace in namespaces:
        if libc.setns(namespace, 0):
            raise Refusal("a fork cannot enter its private copy")
        os.close(namespace)
    if child := os.fork():
        for descriptor in others:
            os.close(descriptor)
        while os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]):
            os.kill(child, sys.modules["_signal"].SIGCONT)
        os._exit(0)
    # Entering a user namespace gives every capability in it. A cold start loses them when it runs the server's program.
    header = CAPABILITY_VERSION.to_bytes(4, sys.byteorder) + bytes(4)
    if os.geteuid() != 0 and libc.capset(header, bytes(24)):
        raise Refusal("a fork cannot drop its capabilities")


def become_a_worker(libc: Any, connection: _socket.socket) -> _socket.socket:  # noqa: ANN401
    """Return only in the worker's child, with its line to the worker."""
    descriptors, arguments, variables, folder = receive(connection)
    streams, (program, *namespaces) = descriptors[:3], descriptors[3:]
    connection.close()
    if namespaces:
        enter_the_copy(libc, namespaces, [*streams, program])
    os.setsid()
    to_the_child, to_the_worker = _socket.socketpair()
    if (child := os.fork()) == 0:
        for descriptor in (*streams, program):
            os.close(descriptor)
        to_the_child.close()
        return to_the_worker
    take_as_stdio(streams)
    os.chdir(folder)
    os.set_inheritable(to_the_child.fileno(), True)
    os.execve(program, [*arguments, str(child), str(to_the_child.fileno())], variables)
    return None


def become_the_server(worker: _socket.socket) -> None:
    with_host = worker.recv(1) == b"h"
    streams, arguments, variables, folder = receive(worker)
    if with_host and (server := os.fork()):
        be_the_host(server, worker, streams)
    os.setpgid(0, 0)
    take_as_stdio(streams)
    os.chdir(folder)
    os.environ.update(variables)
    if own := len(sys.argv) - 1:
        sys.argv[1:] = getattr(sys, "orig_argv", [])[-own:] = arguments[-own:]
    worker.sendall(str(os.getpid()).encode())
    worker.close()


def be_the_host(server: int, worker: _socket.socket, streams: list[int]) -> NoReturn:
    signals = sys.modules["_signal"]
    signals.pthread_sigmask(signals.SIG_BLOCK, signals.valid_signals())
    for descriptor in streams:
        os.close(descriptor)
    # The end of this line says that the host holds no copy of any stream.
    worker.close()
    # WNOWAIT leaves the status for the worker, which inherits the zombie.
    os.waitid(os.P_PID, server, os.WEXITED | os.WNOWAIT)
    os._exit(0)


def begin(folder: str) -> None:
    try:
        preload(folder)
        become_the_server(become_a_worker(load_libc(), serve(folder)))
    except BaseException as error:
        # To return would run the server, with nobody at its streams.
        try:
            with open(f"{folder}/refusal", "w", encoding="utf-8") as file:
                file.write(str(error))
        finally:
            os._exit(1)
