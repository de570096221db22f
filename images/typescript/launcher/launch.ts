// Runs the caller's code in a Bun that started before the call, as `bun index.ts` would.
import { readFileSync } from "node:fs";

import { writeAtOnce } from "./output.ts";
import { type Job, send, waitForJob } from "./protocol.ts";
import { syntaxErrors } from "./syntax.ts";
import { defineVariables } from "./variables.ts";

/** Bun makes its streams and its formatter on first use. */
function warmUp(): void {
  syntaxErrors(readFileSync(import.meta.path, "utf8"), import.meta.path);
  writeAtOnce(process.stdout, 1);
  writeAtOnce(process.stderr, 2);
  console.log("warming up", 1, [{ arguments: process.argv.length }]);
  process.stdout.write("warming up\n");
}

/** Returns the path of the program to run, unless the job ends here. */
function prepare(job: Job): string {
  for (const [name, value] of job.environment) process.env[name] = value;

  const errors = syntaxErrors(readFileSync(job.entry, "utf8"), job.entry);
  for (const { line, column, message, excerpt } of errors) {
    send(`diagnostic ${line} ${column} ${message}`);
    process.stderr.write(`${job.entry}:${line}:${column}: ${message}\n${excerpt}\n`);
  }
  if (errors.length > 0) process.exit(1);
  if (job.checkOnly) process.exit(0);

  const problem = job.variables && defineVariables(job.variables);
  if (problem) {
    send(`rejected ${problem}`);
    process.exit(1);
  }
  process.argv[1] = job.entry;
  // `import.meta.main` and `require.main` follow this.
  Object.assign(Bun, { main: job.entry });
  return job.entry;
}

warmUp();
const job = waitForJob();
if (job.inSession) await (await import("./session.ts")).serve(job);
await import(prepare(job));
