// A server in the style of the MCP TypeScript SDK's guides: Zod, `fetch`, resources, and a `main` function.

import { McpServer, ResourceTemplate } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";

const API = "http://tides.invalid";

interface Tide {
  time: string;
  metres: number;
}

const server = new McpServer({ name: "tides", version: "1.0.0" }, { capabilities: { logging: {} } });

export async function fetchTides(harbour: string, days: number): Promise<Tide[] | null> {
  const response = await fetch(`${API}/harbours/${harbour}?${new URLSearchParams({ days: String(days) })}`, {
    headers: { Accept: "application/json" },
  });
  return response.ok ? ((await response.json()) as Tide[]) : null;
}

function unknownHarbour(harbour: string): CallToolResult {
  return { content: [{ type: "text", text: `There is no harbour ${harbour}.` }], isError: true };
}

server.registerTool(
  "list-tides",
  {
    title: "Tide table",
    description: "Lists the high tides of a harbour.",
    inputSchema: {
      harbour: z.string().length(3).toUpperCase().describe("The harbour's code."),
      days: z.number().int().min(1).max(7).default(1),
      unit: z.enum(["m", "ft"]).optional(),
    },
    annotations: { readOnlyHint: true },
  },
  async ({ harbour, days, unit = "m" }) => {
    const tides = await fetchTides(harbour, days);
    if (!tides) return unknownHarbour(harbour);
    const height = (tide: Tide) => (unit === "m" ? tide.metres : tide.metres / 0.3048).toFixed(1);
    return {
      content: tides.map((tide) => ({ type: "text", text: `${tide.time}: ${height(tide)} ${unit}` })),
    };
  },
);

server.registerTool(
  "highest-tide",
  {
    description: "Finds the highest tide among some harbours.",
    inputSchema: z.object({
      harbours: z
        .array(z.string())
        .min(1)
        .refine((codes) => new Set(codes).size === codes.length, "names a harbour twice"),
    }),
    outputSchema: { harbour: z.string(), metres: z.number().positive() },
  },
  async ({ harbours }, extra) => {
    const tables = await Promise.all(harbours.map((harbour) => fetchTides(harbour, 2)));
    const progressToken = extra._meta?.progressToken;
    if (progressToken !== undefined) {
      await extra.sendNotification({
        method: "notifications/progress",
        params: { progressToken, progress: 1 },
      });
    }
    const peaks = tables.map((tides, at) => ({
      harbour: harbours[at],
      metres: Math.max(0, ...(tides ?? []).map((tide) => tide.metres)),
    }));
    const [output] = peaks.sort((left, right) => right.metres - left.metres);
    return { content: [{ type: "text", text: JSON.stringify(output, null, 2) }], structuredContent: output };
  },
);

server.tool("chart", "Draws a harbour's chart.", { harbour: z.string() }, async ({ harbour }) => {
  if (harbour === "") throw new Error("A chart needs a harbour.");
  await server.sendLoggingMessage({ level: "info", data: `Drawing ${harbour}` });
  return {
    content: [
      { type: "text", text: `The chart of ${harbour}` },
      { type: "image", data: btoa(harbour), mimeType: "image/png" },
    ],
  };
});

server.tool("units", () => ({ content: [{ type: "text", text: "m, ft" }] }));

server.registerResource("About tides", "tides://about", { mimeType: "text/plain" }, async (uri) => ({
  contents: [{ uri: uri.href, text: "Heights are above chart datum." }],
}));

server.registerResource("flag", "tides://flag", { mimeType: "image/png" }, async (uri) => ({
  contents: [{ uri: uri.href, blob: "iVA=" }],
}));

async function main() {
  const greeting = await Promise.resolve("Welcome to");
  server.registerResource(
    "harbour",
    new ResourceTemplate("tides://harbours/{name}", { list: undefined }),
    { description: "One harbour." },
    async (uri, { name }) => ({
      contents: [{ uri: uri.href, text: `${greeting} ${name} at ${uri.pathname}` }],
    }),
  );
  await server.connect(new StdioServerTransport());
  console.error("The tide server is running");
}

main().catch((error) => {
  console.error("The tide server failed:", error);
  process.exit(1);
});
