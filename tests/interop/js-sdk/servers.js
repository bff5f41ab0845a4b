// The servers in `plugins/servers` run under the MCP TypeScript SDK and, with other imports, in the sandbox.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { after, before, describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Host } from "../host.js";
import { folderWith } from "./project.js";
import { build, connectTo, newClient, sourceOf, tryBuild } from "./served.js";

const FILES = { tides: "tides.ts", pages: "pages.js" };
const PAGE = '<body><p>Caf&eacute; <a href="../menu.pdf"> Menu </a><a href="?q=é">Find</a><a>None</a>';
const PAGE_IN_BASE64 = Buffer.from(PAGE).toString("base64");

/** A server, a tool, its arguments, and whether the call succeeds, is refused for its arguments, or fails. */
const CALLS = [
  ["tides", "list-tides", { harbour: "dov" }, "succeeds"],
  ["tides", "list-tides", { harbour: "DOV", days: 3, unit: "ft", other: 1 }, "succeeds"],
  ["tides", "list-tides", { harbour: "XXX" }, "fails"],
  ["tides", "list-tides", { harbour: "DOV", days: -5 }, "is refused"],
  ["tides", "highest-tide", { harbours: ["DOV", "BRS"] }, "succeeds"],
  ["tides", "highest-tide", { harbours: ["DOV", "DOV"] }, "is refused"],
  ["tides", "chart", { harbour: "DOV" }, "succeeds"],
  ["tides", "chart", { harbour: "" }, "fails"],
  ["tides", "units", {}, "succeeds"],
  ["pages", "links", { html: PAGE, base: "https://example.com/a/b" }, "succeeds"],
  ["pages", "links", { html: PAGE, base: "nowhere" }, "is refused"],
  ["pages", "fingerprint", { page: PAGE_IN_BASE64 }, "succeeds"],
  ["pages", "fingerprint", { page: PAGE_IN_BASE64, algorithm: "md5" }, "succeeds"],
];

function tideService() {
  return createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://localhost");
    const metres = { "/harbours/DOV": 6.1, "/harbours/BRS": 12.4 }[pathname];
    const tideOf = (_, day) => ({ time: `day ${day}`, metres: metres + day / 4 });
    if (metres) response.end(JSON.stringify(Array.from({ length: searchParams.get("days") }, tideOf)));
    else response.writeHead(404).end();
  });
}

async function runNatively(file, source) {
  const cwd = folderWith({ [file]: source, "package.json": '{"type": "module"}' });
  const homes = { "@modelcontextprotocol/sdk": "..", zod: "..", cheerio: "../../../guest-sdk/js" };
  for (const [name, home] of Object.entries(homes)) {
    const link = join(cwd, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(fileURLToPath(new URL(`${home}/node_modules/${name}`, import.meta.url)), link);
  }
  const client = newClient();
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [file], cwd, stderr: "ignore" }),
  );
  return client;
}

/** The project's files with the server in place of the template's module, which is the only change to it. */
function ported(file, source) {
  const server = source.replaceAll(/"@modelcontextprotocol\/sdk\/.*"/g, '"toolcell/mcp"');
  return { "src/index.ts": `import "./${file.replace(".ts", ".js")}";`, [`src/${file}`]: server };
}

const textsOf = ({ content }) => content.filter((it) => it.type === "text").map((it) => it.text);
const imagesOf = ({ content }) => content.filter((it) => it.type === "image");

describe("servers that were written for the MCP SDK", () => {
  const [host, service, native] = [new Host(), tideService(), {}];
  let sandboxed;

  before(async () => {
    await once(service.listen(0, "127.0.0.1"), "listening");
    const address = `127.0.0.1:${service.address().port}`;
    for (const [name, file] of Object.entries(FILES)) {
      const source = sourceOf(`servers/${file}`).replace("tides.invalid", address);
      native[name] = await runNatively(file, source);
      host.write(`${name}.wasm`, build(ported(file, source)));
    }
    host.write("tides.toml", `allow.hosts = ["${address}"]`);
    sandboxed = await connectTo(await host.listen());
  });

  after(async () => {
    for (const client of [sandboxed, ...Object.values(native)]) await client?.close();
    await host.close();
    service.close().closeAllConnections();
  });

  for (const [server, tool, args, outcome] of CALLS) {
    test(`${tool} ${outcome} with ${JSON.stringify(args)}`, async () => {
      const expected = await native[server].callTool({ name: tool, arguments: args });
      const actual = await sandboxed.callTool({ name: `${server}__${tool}`, arguments: args });
      const [text, value] = [textsOf(expected).join("\n"), JSON.parse(textsOf(actual)[0])];
      assert.equal(expected.isError ?? false, outcome !== "succeeds", text);
      if (outcome === "is refused") assert.equal(value.kind, "invalid_arguments");
      if (outcome === "fails")
        assert.deepEqual([value.kind, value.error.split(" (at src/")[0]], ["tool", text]);
      if (outcome === "succeeds") assert.deepEqual(value, expected.structuredContent ?? { result: text });
      assert.deepEqual(imagesOf(actual), imagesOf(expected));
    });
  }

  test("the same tools are listed, with the same descriptions and rules", async () => {
    const summaryOf = ({ description, inputSchema, annotations }) => ({
      description: description ?? "",
      properties: inputSchema.properties,
      required: inputSchema.required,
      isReadOnly: annotations?.readOnlyHint ?? false,
    });
    const expected = {};
    for (const [server, client] of Object.entries(native)) {
      for (const tool of (await client.listTools()).tools)
        expected[`${server}__${tool.name}`] = summaryOf(tool);
    }
    const listed = (await sandboxed.listTools()).tools.filter((tool) => tool.name.includes("__"));
    assert.deepEqual(Object.fromEntries(listed.map((tool) => [tool.name, summaryOf(tool)])), expected);
  });

  test("resources have the same contents", async () => {
    for (const uri of ["tides://about", "tides://flag", "tides://harbours/Le%20Havre"]) {
      const read = async (client) => {
        const [{ text, blob }] = (await client.readResource({ uri })).contents;
        return { text, blob };
      };
      assert.deepEqual(await read(sandboxed), await read(native.tides));
    }
  });

  test("a result is held to its output schema, and a text that says more is attached", async () => {
    const unfit = await sandboxed.callTool({ name: "tides__highest-tide", arguments: { harbours: ["XXX"] } });
    assert.match(textsOf(unfit)[0], /does not fit the output schema: \/metres/);
    const links = await sandboxed.callTool({ name: "pages__links", arguments: { html: "", base: "a://b" } });
    assert.equal(links.content[1].resource.text, "Found 0 links");
  });
});

/** What a server does, its extension, and what the build says. */
const UNSUPPORTED = [
  [
    'server.registerPrompt("a", {}, () => {});',
    "ts",
    /index.ts:3:\d+: .*'registerPrompt'.* does not support it/,
  ],
  [
    'server.tool("a", () => server.server.elicitInput());',
    "js",
    /server.js:3:\d+: .*'server'.* does not support it/,
  ],
  [
    'server.resource("a", new ResourceTemplate("a://{b}", { list() {} }), () => {}); server.connect();',
    "js",
    /does not support `list` in the template of 'a'/,
  ],
  ['server.tool("a", { b: "string" }, () => {}); server.connect();', "js", /'b' in the input of 'a'/],
  ['server.tool("a", () => {});', "js", /no server was connected/],
];

describe("what toolcell/mcp does not support", () => {
  for (const [statement, extension, message] of UNSUPPORTED) {
    test(statement, () => {
      const source = `import { McpServer, ResourceTemplate } from "toolcell/mcp";
        const server = new McpServer({ name: "a", version: "1" });
        ${statement}`;
      const files = extension === "ts" ? { "src/index.ts": source } : ported("server.js", source);
      assert.match(tryBuild(files).stderr ?? "it was built", message);
    });
  }
});
