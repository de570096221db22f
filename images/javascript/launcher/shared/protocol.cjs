// @ts-check
// The launcher's side of docs/launchers.md. Node and Bun themselves keep descriptors 3 and 4 from children.
"use strict";

// Taken now, because the program may replace them.
const { read, readFileSync, readSync, writeSync } = require("node:fs");
const { resourceUsage } = process;
const kill = process.kill.bind(process, process.pid);

const WAKE = 3;
const EVENTS = 4;
// At three bytes for each UTF-16 unit, this fits an event.
const MAX_EVENT_LENGTH = 1000;

/**
 * What the supervisor asks for.
 * @typedef {object} Job
 * @property {string} mode
 * @property {string} entry
 * @property {string} stdin
 * @property {string | undefined} variables
 * @property {[string, string][]} environment
 */

/**
 * A syntax error. Positions count from 1, and 0 is unknown.
 * @typedef {{line: number, column: number, message: string}} Diagnostic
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

/**
 * Reports syntax errors to the supervisor, and returns the same as text for standard error.
 * @param {Diagnostic[]} diagnostics
 * @param {string} source
 * @param {string} name
 * @returns {string}
 */
function sendDiagnostics(diagnostics, source, name) {
  const lines = source.split("\n");
  let text = "";
  for (const { line, column, message } of diagnostics) {
    send(`diagnostic ${line} ${column} ${message}`);
    text += `${name}:${line}:${column}\n${lines[line - 1]?.slice(0, 200) ?? ""}\n\n${message}\n`;
  }
  return text;
}

/**
 * @param {Job} job
 * @returns {void}
 */
function rejectMode({ mode }) {
  send(`rejected this launcher does not know the mode "${mode}"`);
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
  send(`ready ${usage().cpuMs} features=check,session`);
  if (readSync(WAKE, Buffer.alloc(1)) === 0) throw new Error("the supervisor left without giving a job");
  return readJob();
}

/**
 * Waits for a session's next job, while its timers and connections go on.
 * @returns {Promise<Job>}
 */
async function nextJob() {
  const length = await new Promise((resolve) => read(WAKE, new Uint8Array(1), 0, 1, null, (_, n) => resolve(n)));
  if (!length) kill("SIGKILL");
  return readJob();
}

/** @returns {Job} */
function readJob() {
  return parseJob(readFileSync("/sandglass/job", "utf8"));
}

/**
 * @param {string} text
 * @returns {Job}
 */
function parseJob(text) {
  /** @type {Job} */
  const job = { mode: "", entry: "", stdin: "", variables: undefined, environment: [] };
  for (const [key, value] of text.split("\0").map(splitField)) {
    if (key === "mode") job.mode = value;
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

module.exports = { nextJob, readJob, rejectMode, send, sendDiagnostics, sendExit, waitForJob };
