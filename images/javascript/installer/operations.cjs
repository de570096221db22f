// @ts-check
// Installs and uninstalls packages in the conversation's folder or the Runner's. The caller holds its lock.
"use strict";

const { appendFileSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } = require("node:fs");
const { explain } = require("./failures.cjs");
const { satisfies, sync } = require("./tools.cjs");
const { manifestOf, versionsIn } = require("./tree.cjs");

const REPORT = "/sandglass/installed";
const MAX_SHOWN_LENGTH = 4000;
// Anything else is a path, an address or an alias.
const REGISTRY_SPEC = /^(?<name>(@[\w.~-]+\/)?\w[\w.~-]*)(@(?<range>[^:/]*))?$/;

/**
 * @typedef {Map<string, string>} Versions
 * @typedef {{flags?: string[], showsErrors?: boolean}} Options
 */

/**
 * Returns the versions of the packages that were asked for, and of those that were added or changed.
 * @param {string} root
 * @param {string[]} specs
 * @param {Options} options
 * @returns {Promise<{named: Versions, changed: Versions}>}
 */
async function install(root, specs, options = {}) {
  const folder = `${root}/node`;
  const runner = process.env.SANDGLASS_RUNNER_PACKAGES;
  const layers = [folder, ...(runner ? [`${runner}/node`] : []), ""];
  const saved = manifestOf(folder)?.dependencies ?? {};
  const versionIn = (/** @type {string} */ layer, /** @type {string} */ name) =>
    manifestOf(`${layer}/node_modules/${name}`)?.version;

  /** @type {Versions} */
  const named = new Map();
  const kept = { ...saved };
  const missing = [];
  for (const spec of specs) {
    const { name = "", range = "" } = REGISTRY_SPEC.exec(spec)?.groups ?? {};
    const version = name && layers.map((layer) => versionIn(layer, name)).find(Boolean);
    if (name) named.set(name, version ?? "");
    if (!version || !satisfies(version, range)) missing.push(spec);
    // So far it may have been only another package's dependency, which could move or go.
    else if (versionIn(folder, name)) kept[name] = version;
  }

  const changed = missing.length > 0 ? await change(root, kept, missing, options) : new Map();
  if (missing.length === 0 && Object.keys(kept).length > Object.keys(saved).length) save(folder, kept);
  for (const name of Object.keys(manifestOf(folder)?.dependencies ?? {})) {
    if (named.has(name) || changed.has(name)) named.set(name, versionIn(folder, name) ?? "");
  }
  if (root === process.env.SANDGLASS_PACKAGES) {
    appendFileSync(REPORT, [...new Map([...named, ...changed])].map((it) => `${it.join(" ")}\n`).join(""));
  }
  return { named, changed };
}

/**
 * Returns the names that were removed.
 * @param {string} root
 * @param {string[]} names
 * @returns {Promise<string[]>}
 */
async function uninstall(root, names) {
  const saved = Object.entries(manifestOf(`${root}/node`)?.dependencies ?? {});
  const kept = saved.filter(([name]) => !names.includes(name));
  if (kept.length < saved.length) await change(root, Object.fromEntries(kept), [], { showsErrors: true });
  return names.filter((name) => saved.some(([other]) => other === name));
}

/**
 * Leaves the folder with the kept packages and the specs, and returns what was added or changed.
 * @param {string} root
 * @param {Record<string, string>} kept
 * @param {string[]} specs
 * @param {Options} options
 * @returns {Promise<Versions>}
 */
async function change(root, kept, specs, { flags = [], showsErrors = false }) {
  const folder = `${root}/node`;
  const incomplete = `${root}/.incomplete`;
  const before = versionsIn(folder);
  const saved = manifestOf(folder)?.dependencies ?? {};
  // A Python install that was killed before it changed anything says so in its work folder.
  let isIntact = !existsSync(incomplete) || existsSync(`${root}/.work/intact`);
  writeFileSync(incomplete, "");
  rmSync(`${root}/.work`, { recursive: true, force: true });

  /** @type {string | undefined} */
  let failure;
  try {
    mkdirSync(folder, { recursive: true });
    save(folder, kept);
    failure = sync(folder, specs, flags);
  } catch (error) {
    failure = `${error}\n`;
  }
  if (failure !== undefined) isIntact = undo(folder, before) && isIntact;
  const after = versionsIn(folder);
  // Exact versions, so that no later install moves them or needs the path that one came from.
  const names = Object.keys(failure === undefined ? (manifestOf(folder)?.dependencies ?? {}) : saved);
  if (after.size === 0) rmSync(folder, { recursive: true, force: true });
  else save(folder, Object.fromEntries(names.map((name) => [name, after.get(name) || "*"])));
  if (isIntact) rmSync(incomplete);

  if (failure === undefined) return new Map([...after].filter(([name, version]) => before.get(name) !== version));
  if (showsErrors) process.stderr.write(failure.slice(-MAX_SHOWN_LENGTH));
  throw await explain(failure);
}

/**
 * Removes what a failed install added, and returns whether the earlier packages are as they were.
 * @param {string} folder
 * @param {Versions} before
 * @returns {boolean}
 */
function undo(folder, before) {
  const after = versionsIn(folder);
  for (const name of after.keys()) {
    if (!before.has(name)) rmSync(`${folder}/node_modules/${name}`, { recursive: true });
  }
  const programs = `${folder}/node_modules/.bin`;
  for (const name of existsSync(programs) ? readdirSync(programs) : []) {
    if (!existsSync(`${programs}/${name}`)) rmSync(`${programs}/${name}`);
  }
  return [...before].every(([name, version]) => after.get(name) === version);
}

/**
 * @param {string} folder
 * @param {Record<string, string>} dependencies
 * @returns {void}
 */
function save(folder, dependencies) {
  writeFileSync(`${folder}/package.json`, JSON.stringify({ private: true, dependencies }));
}

module.exports = { install, uninstall };
