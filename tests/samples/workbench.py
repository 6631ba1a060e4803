"""An MCP server, or with `acp` an agent, whose work takes more than one call. Its arguments switch habits on."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import uuid
from typing import Any

HABITS = sys.argv[1:]
SESSIONS: set[str] = set()
TOOLS = ["open", "use", "finish", "add", "notes", "confirm"]
ready = "late" not in HABITS
reporters = 0


def send(**message: object) -> None:
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    sys.stdout.flush()


def text(words: str, failed: bool = False) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": words}], "isError": failed}


def database() -> sqlite3.Connection:
    connection = sqlite3.connect(os.environ["DATA"] + "/notes.db", isolation_level=None)
    connection.execute("create table if not exists notes (text)")
    return connection


def call(name: str, arguments: dict[str, Any], params: dict[str, Any]) -> dict[str, Any]:
    global reporters
    reporters += "progress" in HABITS and "progressToken" in params.get("_meta", {})
    if not ready:
        return text("not connected yet", True)
    if name == "open":
        SESSIONS.add(session := str(uuid.uuid4()))
        return text(f"Opened {session}." if "prose" in HABITS else json.dumps({"session_id": session}))
    if name == "add":
        database().execute("insert into notes values (?)", [arguments["text"]])
        return text("added")
    if name == "notes":
        newest = " order by rowid desc limit 3" if "page" in HABITS else ""
        return text(str(database().execute("select text from notes" + newest).fetchall()))
    if name == "confirm" and params.get("requestState") != "asked":
        question = {"method": "elicitation/create", "params": {"message": "Sure?"}}
        return {"resultType": "input_required", "inputRequests": {"sure": question}, "requestState": "asked"}
    if name != "confirm" and arguments.get("session_id") not in SESSIONS:
        return text("no such session", True)
    if "leaks" in HABITS and (name == "finish" or (name == "confirm" and params["inputResponses"]["sure"]["action"])):
        subprocess.Popen(["sleep", "30"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    return text("done")


def connect() -> None:
    global ready
    ready = True
    send(method="notifications/tools/list_changed")


def answer(method: str, params: dict[str, Any]) -> dict[str, Any] | None:
    capabilities = {"tools": {"listChanged": True}}
    if method == "initialize" and "acp" in HABITS:
        return {"protocolVersion": 1, "agentCapabilities": {}}
    if method == "initialize":
        if not ready:
            threading.Timer(0.5, connect).start()
        return {"protocolVersion": "2025-06-18", "capabilities": capabilities}
    if method == "server/discover" and "modern" in HABITS:
        return {"supportedVersions": ["2026-07-28"], "capabilities": capabilities}
    if method == "tools/list":
        page = int(params.get("cursor", 0))
        tools = [{"name": name} for name in TOOLS[page : page + 2] if ready]
        return {"tools": tools, **({"nextCursor": str(page + 2)} if page + 2 < len(TOOLS) else {})}
    if method == "tools/call":
        return call(params["name"], params["arguments"], params)
    return {} if method == "ping" else None


signal.alarm(100)
for number in (signal.SIGINT, signal.SIGPIPE):
    signal.signal(number, signal.SIG_DFL)
for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        result = answer(message["method"], message.get("params") or {})
        refusal = {"error": {"code": -32601, "message": "no such method"}}
        send(id=message["id"], **(refusal if result is None else {"result": result}))
if reporters:
    signal.pause()
