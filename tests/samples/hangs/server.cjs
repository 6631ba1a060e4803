// An MCP server that hangs in the way that its argument names. A comment marks each line that a diagnosis has to name.
"use strict";

const fs = require("node:fs");

const way = process.argv[2];
const giveUpAt = Date.now() + 30_000;
setTimeout(() => process.exit(9), 30_000).unref();

/** @param {string} line @returns {void} */
function serve(line) {
  const { id, method } = JSON.parse(line);
  const result = method === "initialize" ? { protocolVersion: "2025-06-18", capabilities: {} } : {};
  if (id !== undefined) fs.writeSync(1, `${JSON.stringify({ jsonrpc: "2.0", id, result })}\n`);
}

/** @returns {void} */
function spin() {
  while (Date.now() < giveUpAt) {} // spin
}

const lines = require("node:readline").createInterface({ input: process.stdin }).on("line", serve);
if (way === "handles") {
  clearInterval(setInterval(() => {}, 1000));
  setInterval(() => {}, 60_000); // timer
  const helper = ["-c", "read line", process.env.API_TOKEN ?? ""];
  require("node:child_process").spawn("sh", helper); // child
} else if (way === "sockets") {
  lines.pause();
  const site = require("node:http").createServer(({ url }, reply) => (url === "/" ? reply.end() : lines.resume()));
  site.listen(0, "localhost"); // listen
  site.on("listening", async () => {
    const { port } = /** @type {import("node:net").AddressInfo} */ (site.address());
    // The next request finds this one's connection in the pool.
    await (await fetch(`http://localhost:${port}`)).text();
    await require("node:timers/promises").setImmediate();
    fetch(`http://localhost:${port}/unanswered`); // fetch
  });
} else if (way === "spin") {
  lines.on("close", spin);
} else if (way === "dependency") {
  require(`${process.cwd()}/node_modules/pool`);
}
