// @ts-check
// Runs job after job in one Node, as a notebook runs cells. Only a session's first job loads this.
"use strict";

const { closeSync, createReadStream, openSync, readFileSync } = require("node:fs");
const Module = require("node:module");
const { dirname } = require("node:path");
const { pathToFileURL } = require("node:url");
const { inspect } = require("node:util");
const { runInThisContext } = require("node:vm");
const { HELPER, rewrite } = require("./cell.cjs");
const { nextJob, send, sendExit } = require("./shared/protocol.cjs");
const { defineVariables } = require("./shared/variables.cjs");

/** @typedef {import("./shared/protocol.cjs").Job} Job */

const INTERRUPTED = 130;
// What `process.exit` throws, to end the call and not the session.
const EXIT = new Error("process.exit was called");
const OWN_FRAMES = /\n +at .*(\/opt\/sandglass\/|node:vm|node:internal\/vm|new Promise).*/g;

/**
 * Ends the call that is under way. Between calls it does nothing.
 * @type {(code: number) => void}
 */
let finish = () => {};

/**
 * Runs `first` and every later job.
 * @param {Job} first
 * @returns {Promise<never>}
 */
async function serve(first) {
  prepareGlobals(first.entry);
  // Signal handlers do not keep the process alive, and a call may await what never comes.
  setInterval(() => {}, 2 ** 30);
  process.on("SIGINT", () => finish(INTERRUPTED));
  process.on("uncaughtException", (error) => fail(error, finish));
  process.on("unhandledRejection", (error) => fail(error, finish));
  process.exit = (code) => {
    finish(Number(code ?? process.exitCode ?? 0));
    throw EXIT;
  };
  for (let job = first, calls = 1; ; job = await nextJob(), calls++) {
    /** @type {number} */
    const code = await new Promise((resolve) => {
      finish = resolve;
      run(job, `call-${calls}`, resolve).catch((error) => fail(error, resolve));
    });
    process.exitCode = undefined;
    sendExit(code & 0xff);
  }
}

/**
 * @param {Job} job
 * @param {string} name What stack traces call the code.
 * @param {(code: number) => void} end
 * @returns {Promise<void>}
 */
async function run(job, name, end) {
  const cell = parse(readFileSync(job.entry, "utf8"), name);
  if (!cell) return end(1);
  const problem = job.variables && defineVariables(job.variables);
  if (problem) {
    send(`rejected ${problem}`);
    return end(1);
  }
  for (const [key, value] of job.environment) process.env[key] = value;
  readFrom(job.stdin);

  const options = { filename: name, displayErrors: false };
  if (cell.functions.trim()) runInThisContext(cell.functions, options);
  /** @type {unknown} */
  const value = await runInThisContext(cell.statements, { ...options, breakOnSigint: true });
  // A call that was interrupted may get here during a later one.
  if (end !== finish) return;
  if (value !== undefined) console.log(inspect(value, { depth: 4 }));
  // One turn of the loop lets settled promises print, and unhandled rejections count.
  setImmediate(() => end(Number(process.exitCode ?? 0)));
}

/**
 * @param {string} source
 * @param {string} name
 * @returns {import("./cell.cjs").Cell | undefined}
 */
function parse(source, name) {
  try {
    return rewrite(source);
  } catch (error) {
    const { loc } = /** @type {{loc?: {line: number, column: number}}} */ (error);
    const [line, column] = [loc?.line ?? 0, (loc?.column ?? -1) + 1];
    const message = String(error).replace(/ \(\d+:\d+\)$/, "");
    send(`diagnostic ${line} ${column} ${message}`);
    const excerpt = source.split("\n")[line - 1]?.slice(0, 200) ?? "";
    console.error("%s:%d:%d\n%s\n\n%s", name, line, column, excerpt, message);
    return undefined;
  }
}

/**
 * @param {unknown} error
 * @param {(code: number) => void} end
 * @returns {void}
 */
function fail(error, end) {
  if (error === EXIT) return;
  const code = /** @type {{code?: unknown} | null} */ (error)?.code;
  if (code === "ERR_SCRIPT_EXECUTION_INTERRUPTED") return end(INTERRUPTED);
  console.error("Uncaught %s", inspect(error).replace(OWN_FRAMES, ""));
  end(1);
}

/**
 * Makes the file standard input. Node has no dup2, but a new descriptor takes the lowest free number.
 * @param {string} path
 * @returns {void}
 */
function readFrom(path) {
  closeSync(0);
  openSync(path, "r");
  /** @type {import("node:fs").ReadStream | undefined} */
  let stream;
  Object.defineProperty(process, "stdin", {
    configurable: true,
    get: () => (stream ??= createReadStream(path)),
  });
}

/**
 * @param {string} entry
 * @returns {void}
 */
function prepareGlobals(entry) {
  // `import` resolves from the module that it is written in, so this one stands where the caller's code does.
  const importer = /** @type {Module & {_compile(code: string, file: string): void}} */ (new Module(entry));
  importer._compile("module.exports = (name, options) => import(name, options);", entry);
  const meta = { url: pathToFileURL(entry).href, filename: entry, dirname: dirname(entry), main: true };
  Object.defineProperty(globalThis, HELPER, { value: { import: Object.assign(importer.exports, { meta }) } });
  // Otherwise `const crypto = ...`, which has become an assignment, would be ignored.
  for (const name of ["crypto", "navigator"]) {
    Object.defineProperty(globalThis, name, {
      set(value) {
        Object.defineProperty(globalThis, name, { value, writable: true });
      },
    });
  }
  process.argv[1] = entry;
}

module.exports = { serve };
