// @ts-check
// `npm install` and `npm uninstall` for the conversation. /opt/sandglass/bin/npm decides what comes here.
"use strict";

const { resolve } = require("node:path");
const { parseArgs } = require("node:util");
const { InstallError, exitOnFailure } = require("./failures.cjs");
const { install, uninstall } = require("./operations.cjs");

// The flags that npm is given.
const PASSED = ["force", "ignore-scripts", "legacy-peer-deps"];
// These are about a package.json, a cache or what is printed. Each may also begin with `no-`.
const IGNORED_FLAGS = [
  ...["g", "global", "S", "save", "D", "save-dev", "E", "save-exact", "O", "save-optional", "P", "save-prod"],
  ...["save-peer", "package-lock", "shrinkwrap", "production", "optional", "prefer-offline", "prefer-online"],
  ...["audit", "fund", "update-notifier", "progress", "color", "foreground-scripts", "unsafe-perm", "y", "yes"],
  ...["s", "silent", "q", "quiet", "d", "verbose"],
];
const IGNORED_WITH_VALUES = [
  ...["cache", "include", "location", "loglevel", "omit", "only", "save-prefix"],
  ...["fetch-retries", "fetch-timeout", "maxsockets"],
];

/**
 * The options by name, and the other words. An unknown option is an error, since its value would be taken for a
 * package.
 * @returns {{values: Record<string, string | boolean>, positionals: string[]}}
 */
function parse() {
  /** @type {import("node:util").ParseArgsConfig["options"]} */
  const options = { force: { type: "boolean", short: "f" } };
  for (const name of IGNORED_WITH_VALUES) options[name] = { type: "string" };
  /** @type {Record<string, string | boolean>} */
  const values = {};
  const positionals = [];
  let flag = "";
  for (const token of parseArgs({ options, strict: false, tokens: true }).tokens) {
    if (token.kind === "option") {
      const name = token.name.replace(/^no-/, "");
      if (![...PASSED, ...IGNORED_FLAGS, ...IGNORED_WITH_VALUES].includes(name)) {
        throw new InstallError(
          `npm does not take the option ${token.rawName} here. Leave it out, or install in a folder with a package.json.`,
        );
      }
      values[token.name] = token.value !== "false" && (token.value ?? true);
    } else if (token.kind === "positional") {
      // As in npm, a flag may be followed by its value.
      if (flag && ["true", "false"].includes(token.value)) values[flag] = token.value === "true";
      else positionals.push(token.value);
    }
    flag = token.kind === "option" && token.value === undefined ? token.name : "";
  }
  return { values, positionals };
}

/** @returns {Promise<void>} */
async function main() {
  const { values, positionals } = parse();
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
