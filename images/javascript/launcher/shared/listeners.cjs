// @ts-check
// Listeners for the end of the process, in a session. To those that the caller wrote, the end of a call is that end,
// as it is for a script. Those of libraries are left out, since later calls still need what they would close.
"use strict";

/**
 * The scripts that the session has run.
 * @type {string[]}
 */
const scripts = [];
/** @type {NodeJS.EventEmitter} */
const emitter = process;
const listenersOf = emitter.listeners.bind(emitter);

/**
 * @param {string} text
 * @returns {void}
 */
function rememberScript(text) {
  scripts.push(text);
}

/**
 * @param {Function} listener
 * @returns {boolean}
 */
function isOwn(listener) {
  const text = String(listener);
  return scripts.some((script) => script.includes(text));
}

/**
 * @param {string} event
 * @returns {boolean}
 */
function hasOwnListener(event) {
  return [...listenersOf(event)].some(isOwn);
}

/**
 * Each call empties the event loop, which a library would take for the end of the program.
 * @param {Function} except
 * @returns {void}
 */
function dropLibrariesBeforeExit(except) {
  for (const listener of listenersOf("beforeExit")) {
    if (listener !== except && !isOwn(listener)) process.off("beforeExit", /** @type {() => void} */ (listener));
  }
}

/**
 * Runs the caller's "exit" listeners, once. Returns the exit code, which they may have changed.
 * @param {number} code
 * @returns {number}
 */
function runExitListeners(code) {
  process.exitCode = code;
  for (const event of ["beforeExit", "exit"]) {
    for (const listener of [...listenersOf(event)].filter(isOwn)) {
      process.off(event, /** @type {() => void} */ (listener));
      if (event === "exit") listener(code);
    }
  }
  return Number(process.exitCode);
}

module.exports = { dropLibrariesBeforeExit, hasOwnListener, rememberScript, runExitListeners };
