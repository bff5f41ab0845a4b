// Code mode through the official TypeScript client, and its declarations through the TypeScript compiler.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, beforeEach, describe, test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { eventually, Host, TOOLCELL, wasm } from "./host.js";

const MODES = { "2026-07-28": "auto", "2025-11-25": "legacy" };
const TSC = join(import.meta.dirname, "../../guest-sdk/js/node_modules/typescript/bin/tsc");
const READY_MADE = readdirSync(join(import.meta.dirname, "../../plugins/tools"));
const PRICES = { tea: 3, rice: 5, salt: 1, oil: 8 };
const PAGES = Object.keys(PRICES);
const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const ACCEPT = { action: "accept", content: {} };

/** A web site that answers no page until all are asked for, so that only requests in parallel get an answer. */
class Site {
  /** The response of each page that is asked for, while its connection is open. */
  waiting = new Map();
  requests = 0;
  #server = createServer((request, response) => {
    const page = request.url.slice(1);
    this.requests += 1;
    if (page === "pixel.png") {
      response.setHeader("content-type", "image/png").end(Buffer.from(PIXEL, "base64"));
      return;
    }
    this.waiting.set(page, response);
    response.on("close", () => this.waiting.delete(page));
    if (this.waiting.size < PAGES.length) return;
    for (const [name, waiting] of [...this.waiting].reverse()) {
      waiting
        .setHeader("content-type", "application/json")
        .end(JSON.stringify({ name, price: PRICES[name] }));
    }
  });

  async listen() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.address = `127.0.0.1:${this.#server.address().port}`;
  }

  /** An expression that reads the pages in parallel. */
  reading(pages) {
    return `Promise.all(${JSON.stringify(pages)}.map((page) => tools.fetch.get({ url: "http://${this.address}/" + page })))`;
  }

  close() {
    this.#server.close().closeAllConnections();
  }
}

/** Starts the host, and returns a client of it that has `answer` reply to each question. */
async function connect(host, isHttp, revision, answer) {
  const options = {
    versionNegotiation: { mode: MODES[revision] },
    capabilities: { elicitation: { form: {} } },
  };
  const client = new Client({ name: "interop", version: "1" }, options);
  client.setRequestHandler("elicitation/create", ({ params }) => answer(params));
  await client.connect(
    isHttp
      ? new StreamableHTTPClientTransport(new URL("/mcp", await host.listen()))
      : new StdioClientTransport({ command: TOOLCELL, args: [...host.serve, "--stdio", "--log", "off"] }),
  );
  assert.equal(client.getNegotiatedProtocolVersion(), revision);
  return client;
}

const outcomes = (calls) => calls.map(({ tool, outcome }) => [tool, outcome]);

function success({ isError, content, structuredContent }) {
  assert.ok(!isError, content[0].text);
  return structuredContent;
}

function failure({ isError, content }) {
  assert.ok(isError, content[0].text);
  return JSON.parse(content[0].text);
}

/** Gives the enclosing suite a site, and a client of a host that may read it. */
function stage(offer, isHttp, revision) {
  const stage = { site: new Site() };
  let host;

  before(async () => {
    await stage.site.listen();
    host = new Host("fetch", "jq", "notes");
    // The time limits outlast a test's wait, so that only cancelling can close a connection.
    host.write("fetch.toml", `allow = { hosts = ["${stage.site.address}"] }\nlimits = { timeout = "5m" }`);
    host.configure('code = { timeout = "5m" }');
    host.write("notes.toml", 'approve = ["delete"]\nallow = { keyvalue = true }');
    host.serve.push("--offer", offer);
    stage.client = await connect(host, isHttp, revision, (question) => {
      stage.questions.push(question);
      return stage.answer();
    });
  });

  beforeEach(() => {
    Object.assign(stage, { questions: [], answer: () => ACCEPT });
    stage.site.requests = 0;
  });

  after(async () => {
    stage.site.close();
    await stage.client?.close();
    await host.close();
  });

  stage.call = (name, args, options) => stage.client.callTool({ name, arguments: args }, options);
  stage.names = async () => (await stage.client.listTools()).tools.map(({ name }) => name).sort();
  stage.askedArguments = () => stage.questions.map(({ message }) => JSON.parse(message.split("\n")[1]));
  return stage;
}

function assertAttachesPixel({ content }) {
  const images = content.filter(({ type }) => type === "image");
  assert.deepEqual(images, [{ type: "image", mimeType: "image/png", data: PIXEL }]);
}

function scripts(isHttp, revision) {
  const it = stage("code", isHttp, revision);
  const run = (code, options) => it.call("run_code", { code }, options);
  const evaluate = async (expression) => success(await run(`return ${expression}`)).result;
  const isSaved = async (title) => (await evaluate("tools.notes.list()")).titles.includes(title);
  const shopping = (title) => `
    const pages = await ${it.site.reading(PAGES)};
    const filter = 'map(fromjson) | (map(.name) | join("+")) + " = " + (map(.price) | add | tostring)';
    const { results: [text] } = await tools.jq.query({ filter, input: pages.map((page) => page.content) });
    console.log("joined", pages.length);
    return await tools.notes.save({ title: "${title}", text });`;
  const text = "tea+rice+salt+oil = 17";
  const reads = [...PAGES.map(() => "fetch__get"), "jq__query"].map((tool) => [tool, "ok"]);

  test("only the search and scripts are listed", async () => {
    assert.deepEqual(await it.names(), ["run_code", "search_tools"]);
  });

  test("a script reads pages in parallel, joins them, waits for approval and saves a note", async () => {
    let wasSavedEarly;
    it.answer = async () => {
      wasSavedEarly = await isSaved("accepted");
      return ACCEPT;
    };
    const { result, logs, calls } = success(await run(shopping("accepted")));
    assert.deepEqual([result, logs], [{ title: "accepted", created: true }, ["joined 4"]]);
    assert.deepEqual(outcomes(calls), [...reads, ["notes__save", "ok"]]);
    assert.deepEqual(it.askedArguments(), [{ title: "accepted", text }]);
    assert.match(it.questions[0].message, /^Allow the tool 'notes__save'/);
    assert.equal(wasSavedEarly, false);
    assert.equal(
      it.site.requests,
      PAGES.length,
      "the script goes on where it waited, and reads nothing again",
    );
    assert.equal((await evaluate('tools.notes.get({ title: "accepted" })')).text, text);
  });

  test("a declined approval leaves nothing written", async () => {
    it.answer = () => ({ action: "decline" });
    const { kind, error, logs, calls } = failure(await run(shopping("declined")));
    assert.deepEqual([kind, logs], ["denied", ["joined 4"]]);
    assert.match(error, /line 6\b/);
    assert.deepEqual(outcomes(calls), [...reads, ["notes__save", "denied"]]);
    assert.deepEqual(it.askedArguments(), [{ title: "declined", text }]);
    assert.equal(await isSaved("declined"), false);
  });

  test("approving for the rest of a script asks once, and does not hold for the next script", async () => {
    const saving = `
      const save = (text) => tools.notes.save({ title: "rest", text, append: true });
      await Promise.all([save("x"), save("x")]);
      await save("y");`;
    it.answer = () => ({ action: "accept", content: { rest_of_script: true } });
    success(await run(saving));
    assert.equal(it.questions.length, 1);
    assert.equal(it.questions[0].requestedSchema.properties.rest_of_script.type, "boolean");

    it.answer = () => ACCEPT;
    success(await run(saving));
    assert.equal(it.questions.length, 1 + 3);
    assert.equal((await evaluate('tools.notes.get({ title: "rest" })')).text, "x\nx\ny\nx\nx\ny");
  });

  test("cancelling stops the calls in flight", async () => {
    const [cancel, some] = [new AbortController(), PAGES.slice(1)];
    const code = `try { await ${it.site.reading(some)} } finally { await tools.notes.save({ title: "late", text: "x" }) }`;
    const cancelled = assert.rejects(run(code, { signal: cancel.signal }), /enough/);
    await eventually(() => it.site.waiting.size === some.length, "the requests");
    cancel.abort("enough");
    await cancelled;
    await eventually(() => it.site.waiting.size === 0, "the connections to close");
    assert.equal(await isSaved("late"), false);
    assert.deepEqual(it.questions, []);
  });

  test("an attachment that a script returns is an image", async () => {
    assertAttachesPixel(await run(`return (await ${it.site.reading(["pixel.png"])})[0].attachments`));
  });
}

function searches(isHttp, revision) {
  const it = stage("search", isHttp, revision);
  const callTool = (name, args) => it.call("call_tool", { name, arguments: args });

  test("a tool is found and called, and its attachment arrives", async () => {
    assert.deepEqual(await it.names(), ["call_tool", "search_tools"]);
    const { tools } = success(await it.call("search_tools", { query: "fetching URLs", limit: 1 }));
    assert.equal(tools.length, 1);
    assert.match(tools[0].declaration, /tools\.fetch \{ function get\(/);
    const answer = await callTool(tools[0].name, { url: `http://${it.site.address}/pixel.png` });
    assertAttachesPixel(answer);
    assert.equal(JSON.parse(answer.content[0].text).media_type, "image/png");
  });

  test("call_tool is checked and approved like a direct call", async () => {
    const title = "searched";
    assert.equal(failure(await callTool("notes__save", { title, text: 1 })).fields[0].pointer, "/text");
    success(await callTool("notes__save", { title, text: "x" }));
    it.answer = () => ({ action: "decline" });
    assert.equal(failure(await callTool("notes__delete", { title })).kind, "denied");
    it.answer = () => ACCEPT;
    assert.deepEqual(success(await callTool("notes__delete", { title })), { deleted: true });
    assert.deepEqual(it.askedArguments(), [{ title }, { title }]);
  });
}

for (const revision of Object.keys(MODES)) {
  for (const [transport, isHttp] of Object.entries({ stdio: false, HTTP: true })) {
    describe(`scripts over ${transport}, ${revision}`, () => scripts(isHttp, revision));
    describe(`a search over ${transport}, ${revision}`, () => searches(isHttp, revision));
  }
}

/** The names under which `notes` is installed again. */
const ALIASES = ["default", "delete", "3d-notes"];
/** For each tool of `awkward_server.js`, arguments that fit and arguments that do not. */
const AWKWARD = {
  "get-user": ["{ id: 1 }", '{ login: "a" }'],
  get_user: ['{ login: "a" }', "{ id: 1 }"],
  "2fa": ['{ code: "1" }', "{ code: 1 }"],
  default: ['{ value: "a" }', "{ value: 1 }"],
  delete: ["{ id: 1 }", ""],
  await: ["", "{}, 1"],
  constructor: ["{}", "{}, 1"],
  keys: ['{ "content-type": "a", "1st": "b", class: "c", größe: "d" }', '{ "1st": "b" }'],
  comments: ['{ glob: "*" }', "{ glob: 1 }"],
  tree: ['{ root: { label: "a", children: [{ label: "b" }] } }', "{ root: { label: 1 } }"],
  shapes: [
    '{ choice: -1.5, pair: ["a", 1], either: ["a", { id: 1 }], both: { a: "", b: "" }, open: { n: 1 } }',
    '{ both: { a: "" } }',
  ],
};
const AWKWARD_USES = [
  ...Object.entries(AWKWARD).map(([operation, uses]) => [`mcp__odd-one__${operation}`, ...uses]),
  ...ALIASES.map((plugin) => [`${plugin}__delete`, '{ title: "a" }', "{ title: 1 }"]),
];
const RIGHT_USES = `
  const page = await tools.fetch.get({ url: "a", max_chars: 10 });
  const bytes: Uint8Array | undefined = page.attachments?.[0].bytes;
  const { results } = await tools.jq.query({ filter: ".", input: [page.title, bytes] });
  const created: boolean = (await tools.notes.save({ title: "a", text: results[0] })).created;
  const paths: string[] = (await tools.files.list()).entries.map((entry) => entry.path);
  await tools.files.delete({ path: paths[0], recursive: created });
  const words: number = (await tools.text.stats({ text: (await tools.time.now()).weekday })).words;
  const plan = await tools.toolcell.code_exec({ ops: [{ op: "repo-read", path: "a", end_line: words }] });
  const status: "passed" | "failed" = plan.status;
  const heat: number = (await tools.mcp__all.get_structured_content({ location: "Chicago" })).temperature;
  await tools.mcp__all.get_sum({ a: heat, b: status.length })`;
const WRONG_USES = [
  "tools.fetch.get({ url: 1 })",
  'tools.notes.save({ title: "a" })',
  'tools.files.delete({ path: "a", force: true })',
  "(await tools.time.now()).unix.length",
  'tools.toolcell.code_exec({ ops: [{ op: "repo-burn" }] })',
  'tools.mcp__all.get_sum({ a: "1", b: 2 })',
];

describe("declarations", () => {
  let folder, host, client, declarations;
  const run = async (code) => success(await client.callTool({ name: "run_code", arguments: { code } }));

  /** A call of a tool, by the path that its declaration gives it. */
  function use(name, args) {
    const declaration = declarations.get(name);
    const [, namespace, operation] = declaration.match(/^declare namespace (\S+) \{ function (\S+?)\(/);
    return `${namespace}.${declaration.match(/export \{ _ as (\S+) \} \}$/)?.[1] ?? operation}(${args})`;
  }

  before(async () => {
    folder = mkdtempSync(join(tmpdir(), "toolcell-"));
    host = new Host(...READY_MADE);
    for (const alias of ALIASES) {
      host.write(`${alias}.wasm`, wasm("notes"));
      host.write(`${alias}.toml`, "allow = { keyvalue = true }");
    }
    const upstream = (file) => ({ command: process.execPath, args: [join(import.meta.dirname, file)] });
    const mcpServers = { all: upstream("everything.js"), "odd-one": upstream("awkward_server.js") };
    host.write("mcp.json", JSON.stringify({ mcpServers }));
    host.configure('offer = ["tools", "code"]\n[code]\napprove = "none"\noutput = "1MiB"');
    host.serve.push("--workspace", folder);
    client = await connect(host, false, "2025-11-25", assert.fail);

    const expected = ["code_exec", "mcp__all__", "mcp__odd-one__", ...READY_MADE.map((it) => `${it}__`)];
    const listed = await eventually(async () => {
      const names = (await client.listTools()).tools.map(({ name }) => name);
      return expected.every((start) => names.some((name) => name.startsWith(start))) && names;
    }, "all tools");
    const names = JSON.stringify(listed.filter((name) => !["run_code", "search_tools"].includes(name)));
    declarations = new Map((await run(`return ${names}.map((it) => [it, describe(it).declaration])`)).result);
  });

  after(async () => {
    await client?.close();
    await host.close();
    rmSync(folder, { recursive: true });
  });

  test("tsc accepts each alone and all together, and tells right uses from wrong ones", () => {
    const right = [RIGHT_USES, ...AWKWARD_USES.map(([name, args]) => use(name, args))];
    const wrong = [...WRONG_USES, ...AWKWARD_USES.map(([name, , args]) => use(name, args))];
    const joined = [...declarations.values(), ...right, ...wrong.map((it) => `// @ts-expect-error\n${it}`)];
    // Each file is a module, so that one run of the compiler checks each without the others.
    const files = [...declarations, ["joined", joined.join(";\n")]].map(([name, text]) => {
      writeFileSync(join(folder, `${name}.mts`), text);
      return `${name}.mts`;
    });
    const flags = [
      "--strict",
      "--noEmit",
      "--skipDefaultLibCheck",
      "--lib",
      "es2022",
      "--module",
      "nodenext",
    ];
    const tsc = spawnSync(process.execPath, [TSC, ...flags, ...files], { cwd: folder, encoding: "utf8" });
    assert.equal(tsc.status, 0, tsc.stdout + tsc.stderr);
  });

  test("a declared path calls the tool that it was declared for", async () => {
    const uses = AWKWARD_USES.map(([name, args]) => use(name, args));
    const { calls } = await run(`await Promise.allSettled([${uses}])`);
    assert.deepEqual(
      outcomes(calls),
      AWKWARD_USES.map(([name]) => [name, "ok"]),
    );
  });
});
