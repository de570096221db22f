// Runs job after job in one Bun, as a notebook runs cells. Only a session's first job loads this.
import { dlopen } from "bun:ffi";
import { closeSync, createReadStream, openSync, readFileSync, type ReadStream } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { runInThisContext } from "node:vm";

import { type Job, nextJob, send } from "./protocol.ts";
import { syntaxErrors } from "./syntax.ts";
import { defineVariables } from "./variables.ts";

type End = (code: number) => void;

const INTERRUPTED = 130;
// What `process.exit` throws, to end the call and not the session.
const EXIT = new Error("process.exit was called");
const OWN_FRAMES = /\n +at .*(\/opt\/sandglass\/|\(unknown\)|\(native).*/g;
// The transpiler moves lines and gives no source map, so these would point at the wrong ones.
const POSITIONS = /(?<=\/sandglass\/code\/[^\s:]+):\d+:\d+/g;

// Bun's own REPL uses this mode. Declarations become globals, imports become calls, and the last value is returned.
const transpiler = new Bun.Transpiler({ target: "bun", loader: "ts", replMode: true, trimUnusedImports: false });
const libc = dlopen("libc.so.6", { dup2: { args: ["int", "int"], returns: "int" } }).symbols;

/** Ends the call that is under way. Between calls it does nothing. */
let finish: End = () => {};

/** Runs `first` and every later job. */
export async function serve(first: Job): Promise<never> {
  const { entry } = first;
  Object.assign(globalThis, { require: createRequire(entry), __filename: entry, __dirname: dirname(entry) });
  process.argv[1] = entry;
  // Signal handlers do not keep the process alive, and a call may await what never comes.
  setInterval(() => {}, 2 ** 30);
  process.on("SIGINT", () => finish(INTERRUPTED));
  process.on("uncaughtException", (error) => fail(error, finish));
  process.on("unhandledRejection", (error) => fail(error, finish));
  process.exit = (code) => {
    finish(Number(code ?? process.exitCode ?? 0));
    throw EXIT;
  };
  for (let job = first; ; job = await nextJob()) {
    const code = await new Promise<number>((resolve) => {
      finish = resolve;
      run(job, resolve).catch((error: unknown) => fail(error, resolve));
    });
    process.exitCode = 0;
    const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
    send(`exit ${code & 0xff} ${Math.round((userCPUTime + systemCPUTime) / 1000)} ${maxRSS * 1024}`);
  }
}

async function run(job: Job, end: End): Promise<void> {
  const script = transpile(readFileSync(job.entry, "utf8"), job.entry);
  if (script === undefined) return end(1);
  const problem = job.variables && defineVariables(job.variables);
  if (problem) {
    send(`rejected ${problem}`);
    return end(1);
  }
  for (const [name, value] of job.environment) process.env[name] = value;
  readFrom(job.stdin);

  const importModuleDynamically = (name: string) => import(Bun.resolveSync(name, dirname(job.entry)));
  const options = { filename: job.entry, breakOnSigint: true, displayErrors: false, importModuleDynamically };
  const result = (await runInThisContext(script, options)) as { value?: unknown } | undefined;
  const value: unknown = await result?.value;
  // A call that was interrupted may get here during a later one.
  if (end !== finish) return;
  if (value !== undefined) console.log(Bun.inspect(value, { depth: 4 }));
  // One turn of the loop lets settled promises print, and unhandled rejections count.
  setImmediate(() => end(Number(process.exitCode ?? 0)));
}

/** The script to run, or nothing once the reason has been reported. */
function transpile(source: string, entry: string): string | undefined {
  try {
    return transpiler.transformSync(source);
  } catch (error) {
    const errors = syntaxErrors(source, entry);
    if (errors.length === 0) throw error;
    for (const { line, column, message, excerpt } of errors) {
      send(`diagnostic ${line} ${column} ${message}`);
      process.stderr.write(`${entry}:${line}:${column}: ${message}\n${excerpt}\n`);
    }
    return undefined;
  }
}

function fail(error: unknown, end: End): void {
  if (error === EXIT) return;
  if ((error as { code?: unknown } | null)?.code === "ERR_SCRIPT_EXECUTION_INTERRUPTED") return end(INTERRUPTED);
  const text = error instanceof Error ? (error.stack ?? String(error)) : Bun.inspect(error);
  process.stderr.write(`Uncaught ${text.replace(OWN_FRAMES, "").replace(POSITIONS, "")}\n`);
  end(1);
}

/** Makes the file standard input, for child processes too. */
function readFrom(path: string): void {
  const descriptor = openSync(path, "r");
  libc.dup2(descriptor, 0);
  closeSync(descriptor);
  let stream: ReadStream | undefined;
  Object.defineProperty(process, "stdin", { configurable: true, get: () => (stream ??= createReadStream(path)) });
  Reflect.set(Bun, "stdin", Bun.file(path));
}
