"""Fills a pid namespace with servers, runs a shell script among them, and reports what became of each.

`leaked_servers.py SCRIPT` has to be pid 1 of its namespace, so that nothing outlives it and `ps --end` can reach
nothing else. The working folder is the home. `fates.json` says which still run, and what each noted.
"""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

HOME = Path.cwd()
SECRET = "--api-key=hunter2hunter2"
# It never reads stdin. SIGTERM makes it save and exit, unless it is stubborn.
SERVER = """
import os, signal, socket, subprocess, sys, time
def note(text):
    with open(os.environ["HOME"] + "/" + name + ".notes", "a") as notes:
        notes.write(text + " ")
def terminated(*_):
    note("SIGTERM")
    if "stubborn" not in sys.argv:
        time.sleep(0.3)
        note("saved")
        sys.exit()
name = os.environ.get("NAME") or sys.argv[-1]
signal.signal(signal.SIGTERM, terminated)
if name == "forker" and os.fork() == 0:
    name = "fork"
    os.setsid()
    os.close(0)
    note("started")
    time.sleep(600)
if name == "daemon":
    os.setsid()
    listener = socket.socket(socket.AF_UNIX)
    listener.bind("daemon.socket")
    listener.listen()
if name == "parent":
    reader, writer = os.pipe()
    subprocess.Popen([sys.argv[0], "stubborn"], stdin=reader, env={**os.environ, "NAME": "child"}, pass_fds=[writer])
    time.sleep(600)
print('{"jsonrpc": "2.0", "id": %d, "result": {}}' % os.getpid(), flush=True)
if name == "answering":
    for _ in range(600):
        time.sleep(1)
        print("{}", flush=True)
elif name == "saving":
    while not os.path.exists(os.environ["HOME"] + "/asked"):
        time.sleep(0.05)
    time.sleep(3)
    note("saved")
else:
    time.sleep(600)
"""
pids: dict[str, int] = {}
open_ends: list[object] = []


def write(name: str, text: str) -> str:
    path = HOME / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


def start(name: str, command: list[str], stdin: str, cwd: str = ".") -> subprocess.Popen[bytes]:
    """`stdin` is `open` or `closed`, then `pipe` or `socket`; or it is `null`."""
    ours, theirs = [end.detach() for end in socket.socketpair()] if "socket" in stdin else os.pipe()[::-1]
    given = subprocess.DEVNULL if stdin == "null" else theirs
    child = subprocess.Popen(command, stdin=given, stdout=subprocess.PIPE, cwd=cwd, env={**os.environ, "NAME": name})
    assert child.stdout
    pids[name] = json.loads(child.stdout.readline())["id"]
    open_ends.append(child)
    os.close(theirs)
    if "open" not in stdin:
        os.close(ours)
    return child


def entry(command: list[str]) -> dict[str, object]:
    return {"command": command[0], "args": command[1:]}


def is_running(pid: int) -> bool:
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().rsplit(")", 1)[1].split()[0] != "Z"


def main() -> None:
    assert os.getpid() == 1
    engine = [sys.executable, str(Path(__file__).with_name("engine.py")), "engine"]
    daemon = subprocess.Popen(engine, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert daemon.stdout
    daemon.stdout.readline()
    script = f"#!{sys.executable} -S\n{SERVER}"
    server = write("bin/server", script)
    write("app/local.py", script)
    write("other/local.py", script)
    write("cache/node_modules/@acme/search/index.py", script)
    (HOME / "cache/node_modules/.bin").mkdir()
    (HOME / "cache/node_modules/.bin/finder").symlink_to("../@acme/search/index.py")
    npx = write("bin/npx", f'#!/bin/sh\nshift 2\n{HOME}/cache/node_modules/.bin/finder "$@"\nexit\n')

    notes, stubborn, search = [server, "notes", SECRET], [server, "stubborn"], [npx, "-y", "@acme/search", "x"]
    local, guarded = [sys.executable, "-S", "local.py"], ["halfclose", "guard", "--grace=10m", server, "guarded"]
    run = [str(HOME / "engine/docker"), "run", "-i"]
    named, nameless = [*run, "--name=box", "image", server, "named"], [*run, "image", server, "stubborn", "nameless"]
    write(".claude.json", json.dumps({"mcpServers": {"notes": entry(notes), "guarded": entry(guarded)}}))
    write(".cursor/mcp.json", json.dumps({"mcpServers": {"search": entry(search), "notes": entry(notes)}}))
    write(".gemini/settings.json", json.dumps({"mcpServers": {"stubborn": {**entry(stubborn), "disabled": True}}}))
    moved = entry(["sh", "-c", f"cd {HOME}/app && exec {sys.executable} -S moved.py"])
    write(".config/zed/settings.json", json.dumps({"context_servers": {"nameless": entry(nameless), "moved": moved}}))
    write(
        ".codex/config.toml", f"[mcp_servers.named]\ncommand = {json.dumps(named[0])}\nargs = {json.dumps(named[1:])}"
    )
    write("app/.vscode/mcp.json", json.dumps({"servers": {"local": entry(local)}}))

    start("pipe", notes, "closed pipe")
    start("socket", notes, "closed socket")
    start("stubborn", stubborn, "closed pipe")
    start("launched", search, "closed socket")
    launcher = start("orphan", search, "closed pipe")
    launcher.kill()
    launcher.wait()
    start("project", local, "closed pipe", cwd="app")
    start("named", named, "closed pipe")

    start("live pipe", notes, "open pipe")
    start("live socket", search, "open socket")
    launcher = start("live orphan", search, "open pipe")
    launcher.kill()
    launcher.wait()
    start("no pipe", notes, "null")
    start("no entry", [server, "--stdio", SECRET], "closed pipe")
    start("other project", local, "closed pipe", cwd="other")
    start("guarded", guarded, "closed pipe")
    if "--hard-cases" in sys.argv:
        start("saving", notes, "closed pipe")
        start("nameless", nameless, "closed pipe")
        for name in ("answering", "daemon", "forker", "parent"):
            start(name, notes, "closed pipe")
        # The child has answered in its parent's place.
        pids["child"] = pids.pop("parent")
        for folder in ("app", "other"):
            write(f"{folder}/moved.py", script)
            start(f"moved to {folder}", [sys.executable, "-S", "moved.py"], "closed pipe", cwd=folder)

    subprocess.run(sys.argv[1], shell=True, check=False)
    fates = {name: ["runs"] if is_running(pid) else [] for name, pid in pids.items()}
    for noted in HOME.glob("*.notes"):
        fates.setdefault(noted.stem, []).extend(noted.read_text().split())
    write("fates.json", json.dumps({name: " ".join(fate) for name, fate in fates.items()}))


main()
