// Collects long jobs with the official TypeScript client, by plain tools and by the official tasks client, side by side.
//
// Takes a JSON object of three Python programs, and prints what the clients saw as JSON. No timeout is changed.

import { setTimeout as sleep } from "node:timers/promises";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import {
  createTaskSessionFromClient,
  type JsonRpcResponse,
  type RawClientDispatch,
  type TaskEnabledSession,
} from "@modelcontextprotocol/ext-tasks/client";
import type { TaskId } from "@modelcontextprotocol/ext-tasks/core";

interface Programs {
  /** Collected once by each client. */
  job: string;
  /** Cancelled once the job has ended. */
  endless: string;
  failing: string;
}
interface Run {
  outcome: string;
  stdout: string;
  execution: string;
  cursor?: string;
}

const MAX_RECONNECTS = 200;
const { SANDGLASS_URL = "", SANDGLASS_TOKEN = "" } = process.env;
const programs = JSON.parse(process.argv[2] ?? "") as Programs;
const clientInfo = { name: "sandglass-e2e", version: "0" };
const authorization = `Bearer ${SANDGLASS_TOKEN}`;
let reconnects = 0;

const inBackground = (code: string) => ({ language: "python", code, background: true });

async function connect(): Promise<Client> {
  const client = new Client(clientInfo, { versionNegotiation: { mode: "auto" } });
  const requestInit = { headers: { authorization } };
  await client.connect(new StreamableHTTPClientTransport(new URL(SANDGLASS_URL), { requestInit }));
  return client;
}

/** Repeats a request whose connection failed, which `fetch` reports as a TypeError. A timeout is not forgiven. */
async function reconnecting<T>(request: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await request();
    } catch (error) {
      if (!(error instanceof TypeError) || ++reconnects > MAX_RECONNECTS) throw error;
      await sleep(1000);
    }
  }
}

async function collectWithTools(): Promise<unknown> {
  const client = await connect();
  // Listing first makes the client check each result against its output schema.
  await client.listTools();
  let result = await client.callTool({ name: "execute_code", arguments: inBackground(programs.job) });
  const pieces: string[] = [];
  while ((result.structuredContent as Run).outcome === "Running") {
    const { stdout, execution, cursor } = result.structuredContent as Run;
    pieces.push(stdout);
    result = await reconnecting(() => client.callTool({ name: "wait_for_run", arguments: { execution, cursor } }));
  }
  await client.close();
  return { pieces, result };
}

/** The tasks client frames and checks its messages, and leaves it to the application to send them. */
function dispatcher(protocolVersion: string): RawClientDispatch {
  let id = 0;
  return (request, options) => {
    const message = request as { method: string; params: { name?: string } };
    const headers = {
      authorization,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
      "mcp-protocol-version": protocolVersion,
      "mcp-method": message.method,
      ...(message.params.name === undefined ? {} : { "mcp-name": message.params.name }),
      ...options?.context?.headers,
    };
    const send = async () => {
      const body = JSON.stringify({ jsonrpc: "2.0", id: ++id, ...message });
      const response = await fetch(SANDGLASS_URL, { method: "POST", headers, body, signal: options?.signal });
      const reply = (await response.json()) as object;
      return { kind: "error" in reply ? "error" : "result", ...reply } as JsonRpcResponse;
    };
    return message.method === "tools/call" ? send() : reconnecting(send);
  };
}

async function start(session: TaskEnabledSession, code: string) {
  const execution = await session.callTool("execute_code", inBackground(code));
  if (execution.kind !== "task") throw new Error(`no task: ${JSON.stringify(await execution.result())}`);
  return execution;
}

async function collectWithTasks(): Promise<unknown> {
  const client = await connect();
  const protocolVersion = client.getNegotiatedProtocolVersion() ?? "";
  const session = createTaskSessionFromClient(client, {
    endpointId: SANDGLASS_URL,
    rawDispatch: dispatcher(protocolVersion),
    v2RequestFraming: { protocolVersion, clientInfo, clientCapabilities: {} },
  });
  const [job, endless] = [await start(session, programs.job), await start(session, programs.endless)];
  const { outcome: failing } = await (await start(session, programs.failing)).settle();

  const messages = new Set<string | undefined>();
  const { outcome } = await job.settle({
    onEvent: (event) => void (event.type === "task" && messages.add(event.task.statusMessage)),
  });

  await endless.cancel();
  // That handle now says "cancelled" of its own accord, so a new one asks the gateway.
  const cancelled = await session.task(endless.handle.taskId).result();
  const unknown = await session
    .task("python-0000000000000000" as TaskId)
    .snapshot()
    .catch((error: { code?: number }) => error.code);
  await session.close();
  await client.close();
  return { job: outcome, messages: [...messages], failing, cancelled, unknown };
}

const [tools, tasks] = await Promise.all([collectWithTools(), collectWithTasks()]);
console.log(JSON.stringify({ tools, tasks, reconnects }));
