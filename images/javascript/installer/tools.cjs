// @ts-check
// Runs the package manager that the image has: npm, or else Bun.
"use strict";

const { spawnSync } = require("node:child_process");
const { mkdtempSync, rmSync, writeFileSync } = require("node:fs");
const { lockFileOf } = require("./tree.cjs");

const NPM = "/opt/node/lib/node_modules/npm";
const MAX_OUTPUT_BYTES = 16 * 2 ** 20;
// What the tools keep about a tree, which the other one would leave out of date.
const RECORDS = ["package-lock.json", "bun.lock", "node_modules/.package-lock.json"];

/** @type {{semver: {satisfies(version: string, range: string): boolean}} | undefined} */
const bun = Reflect.get(globalThis, "Bun");

/**
 * Whether the version is in the range. A tag is no range, as only the mirror knows what it means.
 * @param {string} version
 * @param {string} range
 * @returns {boolean}
 */
function satisfies(version, range) {
  if (range === "" || range === version) return true;
  if (!/^[\d^~<>=*]|^v\d/.test(range)) return false;
  return (bun?.semver ?? require(`${NPM}/node_modules/semver`)).satisfies(version, range);
}

/**
 * Makes the folder's tree match its package.json, with the specs added. Returns the output if that fails.
 * @param {string} folder
 * @param {string[]} specs
 * @param {string[]} flags Only for npm.
 * @returns {string | undefined}
 */
function sync(folder, specs, flags) {
  // Bun links files from its cache, which must then be on the same file system. npm's holds archives.
  const cache = mkdtempSync(bun ? `${folder}/.cache-` : "/tmp/npm-cache-");
  try {
    if (bun) writeFileSync(`${folder}/package-lock.json`, JSON.stringify(lockFileOf(folder)));
    const command = bun
      ? [specs.length > 0 ? "add" : "install", "--linker=hoisted", "--no-progress", `--cache-dir=${cache}`]
      : [`${NPM}/bin/npm-cli.js`, "install", "--no-package-lock", "--loglevel=warn", `--cache=${cache}`, ...flags];
    // An install script that ran this installer again would wait for the folder's lock for ever.
    const env = { ...process.env, SANDGLASS_PACKAGES: undefined, NODE_OPTIONS: undefined, NO_COLOR: "1" };
    Object.assign(env, { BUN_CONFIG_HTTP_RETRY_COUNT: "0", npm_config_logs_max: "0" });
    const options = { cwd: folder, env, maxBuffer: MAX_OUTPUT_BYTES };
    const done = spawnSync(process.execPath, [...command, "--", ...specs], options);
    const output = `${done.stdout ?? ""}${done.stderr ?? ""}${done.error?.message ?? ""}`;
    // npm only warns of a file that it had no room to unpack.
    return done.status === 0 && !output.includes("ENOSPC") ? undefined : output;
  } finally {
    rmSync(cache, { recursive: true, force: true });
    for (const name of RECORDS) rmSync(`${folder}/${name}`, { force: true });
  }
}

module.exports = { satisfies, sync };
