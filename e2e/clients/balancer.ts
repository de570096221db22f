// Sends each request to the next of the addresses that it is given, and prints its own.
//
// With BALANCER_TOKEN it also signs requests in, for the conformance suite, which cannot.

import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";

const upstreams = process.argv.slice(2);
const token = process.env.BALANCER_TOKEN;
let served = 0;

const server = createServer((incoming, outgoing) => {
  const url = new URL(incoming.url ?? "/", upstreams[served++ % upstreams.length]);
  const headers = [...incoming.rawHeaders, ...(token ? ["authorization", `Bearer ${token}`] : [])];
  const forwarded = request(url, { method: incoming.method, headers }, (answer) => {
    outgoing.writeHead(answer.statusCode ?? 502, answer.headers);
    answer.pipe(outgoing);
  });
  forwarded.on("error", () => outgoing.destroy());
  outgoing.on("close", () => forwarded.destroy());
  incoming.pipe(forwarded);
});

server.listen(0, "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${String((server.address() as AddressInfo).port)}`);
});
