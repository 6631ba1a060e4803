"""A correct server that acts only when its host gives it a turn, and at the end saves all that it has met.

Usage: turn_taker.py [HABIT...]

  launcher       it runs below a parent that waits for it
  child          it has a child, which saves the signals that it got once the server has gone
  SIGTERM, ...   it survives that signal
  pretty         its messages run over several lines
  banner         it prints text that is no message
  long-farewell  its last message is larger than any pipe

A turn is one byte on the socket `turns`: r for a request, e for EOF, o for a closed stdout, s for a signal.
"""

import json
import os
import select
import signal
import socket
import sys
import time
from pathlib import Path

LIFETIME_SECONDS = 60
habits = sys.argv[1:]
met: list[str] = []


def pending() -> list[str]:
    """Takes the signals that have come."""
    names = []
    while info := signal.sigtimedwait(survived, 0):
        names.append(signal.Signals(info.si_signo).name)
    return names


def save(name: str, words: list[str]) -> None:
    Path(name).write_text(" ".join(words))


def say(text: str) -> None:
    rest = f"{text}\n".encode()
    try:
        while rest:
            rest = rest[os.write(1, rest) :]
    except ConnectionError:
        met.append("EPIPE")


def send(**members: object) -> None:
    say(json.dumps({"jsonrpc": "2.0", **members}, indent=2 if "pretty" in habits else None))


signal.signal(signal.SIGINT, signal.SIG_DFL)
if "launcher" in habits and os.fork():
    os._exit(os.waitstatus_to_exitcode(os.wait()[1]) % 256)
signal.alarm(LIFETIME_SECONDS)

survived = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
signal.pthread_sigmask(signal.SIG_BLOCK, survived)
if "child" in habits:
    lifeline, held = os.pipe()
    if not os.fork():
        os.close(held)
        os.read(lifeline, 1)
        save("child", pending())
        os._exit(0)
signal.pthread_sigmask(signal.SIG_UNBLOCK, {each for each in survived if each.name not in habits})

if "banner" in habits:
    say("banner")
turns = socket.socket(socket.AF_UNIX)
turns.connect("turns")
while turn := turns.recv(1):
    if turn == b"o":
        hangup = select.poll()
        hangup.register(1, select.POLLHUP)
        hangup.poll()
    elif turn == b"s":
        met += pending()
    elif line := sys.stdin.readline():
        request = json.loads(line)
        met.append(str(len(request["params"])))
        send(id=request["id"], result={})
    else:
        met.append("EOF")
    turns.send(b".")

send(method="farewell", params="x" * (400_000 if "long-farewell" in habits else 1))
time.sleep(0.02)
save("saved", met + pending())
