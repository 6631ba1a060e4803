"""Takes the three steps of workbench.py's workflow with the server that its arguments start."""

import json
import re
import subprocess
import sys

server = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
assert server.stdin and server.stdout
requests, replies = server.stdin, server.stdout


def ask(number: int, method: str, params: object) -> str:
    print(json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}), file=requests, flush=True)
    return str(replies.readline())


ask(0, "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}})
opened = ask(1, "tools/call", {"name": "open", "arguments": {"password": "hunter2-tango"}})
session = re.findall(r"[\da-f-]{36}", opened)[0]
print(session)
for number, name in [(2, "use"), (3, "finish")]:
    assert "done" in ask(number, "tools/call", {"name": name, "arguments": {"session_id": session}})
requests.close()
sys.exit(server.wait())
