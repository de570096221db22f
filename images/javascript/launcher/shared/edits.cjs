// @ts-check
// Changes to source text that leave every line's number as it was.
"use strict";

/** @typedef {{start: number, end: number, text: string}} Edit */

/**
 * @param {number} at
 * @param {string} text
 * @returns {Edit}
 */
function insert(at, text) {
  return { start: at, end: at, text };
}

/**
 * Makes the edits, except those inside what another replaces. Insertions at one place keep their order.
 * @param {string} source
 * @param {Edit[]} edits
 * @returns {string}
 */
function applyEdits(source, edits) {
  let edited = "";
  let done = 0;
  for (const { start, end, text } of edits.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    if (start < done) continue;
    edited += source.slice(done, start) + text + source.slice(start, end).replace(/[^\n]/g, "");
    done = end;
  }
  return edited + source.slice(done);
}

module.exports = { applyEdits, insert };
