// An MCP server on standard input and output, whose names and schemas are hard to write in TypeScript.
// Each tool answers with its own name.

import { createInterface } from "node:readline";

const object = (properties, ...required) => ({ type: "object", properties, required });
const text = { type: "string" };

const SCHEMAS = {
  "get-user": object({ id: { type: "integer" } }, "id"),
  get_user: object({ login: text }, "login"),
  "2fa": object({ code: text }, "code"),
  default: object({ value: text }, "value"),
  delete: object({ id: { type: "integer" } }, "id"),
  await: object({}),
  constructor: object({}),
  keys: object(
    { "content-type": text, "1st": text, class: text, "": text, 'a"b\\\n\u2028': text, größe: text },
    "content-type",
  ),
  comments: object({
    glob: { ...text, description: "Such as src/**/*.ts */ } oops /*\n\u2028// more", default: "*/" },
  }),
  tree: {
    ...object({ root: { $ref: "#/$defs/node" }, again: { $ref: "#" } }, "root"),
    $defs: {
      node: object({ label: text, children: { type: "array", items: { $ref: "#/$defs/node" } } }, "label"),
    },
  },
  shapes: object({
    choice: { enum: ["`${", "*/", -1.5, null] },
    pair: { type: "array", prefixItems: [text, { type: "number" }], items: false },
    either: { type: "array", items: { anyOf: [text, object({ id: { type: "integer" } }, "id")] } },
    both: { allOf: [object({ a: text }, "a"), object({ b: text }, "b")] },
    counts: { type: "object", additionalProperties: { type: "integer" } },
    open: { ...object({ name: text }), additionalProperties: { type: "number" } },
    none: false,
  }),
};

const tools = Object.entries(SCHEMAS).map(([name, inputSchema]) => ({
  name,
  description: "Ends a comment */ early,\nand opens /* another.",
  inputSchema,
  outputSchema: object({ called: text }, "called"),
}));

const METHODS = {
  initialize: () => ({
    protocolVersion: "2025-06-18",
    capabilities: { tools: {} },
    serverInfo: { name: "awkward", version: "1" },
  }),
  "tools/list": () => ({ tools }),
  "tools/call": ({ name }) => ({ content: [], structuredContent: { called: name } }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const result = METHODS[method]?.(params);
  const answer = result ? { result } : { error: { code: -32601, message: "no such method" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
