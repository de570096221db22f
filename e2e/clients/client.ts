// Drives the gateway with both generations of the official TypeScript client, over both transports.
//
// Takes the path of kubectl-sandglass, and prints what each connection saw as JSON.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

interface Call {
  name: string;
  arguments: Record<string, unknown>;
}
type OnProgress = (progress: { message?: string }) => void;

/** What the two generations have in common. */
interface Connection {
  revision: string | undefined;
  client: { listTools(): Promise<{ tools: { name: string }[] }>; close(): Promise<void> };
  call(call: Call, onprogress?: OnProgress): Promise<unknown>;
}

const { SANDGLASS_URL = "", SANDGLASS_TOKEN = "", PROGRAM = "" } = process.env;
const info = { name: "sandglass-e2e", version: "0" };
const url = new URL(SANDGLASS_URL);
const http = { requestInit: { headers: { authorization: `Bearer ${SANDGLASS_TOKEN}` } } };
const stdio = { command: process.argv[2] ?? "", args: ["mcp"], env: { SANDGLASS_URL, SANDGLASS_TOKEN } };

async function connectV1(transport: string): Promise<Connection> {
  const client = new ClientV1(info);
  await client.connect(transport === "http" ? new HttpV1(url, http) : new StdioV1(stdio));
  return { revision: undefined, client, call: (call, onprogress) => client.callTool(call, undefined, { onprogress }) };
}

async function connectV2(transport: string): Promise<Connection> {
  const client = new Client(info, { versionNegotiation: { mode: "auto" } });
  await client.connect(
    transport === "http" ? new StreamableHTTPClientTransport(url, http) : new StdioClientTransport(stdio),
  );
  const revision = client.getNegotiatedProtocolVersion();
  return { revision, client, call: (call, onprogress) => client.callTool(call, { onprogress }) };
}

async function exercise(name: string, connection: Connection): Promise<unknown> {
  // Listing first makes the client check each result against its output schema.
  const { tools } = await connection.client.listTools();
  let progress = "";
  const run = await connection.call({ name: "execute_code", arguments: { language: "python", code: PROGRAM } }, (it) => {
    progress += it.message ?? "";
  });
  const refusal = await connection.call({ name: "execute_code", arguments: { language: "cobol", code: "1" } });
  const runners = await connection.call({ name: "list_runners", arguments: {} });
  await connection.client.close();
  return { name, revision: connection.revision, tools: tools.map((tool) => tool.name), progress, run, refusal, runners };
}

const reports = ["http", "stdio"].flatMap((transport) => [
  connectV1(transport).then((connection) => exercise(`handshake over ${transport}`, connection)),
  connectV2(transport).then((connection) => exercise(`discovery over ${transport}`, connection)),
]);
console.log(JSON.stringify(await Promise.all(reports)));
