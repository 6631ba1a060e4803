// Loaded into each Node process of a trial that skips a day. On request it moves the clocks on, and fires each timer at
// its own moment. Time stands still while anything else is under way, so that no timeout overtakes the work it guards.
"use strict";
const hooks = require("node:async_hooks");
const fs = require("node:fs");
const path = require("node:path");

/**
 * The private fields of Node's timers that are used here.
 * @typedef {object} Timer
 * @property {((...given: unknown[]) => void) | null} _onTimeout
 * @property {unknown[] | undefined} _timerArgs
 * @property {number | null} _repeat
 * @property {number} _idleTimeout
 * @property {boolean} _destroyed
 * @property {() => void} refresh
 */
/** @typedef {{ began: number, place: string | null, context: import("node:async_hooks").AsyncResource }} Start */

const DAY_MS = 86_400_000;
/** In CPU time, so that a busy machine does not shorten the day. */
const BUDGET_MS = 4000;
const POLL_MS = 20;
const DEEPEST_STACK = 40;
/** What runs on the real clock beside this thread. */
const NEIGHBOURS = ["PROCESSWRAP", "WORKER"];
const OWN_KINDS = ["Immediate", "AsyncResource"];
/** What would show the real time, or the missing network. */
const OUTSIDE = ["TCPCONNECTWRAP", "PIPECONNECTWRAP", "UDPWRAP", "GETADDRINFOREQWRAP", "QUERYWRAP"];

const realNow = performance.now.bind(performance);
let skipped = 0;
let lookedOutside = false;
/** The server has done something that a timer is to be named for. */
let hasActed = false;
/** Some work of the server's has gone on since the last step. */
let hasHadACallback = false;
/** @type {Map<Timer, Start>} */
const timers = new Map();
/** @type {Set<number>} */
const neighbours = new Set();

/** @returns {number} In milliseconds. */
function cpuTime() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** @param {string} ending @returns {string} */
function mailbox(ending) {
  return path.join(__dirname, `${process.pid}.${ending}`);
}

/** @returns {string | null} The innermost caller in the server's own code, or else in a dependency. */
function place() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Reflect.set(Error, "stackTraceLimit", DEEPEST_STACK);
  Reflect.set(Error, "prepareStackTrace", (/** @type {Error} */ _, /** @type {unknown} */ sites) => sites);
  const sites = /** @type {NodeJS.CallSite[]} */ (/** @type {unknown} */ (new Error().stack));
  Reflect.set(Error, "prepareStackTrace", prepareStackTrace);
  Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
  const places = sites.map((site) => `${site.getFileName()?.replace("file://", "")}:${site.getLineNumber()}`);
  const callers = places.filter((it) => path.isAbsolute(it) && !it.startsWith(__filename));
  return callers.find((it) => !it.includes("node_modules")) ?? callers[0] ?? null;
}

/**
 * Has `before` called with the receiver and the arguments of each call of a method.
 * @param {object} owner @param {string} name @param {(self: never, given: unknown[]) => void} before @returns {void}
 */
function watch(owner, name, before) {
  /** @type {ProxyHandler<() => unknown>["apply"]} */
  const apply = (method, self, given) => {
    before(/** @type {never} */ (self), given);
    return Reflect.apply(method, self, given);
  };
  Reflect.set(owner, name, new Proxy(Reflect.get(owner, name), { apply }));
}

/** @returns {void} */
function moveTheClocks() {
  const [RealDate, dateNow, bigint, uptime] = [Date, Date.now, process.hrtime.bigint, process.uptime];
  Date.now = () => dateNow() + Math.floor(skipped);
  globalThis.Date = new Proxy(RealDate, {
    construct: (target, given, as) => Reflect.construct(target, given.length > 0 ? given : [Date.now()], as),
  });
  performance.now = () => realNow() + skipped;
  process.uptime = () => uptime() + skipped / 1000;
  const nanoseconds = () => bigint() + BigInt(Math.floor(skipped * 1e6));
  /** @type {(since?: [number, number]) => [number, number]} */
  const hrtime = ([seconds, rest] = [0, 0]) => {
    const time = nanoseconds() - BigInt(seconds) * 1_000_000_000n - BigInt(rest);
    return [Number(time / 1_000_000_000n), Number(time % 1_000_000_000n)];
  };
  process.hrtime = Object.assign(hrtime, { bigint: nanoseconds });
}

/** @param {Timer} timer @returns {void} */
function restart(timer) {
  const known = timers.get(timer) ?? { place: place(), context: new hooks.AsyncResource("halfclose") };
  timers.set(timer, { ...known, began: performance.now() });
}

/** @param {Timer} own The preload's own timer, which gives the prototype. @returns {void} */
function followTheServer(own) {
  hooks
    .createHook({
      init: (id, type, _trigger, resource) => {
        if (type === "Timeout") restart(/** @type {Timer} */ (resource));
        if (NEIGHBOURS.includes(type)) neighbours.add(id);
        lookedOutside ||= OUTSIDE.includes(type);
      },
      // A repeating timer that fires by itself begins anew.
      before: () => {
        hasHadACallback ||= !OWN_KINDS.includes(hooks.executionAsyncResource().constructor?.name);
        const timer = /** @type {Timer} */ (hooks.executionAsyncResource());
        if (timers.has(timer)) restart(timer);
      },
      destroy: (id) => neighbours.delete(id),
    })
    .enable();
  watch(Object.getPrototypeOf(own), "refresh", restart);
  const lookOutside = () => {
    lookedOutside = true;
  };
  for (const name of ["stat", "lstat", "fstat"]) {
    for (const method of [name, `${name}Sync`]) watch(fs, method, lookOutside);
    if (name in fs.promises) watch(fs.promises, name, lookOutside);
  }
}

/** @returns {void} */
function watchTheStreams() {
  const act = () => {
    hasActed = true;
  };
  process.stdin.on("pause", act).on("close", act);
  process.stdin.on("removeListener", (event) => event === "data" && act());
  watch(process.stdout, "write", (_, [chunk]) => /^(\{"|Content-)/.test(String(chunk)) || act());
}

/** @returns {[Timer, number] | undefined} The timer that is due first, and when. */
function next() {
  /** @type {[Timer, number] | undefined} */
  let first;
  for (const [timer, { began }] of timers) {
    const due = began + timer._idleTimeout;
    if (timer._destroyed || !timer._onTimeout || timer._idleTimeout < 0) timers.delete(timer);
    else if (!first || due < first[1]) first = [timer, due];
  }
  return first;
}

/** @param {Timer} timer @returns {void} */
function fire(timer) {
  const start = timers.get(timer);
  start?.context.runInAsyncScope(() => timer._onTimeout?.(...(timer._timerArgs ?? [])));
  if (timer._repeat) {
    if (!timer._destroyed) timer.refresh();
  } else if (timers.get(timer) === start) {
    // As `clearTimeout`, which would also keep a later `refresh` from starting it again.
    const { _onTimeout, _idleTimeout } = timer;
    clearTimeout(/** @type {NodeJS.Timeout} */ (/** @type {unknown} */ (timer)));
    Object.assign(timer, { _onTimeout, _idleTimeout });
  }
}

/** @returns {boolean} Whether a thread of the pool works, as on zlib or crypto, which no list of requests shows. */
function hasABusyThread() {
  const isBusy = (/** @type {string} */ id) => !fs.readFileSync(`/proc/self/task/${id}/stat`, "utf8").includes(") S ");
  try {
    return fs.readdirSync("/proc/self/task").some((id) => Number(id) !== process.pid && isBusy(id));
  } catch {
    return true; // One has just ended.
  }
}

/** @returns {boolean} Whether a request to the system, an immediate, a child or a worker has yet to finish. */
function isBusy() {
  const requests = /** @type {() => unknown[]} */ (Reflect.get(process, "_getActiveRequests"))();
  // The step that asks is an immediate itself.
  const immediates = process.getActiveResourcesInfo().filter((kind) => kind === "Immediate");
  return neighbours.size > 0 || requests.length > 0 || immediates.length > 1 || hasABusyThread();
}

/** @returns {void} */
function skipADay() {
  const [file, began, end] = [fs.openSync(mailbox("json"), "w"), cpuTime(), performance.now() + DAY_MS];
  /** @type {[number, string | null] | null} */
  let last = null;
  /** @param {boolean} isDone @returns {number} */
  const tell = (isDone) => {
    const timer = isDone && !hasActed ? null : last;
    const reading = { silence: skipped / 1000, timer, looked_outside: lookedOutside, is_done: isDone };
    return fs.writeSync(file, JSON.stringify(reading).padEnd(1024), 0);
  };
  lookedOutside = false;
  watchTheStreams();
  process.on("exit", () => tell(false));
  let quietSteps = 0;
  const step = () => {
    const [timer, due] = next() ?? [undefined, end];
    if (hasActed || cpuTime() > began + BUDGET_MS) return tell(true);
    // Work that has just finished gets its callback in the turn between two quiet steps.
    quietSteps = isBusy() || hasHadACallback ? 0 : quietSteps + 1;
    hasHadACallback = false;
    if (quietSteps < 2) return setImmediate(step);
    quietSteps = 0;
    skipped += Math.max(0, Math.min(due, end) - performance.now());
    if (!timer || due > end) return tell(true);
    last = [timer._idleTimeout / 1000, timers.get(timer)?.place ?? null];
    try {
      return fire(timer);
    } finally {
      // It comes after any immediate that the timer has set.
      setImmediate(step);
    }
  };
  step();
}

if (require("node:worker_threads").isMainThread) {
  const poll = setInterval(() => {
    if (!fs.existsSync(mailbox("ask"))) return;
    clearInterval(poll);
    skipADay();
  }, POLL_MS).unref();
  moveTheClocks();
  followTheServer(/** @type {Timer} */ (/** @type {unknown} */ (poll)));
  fs.writeFileSync(mailbox("ready"), "");
}
