// @ts-check
// Lets `require` and `import` find installed packages. Where there is a mirror, NODE_OPTIONS loads it everywhere.
"use strict";

const Module = require("node:module");
const { fileURLToPath } = require("node:url");
const { layerFor } = require("./shared/layers.cjs");

const OWN_FRAMES = /\n +at .*\/opt\/sandglass\/.*/g;

/**
 * The part of the CommonJS loader that has no types.
 * @type {{_resolveLookupPaths(request: string, parent?: {filename?: string | null}): string[] | null}}
 */
const Loader = Object(Module);
const lookupPaths = Loader._resolveLookupPaths;

// `require` ignores the parent that a hook gives it.
Loader._resolveLookupPaths = (request, parent) => {
  const paths = lookupPaths(request, parent);
  const layer = paths && layerFor(request, parent?.filename ?? `${process.cwd()}/`);
  return layer ? [`${layer}/node_modules`, ...paths] : paths;
};

Module.registerHooks({
  resolve(specifier, context, next) {
    const { parentURL, conditions } = context;
    const isImport = parentURL?.startsWith("file:") && [...conditions].includes("import");
    const layer = isImport && layerFor(specifier, fileURLToPath(String(parentURL)));
    try {
      return next(specifier, layer ? { ...context, parentURL: `file://${layer}/` } : context);
    } catch (error) {
      if (error instanceof Error) error.stack = error.stack?.replace(OWN_FRAMES, "");
      throw error; // node-do-not-add-exception-line
    }
  },
});
