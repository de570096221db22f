// @ts-check
// Gives each call of a session the standard streams and the console as a new process has them.
"use strict";

const { createReadStream, openSync } = require("node:fs");

const program = global;
const { console } = program;
const { nextTick, stderr, stdout } = process;
const { write: writeOut } = stdout;
const { write: writeError } = stderr;

// A stream that has ended would take no output from later calls.
for (const stream of /** @type {NodeJS.WriteStream[]} */ ([stdout, stderr])) {
  stream.end = (/** @type {unknown[]} */ ...args) => {
    const done = typeof args.at(-1) === "function" ? /** @type {() => void} */ (args.pop()) : () => {};
    if (args[0]) Reflect.apply(stream.write, stream, args);
    nextTick(() => stream.emit("finish"));
    nextTick(done);
    return stream;
  };
}

const consoleMethods = Object.keys(console).filter((key) => typeof Reflect.get(console, key) === "function");
const originals = [
  ...snapshot(program, ["console", "process"]),
  ...snapshot(console, consoleMethods),
  ...snapshot(process, ["stdout", "stderr"]),
  ...[stdout, stderr].flatMap((stream) => snapshot(stream, ["write", "end", "_write", "_writev"])),
];

/** @type {import("node:fs").ReadStream | undefined} */
let input;

/**
 * @param {object} owner
 * @param {string[]} keys
 * @returns {{owner: object, key: string, value: unknown}[]}
 */
function snapshot(owner, keys) {
  return keys.map((key) => ({ owner, key, value: Reflect.get(owner, key) }));
}

/**
 * Undoes what the program did to its output.
 * @returns {void}
 */
function restoreOutput() {
  for (const { owner, key, value } of originals) {
    if (Reflect.get(owner, key) !== value) Reflect.defineProperty(owner, key, { value, writable: true });
  }
}

/**
 * Lets out what the program held back.
 * @returns {void}
 */
function flushOutput() {
  for (const stream of [stdout, stderr]) while (stream.writableCorked > 0) stream.uncork();
}

/**
 * Drops all output until it is restored.
 * @returns {void}
 */
function muteOutput() {
  for (const method of consoleMethods) Reflect.set(console, method, () => {});
  for (const stream of [stdout, stderr]) Reflect.set(stream, "write", () => true);
}

/**
 * Gives `process.stdin` a new stream, made when it is first used.
 * @param {string} path The file that descriptor 0 now reads.
 * @returns {void}
 */
function resetInput(path) {
  input?.destroy();
  input = undefined;
  // The stream reads a descriptor of its own, which it may close. Its `fd` is for `readFileSync(process.stdin.fd)`.
  const open = () => Object.assign(createReadStream(path, { fd: openSync(path, "r") }), { ref() {}, unref() {} });
  Reflect.defineProperty(process, "stdin", { configurable: true, get: () => (input ??= open()) });
}

/** @type {(text: string) => void} */
const print = (text) => void Reflect.apply(writeOut, stdout, [text]);
/** @type {(text: string) => void} */
const printError = (text) => void Reflect.apply(writeError, stderr, [text]);

module.exports = { flushOutput, muteOutput, print, printError, resetInput, restoreOutput };
