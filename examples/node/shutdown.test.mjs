// Checks a server from node:test, with `halfclose` on the PATH, as it is in an npm script.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";

// Put your server here. This one is built into halfclose.
const SERVER = ["halfclose", "specimen", "correct"];
const FLAGS = ["--call", "slow"];

test("the server ends properly", () => {
  // With `--json -` the report is on stdout, and the text for people on stderr.
  const args = ["check", "--json", "-", ...FLAGS, "--", ...SERVER];
  const check = spawnSync("halfclose", args, { encoding: "utf8", maxBuffer: Infinity });
  assert.ifError(check.error);
  assert.equal(check.status, 0, check.stderr);
  assert.equal(JSON.parse(check.stdout).servers[0].thin, null, "the server has answered a call");
});
