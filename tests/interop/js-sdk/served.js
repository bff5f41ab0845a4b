// Builds a project, and serves it to a REST caller and an MCP client.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { folderWith, newProject, node } from "./project.js";

/** The text of a file in `plugins/`. */
export const sourceOf = (path) => readFileSync(new URL(`plugins/${path}`, import.meta.url), "utf8");

/** Builds the template with these files over it. Returns the component, or what the failed build printed. */
export function tryBuild(files) {
  const out = join(folderWith(), "out.wasm");
  const { status, stderr } = node(newProject(files), ["toolcell/build.mjs", out]);
  return status === 0 ? { component: readFileSync(out) } : { stderr };
}

export function build(files) {
  const { component, stderr } = tryBuild(files);
  assert.ok(component, stderr);
  return component;
}

export function newClient() {
  return new Client({ name: "interop", version: "1" }, { versionNegotiation: { mode: "legacy" } });
}

export async function connectTo(url) {
  const client = newClient();
  await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", url)));
  return client;
}
