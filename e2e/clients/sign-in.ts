// Given only the gateway's URL, the official client finds the issuer, signs in and runs a program.

import { Client, ClientCredentialsProvider, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const authProvider = new ClientCredentialsProvider({ clientId: "robot", clientSecret: "unchecked" });
const client = new Client({ name: "sandglass-e2e", version: "0" });
await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2] ?? ""), { authProvider }));
const result = await client.callTool({ name: "execute_code", arguments: { language: "bash", code: "echo in" } });
console.log(JSON.stringify(result));
await client.close();
