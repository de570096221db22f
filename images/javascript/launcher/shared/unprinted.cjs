// @ts-check
// Tells the model when a one-shot run ends in a value and prints nothing, as it expected a notebook.
"use strict";

const { send } = require("./protocol.cjs");

const NOTE = "The value of the last expression is not shown. Print it with console.log(...).";
const PRINTS = /\bconsole\.(log|table|dir|info)\b|\bstd(out|io)\b|\$`/;
const PROBE = "__sandglass";
// Many calls are made only for their effect, so what these give must be seen.
const CALLS = ["AwaitExpression", "CallExpression", "ChainExpression", "NewExpression", "TaggedTemplateExpression"];
const EFFECTS = ["AssignmentExpression", "LogicalExpression", "UpdateExpression"];

/**
 * Returns the source to run. A source that mentions printing is neither parsed nor changed.
 * @param {string} source
 * @param {(source: string) => string} toJavaScript
 * @returns {string}
 */
function watchLastValue(source, toJavaScript = (same) => same) {
  if (PRINTS.test(source)) return source;
  const last = lastExpression(source, toJavaScript);
  if (!last || EFFECTS.includes(last.type) || /^(void|delete)\b/.test(last.text)) return source;
  const hasPrinted = watchOutput();
  const noteAtExit = () => process.once("exit", (code) => code === 0 && !hasPrinted() && send(`note ${NOTE}`));
  if (!CALLS.includes(last.type)) {
    noteAtExit();
    return source;
  }

  // `instanceof` hands the value to the probe from a line of its own, so errors quote the code as it was written.
  const probed = `${source.replace(/;(?=\s*(\/\/.*\s*)*$)/, "")}\ninstanceof ${PROBE}`;
  // The semicolon that went may have been in a string.
  if (lastExpression(probed, toJavaScript)?.left !== last.text) return source;
  const probe = { [Symbol.hasInstance]: (/** @type {unknown} */ value) => isData(value) && noteAtExit() };
  Object.defineProperty(globalThis, PROBE, { value: probe });
  return probed;
}

/**
 * @param {string} source
 * @param {(source: string) => string} toJavaScript
 * @returns {{type: string, text: string, left?: string} | undefined}
 */
function lastExpression(source, toJavaScript) {
  try {
    const code = toJavaScript(source);
    const last = require("./parser.cjs").parse(code).body.at(-1);
    if (last?.type !== "ExpressionStatement") return undefined;
    const { expression } = last;
    const textOf = (/** @type {import("acorn").Node} */ node) => code.slice(node.start, node.end);
    const left = expression.type === "BinaryExpression" ? textOf(expression.left) : undefined;
    return { type: expression.type, text: textOf(expression), left };
  } catch {
    // The runtime may take syntax that acorn does not, and the note is only advice.
    return undefined;
  }
}

/**
 * Promises, streams, servers and timers stand for work that was started, not for results.
 * @param {unknown} value
 * @returns {boolean}
 */
function isData(value) {
  return value !== undefined && !["then", "emit", "unref"].some((method) => method in Object(value));
}

/**
 * The modules that the script imports may print for it.
 * @returns {() => boolean}
 */
function watchOutput() {
  let hasPrinted = false;
  const { apply } = Reflect;
  /** @type {(owner: object, method: string) => void} */
  const watch = (owner, method) => {
    /** @type {ProxyHandler<Function>} */
    const handler = {
      apply(target, self, args) {
        hasPrinted = true;
        return apply(target, self, args);
      },
    };
    Reflect.set(owner, method, new Proxy(Reflect.get(owner, method), handler));
  };
  watch(process.stdout, "write");
  // Bun's console does not write through the stream.
  for (const method of ["log", "table", "dir", "info"]) watch(console, method);
  return () => hasPrinted;
}

module.exports = { watchLastValue };
