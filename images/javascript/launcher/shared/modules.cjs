// @ts-check
// `require`, `import` and their companions in a session. They load a workspace module again once it has changed.
"use strict";

const { statSync } = require("node:fs");
const { HELPER, runImport } = require("./imports.cjs");
const { send } = require("./protocol.cjs");

const program = global;

/**
 * The workspace's modules that are loaded, each with its file's version at the time.
 * @type {Map<string, string>}
 */
const versions = new Map();

/**
 * Defines the globals that stand for a script's own `require`, `module` and so on.
 * @param {import("./session.cjs").Runtime} runtime
 * @param {string} entry
 * @returns {void}
 */
function offerModules(runtime, entry) {
  const loader = runtime.loaderFor(entry);
  /** @type {import("./imports.cjs").Import} */
  const importFresh = async (specifier, options) => {
    forgetChanged(runtime);
    try {
      return await loader.import(specifier, options);
    } finally {
      recordLoaded(runtime);
    }
  };
  const requireFresh = new Proxy(loader.require, {
    get: (target, key) => (key === "main" ? loader.module : Reflect.get(target, key)),
    apply(target, _, [specifier]) {
      if (!/^[./]/.test(specifier)) return target(specifier);
      forgetChanged(runtime);
      try {
        return target(specifier);
      } finally {
        recordLoaded(runtime);
      }
    },
  });
  const helper = {
    import: Object.assign(importFresh, { meta: loader.meta }),
    bind: (/** @type {string} */ request) => runImport(request, importFresh),
  };
  const globals = {
    [HELPER]: helper,
    require: requireFresh,
    module: loader.module,
    exports: loader.module.exports,
    __filename: entry,
    __dirname: loader.meta.dirname,
  };
  for (const [name, value] of Object.entries(globals)) {
    Reflect.defineProperty(program, name, { value, writable: true, configurable: true });
  }
}

/**
 * @param {import("./session.cjs").Runtime} runtime
 * @returns {void}
 */
function recordLoaded(runtime) {
  for (const path of runtime.loadedFiles()) {
    const isOwn = path.startsWith("/data/") && !path.includes("/node_modules/");
    if (isOwn && !versions.has(path)) versions.set(path, versionOf(path));
  }
}

/**
 * Forgets all of the workspace's modules if one has changed, since any of the others may hold its exports.
 * @param {import("./session.cjs").Runtime} runtime
 * @returns {void}
 */
function forgetChanged(runtime) {
  const changed = [...versions].find(([path, version]) => versionOf(path) !== version)?.[0];
  if (!changed) return;
  for (const path of versions.keys()) runtime.forget(path);
  versions.clear();
  send(
    `note ${changed.slice("/data/".length)} has changed, so the next import or require of a workspace module ` +
      "loads it again. What was imported before still holds the old code.",
  );
}

/**
 * @param {string} path
 * @returns {string}
 */
function versionOf(path) {
  try {
    const { mtimeMs, ctimeMs, size } = statSync(path);
    return `${mtimeMs} ${ctimeMs} ${size}`;
  } catch {
    return "gone";
  }
}

module.exports = { forgetChanged, offerModules, recordLoaded };
