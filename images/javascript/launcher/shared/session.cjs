// @ts-check
// Runs job after job in one process, as a notebook runs cells. It and its modules are loaded by realm.cjs.
"use strict";

const { readFileSync } = require("node:fs");
const { setInterval } = require("node:timers");
const { awaitCallbacks, endCall, startCall, watchBackground } = require("./background.cjs");
const { compile, isWorthShowing } = require("./compile.cjs");
const { hasOwnListener, runExitListeners } = require("./listeners.cjs");
const { forgetChanged, offerModules, recordLoaded } = require("./modules.cjs");
const { nextJob, rejectMode, send, sendDiagnostics, sendExit } = require("./protocol.cjs");
const { declare, globalFor } = require("./scope.cjs");
const { flushOutput, muteOutput, print, printError, resetInput, restoreOutput } = require("./streams.cjs");
const { defineVariables } = require("./variables.cjs");

/**
 * @typedef {import("./protocol.cjs").Job} Job
 * @typedef {import("./protocol.cjs").Diagnostic} Diagnostic
 * @typedef {{name: string, end: (code: number) => void, stopWaiting?: () => void}} Call
 */

/**
 * What differs between Node and Bun.
 * @typedef {object} Runtime
 * @property {(entry: string) => (source: string) => string | Diagnostic[]} [transpilerFor] Only for TypeScript.
 * @property {(job: Job, source: string) => string[]} prepare Makes the job's input descriptor 0, and its script
 *   the current one. Returns the names in its environment that come too late.
 * @property {(entry: string) => Loader} loaderFor
 * @property {() => Iterable<string>} loadedFiles
 * @property {(path: string) => void} forget Makes the next import or require of a file load it again.
 * @property {() => import("./background.cjs").Holder[]} holders All but timers and workers.
 * @property {(value: unknown) => string} inspect
 * @property {(error: unknown) => string} describe
 */

/**
 * @typedef {object} Loader
 * @property {import("./imports.cjs").Import} import
 * @property {NodeJS.Require} require
 * @property {NodeJS.Module} module
 * @property {{dirname: string}} meta
 */

const INTERRUPTED = 130;
// What `process.exit` throws, to end the call and not the session.
const EXIT = new Error("process.exit was called");
const OWN_FRAMES =
  /\n +at .*(\/opt\/sandglass\/|node:(vm|async_hooks)|<parse>|node:internal\/(vm|async_local)|new Promise|\(unknown\)|\(native).*/g;

/** @type {Runtime} */
let runtime;
/**
 * The call that is under way.
 * @type {Call | undefined}
 */
let current;
let entry = "";
// Signal handlers do not keep the process alive, and a call may await what never comes.
const keepAlive = setInterval(() => {}, 2 ** 30);

/** @type {Record<string, (error: unknown) => void>} */
const HANDLERS = {
  SIGINT: () => current?.end(INTERRUPTED),
  // As in a script, a handler of the program's own takes the error.
  uncaughtException: (error) => hasOwnListener("uncaughtException") || fail(error, current),
  unhandledRejection(error) {
    if (hasOwnListener("unhandledRejection")) return;
    if (hasOwnListener("uncaughtException")) process.emit("uncaughtException", /** @type {Error} */ (error));
    else fail(error, current);
  },
};

/**
 * Runs `first` and every later job.
 * @param {Job} first
 * @param {Runtime} given
 * @returns {Promise<never>}
 */
async function serve(first, given) {
  runtime = given;
  watchBackground(runtime.holders);
  for (let job = first, calls = 1; ; job = await nextJob(), calls++) {
    takeOverProcess();
    /** @type {number} */
    const code = await new Promise((end) => {
      const call = (current = { name: `call-${calls}`, end });
      startCall(() => run(job, call)).catch((error) => fail(error, call));
    });
    current?.stopWaiting?.();
    current = undefined;
    keepAlive.ref();
    endCall();
    recordLoaded(runtime);
    takeOverProcess();
    sendExit(code & 0xff);
  }
}

/**
 * Done around each call, since the program may have removed or replaced any of this.
 * @returns {void}
 */
function takeOverProcess() {
  for (const [event, handler] of Object.entries(HANDLERS)) {
    if (process.listenerCount(event, handler) === 0) process.on(event, handler);
  }
  process.exitCode &&= 0;
  process.exit = (code) => {
    exit(current, Number(code ?? process.exitCode ?? 0));
    // A `catch` or `finally` block may still run, which in a script it would not.
    muteOutput();
    throw EXIT;
  };
}

/**
 * @param {Job} job
 * @param {Call} call
 * @returns {Promise<void>}
 */
async function run(job, call) {
  restoreOutput();
  if (job.mode !== "session") {
    rejectMode(job);
    return call.end(1);
  }
  const source = readFileSync(job.entry, "utf8");
  const cell = compile(source, call.name, runtime.transpilerFor?.(job.entry));
  if (Array.isArray(cell)) {
    printError(sendDiagnostics(cell, source, call.name));
    return call.end(1);
  }
  const problem = job.variables && defineVariables(job.variables, globalFor);
  if (problem) {
    send(`rejected ${problem}`);
    return call.end(1);
  }
  prepare(job, source);

  for (const name of cell.names) declare(name);
  cell.functions?.runInThisContext({ displayErrors: false });
  /** @type {unknown} */
  const value = await cell.statements.runInThisContext({ displayErrors: false, breakOnSigint: true });
  // A call that was interrupted may get here during a later one.
  if (call !== current) return;
  if (isWorthShowing(value, cell.lastCall)) print(`${runtime.inspect(value)}\n`);
  keepAlive.unref();
  call.stopWaiting = awaitCallbacks(() => exit(call, Number(process.exitCode ?? 0)));
}

/**
 * Ends a call as a script ends.
 * @param {Call | undefined} call
 * @param {number} code
 * @returns {void}
 */
function exit(call, code) {
  if (!call || call !== current) return;
  try {
    const finalCode = runExitListeners(code);
    flushOutput();
    call.end(finalCode);
  } catch (error) {
    fail(error, call);
  }
}

/**
 * @param {Job} job
 * @param {string} source
 * @returns {void}
 */
function prepare(job, source) {
  for (const [name, value] of job.environment) process.env[name] = value;
  const late = runtime.prepare(job, source).join(", ");
  if (late) send(`note A session's runtime has already started, so only its child processes heed ${late}.`);
  resetInput(job.stdin);
  if (job.entry !== entry) offerModules(runtime, (entry = job.entry));
  process.argv[1] = entry;
  forgetChanged(runtime);
}

/**
 * @param {unknown} error
 * @param {Call | undefined} call
 * @returns {void}
 */
function fail(error, call) {
  if (error === EXIT) return;
  try {
    if (Object(error).code === "ERR_SCRIPT_EXECUTION_INTERRUPTED") return call?.end(INTERRUPTED);
    printError(`Uncaught ${runtime.describe(error).replace(OWN_FRAMES, "")}\n`);
  } catch {
    printError("Uncaught error that cannot be printed\n");
  }
  exit(call, 1);
}

module.exports = { serve };
