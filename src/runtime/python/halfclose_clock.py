"""Loaded into each Python process of a trial that skips a day. On request it moves the clocks on, wait by wait.

Each timed wait is cut into short ones. The wait that ends first moves the clocks to its end, but only while every other
thread sleeps and there is no child, so that no timeout overtakes the work that it guards. It is imported in the same
way as halfclose_preload, and needs Linux.
"""

from __future__ import annotations

import _thread
import asyncio
import ctypes
import datetime
import gc
import json
import os
import select
import selectors
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from types import FrameType, FunctionType, MethodType
from typing import TypeVar

T = TypeVar("T")
DAY, BUDGET = 86_400.0, 5.0
# A wait's first piece and its later ones, in real seconds.
FIRST_PIECE, PIECE = 0.0002, 0.002
POLL = 0.02
LIBRARY = os.path.dirname(os.__file__)
real_now, real_sleep = time.monotonic, time.sleep


class NeverRaised(Warning):
    """What the filter ignores."""


class Skip:
    """The state of the skip, which all threads share."""

    seconds = 0.0
    is_under_way = False
    looked_outside = False
    has_printed = False
    timer: tuple[float, str | None] | None = None
    file = -1
    thread = 0


# The system calls that wait, each with the place of its timeout and the value that means none.
NO_TIMEOUT = 0xFFFF_FFFF
TIMED_CALLS = {
    "x86_64": {7: (2, NO_TIMEOUT), 23: (4, 0), 35: (0, 0), 202: (3, 0), 230: (2, 0), 232: (3, NO_TIMEOUT)}
    | {270: (4, 0), 271: (2, 0), 281: (3, NO_TIMEOUT)},
    "aarch64": {22: (3, NO_TIMEOUT), 72: (4, 0), 73: (2, 0), 98: (3, 0), 101: (0, 0), 115: (2, 0)},
}[os.uname().machine]
# When each thread's timed wait ends, and where each of asyncio's timers was set, by its time.
WAITS: dict[int, float] = {}
SET_AT: dict[float, tuple[float, str | None]] = {}


def mailbox(ending: str) -> str:
    return f"{os.path.dirname(__file__)}/{os.getpid()}.{ending}"


def now() -> float:
    return real_now() + Skip.seconds


def like_a_builtin(function: Callable[..., T]) -> Callable[..., T]:
    """A plain function would become a method where a class keeps it."""
    return MethodType(lambda _, *given, **named: function(*given, **named), function)


def place() -> str | None:
    """The innermost caller in the server's own code, or else in a dependency, or else what a Timer is to call."""
    frame: FrameType | None = sys._getframe()
    places = []
    while frame:
        places.append(f"{frame.f_code.co_filename}:{frame.f_lineno}")
        frame = None if frame.f_code.co_name == "_run" else frame.f_back  # Beyond it lies whoever started the loop.
    if code := getattr(getattr(threading.current_thread(), "function", None), "__code__", None):
        places.append(f"{code.co_filename}:{code.co_firstlineno}")
    places = [it for it in places if "-packages/" in it or not it.startswith((LIBRARY, __file__, "<"))]
    return min(places, key=lambda it: "-packages/" in it, default=None)


def tell(is_done: bool) -> None:
    timer = None if is_done and not Skip.has_printed else Skip.timer
    reading = {"silence": Skip.seconds, "timer": timer, "looked_outside": Skip.looked_outside, "is_done": is_done}
    os.pwrite(Skip.file, json.dumps(reading).ljust(1024).encode(), 0)


def is_at_rest(thread: int) -> bool:
    """Whether a thread sleeps, and not on a timer that cannot be moved."""
    if Path(f"/proc/self/task/{thread}/stat").read_bytes().rpartition(b") ")[2][:1] != b"S":
        return False
    if thread in WAITS or thread == Skip.thread:
        return True
    number, *arguments = Path(f"/proc/self/task/{thread}/syscall").read_text().split()
    timeout = TIMED_CALLS.get(int(number)) if number.isdigit() else None
    return number.isdigit() and (not timeout or int(arguments[timeout[0]], 16) & NO_TIMEOUT == timeout[1])


def others_sleep() -> bool:
    try:
        others = {int(thread) for thread in os.listdir("/proc/self/task")} - {_thread.get_native_id()}
        if not all(map(is_at_rest, others)):
            return False
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except OSError as error:
        return isinstance(error, ChildProcessError)
    return False


def is_next(due: float) -> bool:
    is_first = due <= min(WAITS.copy().values(), default=due)
    return Skip.is_under_way and not Skip.has_printed and is_first and Skip.seconds + due - now() <= DAY


def wait(once: Callable[[float], T], timeout: float, timer: Callable[[], tuple[float, str | None]]) -> T:
    """Calls `once` with short timeouts until it gives something, or the moved clock says that the time is up."""
    thread, due, piece = _thread.get_native_id(), now() + timeout, FIRST_PIECE
    WAITS[thread] = due
    try:
        while not (result := once(max(0, min(due - now(), piece if Skip.is_under_way else POLL)))) and now() < due:
            # Another thread may begin an earlier wait while this one looks at it.
            if is_next(due) and others_sleep() and is_next(due):
                Skip.seconds += max(0, due - now())
                Skip.timer = timer()
                tell(is_done=False)
            piece = PIECE
        return result
    finally:
        WAITS.pop(thread, None)


def sleep(seconds: float) -> None:
    wait(real_sleep, seconds, lambda: (seconds, place()))


class Lock:
    """What a Condition waits on, and with it an Event, a Queue and a Timer."""

    def __init__(self) -> None:
        lock = _thread.allocate_lock()
        self.real_acquire, self.release = lock.acquire, lock.release

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if timeout <= 0:
            return self.real_acquire(blocking, timeout)
        return bool(wait(lambda piece: self.real_acquire(True, piece), timeout, lambda: (timeout, place())))


def follow_the_waits() -> None:
    real_call_at: Callable[..., object] = asyncio.BaseEventLoop.call_at
    real_select, real_epoll = select.select, selectors.EpollSelector.select

    def call_at(loop: asyncio.BaseEventLoop, when: float, *rest: object, **named: object) -> object:
        SET_AT[when] = (when - now(), place())
        return real_call_at(loop, when, *rest, **named)

    def epoll(selector: selectors.EpollSelector, timeout: float | None = None) -> object:
        if not timeout or timeout < 0:
            return real_epoll(selector, timeout)
        timers = getattr(sys._getframe(1).f_locals.get("self"), "_scheduled", None)
        when = timers[0].when() if timers else 0

        def once(piece: float) -> object:
            # Its own timeouts are whole milliseconds.
            real_select([selector.fileno()], [], [], piece)
            return real_epoll(selector, 0)

        return wait(once, timeout, lambda: SET_AT.pop(when, None) or (timeout, place()))

    def plain_select(reads: list[int], writes: list[int], errors: list[int], timeout: float | None = None) -> object:
        def once(piece: float) -> object:
            ready = real_select(reads, writes, errors, piece)
            return ready if any(ready) else None

        if not timeout:
            return real_select(reads, writes, errors, timeout)
        return wait(once, timeout, lambda: (timeout, place())) or ([], [], [])

    # Only a Condition's waiters get such a lock, since other code may rely on the real type.
    names = {**vars(threading), "_allocate_lock": Lock}
    condition_wait = FunctionType(threading.Condition.wait.__code__, names, "wait", (None,))
    for owner, name, stand_in in [
        (time, "sleep", like_a_builtin(sleep)),
        (threading.Condition, "wait", condition_wait),
        (selectors.EpollSelector, "select", epoll),
        (select, "select", like_a_builtin(plain_select)),
        (asyncio.BaseEventLoop, "call_at", call_at),
    ]:
        setattr(owner, name, stand_in)


def move_the_clocks() -> None:
    def moved(clock: Callable[[], float], unit: int) -> Callable[[], float]:
        return like_a_builtin(lambda: clock() + (int(Skip.seconds * unit) if unit > 1 else Skip.seconds))

    for name in ("time", "monotonic", "perf_counter"):
        setattr(time, name, moved(getattr(time, name), 1))
        setattr(time, f"{name}_ns", moved(getattr(time, f"{name}_ns"), 10**9))
    # These took the clock when they were imported.
    for module, name in [("threading", "_time"), ("queue", "time"), ("subprocess", "_time")]:
        if module in sys.modules:
            setattr(sys.modules[module], name, time.monotonic)
    # A subclass would not be the type that compiled code checks for, so the type's own members are replaced.
    members = gc.get_referents(vars(datetime.datetime))[0]
    members["now"] = classmethod(lambda kind, tz=None: kind.fromtimestamp(time.time(), tz))
    members["utcnow"] = classmethod(lambda kind: kind.now(datetime.timezone(datetime.timedelta())).replace(tzinfo=None))
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime.datetime))


def watch_the_server() -> None:
    """Notes what would show the real time or the missing network, and a line on stdout that is no message."""
    real_write = sys.stdout.write

    def look_outside() -> None:
        Skip.looked_outside = True
        if Skip.is_under_way:
            tell(is_done=False)

    def watched(real_stat: Callable[..., os.stat_result]) -> Callable[..., os.stat_result]:
        def stat(*given: object, **named: object) -> os.stat_result:
            # An import or a traceback looks at source files.
            if not str(given[:1]).endswith(".py',)"):
                look_outside()
            return real_stat(*given, **named)

        return like_a_builtin(stat)

    def write(text: str) -> int:
        Skip.has_printed |= bool(text.strip()) and not text.startswith(('{"', "Content-"))
        return real_write(text)

    vars(sys.stdout)["write"] = write
    vars(os).update({name: watched(getattr(os, name)) for name in ("stat", "lstat", "fstat")})
    sys.addaudithook(lambda event, _: look_outside() if event.startswith(("socket.", "os.scandir")) else None)


def skip_a_day() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    Skip.thread = _thread.get_native_id()
    Path(mailbox("ready")).touch()
    while not os.access(mailbox("ask"), os.F_OK):
        real_sleep(POLL)
    Skip.file = os.open(mailbox("json"), os.O_CREAT | os.O_WRONLY, 0o600)
    watch_the_server()
    # It counts its turns and not the time, so that a busy machine does not shorten the day.
    turns, Skip.is_under_way = 0, True
    while (turns := turns + 1) < BUDGET / POLL and not Skip.has_printed:
        real_sleep(POLL)
        left, skipped = DAY - Skip.seconds, Skip.seconds
        has_no_more = all(others_sleep() and min(WAITS.copy().values(), default=1e18) > now() + left for _ in range(3))
        if has_no_more and skipped == Skip.seconds and not Skip.has_printed:
            Skip.seconds = DAY
            break
    Skip.is_under_way = False
    tell(is_done=True)


move_the_clocks()
follow_the_waits()
_thread.start_new_thread(skip_a_day, ())
