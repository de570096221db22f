// @ts-check
// Rewrites one call of a session so that it may await, and its declarations last and can be made again.
// As in Node's own REPL, the code goes into an async function that assigns to globals. Every line keeps its number.
"use strict";

const { applyEdits, insert } = require("./edits.cjs");
const { HELPER, importStatement, isUsedBefore } = require("./imports.cjs");
const { parse } = require("./parser.cjs");
const { globalFor } = require("./scope.cjs");
const { namesIn, survey } = require("./survey.cjs");

/**
 * @typedef {import("acorn").AnyNode} Node
 * @typedef {import("./edits.cjs").Edit} Edit
 * @typedef {import("./survey.cjs").Survey} Survey
 */

/**
 * @typedef {object} Cell
 * @property {Set<string>} names What to declare first.
 * @property {string} functions A script that declares the top-level functions, so that they are hoisted and global.
 * @property {string} statements A script for the rest. It gives a promise of the last expression's value.
 * @property {string | undefined} lastCall If that expression is a call: its method's name, or else "".
 */

/**
 * Throws acorn's SyntaxError, which has a position, if the code does not parse.
 * @param {string} code
 * @param {string} [typeScript] The source, if `code` was made from TypeScript.
 * @returns {Cell}
 */
function rewrite(code, typeScript) {
  const program = parse(code);
  const found = survey(program);
  const nodes = program.body.map(withoutExport);
  const definitions = nodes.filter((it) => it.type === "FunctionDeclaration" || it.type === "ClassDeclaration");
  const imports = nodes.filter((it) => it.type === "ImportDeclaration");
  const names = new Set([
    ...found.declarations.flatMap(({ node }) => node.declarations.flatMap(({ id }) => namesIn(id))),
    ...definitions.flatMap(({ id }) => namesIn(id)),
    ...imports.flatMap(({ specifiers }) => specifiers.map(({ local }) => local.name)),
  ]);
  const everywhere = [
    ...aliasEdits(found, definitions, names),
    ...found.importExpressions.map(({ start }) => ({ start, end: start + "import".length, text: `${HELPER}.import` })),
  ];

  const enums = typeScript?.match(/(?<=\benum\s+)[\p{ID_Continue}$]+/gu) ?? [];
  const hoisted = imports.filter((node) => isUsedBefore(node, found));
  const edits = [...everywhere, ...found.declarations.flatMap((it) => declarationEdits(it, code, enums))];
  for (const [index, { start, end }] of program.body.entries()) {
    const node = nodes[index];
    // Only the keywords of an export go. Nothing can import it.
    if (node.start > start) edits.push({ start, end: node.start, text: ";" });
    if (node.type === "ImportDeclaration") {
      edits.push({ start, end, text: hoisted.includes(node) ? ";" : importStatement(node, found, typeScript) });
    } else {
      edits.push(...statementEdits(node, names, node === program.body.at(-1), code));
    }
  }

  const isDirected = program.body.some((it) => it.type === "ExpressionStatement" && it.directive === "use strict");
  const isModule = runsAsModule(program.body, found, typeScript);
  // A notebook may assign to a name without declaring it, unless it asks for strict mode.
  if (isModule && !isDirected) for (const name of found.undeclared) if (!(name in global)) names.add(name);
  const mode = isDirected || isModule ? '"use strict";' : ";";
  // Outside strict mode, a function in a block is seen outside it too.
  for (const { id, end } of isDirected || isModule ? [] : found.blockFunctions) {
    const name = globalFor(id?.name ?? "", names);
    edits.push(insert(end, `globalThis.${name} = ${name};`));
  }
  const prologue = mode + hoisted.map((node) => importStatement(node, found, typeScript)).join("");
  return {
    names,
    functions: functionsScript(code, mode, definitions, everywhere, names),
    statements: `(async()=>{${prologue}${applyEdits(code.replace(/^#!/, "//"), edits)}\n})()`,
    lastCall: calledMethod(program.body.at(-1)),
  };
}

/**
 * Whether a one-shot run would take the code for a module, and so run it in strict mode.
 * @param {Node[]} body
 * @param {Survey} found
 * @param {string | undefined} typeScript
 * @returns {boolean}
 */
function runsAsModule(body, { variables }, typeScript) {
  if (body.some(({ type }) => /^(Import|Export)/.test(type))) return true;
  return typeScript !== undefined && !variables.some(({ name }) => /^(require|module|exports)$/.test(name));
}

/**
 * What an export declares or evaluates, or else the statement itself.
 * @param {Node} node
 * @returns {Node}
 */
function withoutExport(node) {
  return ("declaration" in node && node.declaration) || node;
}

/**
 * Renames a variable in every scope alike, which keeps the meaning of the code.
 * @param {Survey} found
 * @param {(Node & {id: import("acorn").Identifier | null})[]} definitions
 * @param {Set<string>} names
 * @returns {Edit[]}
 */
function aliasEdits({ variables, shorthands }, definitions, names) {
  return variables.flatMap(({ name, start, end }) => {
    const alias = globalFor(name, names);
    if (alias === name) return [];
    // A function or class keeps its name, and knows itself by it.
    if (definitions.some((it) => it.id?.name === name && it.start <= start && end <= it.end)) return [];
    return [insert(end, shorthands.has(start) ? `: ${alias}` : alias.slice(name.length))];
  });
}

/**
 * Turns `let a = 1, b` into `var {} = [a = 1, b = void 0]`, which fits wherever a declaration does.
 * @param {Survey["declarations"][number]} declaration
 * @param {string} code
 * @param {string[]} enums
 * @returns {Edit[]}
 */
function declarationEdits({ node, parent }, code, enums) {
  const keyword = { start: node.start, end: node.start + node.kind.length };
  if ("left" in parent && parent.left === node) return [{ ...keyword, text: "" }];
  // A bare `var` keeps its value. But that is how an enum starts, and one that is declared again starts empty.
  /** @type {(id: Node) => boolean} */
  const isReset = (id) => node.kind !== "var" || enums.includes(namesIn(id)[0]);
  const unset = node.declarations.filter(({ id, init }) => !init && isReset(id));
  const isEnded = code[node.end - 1] === ";" || ("init" in parent && parent.init === node);
  return [
    { ...keyword, text: "var {} = [" },
    ...unset.map(({ end }) => insert(end, " = void 0")),
    insert(node.declarations.at(-1)?.end ?? node.end, isEnded ? "]" : "];"),
  ];
}

/**
 * @param {Node} node
 * @param {Set<string>} names
 * @param {boolean} isLast
 * @param {string} code
 * @returns {Edit[]}
 */
function statementEdits(node, names, isLast, code) {
  const { start, end } = node;
  switch (node.type) {
    case "FunctionDeclaration":
      return [{ start, end, text: ";" }];
    case "ClassDeclaration":
      return [insert(start, node.id ? `;${globalFor(node.id.name, names)} = ` : ";void "), insert(end, ";")];
    case "ExportAllDeclaration":
    case "ExportNamedDeclaration":
      return [{ start, end, text: node.source ? `;await ${HELPER}.import(${node.source.raw});` : ";" }];
    case "ExpressionStatement":
      if (!isLast || node.directive === "use strict" || isDefinition(node.expression)) return [];
      return [insert(start, ";return ("), insert(end - Number(code[end - 1] === ";"), ")")];
    default:
      return [];
  }
}

/**
 * An assignment, or a call that Bun made of an enum, a namespace or a decorator. Their values are not shown.
 * @param {Node} expression
 * @returns {boolean}
 */
function isDefinition(expression) {
  if (expression.type !== "CallExpression") return expression.type === "AssignmentExpression";
  const { callee, arguments: [first] } = expression;
  if (callee.type === "Identifier") return /^__(decorat|legacyDecorat|runInitializers)/.test(callee.name);
  return callee.type === "ArrowFunctionExpression" && first?.type === "AssignmentExpression";
}

/**
 * @param {string} code
 * @param {string} mode
 * @param {(Node & {id: import("acorn").Identifier | null})[]} definitions
 * @param {Edit[]} edits
 * @param {Set<string>} names
 * @returns {string}
 */
function functionsScript(code, mode, definitions, edits, names) {
  /** @type {Edit[]} */
  const gaps = [];
  let done = 0;
  for (const { type, id, start, end } of definitions) {
    if (type !== "FunctionDeclaration" || !id) continue;
    const alias = globalFor(id.name, names);
    gaps.push({ start: done, end: start, text: "" }, insert(start, alias === id.name ? ";" : `;${alias} = `));
    done = end;
  }
  return done === 0 ? "" : mode + applyEdits(code, [...gaps, { start: done, end: code.length, text: "" }, ...edits]);
}

/**
 * @param {Node | undefined} statement
 * @returns {string | undefined}
 */
function calledMethod(statement) {
  if (statement?.type !== "ExpressionStatement") return undefined;
  const { expression } = statement;
  if (expression.type !== "CallExpression") return undefined;
  return expression.callee.type === "MemberExpression" ? (namesIn(expression.callee.property)[0] ?? "") : "";
}

module.exports = { rewrite };
