// An echo server on the official Node SDK.

import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const server = new McpServer({ name: "echo", version: "1" });
const schema = z.object({ text: z.string() });
server.registerTool("echo", { inputSchema: schema, outputSchema: schema }, ({ text }) => ({
  content: [{ type: "text", text: JSON.stringify({ text }) }],
  structuredContent: { text },
}));
await server.connect(new StdioServerTransport());
