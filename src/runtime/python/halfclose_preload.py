"""Loaded into each Python process of a diagnostic run. It tells halfclose on request what every thread and task does.

A warning filter that names a class in this module makes the interpreter import it, also under -S, and leaves any
sitecustomize alone. It imports next to nothing until it is asked, so that the server starts as it always does.
"""

from __future__ import annotations

import _thread
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from types import FrameType

    Stack = list[dict[str, object]]

SAMPLES = 30
MOST_TASKS = 200
POLL_SECONDS = 0.05


class NeverRaised(Warning):
    """What the filter ignores."""


def mailbox(ending: str) -> str:
    return f"{os.path.dirname(__file__)}/{os.getpid()}.{ending}"


def with_slashes(path: str) -> str:
    return path.replace(os.sep, "/")


def place(frame: FrameType) -> dict[str, object]:
    return {
        "file": with_slashes(frame.f_code.co_filename),
        "line": frame.f_lineno or 0,
        "function": frame.f_code.co_name,
    }


def stack(frame: FrameType | None) -> Stack:
    """The innermost frame comes first."""
    places = []
    while frame:
        places.append(place(frame))
        frame = frame.f_back
    return places


def threads() -> list[dict[str, object]]:
    samples = []
    for _ in range(SAMPLES):
        samples.append({ident: stack(frame) for ident, frame in sys._current_frames().items()})
        time.sleep(0.002)
    # Importing `threading` here would make it take this thread for the main one.
    threading = sys.modules.get("threading")
    known = {thread.ident: thread for thread in threading.enumerate()} if threading else {}
    described: list[dict[str, object]] = []
    for ident in samples[-1].keys() - {_thread.get_ident()}:
        thread, is_main = known.get(ident), ident == MAIN_THREAD
        described.append(
            {
                "name": thread.name if thread else "",
                "id": os.getpid() if is_main else getattr(thread, "native_id", None),
                "main": is_main,
                "daemon": thread.daemon if thread else not is_main,
                "samples": [sample[ident] for sample in samples if ident in sample],
            }
        )
    return described


def running_loops() -> list[AbstractEventLoop]:
    import gc

    if "asyncio" not in sys.modules:
        return []
    loop_type = sys.modules["asyncio"].AbstractEventLoop
    return [found for found in gc.get_objects() if issubclass(type(found), loop_type) and found.is_running()]


def awaited(coroutine: object) -> Stack:
    """The frames of a coroutine and of all that it awaits, the innermost first."""
    import gc

    if type(coroutine).__name__ in ("async_generator_asend", "async_generator_athrow"):
        # Only the collector knows which generator this steps, such as a server's lifespan.
        coroutine = gc.get_referents(coroutine)[0]
    for kind in ("cr", "ag"):
        if frame := getattr(coroutine, f"{kind}_frame", None):
            return [*awaited(getattr(coroutine, f"{kind}_await")), place(frame)]
    return []


def signal_handlers(loops: list[AbstractEventLoop]) -> list[dict[str, object]]:
    import signal

    described: list[dict[str, object]] = []
    for number in (it for it in signal.Signals if it.name in ("SIGHUP", "SIGINT", "SIGTERM")):
        of_loops = [getattr(loop, "_signal_handlers", {}).get(number) for loop in loops]
        for handler in [signal.getsignal(number), *(handle._callback for handle in of_loops if handle)]:
            if code := getattr(getattr(handler, "func", handler), "__code__", None):
                start = {"file": with_slashes(code.co_filename), "line": code.co_firstlineno, "function": code.co_name}
                described.append({"signal": number.name, "place": start})
    return described


def dump() -> dict[str, object]:
    loops = running_loops()
    tasks = [task for loop in loops for task in sys.modules["asyncio"].all_tasks(loop)]
    return {
        "library": with_slashes(os.path.dirname(os.__file__)),
        "threads": threads(),
        "tasks": [awaited(task.get_coro()) for task in tasks[:MOST_TASKS]],
        "handlers": signal_handlers(loops),
    }


def answer() -> None:
    try:
        # A signal has to reach the server's own threads, as it would without this one.
        signals = sys.modules["_signal"]
        if sys.platform != "win32":
            signals.pthread_sigmask(signals.SIG_BLOCK, signals.valid_signals())
        os.close(os.open(mailbox("ready"), os.O_CREAT | os.O_WRONLY, 0o600))
        while not os.path.exists(mailbox("ask")):
            time.sleep(POLL_SECONDS)
        import json

        with open(mailbox("part"), "w", encoding="utf-8") as file:
            json.dump(dump(), file)
        os.rename(mailbox("part"), mailbox("json"))
    except Exception:
        return


MAIN_THREAD = _thread.get_ident()
_thread.start_new_thread(answer, ())
