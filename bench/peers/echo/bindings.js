// Echoes from Node in one of several ways, with objects in and out. Each line of input says how often.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import createPlugin from "@extism/extism";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Runtime } from "toolcell-host";

const [way, text, plugins, extismGuest, command, cache] = process.argv.slice(2);
const message = JSON.parse(text);

const ways = {
  async awaited() {
    const acme = (await Runtime.open({ plugins, cache })).scope("acme", "prod");
    return () => acme.call("guest", "echo", message);
  },
  async extism() {
    // A timeout needs a worker.
    const plugin = await createPlugin(extismGuest, { runInWorker: true, timeoutMs: 30_000 });
    return async () => (await plugin.call("echo", JSON.stringify(message))).json();
  },
  async mcp() {
    const args = ["serve", "--stdio", "--plugins", plugins, "--cache", cache, "--log", "error"];
    const client = new Client({ name: "bench", version: "1" });
    await client.connect(new StdioClientTransport({ command, args, env: { HOME: plugins } }));
    return async () => (await client.callTool({ name: "guest__echo", arguments: message })).structuredContent;
  },
};

const echo = await ways[way]();
for await (const line of createInterface({ input: process.stdin })) {
  for (let left = Number(line); left > 0; left--) {
    const { id, text } = await echo();
    assert.ok(id === message.id && text === message.text);
  }
  process.stdout.write("\n");
}
process.exit();
