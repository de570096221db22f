// Runs the caller's code in a Bun that started before the call, as `bun index.ts` would.
// The image has shared/ from images/javascript/launcher.
import { readFileSync } from "node:fs";

import { passEnvironmentOn } from "./environment.ts";
import { writeAtOnce } from "./output.ts";
import { findPackages } from "./packages.ts";
import { hookScript } from "./script.ts";
import { prepareCopies, restart, startUpSettings } from "./shared/copies.cjs";
import { placeScript, redirectPaths } from "./shared/location.cjs";
import { type Job, rejectMode, send, sendDiagnostics, waitForJob } from "./shared/protocol.cjs";
import { watchLastValue } from "./shared/unprinted.cjs";
import { defineVariables } from "./shared/variables.cjs";
import { check, transpile } from "./syntax.ts";

/** Bun makes its streams and its formatter on first use. */
function warmUp(): void {
  check(readFileSync(import.meta.path, "utf8"), import.meta.path);
  writeAtOnce(process.stdout, 1);
  writeAtOnce(process.stderr, 2);
  redirectPaths();
  placeScript("/sandglass/code/index.ts");
  const sample = watchLastValue("console.log(1)");
  prepareCopies(sample);
  findPackages();
  hookScript(sample, sample);
  passEnvironmentOn();
  console.log("warming up", 1, [{ arguments: process.argv.length }]);
  process.stdout.write("warming up\n");
}

/** Returns the path of the program to run, unless the job ends here. */
function prepare(job: Job): string {
  if (job.mode !== "run" && job.mode !== "check") {
    rejectMode(job);
    process.exit(1);
  }
  for (const [name, value] of job.environment) process.env[name] = value;

  const source = readFileSync(job.entry, "utf8");
  const checked = check(source, job.entry);
  if (typeof checked !== "string") {
    process.stderr.write(sendDiagnostics(checked, source, job.entry));
    process.exit(1);
  }
  if (job.mode === "check") process.exit(0);

  placeScript(job.entry);
  prepareCopies(source);
  const watched = watchLastValue(source, (text) => transpile(text, job.entry));
  hookScript(source, watched);
  process.argv[1] = job.entry;
  // `import.meta.main` and `require.main` follow this.
  Object.assign(Bun, { main: job.entry });
  const problem = job.variables && defineVariables(job.variables);
  if (problem) {
    send(`rejected ${problem}`);
    process.exit(1);
  }
  if (startUpSettings(job).length > 0) restart();
  return job.entry;
}

warmUp();
const job = waitForJob();
if (job.mode === "session") (await import("./session.ts")).serve(job);
else await import(prepare(job));
