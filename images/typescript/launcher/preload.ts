// Gives a copy of the script, in a worker or a new process, what launch.ts gives the first.
import { readFileSync } from "node:fs";

import { writeAtOnce } from "./output.ts";
import { findPackages } from "./packages.ts";
import { hookScript } from "./script.ts";
import { prepareCopies } from "./shared/copies.cjs";
import { placeScript, redirectPaths } from "./shared/location.cjs";
import { readJob } from "./shared/protocol.cjs";
import { defineVariables } from "./shared/variables.cjs";

findPackages();

const { entry, variables } = readJob();
// `fork` passes this file to children that run other scripts too.
if (!Bun.isMainThread || process.argv[1] === entry) {
  const source = readFileSync(entry, "utf8");
  if (Bun.isMainThread) {
    writeAtOnce(process.stdout, 1);
    writeAtOnce(process.stderr, 2);
  }
  redirectPaths();
  placeScript(entry);
  prepareCopies(source);
  hookScript(source, source);
  if (variables) defineVariables(variables);
}
