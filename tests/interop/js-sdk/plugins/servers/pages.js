#!/usr/bin/env node
// A server in plain JavaScript with no types: cheerio, Node's modules, and `connect` at the top level.

import { createHash } from "node:crypto";
import { extname } from "node:path";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import * as cheerio from "cheerio";
import { z } from "zod";

const server = new McpServer({ name: "pages", version: "1.0.0" });

function reply(text) {
  return { content: [{ type: "text", text }] };
}

server.registerTool(
  "links",
  {
    description: "Lists the links of a page.",
    inputSchema: { html: z.string(), base: z.url(), limit: z.number().int().positive().default(20) },
    outputSchema: { links: z.array(z.object({ text: z.string(), url: z.string(), extension: z.string() })) },
  },
  async ({ html, base, limit }) => {
    const $ = cheerio.load(html);
    const links = $("a[href]")
      .toArray()
      .slice(0, limit)
      .map((anchor) => {
        const url = new URL($(anchor).attr("href"), base);
        return { text: $(anchor).text().trim(), url: url.href, extension: extname(url.pathname) };
      });
    return { ...reply(`Found ${links.length} links`), structuredContent: { links } };
  },
);

server.tool(
  "fingerprint",
  "Hashes the text of a page that is given in base64.",
  { page: z.base64(), algorithm: z.enum(["sha256", "md5"]).default("sha256") },
  { readOnlyHint: true, openWorldHint: false },
  async ({ page, algorithm }) => {
    const text = cheerio.load(Buffer.from(page, "base64").toString("utf8"))("body").text();
    return reply(`${createHash(algorithm).update(text).digest("hex")} ${Buffer.byteLength(text)}`);
  },
);

await server.connect(new StdioServerTransport());
