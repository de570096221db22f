// @ts-check
// A session's `import` statements: the calls that they become, and what those calls do.
"use strict";

const { bind } = require("./scope.cjs");

/** The global through which rewritten code imports. */
const HELPER = "__sandglass";
const UNNAMED = { ImportDefaultSpecifier: "default", ImportNamespaceSpecifier: "*" };

/**
 * @typedef {import("acorn").ImportDeclaration} ImportDeclaration
 * @typedef {import("./survey.cjs").Survey} Survey
 * @typedef {(specifier: string, options?: ImportCallOptions) => Promise<Record<string, unknown>>} Import
 */

/**
 * TypeScript drops the imports that are not used as values. A session cannot, since a later call may use them.
 * So it tries them all, and forgives the absence of what may be a type.
 * @typedef {object} Request
 * @property {string} specifier
 * @property {Record<string, string>} attributes
 * @property {{local: string, imported: string, mayBeType: boolean}[]} bindings
 * @property {boolean} isOnlyTypes Whether this call uses each of the names, and only as a type.
 */

/**
 * An import runs where it is written, so that it can load a file that the call has just made.
 * It is hoisted only if it is needed sooner.
 * @param {ImportDeclaration} node
 * @param {Survey} found
 * @returns {boolean}
 */
function isUsedBefore({ specifiers, start }, { variables }) {
  return variables.some((it) => it.start < start && specifiers.some(({ local }) => local.name === it.name));
}

/**
 * @param {ImportDeclaration} node
 * @param {Survey} found
 * @param {string | undefined} typeScript
 * @returns {string}
 */
function importStatement({ source, specifiers, attributes }, { variables }, typeScript) {
  /** @type {(key: import("acorn").Identifier | import("acorn").Literal) => string} */
  const textOf = (key) => (key.type === "Identifier" ? key.name : String(key.value));
  const bindings = specifiers.map((it) => ({
    local: it.local.name,
    imported: it.type === "ImportSpecifier" ? textOf(it.imported) : UNNAMED[it.type],
    mayBeType: typeScript !== undefined && !variables.some(({ name }) => name === it.local.name),
  }));
  const words = typeScript?.replace(/\bfrom\s*["'].*?["']/g, "").split(/[^\p{ID_Continue}$]+/u) ?? [];
  const types = bindings.filter(({ local, mayBeType }) => mayBeType && words.indexOf(local) < words.lastIndexOf(local));
  /** @type {Request} */
  const request = {
    specifier: textOf(source),
    attributes: Object.fromEntries(attributes.map(({ key, value }) => [textOf(key), textOf(value)])),
    bindings,
    isOnlyTypes: types.length > 0 && types.length === bindings.length,
  };
  return `;await ${HELPER}.bind(${JSON.stringify(JSON.stringify(request))});`;
}

/**
 * @param {string} text A `Request`, as JSON.
 * @param {Import} load
 * @returns {Promise<void>}
 */
async function runImport(text, load) {
  /** @type {Request} */
  const { specifier, attributes, bindings, isOnlyTypes } = JSON.parse(text);
  const loading = load(specifier, { with: attributes });
  const namespace = await (isOnlyTypes ? loading.catch(() => undefined) : loading);
  if (!namespace) return;
  // The `stdin` that this module exports would be the first call's.
  const isProcess = /^(node:)?process$/.test(specifier);
  const owners = isProcess ? [process, namespace] : [namespace, Object(namespace.default)];
  for (const { local, imported, mayBeType } of bindings) {
    const owner = owners.find((it) => imported in it);
    if (imported === "*") bind(local, () => namespace);
    else if (owner) bind(local, () => owner[imported]);
    else if (!mayBeType) throw new SyntaxError(`The module '${specifier}' has no export named '${imported}'`);
  }
}

module.exports = { HELPER, importStatement, isUsedBefore, runImport };
