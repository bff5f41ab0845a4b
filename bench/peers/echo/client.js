// Makes small calls through the official MCP client, by themselves or in a script. Each line of input says how often.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [command, home, plugins, count, code] = process.argv.slice(2);
const texts = Array.from({ length: Number(count) }, (_, n) => `line ${n}`);
const args = ["serve", "--stdio", "--plugins", plugins, "--offer", code ? "code" : "tools"];
const client = new Client({ name: "bench", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: { HOME: home }, stderr: "ignore" }));
const call = async (name, given) => (await client.callTool({ name, arguments: given })).structuredContent;

async function lengths() {
  if (code) {
    return (await call("run_code", { code })).result;
  }
  const found = [];
  for (const text of texts) {
    found.push((await call("text__stats", { text })).chars);
  }
  return found;
}

const expected = texts.map((text) => text.length);
for await (const line of createInterface({ input: process.stdin })) {
  for (let left = Number(line); left > 0; left--) {
    assert.deepEqual(await lengths(), expected);
  }
  process.stdout.write("\n");
}
await client.close();
