// The launcher's side of docs/launchers.md. Bun itself keeps descriptors 3 and 4 from children.
import { read, readFileSync, readSync, writeSync } from "node:fs";

const WAKE = 3;
const EVENTS = 4;
// At three bytes for each UTF-16 unit, this fits an event.
const MAX_EVENT_LENGTH = 1000;

/** What the supervisor asks for. */
export interface Job {
  checkOnly: boolean;
  inSession: boolean;
  entry: string;
  stdin: string;
  variables?: string;
  environment: [string, string][];
}

/** Sends one event, cut to fit its line. */
export function send(event: string): void {
  writeSync(EVENTS, `${event.slice(0, MAX_EVENT_LENGTH).replaceAll("\n", " ")}\n`);
}

/** Joins the pool, and blocks until the job is in place. */
export function waitForJob(): Job {
  parseJob("mode=run\0entry=index.ts\0env=A=b\0");
  const { user, system } = process.cpuUsage();
  send(`ready ${Math.round((user + system) / 1000)}`);
  if (readSync(WAKE, Buffer.alloc(1)) === 0) throw new Error("the supervisor left without giving a job");
  return parseJob(readFileSync("/sandglass/job", "utf8"));
}

/** Waits for a session's next job, while its timers and connections go on. */
export async function nextJob(): Promise<Job> {
  const length = await new Promise((resolve) => read(WAKE, Buffer.alloc(1), 0, 1, null, (_, n) => resolve(n)));
  if (!length) process.kill(process.pid, "SIGKILL");
  return parseJob(readFileSync("/sandglass/job", "utf8"));
}

function parseJob(text: string): Job {
  const job: Job = { checkOnly: false, inSession: false, entry: "", stdin: "", environment: [] };
  for (const [key, value] of text.split("\0").map(splitField)) {
    if (key === "mode") job.checkOnly = value === "check";
    if (key === "mode") job.inSession = value === "session";
    if (key === "stdin") job.stdin = value;
    if (key === "entry") job.entry = value;
    if (key === "variables") job.variables = value;
    if (key === "env") job.environment.push(splitField(value));
  }
  return job;
}

function splitField(field: string): [string, string] {
  const equals = field.indexOf("=");
  return [field.slice(0, equals), field.slice(equals + 1)];
}
