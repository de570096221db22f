// @ts-check
// Names the cause of a failed install. npm and Bun see only HTTP statuses, so the mirror is asked what it refused.
"use strict";

const { statfsSync } = require("node:fs");

// The exit code for a mirror that is down, EX_TEMPFAIL.
const UNAVAILABLE = 75;
const TIMEOUT_MS = 3000;
// With the sentence after it, this fits in the 900 bytes that the supervisor keeps.
const MAX_DETAIL_LENGTH = 500;
const MAX_NAMED = 3;
const NO_ROOM = /ENOSPC|NoSpaceLeft|no space left/i;
const NO_ANSWER = /code (ECONN\w+|EPIPE|E\w*TIME\w*OUT|E50\d)|Connection(Refused|Closed)|ECONN\w+ downloading| - 50\d\b/;

/**
 * Why a package was not served. If it is `partial`, only some versions were left out.
 * @typedef {{package: string, kind: string, message: string, partial: boolean}} Refusal
 */

/** Nothing was installed. The text names the cause, for the caller. */
class InstallError extends Error {
  /**
   * @param {string} message
   * @param {number} exitCode
   */
  constructor(message, exitCode = 1) {
    super(message);
    this.exitCode = exitCode;
  }
}

/**
 * The error for a run of npm or Bun that printed `output`.
 * @param {string} output
 * @returns {Promise<InstallError>}
 */
async function explain(output) {
  if (NO_ROOM.test(output)) return noRoom();
  // The list may also hold refusals from earlier commands, and about packages that were not the obstacle.
  const words = output.replaceAll(/%2f/gi, "/").match(/(@[\w.~-]+\/)?\w[\w.~-]*(?<!\.)/g);
  const relevant = (await refusals()).filter((it) => words?.includes(it.package));
  const said = (/** @type {string[]} */ ...kinds) =>
    sentences(relevant.filter((it) => !it.partial && kinds.includes(it.kind)));

  if (said("unavailable")) return new InstallError(said("unavailable"), UNAVAILABLE);
  const refused = said("denied", "age-unknown", "unknown");
  if (refused) return new InstallError(refused);
  if (NO_ANSWER.test(output)) return new InstallError("The npm mirror does not answer. Try again later.", UNAVAILABLE);
  const hidden = relevant.filter((it) => it.partial || it.kind === "too-new");
  return new InstallError(`${summary(output)} ${sentences(hidden)}`.trim());
}

/**
 * @param {Refusal[]} refused
 * @returns {string}
 */
function sentences(refused) {
  const messages = new Set(refused.map((it) => it.message));
  return [...messages].slice(0, MAX_NAMED).map((it) => it.replace(/\.?$/, ".")).join(" ");
}

/**
 * Ends the installer with the cause as its last output.
 * @param {unknown} error
 * @returns {void}
 */
function exitOnFailure(error) {
  const cause = NO_ROOM.test(String(error)) ? noRoom() : error;
  process.stderr.write(`${cause instanceof Error ? cause.message : cause}\n`);
  process.exitCode = cause instanceof InstallError ? cause.exitCode : 1;
}

/** @returns {InstallError} */
function noRoom() {
  const { blocks, bsize } = statfsSync(String(process.env.SANDGLASS_PACKAGES));
  return new InstallError(
    `There is no room: packages may take ${Math.floor((blocks * bsize) / 2 ** 20)} MiB in all. ` +
      "The limit is half of memory_mb, and at most the administrator's `packages.conversationMb`.",
  );
}

/** @returns {Promise<Refusal[]>} */
async function refusals() {
  try {
    const url = new URL("/-/refusals", process.env.SANDGLASS_NPM);
    const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return response.ok ? /** @type {Refusal[]} */ (await response.json()) : [];
  } catch {
    return [];
  }
}

/**
 * The tool's own account, on one line and without its advice about options that the caller does not have.
 * @param {string} output
 * @returns {string}
 */
function summary(output) {
  const lines = [...output.matchAll(/^(?:npm error|error:) (?:notarget )?(.+)/gm)].map((match) => String(match[1]));
  const advice = lines.findIndex((line) => /^(Fix the upstream|In most cases|Log files|A complete log)/.test(line));
  const account = lines.slice(0, advice < 0 ? undefined : advice).filter((line) => !line.startsWith("code "));
  const text = (account.join(" ") || output).replaceAll(/\s+/g, " ").trim().slice(0, MAX_DETAIL_LENGTH);
  if (output.includes("ERESOLVE")) return `The versions conflict: ${text.replace(/^.*?Found: /, "found ")}`;
  return text || "The package manager ended without saying why, perhaps for lack of memory.";
}

module.exports = { InstallError, exitOnFailure, explain };
