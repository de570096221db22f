// @ts-check
// Parses the caller's code without running it.
"use strict";

const { compileFunction } = require("node:vm");
const acorn = require("acorn");
const { diagnose } = require("./shared/parser.cjs");

const COMMONJS_NAMES = ["exports", "require", "module", "__filename", "__dirname"];

/**
 * @typedef {import("./shared/protocol.cjs").Diagnostic} Diagnostic
 * @typedef {{kind: "commonjs" | "module"} | {kind: "invalid", diagnostic: Diagnostic}} Syntax
 */

/**
 * Tells what Node will take the code for. It tries CommonJS first, and so does this.
 * @param {string} source
 * @param {string} entry
 * @returns {Syntax}
 */
function classify(source, entry) {
  const asScript = entry.endsWith(".mjs") ? null : scriptError(source, entry);
  if (asScript === undefined) return { kind: "commonjs" };
  if (asScript && entry.endsWith(".cjs")) return { kind: "invalid", diagnostic: asScript };
  const asModule = moduleError(source);
  if (asModule === undefined) return { kind: "module" };
  // The reading that got further is the one that the author meant. On a tie, V8 has the better words.
  const scriptGotFurther =
    asScript && (asScript.line - asModule.line || asScript.column - asModule.column) >= 0;
  return { kind: "invalid", diagnostic: scriptGotFurther ? asScript : asModule };
}

/**
 * @param {string} source
 * @param {string} filename
 * @returns {Diagnostic | undefined}
 */
function scriptError(source, filename) {
  try {
    compileFunction(source, COMMONJS_NAMES, { filename });
    return undefined;
  } catch (error) {
    // The position is only in the stack, which starts with "FILE:LINE", that line, and a row of carets.
    const [place = "", , carets = ""] = (error instanceof Error ? (error.stack ?? "") : "").split("\n");
    const line = place.startsWith(`${filename}:`) ? Number(place.slice(filename.length + 1)) : 0;
    return { line, column: carets.indexOf("^") + 1, message: String(error) };
  }
}

/**
 * Node can parse a module without running it only behind a flag, and then gives no position.
 * @param {string} source
 * @returns {Diagnostic | undefined}
 */
function moduleError(source) {
  try {
    acorn.parse(source, { ecmaVersion: "latest", sourceType: "module" });
    return undefined;
  } catch (error) {
    return diagnose(error);
  }
}

module.exports = { classify };
