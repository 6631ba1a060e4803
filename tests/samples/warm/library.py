"""An installed library that serves MCP, with the defects that $DEFECTS names."""

import atexit
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

DEFECTS = os.environ.get("DEFECTS", "").split()
# This way of reading the pid is not one that halfclose watches for.
IMPORTED_BY = Path("/proc/self").readlink().name

if "thread" in DEFECTS:
    threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
if "output" in DEFECTS:
    print("loading", file=sys.stderr)
if "scratch" in DEFECTS:
    STATE = os.environ["STATE"]
RANDOM_ID = os.urandom(8).hex()


class Lock:
    """A folder that only the finaliser of this object removes."""

    path = ""

    def take(self, path: str) -> None:
        Path(path).mkdir()
        self.path = path

    def __del__(self, remove: Callable[[str], None] = os.rmdir) -> None:
        if self.path:
            remove(self.path)


class Store:
    lock = Lock()


def serve() -> None:
    if "lock" in DEFECTS:
        Store.lock.take("lock")
    if "random-id" in DEFECTS:
        Path(RANDOM_ID).mkdir()
        atexit.register(os.rmdir, RANDOM_ID)
    is_forked = str(os.getpid()) != IMPORTED_BY
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if "ignores-sigterm" in DEFECTS:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if "exits-3" in DEFECTS or ("exits-3-warm" if is_forked else "exits-3-cold") in DEFECTS:
        atexit.register(os._exit, 3)
    for line in sys.stdin:
        try:
            request = json.loads(line)
            result = {"protocolVersion": "2025-06-18", "capabilities": {}}
            reply: dict[str, object] = {"result": result}
            if request["method"] == "server/discover":
                reply = {"error": {"code": -32601, "message": "Method not found"}}
            os.write(1, json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}).encode() + b"\n")
        except (KeyError, ValueError):
            continue
        except OSError:
            return
