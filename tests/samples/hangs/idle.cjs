// A small MCP server whose argument switches on what its timers do in a long silence. Without one, it is correct.
"use strict";
const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");

const MINUTE = 60_000;
let heard = Date.now();

/** @type {Record<string, () => unknown>} */
const habits = {
  quits: () => setInterval(() => Date.now() - heard > 30 * MINUTE && process.exit(0), MINUTE), // The idle timer.
  deaf: () => setTimeout(() => process.stdin.pause() && setTimeout(process.exit, 2000 * MINUTE), 5 * MINUTE), // Goes deaf.
  prints: () => sleep(120 * MINUTE).then(() => console.log("A new version is available")), // The late banner.
  // It is right only if timers keep their order, and a timeout does not overtake the read that it guards.
  heartbeat: () => {
    const watchdog = setTimeout(() => process.exit(1), 15 * MINUTE);
    setInterval(() => {
      const timeout = setTimeout(() => process.exit(2), 1000);
      fs.readFile(__filename, () => {
        clearTimeout(timeout);
        watchdog.refresh();
      });
    }, 10 * MINUTE);
  },
  // A timeout that guards the thread pool, in a timer that needs the context in which it was set.
  packs: () => {
    const storage = new (require("node:async_hooks").AsyncLocalStorage)();
    const pack = () => {
      const timeout = setTimeout(() => process.exit(2), 30_000);
      require("node:zlib").gzip(storage.getStore().data, () => clearTimeout(timeout));
    };
    storage.run({ data: require("node:crypto").randomBytes(1 << 20) }, () => setTimeout(pack, MINUTE));
  },
  offline: () =>
    setTimeout(() => fetch(`http://127.0.0.1:${process.env.PORT}`).catch(() => process.exit(1)), 60 * MINUTE),
};
habits[process.argv[2]]?.();

const identity = { protocolVersion: "2025-06-18", capabilities: {}, serverInfo: { name: "idle", version: "1" } };
require("node:readline")
  .createInterface({ input: process.stdin })
  .on("close", () => process.exit(0))
  .on("line", (line) => {
    heard = Date.now();
    const { id, method } = JSON.parse(line);
    const result = { initialize: identity, ping: {} }[method];
    const outcome = result ? { result } : { error: { code: -32601, message: "no such method" } };
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
  });
