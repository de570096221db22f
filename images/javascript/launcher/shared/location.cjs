// @ts-check
// Makes /data the script's folder, although the script's file is elsewhere.
// The script's path still opens the script. A path or URL that is derived from it starts from the stand-in:
// the path that the script would have in /data.
"use strict";

const { syncBuiltinESMExports } = require("node:module");
const path = require("node:path");
const urls = require("node:url");

const WORKSPACE = "/data";

// Taken now, because the program may replace them.
const { basename } = path;
const { pathToFileURL } = urls;
const { apply, construct } = Reflect;

/** Where the script is, and where it appears to be. No path or URL equals these before `placeScript`. */
const script = { path: "\0", url: "\0", standIn: "", standInUrl: "" };

/**
 * @param {string} entry
 * @returns {void}
 */
function placeScript(entry) {
  script.path = entry;
  script.url = pathToFileURL(entry).href;
  script.standIn = `${WORKSPACE}/${basename(entry)}`;
  script.standInUrl = pathToFileURL(script.standIn).href;
}

/**
 * Changes the functions with which programs, and Node's CommonJS loader, get from a file to its folder.
 * @returns {void}
 */
function redirectPaths() {
  /** @type {(leastArguments: number) => ProxyHandler<(...paths: string[]) => unknown>} */
  const fromStandIn = (leastArguments) => ({
    apply(target, self, paths) {
      if (paths[0] === script.path && paths.length >= leastArguments) paths[0] = script.standIn;
      return apply(target, self, paths);
    },
  });
  Object.assign(path, {
    dirname: new Proxy(path.dirname, fromStandIn(1)),
    parse: new Proxy(path.parse, fromStandIn(1)),
    // With one argument, these give the script's own path.
    join: new Proxy(path.join, fromStandIn(2)),
    resolve: new Proxy(path.resolve, fromStandIn(2)),
  });

  const redirected = new Proxy(URL, {
    construct(target, args, subclass) {
      if (args[0] !== "" && args.length > 1 && `${args[1]}` === script.url) args[1] = script.standInUrl;
      return construct(target, args, subclass);
    },
  });
  globalThis.URL = urls.URL = URL.prototype.constructor = redirected;
  syncBuiltinESMExports();
}

/**
 * Puts a statement first, after any `#!` line and "use strict", without moving a line.
 * @param {string} statement
 * @param {string} source
 * @returns {string}
 */
function prepend(statement, source) {
  return source.replace(/^(#!.*\n)?((\s|\/\/.*\n|\/\*([^*]|\*(?!\/))*\*\/)*["']use strict["'])?/, `$&;${statement};`);
}

module.exports = { WORKSPACE, placeScript, prepend, redirectPaths, script };
