// @ts-check
// Turns the caller's JSON into global variables. It is only ever read as data.
"use strict";

const { readFileSync } = require("node:fs");

// The program's own, so that objects and arrays have its prototypes.
const program = global;
const { parse } = program.JSON;

const LANGUAGE = process.versions.bun ? "TypeScript" : "JavaScript";
const IDENTIFIER = /^[$_\p{ID_Start}][$\u200c\u200d\p{ID_Continue}]*$/u;
const RESERVED = `arguments await break case catch class const continue debugger default delete do else enum
  eval export extends false finally for function if implements import in instanceof interface let new null
  package private protected public return static super switch this throw true try typeof var void while with
  yield`;
// A module's own names would hide these, or no program could work without them.
const TAKEN = "Infinity NaN undefined globalThis console process require module exports __filename __dirname";
const RUNTIME = process.versions.bun && "Bun";

/**
 * Defines the variables in the file at `path`, or says why it cannot.
 * @param {string} path
 * @param {(name: string) => string} globalFor The global that holds a variable of this name.
 * @returns {string | undefined}
 */
function defineVariables(path, globalFor = (name) => name) {
  /** @type {[string, unknown][]} */
  let variables;
  try {
    variables = Object.entries(parse(readFileSync(path, "utf8"), keepDigits));
  } catch (error) {
    return `the variables cannot be read in ${LANGUAGE}: ${String(error)}`;
  }
  for (const [name] of variables) {
    const problem = problemWith(name);
    if (problem) return `${JSON.stringify(name.slice(0, 100))} cannot be a variable in ${LANGUAGE}: ${problem}`;
  }
  const { defineProperty, set } = Reflect;
  for (const [name, value] of variables) {
    const property = { value, writable: true, enumerable: true, configurable: true };
    // What an earlier call of a session declared can only be assigned.
    if (!defineProperty(program, globalFor(name), property)) set(program, globalFor(name), value);
  }
  return undefined;
}

/**
 * An integer that a Number would round becomes a BigInt.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 * @returns {unknown}
 */
function keepDigits(_key, value, context) {
  if (typeof value !== "number" || Number.isSafeInteger(value)) return value;
  return context?.source && /^-?\d+$/.test(context.source) ? BigInt(context.source) : value;
}

/**
 * @param {string} name
 * @returns {string | undefined}
 */
function problemWith(name) {
  if (!IDENTIFIER.test(name)) return "use letters, digits, _ and $, and do not start with a digit";
  if (RESERVED.split(/\s+/).includes(name)) return "it is a reserved word";
  if (TAKEN.split(" ").includes(name) || name === RUNTIME) return "the runtime needs that name";
  return undefined;
}

module.exports = { defineVariables };
