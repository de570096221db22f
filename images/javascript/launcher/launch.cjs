// @ts-check
// Runs the caller's code in a Node that started before the call, as `node index.js` would.
"use strict";

const { readFileSync } = require("node:fs");
const { prepareScript } = require("./script.cjs");
const { prepareCopies, restart, startUpSettings } = require("./shared/copies.cjs");
const { placeScript, redirectPaths } = require("./shared/location.cjs");
const { rejectMode, send, sendDiagnostics, sendExit, waitForJob } = require("./shared/protocol.cjs");
const { watchLastValue } = require("./shared/unprinted.cjs");
const { defineVariables } = require("./shared/variables.cjs");
const { classify } = require("./syntax.cjs");

// Taken now, because the caller's variables and the program may replace them.
const { Atomics, Number } = globalThis;

const NEVER = new Int32Array(new SharedArrayBuffer(4));

/**
 * Node loads much of itself on first use, which takes tens of milliseconds under gVisor.
 * @returns {Promise<void>}
 */
async function warmUp() {
  for (const stream of [process.stdout, process.stderr]) {
    // Writes to a full pipe would be queued, and `process.exit` drops the queue.
    /** @type {{_handle?: {setBlocking(on: boolean): void}}} */ (stream)._handle?.setBlocking(true);
  }
  classify("import fs from 'node:fs';\nconst f = async (n) => `${await n}`;", "index.js");
  redirectPaths();
  placeScript("/sandglass/code/index.js");
  prepareCopies(watchLastValue("console.log(1)"));
  await import("./rehearsal.mjs");
}

/** @returns {void} */
function runJob() {
  const job = waitForJob();
  if (job.mode === "session") return require("./session.cjs").serve(job);
  if (job.mode !== "run" && job.mode !== "check") {
    rejectMode(job);
    return stop(1);
  }
  for (const [name, value] of job.environment) process.env[name] = value;

  const source = readFileSync(job.entry, "utf8");
  const syntax = classify(source, job.entry);
  if (syntax.kind === "invalid") {
    process.stderr.write(sendDiagnostics([syntax.diagnostic], source, job.entry));
    return stop(1);
  }
  if (job.mode === "check") return stop(0);

  placeScript(job.entry);
  prepareCopies(source);
  const start = prepareScript(watchLastValue(source), syntax.kind);
  const problem = job.variables && defineVariables(job.variables);
  if (problem) {
    send(`rejected ${problem}`);
    return stop(1);
  }
  if (startUpSettings(job).length > 0) restart();
  // Node decides after the last event whether a top-level await never settled, and then exits with 13.
  if (syntax.kind === "commonjs" || !source.includes("await")) reportExitEarly();
  process.argv[1] = job.entry;
  // From a tick of its own, so that no frame of this file is in the program's stack traces.
  process.nextTick(start);
}

/**
 * Spares the caller Node's teardown when the program ends by running out of work.
 * @returns {void}
 */
function reportExitEarly() {
  const report = () => {
    sendExit(Number(process.exitCode ?? 0) & 0xff);
    // Until the supervisor kills it, as the teardown would take the processor from the result on its way out.
    Atomics.wait(NEVER, 0, 0);
  };
  process.on("beforeExit", () => {
    process.off("exit", report);
    // A program with listeners of its own may have more to do or to say, so its exit is left to Node.
    // So is one that had children, whose CPU time and memory Node cannot tell.
    const hasListeners = process.listenerCount("beforeExit") > 1 || process.listenerCount("exit") > 0;
    if (!hasListeners && !hadChildren()) process.on("exit", report);
  });
}

/** @returns {boolean} */
function hadChildren() {
  const { moduleLoadList } = /** @type {{moduleLoadList?: string[]}} */ (process);
  return moduleLoadList?.includes("NativeModule child_process") ?? true;
}

/**
 * @param {number} code
 * @returns {never}
 */
function stop(code) {
  sendExit(code);
  process.exit(code);
}

void warmUp().then(() => setImmediate(runJob));
