// Loaded into each Node process of a diagnostic run. It notes where every handle is created, and tells halfclose on
// request. A worker thread takes the request, so that a main thread which spins can be interrupted.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const threads = require("node:worker_threads");

/** @typedef {{ file: string, line: number, column: number }} Frame */
/** @typedef {{ request: object, socket: { _handle?: { _parent?: object } } }} Sent */
/** @typedef {{ kind: string, frames: Frame[], age: number, period?: number, pid?: number, name?: string }} Handle */
/**
 * The private fields of Node's timers and handles that are read here.
 * @typedef {object} Resource
 * @property {() => boolean | undefined} [hasRef]
 * @property {boolean} [_destroyed]
 * @property {number | null} [_repeat]
 * @property {number} [_idleTimeout]
 * @property {number} [pid]
 * @property {number} [fd]
 * @property {boolean} [reading]
 * @property {number} [writeQueueSize]
 * @property {unknown} [onconnection]
 * @property {(into: { address?: string, port?: number }) => number} [getsockname]
 * @property {(into: { address?: string, port?: number }) => number} [getpeername]
 */

const ENTRY = "halfclose.diagnosis";
const DEEPEST_STACK = 60;
const SAMPLES = 30;
const POLL_MS = 50;
const PATIENCE_MS = 3000;
const SIGNALS = /** @type {const} */ (["SIGHUP", "SIGINT", "SIGTERM"]);
/** @type {Record<string, string | undefined>} */
const KINDS = {
  Timeout: "timer",
  PROCESSWRAP: "child",
  TCPWRAP: "socket",
  PIPEWRAP: "pipe",
  TCPSERVERWRAP: "listener",
  PIPESERVERWRAP: "listener",
  FSEVENTWRAP: "watcher",
  STATWATCHER: "watcher",
  WORKER: "worker",
};

/** @param {string} ending @returns {string} */
function mailbox(ending) {
  return path.join(__dirname, `${process.pid}.${ending}`);
}

/** @returns {Frame[]} The callers outside Node and this file, the innermost first. */
function stack() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Error.prepareStackTrace = (_, sites) => sites;
    Error.stackTraceLimit = DEEPEST_STACK;
    const sites = /** @type {NodeJS.CallSite[]} */ (/** @type {unknown} */ (new Error().stack));
    return sites
      .map((site) => ({
        file: site.getFileName() ?? "",
        line: site.getLineNumber() ?? 0,
        column: site.getColumnNumber() ?? 0,
      }))
      .filter(({ file }) => file !== __filename && (file.startsWith("file:") || path.isAbsolute(file)));
  } catch {
    return [];
  } finally {
    Reflect.set(Error, "prepareStackTrace", prepareStackTrace);
    Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
  }
}

/** @param {string} file @returns {string} */
function asPath(file) {
  return (file.startsWith("file:") ? require("node:url").fileURLToPath(file) : file).replaceAll(path.sep, "/");
}

/** @param {Frame} frame @returns {Frame} Its place in the source, if a map leads to a file that exists. */
function original(frame) {
  const map = require("node:module").findSourceMap(frame.file);
  const entry = map?.findEntry(frame.line - 1, frame.column - 1);
  const isOnItsLine = entry && "generatedLine" in entry && entry.generatedLine === frame.line - 1;
  return isOnItsLine && fs.existsSync(asPath(entry.originalSource))
    ? { file: asPath(entry.originalSource), line: entry.originalLine + 1, column: entry.originalColumn + 1 }
    : { ...frame, file: asPath(frame.file) };
}

/** @param {Resource} resource @param {"getsockname" | "getpeername"} query @returns {string | undefined} */
function address(resource, query) {
  /** @type {{ address?: string, port?: number }} */
  const found = {};
  resource[query]?.(found);
  return found.port === undefined ? undefined : `${found.address} port ${found.port}`;
}

/** @param {string} kind @param {Resource} resource @returns {Partial<Handle> | false} False if it holds nothing. */
function describe(kind, resource) {
  if (resource._destroyed || !resource.hasRef?.()) return false;
  const isBusy = Boolean(resource.reading || resource.writeQueueSize);
  switch (kind) {
    case "timer":
      return { kind: resource._repeat ? "interval" : kind, period: resource._idleTimeout };
    case "child":
      return { pid: resource.pid };
    case "socket":
      return isBusy && { name: address(resource, "getpeername") };
    case "pipe":
      return isBusy && { kind: resource.fd === 0 ? "stdin" : kind };
    case "listener":
      return Boolean(resource.onconnection) && { name: address(resource, "getsockname") };
    default:
      return {};
  }
}

/**
 * Node opens the socket of a `listen` on a host name later, and on a stack of its own.
 * @returns {() => Frame[]} Gives such a call, while Node is working on it.
 */
function followLookups() {
  const hooks = require("node:async_hooks");
  /** @type {WeakMap<object, Frame[]>} */
  const lookups = new WeakMap();
  /** @type {(id: number, type: string, trigger: number, resource: object) => void} */
  const init = (_id, type, _trigger, resource) => {
    if (type === "GETADDRINFOREQWRAP") lookups.set(resource, stack());
  };
  hooks.createHook({ init }).enable();
  return () => lookups.get(hooks.executionAsyncResource()) ?? [];
}

/**
 * Connections are pooled, so the `fetch` that holds one is often not the one that opened it.
 * @returns {WeakMap<object, Frame[] | undefined>} For a socket's handle, the `fetch` that sent its latest request.
 */
function followFetches() {
  /** @type {import("node:async_hooks").AsyncLocalStorage<Frame[]>} */
  const running = new (require("node:async_hooks").AsyncLocalStorage)();
  const [byRequest, byHandle] = [new WeakMap(), new WeakMap()];
  if (!globalThis.fetch) return byHandle;
  globalThis.fetch = new Proxy(globalThis.fetch, {
    apply: (fetch, self, given) => running.run(stack(), () => Reflect.apply(fetch, self, given)),
  });
  const { subscribe } = require("node:diagnostics_channel");
  subscribe("undici:request:create", (news) => byRequest.set(/** @type {Sent} */ (news).request, running.getStore()));
  subscribe("undici:client:sendHeaders", (news) => {
    const { request, socket } = /** @type {Sent} */ (news);
    // TLS wraps the handle that keeps the loop alive.
    const handle = socket._handle?._parent ?? socket._handle;
    if (handle) byHandle.set(handle, byRequest.get(request));
  });
  return byHandle;
}

/** @returns {void} */
function watchTheMainThread() {
  // The worker comes first, so that it is not among the handles.
  const options = { workerData: ENTRY, execArgv: [], env: {}, stdout: true, stderr: true };
  new threads.Worker(__filename, options).on("error", () => {}).unref();
  process.setSourceMapsEnabled(true);
  const [lookedUp, fetches] = [followLookups(), followFetches()];

  /** @type {Set<{ kind: string, resource: WeakRef<Resource>, frames: Frame[], born: number }>} */
  const created = new Set();
  const forget = new FinalizationRegistry((/** @type {never} */ record) => created.delete(record));
  /** @type {(id: number, type: string, trigger: number, resource: object) => void} */
  const init = (_id, type, _trigger, resource) => {
    const kind = KINDS[type];
    if (!kind) return;
    const callers = stack();
    const frames = callers.length > 0 ? callers : lookedUp();
    const record = { kind, resource: new WeakRef(resource), frames, born: process.uptime() };
    created.add(record);
    forget.register(resource, /** @type {never} */ (record));
  };
  require("node:async_hooks").createHook({ init }).enable();

  /** @type {WeakMap<object, Frame[]>} */
  const listeners = new WeakMap();
  process.on("newListener", (event, listener) => {
    if (SIGNALS.some((signal) => signal === event)) listeners.set(listener, stack());
  });

  /** @returns {Handle[]} */
  const handles = () => [
    ...SIGNALS.flatMap((name) =>
      process
        .listeners(name)
        .map((listener) => ({ kind: "signal", name, age: 0, frames: (listeners.get(listener) ?? []).map(original) })),
    ),
    ...[...created].flatMap(({ kind, resource, frames, born }) => {
      const handle = resource.deref() ?? {};
      const [details, fetched] = [describe(kind, handle), fetches.get(handle)];
      if (!details) return [];
      const age = process.uptime() - born;
      return [{ kind: fetched ? "fetch" : kind, age, frames: (fetched ?? frames).map(original), ...details }];
    }),
  ];
  const value = { handles, stack: () => stack().map(original), script: () => process.argv[1] };
  Object.defineProperty(globalThis, Symbol.for(ENTRY), { value });
  fs.writeFileSync(mailbox("ready"), "");
}

/** @returns {Promise<void>} */
async function answer() {
  const { setTimeout: sleep } = require("node:timers/promises");
  while (!fs.existsSync(mailbox("ask"))) await sleep(POLL_MS);
  const session = new (require("node:inspector").Session)();
  session.connectToMainThread();
  const outOfTime = sleep(PATIENCE_MS);
  /** @param {string} name @returns {Promise<unknown>} */
  const call = (name) => {
    /** @type {import("node:inspector").Runtime.EvaluateParameterType} */
    const request = { expression: `globalThis[Symbol.for("${ENTRY}")].${name}()`, returnByValue: true };
    const reply = new Promise((resolve) =>
      session.post("Runtime.evaluate", request, (_, it) => resolve(it && "result" in it ? it.result.value : undefined)),
    );
    return Promise.race([reply, outOfTime]);
  };
  const [script, handles, samples] = [await call("script"), await call("handles"), /** @type {unknown[]} */ ([])];
  while (samples.length < SAMPLES) samples.push(await sleep(2).then(() => call("stack")));
  // Node does not exit while a session is connected.
  session.disconnect();
  fs.writeFileSync(mailbox("part"), JSON.stringify({ script, handles, samples: samples.filter(Boolean) }));
  fs.renameSync(mailbox("part"), mailbox("json"));
}

try {
  if (threads.isMainThread) watchTheMainThread();
  else if (threads.workerData === ENTRY) answer().catch(() => {});
} catch {
  // The server runs on without a diagnosis.
}
