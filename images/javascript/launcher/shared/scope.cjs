// @ts-check
// The variables of a session. They are globals, so that every call sees them and may declare them again.
// A script's `const process` does not change `process` for its libraries, so such a name gets an alias.
"use strict";

const program = global;

const ALIAS_SUFFIX = "$own";
// Libraries take these as signs of a browser or of another runtime.
const PROBED = ["window", "document", "self", "location", "define", "Deno", "Bun"];
const COMMONJS = ["require", "module", "exports", "__filename", "__dirname"];
const reserved = new Set([...Object.getOwnPropertyNames(program), ...PROBED, ...COMMONJS]);
// Node's module can stand in for the global, and functions of earlier calls may count on it.
reserved.delete("crypto");

/** @type {Set<string>} */
const aliased = new Set();

/**
 * The global that holds the variable, now or once `declaring` have been declared.
 * @param {string} name
 * @param {Set<string>} [declaring]
 * @returns {string}
 */
function globalFor(name, declaring) {
  return aliased.has(name) || (reserved.has(name) && declaring?.has(name)) ? name + ALIAS_SUFFIX : name;
}

/**
 * Makes the variable assignable, in strict code too. It keeps the value that it has.
 * @param {string} name
 * @returns {void}
 */
function declare(name) {
  const value = Reflect.get(program, globalFor(name));
  if (reserved.has(name)) aliased.add(name);
  assign(globalFor(name), value);
}

/**
 * Makes the variable follow a module's export, until something is assigned to it.
 * @param {string} name
 * @param {() => unknown} get
 * @returns {void}
 */
function bind(name, get) {
  const key = globalFor(name);
  const set = (/** @type {unknown} */ value) => assign(key, value);
  if (!Reflect.defineProperty(program, key, { get, set, configurable: true })) set(get());
}

/**
 * @param {string} key
 * @param {unknown} value
 * @returns {void}
 */
function assign(key, value) {
  // A global that was declared as a function cannot be defined again.
  const property = { value, writable: true, enumerable: true, configurable: true };
  if (!Reflect.defineProperty(program, key, property)) Reflect.set(program, key, value);
}

module.exports = { bind, declare, globalFor };
