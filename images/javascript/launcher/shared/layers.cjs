// @ts-check
// Decides whether an import means one of the conversation's packages or the Runner's.
// They come after a project's own node_modules and before the image's, where no runtime would look.
"use strict";

const { existsSync } = require("node:fs");
const { isBuiltin } = require("node:module");

const PACKAGE_NAME = /^(@[^/]+\/)?[^./#][^/:]*(?=\/|$)/;
// The image's packages and programs keep the dependencies that they were built with.
const IN_IMAGE = /^\/(node_modules|opt)\//;

const { SANDGLASS_PACKAGES, SANDGLASS_RUNNER_PACKAGES } = process.env;
const layers = SANDGLASS_PACKAGES ? [`${SANDGLASS_PACKAGES}/node`] : [];
// The Runner's packages are installed before any runtime that uses them starts.
if (SANDGLASS_RUNNER_PACKAGES && existsSync(`${SANDGLASS_RUNNER_PACKAGES}/node`)) {
  layers.push(`${SANDGLASS_RUNNER_PACKAGES}/node`);
}

/**
 * The folder from which to resolve the specifier, or nothing if the runtime's own search is right.
 * It asks the file system each time, since a package can be installed at any moment.
 * @param {string} specifier
 * @param {string} importer The path of the importing file.
 * @returns {string | undefined}
 */
function layerFor(specifier, importer) {
  const name = PACKAGE_NAME.exec(specifier)?.[0];
  if (!name || IN_IMAGE.test(importer) || isBuiltin(specifier)) return undefined;
  const has = (/** @type {string} */ folder) => existsSync(`${folder}/node_modules/${name}`);
  const layer = layers.find(has);
  if (!layer) return undefined;
  // The script is not in /data, but imports as if it were.
  const path = importer.replace(/^\/sandglass\/code\//, "/data/");
  for (let end = path.lastIndexOf("/"); end > 0; end = path.lastIndexOf("/", end - 1)) {
    if (has(path.slice(0, end))) return undefined;
  }
  return layer;
}

module.exports = { layerFor };
