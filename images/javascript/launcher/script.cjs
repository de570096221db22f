// @ts-check
// Makes Node load the script as a file of /data, whatever a package.json there says of its type.
"use strict";

const Module = require("node:module");
const { WORKSPACE, prepend, script } = require("./shared/location.cjs");

const OWN_FRAMES = /\n +at .*\/opt\/sandglass\/.*/g;

/** @typedef {Module & {_compile(source: string, filename: string, format: string): void}} Compilable */

/**
 * The parts of the CommonJS loader that have no types.
 * @type {typeof Module & {
 *   _load(path: string, parent: null, isMain: boolean): void,
 *   _nodeModulePaths(folder: string): string[],
 * }}
 */
const Loader = Object(Module);
// Taken now, because the caller's variables may replace it.
const { assign } = Object;

/**
 * Returns the function that starts the script. It leaves no frame of the launcher's in stack traces.
 * @param {string} source What to run in place of the file's text.
 * @param {"commonjs" | "module"} format
 * @returns {() => void}
 */
function prepareScript(source, format) {
  // `require` needs no hook, as it finds its folder with `path.dirname`.
  if (/\b(import|export)\b/.test(source)) Module.registerHooks({ resolve: resolveFromWorkspace });
  const main = /** @type {Compilable} */ (new Module(script.path));
  assign(main, { id: ".", filename: script.path, paths: Loader._nodeModulePaths(WORKSPACE) });
  if (format === "commonjs") {
    process.mainModule = require.cache[script.path] = main;
    return main._compile.bind(main, source, script.path, format);
  }
  offerCommonJs(main);
  const usesMeta = /\bimport\.meta\b(?!\.url)/.test(source);
  return () => startModule(usesMeta ? prepend(`import.meta.dirname = "${WORKSPACE}"`, source) : source);
}

/**
 * Goes the way of `node index.js`, so that the module is the main one, but never asks a package.json for its type.
 * @param {string} source
 * @returns {void}
 */
function startModule(source) {
  const { extensions } = require;
  const original = extensions[".js"];
  extensions[".js"] = (module, filename) => {
    extensions[".js"] = original;
    // These serve once, so that other modules load as they do without them.
    const once = Module.registerHooks({
      resolve: () => ({ url: script.url, format: "module", shortCircuit: true }),
      load() {
        once.deregister();
        return { format: "module", source, shortCircuit: true };
      },
    });
    /** @type {Compilable} */ (module)._compile(source, filename, "module");
  };
  Loader._load(script.path, null, true);
}

/** @type {Module.ResolveHookSync} */
function resolveFromWorkspace(specifier, context, next) {
  try {
    return next(specifier, context.parentURL === script.url ? { ...context, parentURL: script.standInUrl } : context);
  } catch (error) {
    if (error instanceof Error) error.stack = error.stack?.replace(OWN_FRAMES, "");
    throw error; // node-do-not-add-exception-line
  }
}

/**
 * Lets a program that uses `import` or top-level `await` use `require` and its companions too.
 * @param {Module} main
 * @returns {void}
 */
function offerCommonJs(main) {
  assign(globalThis, {
    require: assign(Module.createRequire(script.path), { main }),
    module: main,
    exports: main.exports,
    __filename: script.path,
    __dirname: WORKSPACE,
  });
}

module.exports = { prepareScript };
