// @ts-check
// Parses JavaScript that may mix a script's syntax with a module's.
"use strict";

const acorn = require("acorn");

const OPTIONS = /** @type {const} */ ({
  ecmaVersion: "latest",
  allowAwaitOutsideFunction: true,
  allowImportExportEverywhere: true,
  allowReturnOutsideFunction: true,
});

/**
 * Throws acorn's SyntaxError if the code does not parse.
 * @param {string} code
 * @returns {acorn.Program}
 */
function parse(code) {
  try {
    return acorn.parse(code, { ...OPTIONS, sourceType: "script" });
  } catch (error) {
    // Only a module may have `using` at its top level.
    if (!String(error).includes("Using declaration")) throw error;
    return acorn.parse(code, { ...OPTIONS, sourceType: "module" });
  }
}

/**
 * @param {unknown} error A SyntaxError. Acorn's have a position.
 * @returns {import("./protocol.cjs").Diagnostic}
 */
function diagnose(error) {
  const { loc } = /** @type {{loc?: {line: number, column: number}}} */ (error);
  const message = String(error).replace(/ \(\d+:\d+\)$/, "");
  return { line: loc?.line ?? 0, column: (loc?.column ?? -1) + 1, message };
}

module.exports = { diagnose, parse };
