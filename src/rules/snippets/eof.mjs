// Node emits beforeExit once stdin has ended and every call and write has finished.
// cleanup() is yours: it stops your children, and saves with saveFile() all that a timer would have saved.
// Have your signal handlers call cleanUpOnce in its place, and await it wherever they awaited cleanup.
// Call .unref() on each repeating timer that no call waits for.
let cleaning;
function cleanUpOnce() {
  cleaning ??= Promise.resolve(cleanup());
  return cleaning;
}
process.once("beforeExit", cleanUpOnce);
