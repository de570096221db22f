// @ts-check
// Finds what a call's code declares, reads and assigns.
"use strict";

const walk = require("acorn-walk");

/**
 * @typedef {import("acorn").AnyNode} Node
 * @typedef {import("acorn").Identifier} Identifier
 * @typedef {import("acorn").VariableDeclaration} Declaration
 */

/**
 * @typedef {object} Survey
 * @property {Identifier[]} variables Every identifier that names a variable, in any scope.
 * @property {Set<number>} shorthands Where those start that also name a property, as in `{a}`.
 * @property {{node: Declaration, parent: Node}[]} declarations Top-level ones, and each `var` outside functions.
 * @property {(Node & {id: Identifier | null})[]} blockFunctions Those declared in a block, outside functions.
 * @property {string[]} undeclared Names that the code assigns to, and declares nowhere.
 * @property {Node[]} importExpressions Each `import(...)` and `import.meta`.
 */

const TOP_LEVEL = ["Program", "ExportNamedDeclaration"];
const ASSIGNERS = ["AssignmentExpression", "ForInStatement", "ForOfStatement"];

/**
 * @param {import("acorn").Program} program
 * @returns {Survey}
 */
function survey(program) {
  /** @type {Survey} */
  const found = {
    variables: [],
    shorthands: new Set(),
    declarations: [],
    blockFunctions: [],
    undeclared: [],
    importExpressions: [],
  };
  /** @type {Set<string>} */
  const declared = new Set();
  /** @type {Set<string>} */
  const assigned = new Set();

  walk.ancestor(program, {
    Identifier: (node) => found.variables.push(node),
    Pattern(node, _, ancestors) {
      if (node.type !== "Identifier") return;
      found.variables.push(node);
      const owner = ancestors.findLast(({ type }) => !/Identifier|Pattern|RestElement/.test(type));
      (ASSIGNERS.includes(owner?.type ?? "") ? assigned : declared).add(node.name);
    },
    ObjectExpression: noteShorthands,
    ObjectPattern: noteShorthands,
    VariableDeclaration(node, _, ancestors) {
      const parent = /** @type {Node} */ (ancestors.at(-2));
      const isHoisted = node.kind === "var" && isOutsideFunctions(ancestors);
      // `using` stays as it is, so that the end of the call disposes of it.
      const isTopLevel = TOP_LEVEL.includes(parent.type) && !node.kind.endsWith("using");
      if (isHoisted || isTopLevel) found.declarations.push({ node, parent });
    },
    FunctionDeclaration(node, _, ancestors) {
      const isInBlock = ancestors.at(-2)?.type === "BlockStatement" && isOutsideFunctions(ancestors);
      if (isInBlock && !node.async && !node.generator) found.blockFunctions.push(node);
    },
    ImportExpression: (node) => found.importExpressions.push(node),
    MetaProperty: (node) => node.meta.name === "import" && found.importExpressions.push(node),
  });
  found.undeclared = [...assigned].filter((name) => !declared.has(name));
  return found;

  /** @param {import("acorn").ObjectExpression | import("acorn").ObjectPattern} node */
  function noteShorthands({ properties }) {
    for (const it of properties) if (it.type === "Property" && it.shorthand) found.shorthands.add(it.start);
  }
}

/**
 * @param {import("acorn").Node[]} ancestors These end with the node itself.
 * @returns {boolean}
 */
function isOutsideFunctions(ancestors) {
  return !ancestors.slice(0, -1).some(({ type }) => /Function|StaticBlock/.test(type));
}

/**
 * The names that a pattern binds.
 * @param {Node | null} node
 * @returns {string[]}
 */
function namesIn(node) {
  switch (node?.type) {
    case "Identifier":
      return [node.name];
    case "ObjectPattern":
      return node.properties.flatMap((it) => namesIn(it.type === "Property" ? it.value : it));
    case "ArrayPattern":
      return node.elements.flatMap(namesIn);
    case "AssignmentPattern":
      return namesIn(node.left);
    case "RestElement":
      return namesIn(node.argument);
    default:
      return [];
  }
}

module.exports = { namesIn, survey };
