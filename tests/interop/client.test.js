// The official TypeScript client, on both transports and in both kinds of revision.
// It checks structured content against each listed tool's schema itself.

import assert from "node:assert/strict";
import { afterEach, beforeEach, describe, test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { eventually, Host, TOOLCELL } from "./host.js";

const STATELESS = "2026-07-28";
const WITH_HANDSHAKE = "2025-11-25";

const call = (client, name, args = {}, options = {}) => client.callTool({ name, arguments: args }, options);
const names = async (client) => (await client.listTools()).tools.map((tool) => tool.name);
const bytes = (base64) => Buffer.from(base64, "base64").toString("latin1");

/** Adds a note, and returns all the notes of the instance that took it. */
async function note(client, text, session) {
  const _meta = session && { "toolcell/session": session };
  const answer = await client.callTool({ name: "unruly__note", arguments: { text }, _meta });
  return answer.structuredContent.result;
}

function scenarios(isHttp, revision) {
  let host, url, clients;

  beforeEach(() => {
    [host, url, clients] = [new Host("text", "unruly", "conformance"), undefined, []];
  });

  afterEach(async () => {
    await Promise.all(clients.map((client) => client.close()));
    await host.close();
  });

  async function transport(headers) {
    if (!isHttp) {
      return new StdioClientTransport({
        command: TOOLCELL,
        args: [...host.serve, "--stdio", "--log", "off"],
      });
    }
    url ??= new URL("/mcp", await host.listen());
    return new StreamableHTTPClientTransport(url, { requestInit: { headers } });
  }

  async function connect(headers = {}) {
    const versionNegotiation = { mode: revision === STATELESS ? "auto" : "legacy" };
    const client = new Client({ name: "interop", version: "1" }, { versionNegotiation });
    clients.push(client);
    await client.connect(await transport(headers));
    return client;
  }

  test("tools are listed and answer", async () => {
    const client = await connect();
    assert.equal(client.getNegotiatedProtocolVersion(), revision);
    const listed = await names(client);
    for (const name of ["text__stats", "list_tools", "reload_tools"]) assert.ok(listed.includes(name), name);

    const stats = await call(client, "text__stats", { text: "one two Zoë" });
    assert.equal(stats.structuredContent.words, 3);
    assert.deepEqual(JSON.parse(stats.content[0].text), stats.structuredContent);

    const drawing = await call(client, "unruly__draw");
    assert.deepEqual(drawing.structuredContent, { result: [{ children: [{ children: [] }] }] });
    const [, image, sound, document] = drawing.content;
    assert.deepEqual([image.data, sound.data, document.resource.blob].map(bytes), [
      "\x89PNG",
      "RIFF",
      "%PDF",
    ]);

    // Over stateless HTTP, this argument must be in a header as well.
    const routed = await call(client, "conformance__test_custom_headers", { region: "Zürich" });
    assert.deepEqual(routed.structuredContent, { ran: "test_custom_headers" });
  });

  test("failures are results, and an unknown tool is an error", async () => {
    const client = await connect();
    for (const [name, args, kind] of [
      ["text__stats", { text: 7 }, "invalid_arguments"],
      ["unruly__refuse", {}, "tool"],
      ["unruly__note", { text: "", then: "panic" }, "trap"],
    ]) {
      const answer = await call(client, name, args);
      assert.deepEqual([answer.isError, JSON.parse(answer.content[0].text).kind], [true, kind]);
    }
    await assert.rejects(call(client, "text__stast"), {
      code: -32602,
      message: /Did you mean 'text__stats'/,
    });
  });

  test("progress gets through", async () => {
    const reports = [];
    const onprogress = ({ progress, total, message }) => reports.push([progress, total, message]);
    // The client drops reports that it reads together with the result, so this call waits to be cancelled.
    const cancel = new AbortController();
    const client = await connect();
    const waiting = call(
      client,
      "unruly__note",
      { text: "", wait_ms: 600_000 },
      { onprogress, signal: cancel.signal },
    );
    const cancelled = assert.rejects(waiting, /enough/);
    await eventually(() => reports.length, "a report");
    cancel.abort("enough");
    await cancelled;
    assert.deepEqual(reports, [[0, undefined, "noted"]]);
    assert.deepEqual(await note(client, "next"), ["next"]);
  });

  test("providers are resources", async () => {
    const client = await connect();
    assert.ok((await client.listResources()).resources.some(({ uri }) => uri === "test://static-text"));
    const { resourceTemplates } = await client.listResourceTemplates();
    assert.equal(resourceTemplates[0].uriTemplate, "test://template/{id}/data");
    const read = async (uri) => (await client.readResource({ uri })).contents[0];
    assert.deepEqual(JSON.parse((await read("test://template/a%20b/data")).text), { id: "a b" });
    assert.ok(bytes((await read("test://static-binary")).blob).startsWith("\x89PNG"));
    await assert.rejects(read("test://nothing"), /there is no resource/);
  });

  test("each session keeps an instance", async () => {
    host.write("unruly.toml", 'isolation = "session"');
    const client = await connect();
    assert.deepEqual(await note(client, "a1", "a"), ["a1"]);
    assert.deepEqual(await note(client, "b1", "b"), ["b1"]);
    assert.deepEqual(await note(client, "a2", "a"), ["a1", "a2"]);
    assert.deepEqual(await note(client, "first"), ["first"]);
    const kept = isHttp && revision === STATELESS ? [] : ["first"];
    assert.deepEqual(await note(client, "second"), [...kept, "second"]);
  });

  test("a dropped plugin is announced", async () => {
    const client = await connect();
    let isAnnounced = false;
    client.setNotificationHandler("notifications/tools/list_changed", () => {
      isAnnounced = true;
    });
    assert.ok(!(await names(client)).includes("jq__query"));
    if (revision === STATELESS) await client.listen({ toolsListChanged: true });
    host.add("jq");
    await eventually(() => isAnnounced, "the notification");
    assert.ok((await names(client)).includes("jq__query"));
    const answer = await call(client, "jq__query", { filter: ". + 1", input: 1 });
    assert.deepEqual(answer.structuredContent, { results: [2] });
  });

  if (!isHttp) return;

  test("a key opens its own scope and tools", async () => {
    const key = (...terms) => ({ Authorization: `Bearer ${host.createKey(...terms)}` });
    const acme = key("--tenant", "acme", "--env", "prod");
    const [admin, narrow] = [key("--admin"), key("--tools", "text__stats")];
    const scopeFor = async (headers) => {
      const { tenant, env } = (await call(await connect(headers), "unruly__whoami")).structuredContent;
      return `${tenant}/${env}`;
    };
    assert.equal(await scopeFor(acme), "acme/prod");
    assert.equal(
      await scopeFor({ ...admin, "Toolcell-Tenant": "other", "Toolcell-Env": "test" }),
      "other/test",
    );
    assert.deepEqual(await names(await connect(narrow)), ["text__stats", "list_tools"]);
    await assert.rejects(connect(), { status: 401 });
    await assert.rejects(connect({ Authorization: "Bearer wrong" }), { status: 401 });
    await assert.rejects(connect({ ...acme, "Toolcell-Tenant": "other" }), { status: 403 });
  });
}

for (const revision of [STATELESS, WITH_HANDSHAKE]) {
  describe(`stdio, ${revision}`, () => scenarios(false, revision));
  describe(`HTTP, ${revision}`, () => scenarios(true, revision));
}
