// @ts-check
// Rewrites one call of a session so that it may await, and its declarations last and can be made again.
// As in Node's own REPL, the code goes into an async function that assigns to globals. Every line keeps its number.
"use strict";

const acorn = require("acorn");

/** The global through which rewritten code imports. */
const HELPER = "__sandglass";

/**
 * @typedef {{start: number, end: number, text: string}} Edit
 * @typedef {{functions: string, statements: string}} Cell Two scripts, to run in this order.
 */

/**
 * Throws acorn's SyntaxError, which has a position, if the code does not parse.
 * @param {string} source
 * @returns {Cell}
 */
function rewrite(source) {
  /** @type {acorn.Token[]} */
  const tokens = [];
  const { body } = acorn.parse(source, {
    ecmaVersion: "latest",
    allowAwaitOutsideFunction: true,
    allowImportExportEverywhere: true,
    onToken: tokens,
  });
  const imports = importExpressions(tokens);
  const nodes = body.map(withoutExport);
  const functions = nodes.filter((node) => node?.type === "FunctionDeclaration");

  // Functions are declared by a script of their own, where they are hoisted and global.
  const starts = [...functions.map(({ start }) => start), source.length];
  const gaps = starts.map((end, index) => ({ start: functions[index - 1]?.end ?? 0, end, text: "" }));

  const edits = body.flatMap(({ start, end }, index) => {
    const node = nodes[index];
    if (!node) return [{ start, end, text: ";" }];
    const keywords = { start, end: node.start, text: ";" };
    return node.start > start ? [keywords, ...editsOf(node)] : editsOf(node);
  });
  const last = body.at(-1);
  if (last?.type === "ExpressionStatement" && last.expression.type !== "AssignmentExpression") {
    edits.push(insert(last.start, ";return ("), insert(last.end - Number(source[last.end - 1] === ";"), ")"));
  }
  const statements = apply(source.replace(/^#!/, "//"), [...edits, ...imports]);
  // The first semicolon disarms a "use strict", under which assigning would not make a global.
  return { functions: apply(source, [...gaps, ...imports]), statements: `(async()=>{;${statements}\n})()` };
}

/**
 * Makes the edits, except those inside what another replaces.
 * @param {string} source
 * @param {Edit[]} edits
 * @returns {string}
 */
function apply(source, edits) {
  let script = "";
  let done = 0;
  for (const { start, end, text } of edits.sort((a, b) => a.start - b.start)) {
    if (start < done) continue;
    script += source.slice(done, start) + text + source.slice(start, end).replace(/[^\n]/g, "");
    done = end;
  }
  return script + source.slice(done);
}

/**
 * The statement itself, or the named declaration that it exports. Nothing can import any other export.
 * @param {acorn.AnyNode} node
 * @returns {acorn.AnyNode | undefined}
 */
function withoutExport(node) {
  if (!node.type.startsWith("Export")) return node;
  const declared = "declaration" in node ? node.declaration : undefined;
  if (declared?.type === "VariableDeclaration") return declared;
  return declared?.type.endsWith("Declaration") && "id" in declared && declared.id ? declared : undefined;
}

/**
 * @param {acorn.AnyNode} node
 * @returns {Edit[]}
 */
function editsOf(node) {
  const { start, end } = node;
  switch (node.type) {
    case "VariableDeclaration": {
      if (node.kind.endsWith("using")) return [];
      const unset = node.declarations.filter(({ init }) => !init).map((it) => insert(it.end, " = void 0"));
      const keyword = { start, end: start + node.kind.length, text: ";void(" };
      return [keyword, ...unset, insert(node.declarations.at(-1)?.end ?? end, ");")];
    }
    case "ClassDeclaration":
      return [insert(start, `;${node.id?.name ?? "_"} = `), insert(end, ";")];
    case "FunctionDeclaration":
      return [{ start, end, text: ";" }];
    case "ImportDeclaration":
      return [{ start, end, text: importStatement(node) }];
    default:
      return [];
  }
}

/**
 * @param {acorn.ImportDeclaration} node
 * @returns {string}
 */
function importStatement({ source, specifiers, attributes }) {
  /** @type {(key: acorn.Identifier | acorn.Literal) => string} */
  const quoted = (key) => JSON.stringify(key.type === "Identifier" ? key.name : key.value);
  const options = attributes.map(({ key, value }) => `${quoted(key)}: ${quoted(value)}`).join();
  const loaded = `await ${HELPER}.import(${quoted(source)}, {with: {${options}}})`;
  const bindings = specifiers.map((it) => {
    if (it.type === "ImportNamespaceSpecifier") return `${it.local.name} = ${loaded}`;
    const name = it.type === "ImportSpecifier" ? quoted(it.imported) : "default";
    return `{${name}: ${it.local.name}} = ${loaded}`;
  });
  return `;void(${bindings.join() || loaded});`;
}

/**
 * `import(...)` and `import.meta`, which a script that belongs to no module cannot use.
 * @param {acorn.Token[]} tokens
 * @returns {Edit[]}
 */
function importExpressions(tokens) {
  const { _import, dot, parenL, questionDot } = acorn.tokTypes;
  return tokens.flatMap(({ type, start }, index) => {
    if (type !== _import) return [];
    const [before, after] = [tokens[index - 1]?.type, tokens[index + 1]?.type];
    const isExpression = before !== dot && before !== questionDot && (after === parenL || after === dot);
    return isExpression ? [insert(start, `${HELPER}.`)] : [];
  });
}

/**
 * @param {number} at
 * @param {string} text
 * @returns {Edit}
 */
function insert(at, text) {
  return { start: at, end: at, text };
}

module.exports = { HELPER, rewrite };
