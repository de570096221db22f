// @ts-check
// Reads what a folder's node_modules holds. That tree is the only record, since npm and Bun share no lock file.
"use strict";

const { readdirSync, readFileSync } = require("node:fs");

/**
 * The parts of a package.json that say what a package is and needs.
 * @typedef {{name?: string, version?: string, dependencies?: Record<string, string>} & Record<string, unknown>} Manifest
 */

/**
 * @param {string} folder
 * @returns {Manifest | undefined}
 */
function manifestOf(folder) {
  try {
    return JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  } catch {
    return undefined;
  }
}

/**
 * The entries of the folder's node_modules that are named as packages are.
 * @param {string} folder
 * @returns {string[]}
 */
function namesIn(folder) {
  const list = (/** @type {string} */ path) => {
    try {
      return readdirSync(path).filter((name) => !name.startsWith("."));
    } catch {
      return [];
    }
  };
  return list(`${folder}/node_modules`).flatMap((name) =>
    name.startsWith("@") ? list(`${folder}/node_modules/${name}`).map((inner) => `${name}/${inner}`) : [name],
  );
}

/**
 * The versions of the packages at the top of the tree, by name.
 * @param {string} folder
 * @returns {Map<string, string>}
 */
function versionsIn(folder) {
  return new Map(namesIn(folder).map((name) => [name, manifestOf(`${folder}/node_modules/${name}`)?.version ?? ""]));
}

/**
 * The tree as a package-lock.json, from which Bun learns which versions to keep.
 * @param {string} folder
 * @returns {object}
 */
function lockFileOf(folder) {
  /** @type {Record<string, object | undefined>} */
  const packages = { "": manifestOf(folder) };
  // The loop also visits the paths that it appends.
  const paths = namesIn(folder).map((name) => `node_modules/${name}`);
  for (const path of paths) {
    const { name, version, bin, dependencies, optionalDependencies, peerDependencies, peerDependenciesMeta } =
      manifestOf(`${folder}/${path}`) ?? {};
    packages[path] = { name, version, dependencies, optionalDependencies, peerDependencies, peerDependenciesMeta };
    Object.assign(packages[path], { bin: typeof bin === "string" ? { [String(name?.split("/").pop())]: bin } : bin });
    paths.push(...namesIn(`${folder}/${path}`).map((inner) => `${path}/node_modules/${inner}`));
  }
  return { lockfileVersion: 3, packages };
}

module.exports = { lockFileOf, manifestOf, versionsIn };
