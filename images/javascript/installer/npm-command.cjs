// @ts-check
// `npm install` and `npm uninstall` for the conversation. /opt/sandglass/bin/npm decides what comes here.
"use strict";

const { resolve } = require("node:path");
const { parseArgs } = require("node:util");
const { InstallError, exitOnFailure } = require("./failures.cjs");
const { install, uninstall } = require("./operations.cjs");

// The flags that npm is given. The others are about a package.json, or about what is printed.
const PASSED = ["force", "ignore-scripts", "legacy-peer-deps"];
// Their values must not be taken for the names of packages.
const WITH_VALUES = ["cache", "include", "location", "loglevel", "omit"];

/** @returns {Promise<void>} */
async function main() {
  const options = Object.fromEntries(WITH_VALUES.map((name) => [name, { type: /** @type {const} */ ("string") }]));
  const { values, positionals } = parseArgs({ options, strict: false });
  const [command = "", ...given] = positionals;
  const root = String(process.env.SANDGLASS_PACKAGES);
  const isQuiet = values.silent || values.s || values.loglevel === "silent";
  const say = (/** @type {string} */ line) => isQuiet || console.log(line);

  if (!["install", "i", "add"].includes(command)) {
    const removed = await uninstall(root, given);
    return void say(removed.length > 0 ? `removed ${removed.join(", ")}` : "up to date");
  }
  if (given.length === 0) throw new InstallError("Name at least one package to install.");
  // npm runs in another folder.
  const specs = given.map((spec) => (/^\.|^[^:]*\.(tgz|tar\.gz)$/.test(spec) ? resolve(spec) : spec));
  const flags = PASSED.filter((name) => values[name]).map((name) => `--${name}`);
  const { named, changed } = await install(root, specs, { flags, showsErrors: true });
  const count = `added ${changed.size} package${changed.size === 1 ? "" : "s"}`;
  say([changed.size > 0 ? count : "up to date", ...[...named].map((it) => `+ ${it.join("@")}`)].join("\n"));
}

main().catch(exitOnFailure);
