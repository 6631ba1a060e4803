"""A small MCP server whose arguments switch on habits of its start and its idle time. Without any, it is correct."""

import asyncio
import datetime
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

HABITS = sys.argv[1:]
helpers: list[subprocess.Popen[bytes]] = []
unsaved: list[str] = []
NOTES = Path.home() / "notes"


def leave(number: int = 0, _: object = None) -> None:
    for helper in helpers:
        helper.kill()
    os._exit(128 + number if number else 0)


def handle_signals() -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGPIPE):
        signal.signal(number, leave)


def quit_when_idle() -> None:
    began = datetime.datetime.now()
    while datetime.datetime.now() - began < datetime.timedelta(minutes=30):
        time.sleep(60)  # The idle timer.
    leave()


async def print_late() -> None:
    await asyncio.sleep(7200)  # The late banner.
    print("A new version is available", flush=True)


def watch_a_heartbeat() -> None:
    """It is right only if two timers keep their order."""
    beat = threading.Event()

    def keep_beating() -> None:
        while not time.sleep(600):  # type: ignore[func-returns-value]
            beat.set()

    threading.Thread(target=keep_beating, daemon=True).start()
    while beat.wait(900):
        beat.clear()
    leave()


class Watchdog:
    """It keeps a clock in its class, and its heartbeat has a timer that cannot be moved."""

    clock: Any = time.monotonic

    def run(self) -> None:
        beats = [self.clock()]

        def keep_beating() -> None:
            while not select.poll().poll(100):
                beats.append(self.clock())

        threading.Thread(target=keep_beating, daemon=True).start()
        while self.clock() < beats[-1] + 600:
            time.sleep(60)
        leave()


def purge_hourly() -> None:
    """It gives up if it cannot reach its database, whose socket is in the environment."""
    time.sleep(3600)
    try:
        socket.socket(socket.AF_UNIX).connect("\0" + os.environ["DATABASE"])
    except OSError:
        leave()


def spin() -> None:
    while True:  # The busy loop.
        pass


def save_each_second() -> None:
    while not time.sleep(1):  # type: ignore[func-returns-value]
        with NOTES.open("a") as file:
            while unsaved:
                file.write(unsaved.pop() + "\n")


def call(name: str, arguments: dict[str, str]) -> str:
    if name == "add":
        unsaved.append(arguments["text"])
    return (NOTES.read_text() if NOTES.exists() else "") + " ".join(unsaved)


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        identity = {"name": "life", "version": "1"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": identity}}
    if method == "tools/call":
        return {"result": {"content": [{"type": "text", "text": call(params["name"], params["arguments"])}]}}
    return {"result": {}} if method == "ping" else {"error": {"code": -32601, "message": "no such method"}}


signal.signal(signal.SIGALRM, leave)
signal.alarm(110)
if not {"late-handlers", "no-handlers"} & {*HABITS}:
    handle_signals()
if "helper" in HABITS:
    null = subprocess.DEVNULL
    helpers.append(subprocess.Popen(["sleep", "100"], stdin=null, stdout=null, stderr=null))
    time.sleep(1)
if "late-handlers" in HABITS:
    handle_signals()
if "litters" in HABITS:
    tempfile.mkdtemp(prefix="life-")
if "caches" in HABITS:
    Path(tempfile.gettempdir(), "life-cache").mkdir(exist_ok=True)
JOBS: dict[str, Callable[[], None]] = {
    "quits": quit_when_idle,
    "prints": lambda: asyncio.run(print_late()),
    "heartbeat": watch_a_heartbeat,
    "polls": Watchdog().run,
    "purges": purge_hourly,
    "spins": spin,
    "saves-on-a-timer": save_each_second,
}
for habit in JOBS.keys() & {*HABITS}:
    threading.Thread(target=JOBS[habit], daemon=True).start()
for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        print(
            json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer(message["method"], message.get("params", {}))})
        )
        sys.stdout.flush()
leave()
