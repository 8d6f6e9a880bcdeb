// node client.mjs CALLS COMMAND ARGS...
// Starts a server, makes each [method, params] call of CALLS on it, and prints the results.
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [calls, command, ...args] = process.argv.slice(2);
const client = new Client({ name: "tests", version: "1" });
await client.connect(new StdioClientTransport({ command, args }));
const results = [];
for (const [method, params] of JSON.parse(calls)) {
  results.push(await client[method](params));
}
console.log(JSON.stringify(results));
await client.close();
