// @ts-check
// Loads the session's machinery into a realm of its own, with its own Promise, JSON, Array.prototype and so on.
// Whatever the program then does to its built-ins, the next call can still be parsed and run.
// In that realm, `global` is the program's global object.
"use strict";

const { readFileSync } = require("node:fs");
const { createRequire, isBuiltin } = require("node:module");
const { createContext, runInContext } = require("node:vm");

const requireHere = createRequire(__filename);

/**
 * Starts the session loop.
 * @param {import("./protocol.cjs").Job} first
 * @param {import("./session.cjs").Runtime} runtime
 * @returns {void}
 */
function serveInRealm(first, runtime) {
  const context = createContext({ global, process });
  /** @type {Map<string, {exports: unknown}>} */
  const modules = new Map();

  /** @type {(specifier: string) => unknown} */
  const load = (specifier) => {
    if (isBuiltin(specifier)) return requireHere(specifier);
    const filename = requireHere.resolve(specifier);
    if (!modules.has(filename)) {
      const module = { exports: {} };
      modules.set(filename, module);
      // The built-ins are passed as well, since looking up a global of a `vm` context is slow.
      const names = "Array, Boolean, JSON, Map, Math, Number, Object, Promise, Reflect, Set, String, undefined";
      const body = readFileSync(filename, "utf8");
      const wrapped = `((${names}) => function (module, exports, require) {${body}\n})(${names})`;
      runInContext(wrapped, context, { filename }).call(module.exports, module, module.exports, load);
    }
    return modules.get(filename)?.exports;
  };
  void (/** @type {import("./session.cjs")} */ (load("./session.cjs")).serve(first, runtime));
}

module.exports = { serveInRealm };
