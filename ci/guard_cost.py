"""The rows of ci/bench about `halfclose guard`. Run it alone as `python3 ci/guard_cost.py PROGRAM`."""

import os
import shlex
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

ROUNDS = 15
TRIPS = 1000
MESSAGES = 1_000_000
WARM_UP = 50_000
IDLE_SECONDS = 3
# About the least that a server can do, so that the time is the relay's.
ANSWER = ["sed", "-u", r's/"method":"ping"/"result":{}/']
# It answers in blocks, which a million messages need to be quick.
ANSWER_IN_BULK = [ANSWER[0], ANSWER[2]]


@dataclass(frozen=True)
class Peer:
    stdin: int
    stdout: int


@contextmanager
def started(command: list[str]) -> Iterator[Peer]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin is not None and process.stdout is not None
        yield Peer(process.stdin.fileno(), process.stdout.fileno())


def ping(number: int) -> bytes:
    return b'{"jsonrpc":"2.0","id":%d,"method":"ping"}\n' % number


def round_trip(peer: Peer) -> float:
    """The median of many, in seconds."""
    times = []
    for number in range(TRIPS):
        request, reply, began = ping(number), b"", time.perf_counter()
        os.write(peer.stdin, request)
        while not reply.endswith(b"\n"):
            reply += os.read(peer.stdout, 4096) or sys.exit("the server has gone")
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def keeper_of(guard: Peer) -> Path:
    """The process that has the far end of the guard's stdin. A reply must have come, so that it exists."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.path.samestat((process / "fd/0").stat(), os.fstat(guard.stdin)):
                return process
    sys.exit("the guard has no keeper")


def status_sum(guard: Peer, *fields: str, file: str = "status") -> int:
    lines = [line.split() for line in (keeper_of(guard) / file).read_text().splitlines()]
    return sum(int(words[1]) for words in lines if words[0].rstrip(":") in fields)


def memory_under_traffic(guard: Peer) -> tuple[int, int]:
    """Resident KiB after the warm-up and after all the messages, half of which are replies."""

    def send() -> None:
        # The last thousands only push the others out of the server's buffer.
        for first in range(0, (WARM_UP + MESSAGES) // 2 + 1000, 1000):
            os.write(guard.stdin, b"".join(map(ping, range(first, first + 1000))))

    sender = threading.Thread(target=send)
    sender.start()
    replies, readings = 0, []
    for due in (WARM_UP // 2, (WARM_UP + MESSAGES) // 2):
        while replies < due:
            replies += (os.read(guard.stdout, 1 << 16) or sys.exit("the server has gone")).count(b"\n")
        readings.append(status_sum(guard, "VmRSS"))
    sender.join()
    return readings[0], readings[1]


def measure(halfclose: str) -> None:
    guarded = [halfclose, "guard", "--"]
    with started(["sh", "-c", f"cat | {shlex.join(ANSWER)} | cat"]) as cats, started([*guarded, *ANSWER]) as guard:
        # By turns, since a shared machine's speed drifts.
        rounds = [(round_trip(cats), round_trip(guard)) for _ in range(ROUNDS)]
        floor, trip = (1e6 * statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"a round trip through the guard: {trip / floor:.2f} x one through cat on each side", end=" ")
        print(f"({trip:.0f} against {floor:.0f} microseconds)")

        switches = ("voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")
        time.sleep(0.5)
        before = status_sum(guard, *switches)
        time.sleep(IDLE_SECONDS)
        wakes, resident = status_sum(guard, *switches) - before, status_sum(guard, "VmRSS")
        shared_out = status_sum(guard, "Pss", file="smaps_rollup")
        print(f"an idle guard: {resident * 1024 / 1e6:.1f} MB of RSS,", end=" ")
        print(f"{shared_out * 1024 / 1e6:.1f} MB of PSS, {wakes} wake-ups in {IDLE_SECONDS} s")

    with started([*guarded, *ANSWER_IN_BULK]) as guard:
        warm, after = memory_under_traffic(guard)
        print(f"the guard over {MESSAGES:,} messages: {after - warm} KiB of growth (from {warm} KiB)")


if __name__ == "__main__":
    measure(sys.argv[1])
