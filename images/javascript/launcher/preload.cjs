// @ts-check
// Gives a copy of the script, in a worker or a new process, what launch.cjs gives the first.
"use strict";

const { readFileSync } = require("node:fs");
const Module = require("node:module");
const { isMainThread } = require("node:worker_threads");
const { readJob } = require("./shared/protocol.cjs");

// The job may have replaced NODE_OPTIONS, which otherwise loads this.
if (process.env.SANDGLASS_PACKAGES) require("./packages.cjs");

const { entry, variables } = readJob();
// `fork` passes this file to children that run other scripts too.
if (!isMainThread || process.argv[1] === entry) {
  const { placeScript, redirectPaths } = require("./shared/location.cjs");
  const source = readFileSync(entry, "utf8");
  const { kind } = require("./syntax.cjs").classify(source, entry);
  redirectPaths();
  placeScript(entry);
  require("./shared/copies.cjs").prepareCopies(source);
  if (kind !== "invalid") Module.runMain = require("./script.cjs").prepareScript(source, kind);
  if (variables) require("./shared/variables.cjs").defineVariables(variables);
}
