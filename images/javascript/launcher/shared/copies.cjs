// @ts-check
// Starts the script again, as a worker, a child process or a replacement of this one.
// Each copy first loads a preload file, which gives it the script's folder and variables.
"use strict";

const { syncBuiltinESMExports } = require("node:module");
const { script } = require("./location.cjs");

const IS_BUN = "Bun" in globalThis;
const PRELOAD = IS_BUN ? "/opt/sandglass/preload.ts" : "/opt/sandglass/preload.cjs";
const FLAGS = [IS_BUN ? "--preload" : "--require", PRELOAD];

let hasWrappedWorker = false;

/**
 * Prepares whichever ways of copying itself the source mentions.
 * @param {string} source
 * @returns {void}
 */
function prepareCopies(source) {
  if (/\b(fork|cluster)\b/.test(source) && !process.execArgv.includes(PRELOAD)) process.execArgv.push(...FLAGS);
  if (hasWrappedWorker || !/\bWorker\b/.test(source)) return;
  hasWrappedWorker = true;
  for (const owner of [require("node:worker_threads"), globalThis]) {
    const Worker = Reflect.get(owner, "Worker");
    if (Worker) Reflect.set(owner, "Worker", new Proxy(Worker, { construct: constructWorker }));
  }
  syncBuiltinESMExports();
}

/**
 * @param {Function} Worker
 * @param {[unknown, {execArgv?: string[]}?]} args
 * @param {Function} subclass
 * @returns {object}
 */
function constructWorker(Worker, [file, options], subclass) {
  if (![script.path, script.url].includes(String(file))) return Reflect.construct(Worker, [file, options], subclass);
  const preload = IS_BUN ? { preload: [PRELOAD] } : { execArgv: [...(options?.execArgv ?? []), ...FLAGS] };
  return Reflect.construct(Worker, [file, { ...options, ...preload }], subclass);
}

/**
 * The names in the job's environment that the runtime reads only when it starts.
 * @param {import("./protocol.cjs").Job} job
 * @returns {string[]}
 */
function startUpSettings({ environment }) {
  // UV_ is the prefix of libuv's settings, but UV_DEFAULT_INDEX is for uv, the installer.
  const read = IS_BUN ? /^(BUN_|NODE_(?!ENV$)|SSL_CERT_)/ : /^(NODE_(?!ENV$)|UV_(?!DEFAULT_INDEX$)|OPENSSL_|SSL_CERT_|LC_|LANG$)/;
  return environment.map(([name]) => name).filter((name) => read.test(name));
}

/**
 * Replaces this process with a new one that runs the script, with `process.env` as its environment.
 * @returns {void}
 */
function restart() {
  process.execve?.(process.execPath, [process.execPath, ...process.execArgv, ...FLAGS, script.path], process.env);
}

module.exports = { prepareCopies, restart, startUpSettings };
