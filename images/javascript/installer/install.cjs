// @ts-check
// Installs the npm packages that the supervisor lists in $SANDGLASS_INSTALL. Node or Bun runs it.
// docs/launchers.md has the contract.
"use strict";

const { readFileSync } = require("node:fs");
const { exitOnFailure } = require("./failures.cjs");
const { install } = require("./operations.cjs");

/** @type {{target: string, npm?: string[]}} */
const { target, npm = [] } = JSON.parse(readFileSync(String(process.env.SANDGLASS_INSTALL), "utf8"));

install(target, npm).catch(exitOnFailure);
