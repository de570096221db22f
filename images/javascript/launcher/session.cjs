// @ts-check
// Node's part of a session. Only a session's first job loads this.
"use strict";

const { closeSync, openSync } = require("node:fs");
const Module = require("node:module");
const { fileURLToPath } = require("node:url");
const { inspect } = require("node:util");
const { prepareCopies, startUpSettings } = require("./shared/copies.cjs");
const { WORKSPACE, placeScript, script } = require("./shared/location.cjs");
const { serveInRealm } = require("./shared/realm.cjs");

/**
 * @typedef {import("./shared/background.cjs").Holder} Holder
 * @typedef {import("./shared/background.cjs").Handle} Handle
 */

// Taken now, because the program may replace them.
const { Object, URL, process } = globalThis;
const { stderr, stdout } = process;
const { cache } = require;

/**
 * The workspace's files that were imported since they were last forgotten.
 * @type {Set<string>}
 */
const imported = new Set();
// Node never drops an ES module, so a file is loaded again under a new URL.
let generation = 0;

/** @type {Module.ResolveHookSync} */
function resolveLatest(specifier, context, next) {
  const resolved = next(specifier, context);
  const { url } = resolved;
  if (!url.startsWith(`file://${WORKSPACE}/`) || url.includes("/node_modules/") || url.includes("?")) return resolved;
  imported.add(fileURLToPath(url));
  return generation === 0 ? resolved : { ...resolved, url: `${url}?${generation}` };
}

/**
 * @param {string} entry
 * @returns {import("./shared/session.cjs").Loader}
 */
function loaderFor(entry) {
  // `import` resolves from the module that it is written in, so this one stands where the script appears to.
  const importer = /** @type {Module & {_compile(code: string, file: string): void}} */ (new Module(script.standIn));
  importer._compile("module.exports = (name, options) => import(name, options);", script.standIn);
  const require = Module.createRequire(entry);
  const { standInUrl } = script;
  /** @type {(specifier: string) => string} */
  const resolve = (specifier) => {
    const path = /^[./]/.test(specifier) || Module.isBuiltin(specifier) ? specifier : require.resolve(specifier);
    return Module.isBuiltin(path) ? `node:${path.replace("node:", "")}` : new URL(path, standInUrl).href;
  };
  const meta = { url: script.url, filename: entry, dirname: WORKSPACE, main: true, resolve };
  return { import: importer.exports, require, module: Object.assign(new Module(entry), { filename: entry }), meta };
}

/** @returns {Holder[]} */
function holders() {
  const active = /** @type {{_getActiveHandles(): Handle[]}} */ (/** @type {unknown} */ (process))._getActiveHandles();
  /** @type {Holder[]} */
  const found = [];
  for (const handle of active) {
    // The program may have replaced any method of arrays.
    if (handle !== stdout && handle !== stderr && "unref" in handle) found[found.length] = { kind: kindOf(handle), handle };
  }
  return found;
}

/**
 * @param {Handle & {server?: unknown, connecting?: boolean, remoteFamily?: string, bind?: unknown}} handle
 * @returns {Holder["kind"]}
 */
function kindOf(handle) {
  if ("listen" in handle || handle.server || handle.constructor.name.endsWith("Watcher")) return "server";
  if (handle.connecting || handle.remoteFamily || handle.bind) return "connection";
  // Child processes and workers, and the pipes and ports that lead to them.
  return "process";
}

/**
 * @param {import("./shared/protocol.cjs").Job} first
 * @returns {void}
 */
function serve(first) {
  Module.registerHooks({ resolve: resolveLatest });
  serveInRealm(first, {
    prepare(job, source) {
      // Node has no dup2, but a new descriptor takes the lowest free number.
      closeSync(0);
      openSync(job.stdin, "r");
      placeScript(job.entry);
      prepareCopies(source);
      return startUpSettings(job);
    },
    loaderFor,
    loadedFiles: () => [...imported],
    forget(path) {
      generation += 1;
      imported.delete(path);
      delete cache[path];
    },
    holders,
    inspect: (value) => inspect(value, { depth: 4 }),
    describe: (error) => inspect(error),
  });
}

module.exports = { serve };
