"""An MCP server that hangs in the way that its argument names. A comment marks each line for a diagnosis to name."""

import json
import os
import signal
import sys
import threading
import time


def serve() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        result = {"protocolVersion": "2025-06-18", "capabilities": {}} if request["method"] == "initialize" else {}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


def flush_notes() -> None:
    time.sleep(30)  # thread


signal.alarm(30)
if sys.argv[1] == "thread":
    threading.Thread(target=time.sleep, args=[30], name="harmless", daemon=True).start()
    threading.Thread(target=flush_notes, name="flusher").start()
    serve()
elif sys.argv[1] == "executor":
    import asyncio

    async def serve_beside_a_flush() -> None:
        asyncio.get_running_loop().run_in_executor(None, flush_notes)
        await asyncio.to_thread(serve)

    asyncio.run(serve_beside_a_flush())
elif sys.argv[1] == "task":
    import asyncio
    import contextlib
    from collections.abc import AsyncIterator

    @contextlib.asynccontextmanager
    async def lifespan() -> AsyncIterator[None]:
        yield
        await asyncio.Event().wait()  # task

    async def main() -> None:
        async with lifespan():
            await asyncio.to_thread(serve)

    if "CUSTOMIZED" in os.environ:
        asyncio.run(main())
