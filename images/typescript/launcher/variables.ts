// Turns the caller's JSON into global variables. It is only ever read as data.
import { readFileSync } from "node:fs";

const IDENTIFIER = /^[$_\p{ID_Start}][$\u200c\u200d\p{ID_Continue}]*$/u;
const RESERVED = `arguments await break case catch class const continue debugger default delete do else enum
  eval export extends false finally for function if implements import in instanceof interface let new null
  package private protected public return static super switch this throw true try typeof var void while with
  yield`;
// A module's own names would hide these, or no program could work without them.
const TAKEN = "Bun Infinity NaN undefined globalThis console process require module exports __filename __dirname";

/** Defines the variables in the file at `path`, or says why it cannot. */
export function defineVariables(path: string): string | undefined {
  let variables: [string, unknown][];
  try {
    variables = Object.entries(JSON.parse(readFileSync(path, "utf8"), keepDigits) as object);
  } catch (error) {
    return `the variables cannot be read in TypeScript: ${String(error)}`;
  }
  for (const [name] of variables) {
    const problem = problemWith(name);
    if (problem) return `${JSON.stringify(name.slice(0, 100))} cannot be a variable in TypeScript: ${problem}`;
  }
  const { defineProperty, set } = Reflect;
  for (const [name, value] of variables) {
    const property = { value, writable: true, enumerable: true, configurable: true };
    // What an earlier call of a session declared can only be assigned.
    if (!defineProperty(globalThis, name, property)) set(globalThis, name, value);
  }
  return undefined;
}

/** An integer that a number would round becomes a bigint. */
function keepDigits(_key: string, value: unknown, context?: { source?: string }): unknown {
  if (typeof value !== "number" || Number.isSafeInteger(value)) return value;
  return context?.source && /^-?\d+$/.test(context.source) ? BigInt(context.source) : value;
}

function problemWith(name: string): string | undefined {
  if (!IDENTIFIER.test(name)) return "use letters, digits, _ and $, and do not start with a digit";
  if (RESERVED.split(/\s+/).includes(name)) return "it is a reserved word";
  if (TAKEN.split(" ").includes(name)) return "the runtime needs that name";
  return undefined;
}
