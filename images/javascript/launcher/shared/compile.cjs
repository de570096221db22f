// @ts-check
// Turns the code of a session's call into scripts, and decides whether to show the value that they give.
"use strict";

const { Script } = require("node:vm");
const { rewrite } = require("./cell.cjs");
const { rememberScript } = require("./listeners.cjs");
const { diagnose } = require("./parser.cjs");

/**
 * @typedef {import("./protocol.cjs").Diagnostic} Diagnostic
 * @typedef {{names: Set<string>, functions?: Script, statements: Script, lastCall?: string}} Compiled
 */

/**
 * @param {string} source
 * @param {string} filename What stack traces call the code.
 * @param {((source: string) => string | Diagnostic[]) | undefined} transpile Only for TypeScript.
 * @returns {Compiled | Diagnostic[]}
 */
function compile(source, filename, transpile) {
  // As in a REPL, `{a: 1}` is an object if it can be one.
  const asObject = /^\s*\{[^]*\}\s*$/.test(source) && compile(`(${source})`, filename, transpile);
  if (asObject && !Array.isArray(asObject)) return asObject;
  const code = transpile?.(source) ?? source;
  if (typeof code !== "string") return code;
  try {
    const { names, functions, statements, lastCall } = rewrite(code, transpile && source);
    rememberScript(functions + statements);
    return {
      names,
      functions: functions ? new Script(functions, { filename }) : undefined,
      statements: new Script(statements, { filename }),
      lastCall,
    };
  } catch (error) {
    // A position in transpiled code would mislead.
    return [{ ...diagnose(error), ...(transpile && { line: 0, column: 0 }) }];
  }
}

/**
 * A call that starts a stream, a server or a timer returns it, and one that writes returns a flag. Neither is a result.
 * @param {unknown} value
 * @param {string | undefined} lastCall
 * @returns {boolean}
 */
function isWorthShowing(value, lastCall) {
  if (value === undefined || lastCall === undefined) return value !== undefined;
  if (lastCall === "write" || lastCall === "emit") return typeof value !== "boolean" && !isHandle(value);
  return !isHandle(value);
}

/**
 * @param {unknown} value
 * @returns {boolean}
 */
function isHandle(value) {
  return ["emit", "unref"].some((method) => method in Object(value) && typeof Object(value)[method] === "function");
}

module.exports = { compile, isWorthShowing };
