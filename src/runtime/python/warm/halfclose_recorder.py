"""Logs each import of one cold run: what it needs, and anything it does that rules out preloading it.

No verdict rests on that run, so this may wrap whatever it likes. Each record is three fields that end in a zero byte.
"""

from __future__ import annotations

import _thread
import builtins
import os
import sys
import time
from operator import is_

import halfclose_process as process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from importlib.machinery import ModuleSpec
    from typing import Any

SITE_FOLDERS = ("site-packages", "dist-packages")
LIBRARY = os.path.dirname(os.__file__) + "/"
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
# Audit events, by their first word or two.
ACTIONS = {
    "starts a process": "os.exec os.fork os.forkpty os.posix_spawn os.spawn os.system subprocess.Popen",
    "signals a process": "os.kill os.killpg",
    "uses the network": "socket.connect socket.sendto socket.sendmsg",
    "changes a file": "os.link os.mkdir os.remove os.rename os.rmdir os.symlink os.truncate os.utime sqlite3.connect",
    "takes a lock": "fcntl.flock fcntl.lockf",
}
ACTION_OF = {event: action for action, events in ACTIONS.items() for event in events.split()}
# These only work out where a user's own packages would be.
PATH_FINDERS = ("site", "sysconfig")


class Spy:
    """Stands in for a built-in function. Like that, it does not become a method when a class holds it."""

    def __init__(self, real: Callable[..., object], notice: Callable[..., object]) -> None:
        self.real, self.notice = real, notice

    def __call__(self, /, *arguments: object, **options: object) -> object:
        self.notice(*arguments)
        return self.real(*arguments, **options)

    def __getattr__(self, name: str) -> object:
        return getattr(self.real, name)


def spy(owner: object, names: str, notice: Callable[..., object]) -> None:
    for name in names.split():
        if hasattr(owner, name):
            setattr(owner, name, Spy(getattr(owner, name), notice))


def caller() -> str:
    """The module that has called a spied function."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals["__name__"] in (__name__, "os", "posixpath", "collections.abc"):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))


class Recorder:
    def __init__(self, folder: str) -> None:
        self.own_package, self.scratch, *varying = process.fields(f"{folder}/settings")
        # The variables that differ between trials, or that a fork server would see with another value.
        self.varying = set(varying)
        self.sites = tuple(f"{entry}/" for entry in sys.path if os.path.basename(entry) in SITE_FOLDERS)
        self.log = os.open(f"{folder}/log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self.pid, self.getpid, self.thread = os.getpid(), os.getpid, _thread.get_ident()
        self.logged: set[tuple[str, str, str]] = set()
        # The modules that are being imported, the innermost last. None stands for one of the server's own.
        self.stack: list[str | None] = [None]
        self.dependencies = {name for name in sys.modules if name != "__main__"}
        self.standard = set(self.dependencies)
        self.is_busy = False
        self.hazards = 0
        self.state: dict[str, object] = {}
        self.attributes: dict[str, tuple[dict[str, object], list[object]]] = {}
        # The modules that code outside the fork server has patched so far.
        self.patched: set[str] = set()

    def write(self, kind: str, module: str, detail: str = "") -> None:
        if (kind, module, detail) not in self.logged and self.getpid() == self.pid:
            self.logged.add((kind, module, detail))
            os.writev(self.log, [os.fsencode(f"{kind}\0{module}\0{detail}\0")])

    def importing(self) -> str | None:
        """The dependency whose import is the running code."""
        return self.stack[-1] if _thread.get_ident() == self.thread and not self.is_busy else None

    def hazard(self, what: str) -> None:
        if module := self.importing():
            self.hazards += 1
            self.write("hazard", module, what)

    def needs(self, name: str) -> None:
        if (module := self.importing()) and name in sys.modules:
            self.write("needs", module, name)
            if name in self.patched:
                self.hazard(f"uses {name} after it was patched")

    def kind_of(self, spec: ModuleSpec) -> str:
        places = [spec.origin] if spec.has_location and spec.origin else list(spec.submodule_search_locations or ())
        if spec.name.partition(".")[0] == self.own_package:
            return "own"
        if places and all(place.startswith(self.sites) for place in places):
            return "installed"
        is_standard = all(place.startswith(LIBRARY) and "-packages/" not in place for place in places)
        return "standard" if is_standard else "own"

    def settle(self) -> None:
        """Charge what has changed in the process to the import that was running."""
        self.is_busy = True
        before, self.state = self.state, process.state()
        self.is_busy = False
        for what in process.changes(before, self.state):
            self.hazard(what)

    def note_patches(self) -> None:
        for name, (namespace, values) in self.attributes.items():
            if not all(map(is_, values, list(namespace.values()))):
                self.patched.add(name)

    def remember_attributes(self) -> None:
        modules = ((name, sys.modules.get(name)) for name in self.dependencies)
        namespaces = ((name, vars(module)) for name, module in modules if type(module) is type(sys))
        self.attributes = {name: (namespace, list(namespace.values())) for name, namespace in namespaces}

    def load(self, real: Callable[[ModuleSpec], object], spec: ModuleSpec) -> object:
        name, kind = spec.name, self.kind_of(spec)
        if _thread.get_ident() != self.thread:
            self.write("hazard", name, "is imported by another thread")
            return real(spec)
        self.write(kind, name)
        self.write("needs", name, name.rpartition(".")[0])
        if importer := self.importing():
            self.write("needs", importer, name)
        is_outermost, hazards = kind != "own" and not importer, self.hazards
        if is_outermost:
            self.note_patches()
        if kind == "standard":
            self.standard.add(name)
        self.settle()
        self.stack.append(None if kind == "own" else name)
        try:
            module = real(spec)
        except BaseException:
            self.write("failed", name)
            raise
        finally:
            self.settle()
            self.stack.pop()
        if kind != "own":
            self.dependencies.add(name)
        if is_outermost:
            # Like the server's own code, a library that is not preloaded patches others too late for the fork server.
            if self.hazards > hazards:
                self.note_patches()
            self.remember_attributes()
        return module

    def watch_imports(self) -> None:
        machinery: Any = sys.modules["_frozen_importlib"]
        load, import_by_name, statement = machinery._load_unlocked, machinery._gcd_import, builtins.__import__

        def by_name(name: str, package: str | None = None, level: int = 0) -> object:
            module = import_by_name(name, package, level)
            self.needs(machinery._resolve_name(name, package, level) if level else name)
            return module

        def by_statement(
            name: str, globals: object = None, locals: object = None, fromlist: tuple[str, ...] = (), level: int = 0
        ) -> object:
            module = statement(name, globals, locals, fromlist, level)  # type: ignore[arg-type]
            if self.importing():
                whole = getattr(module, "__name__", name) if level else name
                for needed in (whole, *(f"{whole}.{part}" for part in fromlist or ())):
                    self.needs(needed)
            return module

        machinery._load_unlocked, machinery._gcd_import = (lambda spec: self.load(load, spec)), by_name
        builtins.__import__ = by_statement  # type: ignore[assignment]

    def looks_at(self, path: object = ".", *_: object, lists: bool = False) -> None:
        if not (module := self.importing()):
            return None
        if isinstance(path, int):
            return self.uses_descriptor(path)
        if not isinstance(path, (str, bytes, os.PathLike)):
            return None
        place = os.path.abspath(os.fsdecode(path))
        if place.startswith(("/proc/self", f"/proc/{self.pid}", "/dev/std", "/dev/fd")):
            self.hazard("looks at its own process")
        elif place.startswith((LIBRARY, *self.sites, "/proc/", "/sys/", "/dev/")) or place in sys.path:
            pass
        elif self.scratch and place.startswith(self.scratch):
            self.hazard("looks into the scratch folder")
        elif lists:
            self.hazard("lists a folder")
        elif not place.endswith(".pyc"):
            self.write("reads", module, place)
        return None

    def uses_descriptor(self, descriptor: object = None, *_: object) -> None:
        if descriptor in (0, 1, 2):
            self.hazard("uses stdio")

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("os.putenv", "os.unsetenv"):
            self.varying.add(os.fsdecode(arguments[0]))
            self.hazard("changes the environment")
        elif event == "open" and not arguments[2] & WRITING:
            self.looks_at(arguments[0])
        elif event in ("os.listdir", "os.scandir"):
            self.looks_at(arguments[0] or ".", lists=True)
        elif (event == "open" or event in ACTION_OF) and self.importing():
            # The import system writes its cache, and a library may write to the null device.
            is_harmless = caller() == "importlib._bootstrap_external" or arguments[:1] == (os.devnull,)
            if not (is_harmless or caller() == "_frozen_importlib_external"):
                self.hazard(ACTION_OF.get(event, "changes a file"))

    def reads_variable(self, name: object) -> None:
        if name in self.varying and caller() not in PATH_FINDERS:
            self.hazard(f"reads ${name}")

    def unless_standard(self, what: str) -> Callable[..., None]:
        """For what the standard library may do, because it takes care of forks."""
        return lambda *_: self.hazard(what) if self.importing() and caller() not in self.standard else None

    def watch_effects(self) -> None:
        recorder = self

        class Arguments(list[str]):
            def __getitem__(self, index: Any) -> Any:  # noqa: ANN401
                if index != 0:
                    recorder.hazard("reads the arguments")
                return super().__getitem__(index)

            def __iter__(self) -> Iterator[str]:
                recorder.hazard("reads the arguments")
                return super().__iter__()

        if any(word in self.varying for word in sys.argv):
            sys.argv = Arguments(sys.argv)
        if self.scratch and os.getcwd().startswith(self.scratch):
            spy(os, "getcwd", lambda: self.hazard("reads the working folder"))
        variable = os._Environ.__getitem__

        def spied_variable(environment: os._Environ[str], name: str) -> str:
            self.reads_variable(os.fsdecode(name) if isinstance(name, bytes) else name)
            return variable(environment, name)

        os._Environ.__getitem__ = spied_variable  # type: ignore[method-assign, assignment]
        spy(os, "getppid getpgrp getpgid getsid", lambda *_: self.hazard("reads a process id"))
        spy(os, "getpid", self.unless_standard("reads a process id"))
        spy(os, "register_at_fork", self.unless_standard("acts on a fork"))
        spy(time, "time time_ns monotonic monotonic_ns", self.unless_standard("reads the clock"))
        spy(os, "stat lstat access", self.looks_at)
        spy(os, "read write fstat dup", self.uses_descriptor)
        spy(sys.modules["_signal"], "signal alarm setitimer", lambda *_: self.hazard("handles a signal"))
        spy(_thread, "start_new_thread start_joinable_thread", lambda *_: self.hazard("starts a thread"))
        for stream in (sys.stdin, sys.stdout, sys.stderr):
            for layer in (stream, stream.buffer):
                spy(layer, "read readline write reconfigure", lambda *_: self.hazard("uses stdio"))
        sys.addaudithook(self.audit)


def begin(folder: str) -> None:
    recorder = Recorder(folder)
    recorder.write("own", "__main__")
    recorder.watch_effects()
    recorder.watch_imports()
    recorder.remember_attributes()
