#!/usr/bin/env node
// Runs this platform's binary, passes signals on to it, and ends as it ended.

import { spawn } from "node:child_process";
import { constants } from "node:os";
import { fileURLToPath } from "node:url";

const COULD_NOT_JUDGE = 3;
const isWindows = process.platform === "win32";
const place = `${process.platform}-${process.arch}/halfclose${isWindows ? ".exe" : ""}`;
const binary = fileURLToPath(new URL(place, import.meta.url));

// Listening comes first, so that no signal can end the launcher and leave the binary running.
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
  // On Windows the binary gets Ctrl-C itself, and `kill` would terminate it.
  process.on(signal, () => isWindows || child.kill(signal));
}
const child = spawn(binary, process.argv.slice(2), { stdio: "inherit", argv0: process.argv[1] });

child.on("error", (error) => {
  console.error(`error: cannot run ${binary}: ${error.message}`);
  process.exit(COULD_NOT_JUDGE);
});
child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
