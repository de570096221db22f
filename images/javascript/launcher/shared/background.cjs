// @ts-check
// Decides when a call of a session is over. A script runs until its event loop is empty, and so does a call,
// except that whatever may never end is waited for only so long. Then it is unref'ed, and goes on in the background.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const timersModule = require("node:timers");
const { dropLibrariesBeforeExit } = require("./listeners.cjs");
const { send } = require("./protocol.cjs");

const program = global;
const { clearInterval, setImmediate, setInterval } = timersModule;
const { cpuUsage, uptime } = process;

/** How long each kind may hold a call, in milliseconds from the end of its top-level code. */
const PATIENCE = { server: 0, connection: 1000, process: 4000, timer: 8000 };
/** The limit for everything else, such as reading files, and for a child process whose end has a listener. */
const LONGEST = 20_000;
const REVIEW_MS = 50;
// A process that uses less than a tenth of a processor for this long is taken to be waiting.
const IDLE_MS = 200;
const NOTE =
  "The call left timers, connections or processes running. They go on, but what they print between calls " +
  "is dropped. Await whatever must finish.";

/**
 * @typedef {{unref(): unknown}} Handle
 * @typedef {{kind: keyof typeof PATIENCE, handle: Handle}} Holder Something that keeps the event loop alive.
 * @typedef {NodeJS.Timeout & {_destroyed?: boolean}} Timer
 */

/**
 * The call that started the code that is running. It tells this call's timers from those of earlier ones.
 * @type {AsyncLocalStorage<object>}
 */
const origin = new AsyncLocalStorage();
/** @type {object | undefined} */
let currentCall;
/**
 * This call's timers, each with the time at which it is due.
 * @type {Map<Timer, number>}
 */
const timers = new Map();
/** @type {Set<import("node:worker_threads").Worker>} */
const workers = new Set();
/**
 * The runtime's servers, connections and processes.
 * @type {() => Holder[]}
 */
let handles;
// Whether something that cannot be unref'ed kept the event loop alive to the end of the last call.
let isHeld = false;

const now = () => uptime() * 1000;

/**
 * @param {() => Holder[]} runtimeHandles
 * @returns {void}
 */
function watchBackground(runtimeHandles) {
  handles = runtimeHandles;
  process.on("worker", (worker) => workers.add(worker));
  for (const name of /** @type {const} */ (["setTimeout", "setInterval"])) {
    const watched = new Proxy(timersModule[name], {
      apply(target, self, args) {
        /** @type {Timer} */
        const timer = Reflect.apply(target, self, args);
        if (!currentCall || (origin.getStore() ?? currentCall) !== currentCall) return timer.unref();
        // An interval whose callback does not clear one is taken to be endless.
        const isEndless = name === "setInterval" && !String(args[0]).includes("clear");
        if (timers.size % 4096 === 4095) forgetSpentTimers();
        timers.set(timer, isEndless ? Infinity : now() + (Number(args[1]) || 0));
        return timer;
      },
    });
    for (const owner of [program, timersModule]) Reflect.set(owner, name, watched);
  }
}

/** @returns {Holder[]} */
function holders() {
  const running = [...workers].filter(({ threadId }) => threadId !== -1);
  return [...handles(), ...running.map((handle) => ({ kind: /** @type {const} */ ("process"), handle }))];
}

/** @returns {void} */
function forgetSpentTimers() {
  for (const timer of timers.keys()) if (timer._destroyed) timers.delete(timer);
}

/**
 * Runs a call's code. Whatever that starts belongs to the call.
 * @template T
 * @param {() => T} code
 * @returns {T}
 */
function startCall(code) {
  currentCall = {};
  return origin.run(currentCall, code);
}

/**
 * Leaves all that the call started to the background.
 * @returns {void}
 */
function endCall() {
  currentCall = undefined;
  for (const timer of timers.keys()) timer.unref();
  timers.clear();
  for (const { handle } of holders()) handle.unref();
  workers.clear();
}

/**
 * Calls `done` once the work that the top-level code left behind is over. Returns a function that stops waiting.
 * @param {() => void} done
 * @returns {() => void}
 */
function awaitCallbacks(done) {
  const start = now();
  let sample = { at: start, cpuMs: cpuMs() };
  const patience = { ...PATIENCE };
  let hasLeftWork = false;
  /** @type {Timer[]} */
  const releasedTimers = [];

  /** Unrefs what is out of time, and says whether anything that is known may still hold the call. */
  const release = () => {
    let isWaiting = false;
    dropLibrariesBeforeExit(onEmpty);
    forgetSpentTimers();
    for (const [timer, due] of timers) {
      if (!timer.hasRef()) continue;
      if (Math.max(due, now()) < start + PATIENCE.timer) isWaiting = true;
      else releasedTimers.push(timer.unref());
    }
    const held = holders();
    // The child's pipes must last as long, and nothing tells whose they are.
    if (held.some(({ handle }) => isAwaitedChild(handle))) patience.process = LONGEST;
    for (const { kind, handle } of held) {
      if (now() < start + patience[kind]) isWaiting = true;
      else {
        handle.unref();
        hasLeftWork ||= kind !== "server";
      }
    }
    return isWaiting;
  };
  /** @type {(isEmpty: boolean) => void} */
  const finish = (isEmpty) => {
    if (hasLeftWork || releasedTimers.some((it) => !it._destroyed) || !(isEmpty || isHeld)) send(`note ${NOTE}`);
    isHeld = !isEmpty;
    done();
  };
  const review = () => {
    const isWaiting = release();
    if (now() < sample.at + IDLE_MS) return;
    const isIdle = cpuMs() - sample.cpuMs <= (now() - sample.at) / 10;
    sample = { at: now(), cpuMs: cpuMs() };
    const isOverdue = isHeld || now() > start + PATIENCE.timer;
    if ((isOverdue && isIdle && !isWaiting) || now() > start + LONGEST) finish(false);
  };
  const onEmpty = () => {
    // A listener that the program added with `once` may have started more work.
    setImmediate(() => {
      const before = listeners;
      listeners = process.listenerCount("beforeExit");
      if (listeners === before) finish(true);
    });
  };

  const reviews = setInterval(review, REVIEW_MS).unref();
  process.on("beforeExit", onEmpty);
  release();
  let listeners = process.listenerCount("beforeExit");
  // The runtime looks for an empty loop only after a turn.
  setImmediate(() => {});
  return () => {
    clearInterval(reviews);
    process.off("beforeExit", onEmpty);
  };
}

/**
 * `exec` listens for the end of its child, and so does a program that expects one to end.
 * @param {Handle & Partial<import("node:child_process").ChildProcess>} handle
 * @returns {boolean}
 */
function isAwaitedChild(handle) {
  return "spawnfile" in handle && ["close", "exit"].some((event) => handle.listenerCount?.(event));
}

/** @returns {number} */
function cpuMs() {
  const { user, system } = cpuUsage();
  return (user + system) / 1000;
}

module.exports = { awaitCallbacks, endCall, startCall, watchBackground };
