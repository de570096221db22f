// @ts-check
// The launcher's side of docs/launchers.md. Node itself keeps descriptors 3 and 4 from children.
"use strict";

// Taken now, because the program may replace them.
const { read, readFileSync, readSync, writeSync } = require("node:fs");
const { resourceUsage } = process;

const WAKE = 3;
const EVENTS = 4;
// At three bytes for each UTF-16 unit, this fits an event.
const MAX_EVENT_LENGTH = 1000;

/**
 * What the supervisor asks for.
 * @typedef {object} Job
 * @property {boolean} checkOnly
 * @property {boolean} inSession
 * @property {string} entry
 * @property {string} stdin
 * @property {string | undefined} variables
 * @property {[string, string][]} environment
 */

/**
 * Sends one event, cut to fit its line.
 * @param {string} event
 * @returns {void}
 */
function send(event) {
  writeSync(EVENTS, `${event.slice(0, MAX_EVENT_LENGTH).replaceAll("\n", " ")}\n`);
}

/**
 * Ends the run, as far as the caller is concerned.
 * @param {number} code
 * @returns {void}
 */
function sendExit(code) {
  const { cpuMs, peakBytes } = usage();
  send(`exit ${code} ${cpuMs} ${peakBytes}`);
}

/** @returns {{cpuMs: number, peakBytes: number}} */
function usage() {
  const { userCPUTime, systemCPUTime, maxRSS } = resourceUsage();
  return { cpuMs: Math.round((userCPUTime + systemCPUTime) / 1000), peakBytes: maxRSS * 1024 };
}

/**
 * Joins the pool, and blocks until the job is in place.
 * @returns {Job}
 */
function waitForJob() {
  parseJob("mode=run\0entry=index.js\0env=A=b\0");
  send(`ready ${usage().cpuMs}`);
  if (readSync(WAKE, Buffer.alloc(1)) === 0) throw new Error("the supervisor left without giving a job");
  return parseJob(readFileSync("/sandglass/job", "utf8"));
}

/**
 * Waits for a session's next job, while its timers and connections go on.
 * @returns {Promise<Job>}
 */
async function nextJob() {
  const length = await new Promise((resolve) => read(WAKE, Buffer.alloc(1), 0, 1, null, (_, n) => resolve(n)));
  if (!length) process.kill(process.pid, "SIGKILL");
  return parseJob(readFileSync("/sandglass/job", "utf8"));
}

/**
 * @param {string} text
 * @returns {Job}
 */
function parseJob(text) {
  /** @type {Job} */
  const job = { checkOnly: false, inSession: false, entry: "", stdin: "", variables: undefined, environment: [] };
  for (const [key, value] of text.split("\0").map(splitField)) {
    if (key === "mode") job.checkOnly = value === "check";
    if (key === "mode") job.inSession = value === "session";
    if (key === "stdin") job.stdin = value;
    if (key === "entry") job.entry = value;
    if (key === "variables") job.variables = value;
    if (key === "env") job.environment.push(splitField(value));
  }
  return job;
}

/**
 * @param {string} field
 * @returns {[string, string]}
 */
function splitField(field) {
  const equals = field.indexOf("=");
  return [field.slice(0, equals), field.slice(equals + 1)];
}

module.exports = { nextJob, send, sendExit, waitForJob };
