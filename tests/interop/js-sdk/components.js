// The example and `probe.ts`, built and then called through a host.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { after, before, describe, test } from "node:test";
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { eventually, Host, TOOLCELL } from "../host.js";
import { EXAMPLE, folderWith, fromPackage, newProject, node } from "./project.js";

const PRIVATE = "a-variable-of-the-builder";

function build(project) {
  const out = join(folderWith(), "new folder/out.wasm");
  const { status, stdout, stderr } = node(project, ["toolcell/build.mjs", out], {
    PRIVATE,
    TMPDIR: folderWith(),
  });
  assert.deepEqual([status, stdout], [0, ""], stderr);
  return readFileSync(out);
}

const PACKERS = { gzip: gzipSync, zlib: deflateSync, raw: deflateRawSync, br: brotliCompressSync };

let unwanted = 0;

function webServer() {
  let firstOfPair;
  const meeting = [];
  return createServer(async (request, response) => {
    // A request that is aborted has no body.
    const body = await text(request).catch(() => "");
    const [, route, number, word] = request.url.split("/");
    if (route === "redirect") response.writeHead(Number(number), { location: "/echo" }).end();
    if (route === "loop") response.writeHead(302, { location: "/loop" }).end();
    if (route === "echo") response.end(`${request.method} ${body}`);
    if (route === "cut")
      response.writeHead(200, { "content-length": 9 }).write("a", () => response.destroy());
    if (route === "pair" && firstOfPair) for (const each of [firstOfPair, response]) each.end("met");
    if (route === "pair") firstOfPair = response;
    if (route === "packed") {
      const packed = number === "damaged" ? "no gzip" : PACKERS[number]("é".repeat(100_000));
      response.writeHead(200, { "content-encoding": word }).end(packed);
    }
    if (route === "unwanted") unwanted++;
    if (route === "meet") {
      // `/meet/N/TEXT` is answered only once N such requests are open.
      meeting.push(() => response.writeHead(200, { "content-type": "text/plain" }).end(word));
      if (meeting.length === Number(number)) for (const answer of meeting.splice(0)) answer();
    }
  });
}

describe("components", () => {
  const [host, web] = [new Host("text", "fetch"), webServer()];
  const client = new Client({ name: "interop", version: "1" }, { versionNegotiation: { mode: "legacy" } });
  let probe, url, site;

  async function call(tool, args = {}, scope = "default/envs/default", user = undefined) {
    const headers = user ? { "Toolcell-User": user } : {};
    const request = { method: "POST", headers, body: JSON.stringify(args) };
    return (await fetch(`${url}/v1/tenants/${scope}/tools/${tool}`, request)).json();
  }

  /** Runs `work` on one instance, which must be kept. */
  async function onOneInstance(work) {
    const first = await call("probe/count");
    await work();
    assert.equal(await call("probe/count"), first + 1);
  }

  before(async () => {
    probe = build(newProject({ "src/index.ts": readFileSync(new URL("probe.ts", import.meta.url)) }));
    host.write("versions.wasm", build(EXAMPLE));
    await once(web.listen(0, "127.0.0.1"), "listening");
    const address = `127.0.0.1:${web.address().port}`;
    site = `http://${address}`;
    host.write("probe.wasm", probe);
    host.write("token", "a secret");
    host.write(
      "probe.toml",
      `allow = { hosts = ["${address}", "localhost:${web.address().port}"], calls = ["text__stats", "fetch__*"], keyvalue = true }
      config = { units = "metric" }
      secrets.token = { file = "token", hosts = ["${address}"], as = "bearer" }`,
    );
    host.write("fetch.toml", `allow.hosts = ["${address}"]`);
    host.write("tenants/sharing/probe.toml", 'state = "tenant"');
    host.write("ungranted.wasm", probe);
    host.write("ungranted.toml", 'isolation = "fresh"');
    url = await host.listen();
    await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", url)));
  });

  after(async () => {
    await client.close();
    await host.close();
    web.close().closeAllConnections();
  });

  test("the example is listed and answers", async () => {
    const listed = (await client.listTools()).tools.find((tool) => tool.name === "versions__satisfies");
    assert.match(listed.description, /^Tells whether a version is in a range/);
    assert.deepEqual(listed.inputSchema.required, ["version", "range"]);
    assert.equal(listed.annotations.readOnlyHint, true);

    assert.equal(await call("versions/satisfies", { range: "^1.2", version: "1.4.2" }), true);
    assert.equal(await call("versions/highest", { versions: ["1.9.0", "1.10.0"] }), "1.10.0");
    assert.equal(await call("versions/highest", { versions: ["1.9.0"], range: "^2" }), null);
    const move = await call("versions/compare", { from: "1.2.3", to: "2.0.0" });
    assert.deepEqual(move, { direction: "upgrade", change: "major", compatible: false });
    const refusal = await call("versions/sort", { versions: ["1.0.0", "latest"] });
    assert.deepEqual(refusal.fields, [{ pointer: "/versions/1", message: "must be like 1.4.2" }]);
    assert.equal((await call("versions/sort", { versions: [], other: 1 })).kind, "invalid_arguments");
  });

  test("a component has what it asks for, and not the builder's variables or an HTTP handler", async () => {
    assert.ok(
      probe.includes('"requests":{"calls":["text__stats","fetch__*"],"secrets":["token"],"keyvalue":true}'),
    );
    for (const text of [PRIVATE, "toolcell js ", dirname(dirname(EXAMPLE))])
      assert.ok(!probe.includes(text), text);
    const wit = await (await fromPackage("@bytecodealliance/jco")).componentWit(probe);
    assert.deepEqual(wit.match(/export .*/g), [
      "export toolcell:plugin/providers@0.1.0;",
      "export toolcell:plugin/operations@0.1.0;",
    ]);
  });

  test("arguments reach their parameters", async () => {
    assert.equal(await call("probe/pad", { text: "é😀" }), ".é😀");
    assert.equal(await call("probe/pad", { text: "a", width: 2 }), ".a");
    assert.equal(await call("probe/inherited"), "undefined");
  });

  test("the context tells whom the call is for", async () => {
    const settings = { units: "metric" };
    const expected = { tenant: "default", environment: "staging", settings, secrets: [true, false] };
    assert.deepEqual(await call("probe/whoami", {}, "default/envs/staging"), expected);
  });

  test("each call has its own user, even on a shared instance", async () => {
    const users = ["auth0|123", "bob", undefined, "auth0|123"];
    async function lastVisit(tenant) {
      let answer;
      for (const user of users) answer = await call("probe/visit", {}, `${tenant}/envs/default`, user);
      return answer;
    }
    assert.deepEqual(await lastVisit("acme"), ["auth0|123", "auth0|123"]);
    assert.deepEqual(await lastVisit("sharing"), users.map(String));
  });

  test("logs, progress and attachments reach the client", async () => {
    const heard = [];
    client.setNotificationHandler("notifications/message", ({ params }) =>
      heard.push(JSON.stringify(params)),
    );
    await client.setLoggingLevel("debug");
    const onprogress = ({ progress, total, message }) => heard.push(`${progress} of ${total}: ${message}`);
    const { content } = await client.callTool(
      { name: "probe__report", arguments: { text: "hi" } },
      { onprogress },
    );
    assert.deepEqual(content.at(-1), { type: "image", mimeType: "image/png", data: "AQL/" });
    for (const line of ["logged hi", "1 of 2: hi"]) {
      await eventually(() => heard.some((it) => it.includes(line)), line);
    }
  });

  test("the console reaches the host's log", () => {
    const words = ["call", "ungranted", "report", '{"text": "hi"}', ...host.serve.slice(1)];
    assert.match(
      spawnSync(TOOLCELL, words, { encoding: "utf8" }).stderr,
      /INFO printed hi plugin="ungranted"/,
    );
  });

  test("a tool calls those that it was granted", async () => {
    assert.equal((await call("probe/relay", { tool: "text__stats", args: { text: "a b" } })).words, 2);
    assert.equal(await call("probe/relay", { tool: "versions__sort", args: { versions: [] } }), "denied");
    assert.equal((await call("probe/relay", { tool: "text__stats", args: {} })).kind, "tool");
  });

  /** The URLs of pages that must be read `atOnce` at a time, and their texts. */
  function meetings(count, atOnce = 16) {
    const texts = Array.from({ length: count }, (_, index) => String(index));
    return [texts.map((it) => `${site}/meet/${atOnce}/${it}`), texts];
  }

  test("sixteen started calls overlap, and the others wait", async () => {
    const [urls, texts] = meetings(48);
    assert.deepEqual(await call("probe/gather", { urls }), texts);
  });

  test("started calls overlap with requests and timers", async () => {
    const [urls, texts] = meetings(4, 4);
    assert.deepEqual(await call("probe/gather", { urls: urls.slice(0, 2), direct: urls.slice(2) }), texts);
    assert.deepEqual(await call("probe/gather", { urls: [`${site}/silent`], patience: 50 }), [
      "TimeoutError",
    ]);
  });

  test("a started call fails alone", async () => {
    const answer = await call("probe/gather", { urls: [7, `${site}/meet/1/a`] });
    assert.deepEqual(answer, [["invalid_arguments", ["/url"]], "a"]);
    const refusals = await call("probe/gather", { urls: Array(17).fill(""), tool: "versions__sort" });
    assert.deepEqual(refusals, Array(17).fill(["denied", []]));
  });

  test("aborted calls leave their room, or never start", async () => {
    const paths = [...Array(15).fill("silent"), "meet/1/won", ...Array(4).fill("unwanted")];
    const [later, texts] = meetings(16);
    const answer = await call("probe/race", { urls: paths.map((it) => `${site}/${it}`), later });
    assert.deepEqual(answer, [
      [...Array(15).fill("AbortError"), "won", ...Array(5).fill("AbortError")],
      texts,
    ]);
    assert.equal(unwanted, 0);
  });

  test("started calls end with their caller", () =>
    onOneInstance(async () => {
      for (const urls of [Array(17).fill(`${site}/silent`), []]) {
        assert.equal(await call("probe/abandon", { urls }), null);
      }
      const [urls, texts] = meetings(16);
      assert.deepEqual(await call("probe/gather", { urls }), texts);
    }));

  const FAILURES = [
    ["fields", /no/, { kind: "invalid_arguments", fields: [{ pointer: "/how", message: "is wrong" }] }],
    ["retry", /^later$/, { retry_after_ms: 1500 }],
    ["exception", /^JSON.parse/],
    ["text", /^only text$/],
    ["object", /^{"code":7}$/],
    ["timer", /malformed URI/],
    ["microtask", /malformed URI/],
    ["recursion", /too much recursion/],
    ["stale", /after its call ended/],
    ["staleUser", /after its call ended/],
    ["staleStart", /after its call ended/],
  ];
  for (const [how, message, expected] of FAILURES) {
    test(`the failure '${how}' is no trap`, () =>
      onOneInstance(async () => {
        await call("probe/keep");
        const { error, call_id: id, ...rest } = await call("probe/fail", { how });
        assert.match(error, message);
        assert.match(id, /^[0-9a-f]{16}$/);
        assert.deepEqual(rest, { kind: "tool", ...expected });
      }));
  }

  test("instances of one snapshot have their own random numbers, and the present time", async () => {
    const start = Date.now();
    const [first, second] = [await call("ungranted/chance"), await call("ungranted/chance")];
    assert.notEqual(first.random, second.random);
    assert.notEqual(first.uuid, second.uuid);
    assert.ok(first.now >= start);
  });

  test("fetch sends, follows redirects and runs in parallel", async () => {
    const post = (path, body) => call("probe/request", { url: site + path, body });
    assert.deepEqual(await post("/redirect/303", "é"), {
      status: "200 OK",
      url: `${site}/echo`,
      text: "GET ",
    });
    assert.equal((await post("/redirect/307", "é")).text, "POST é");
    const large = "x".repeat(3 << 20);
    assert.ok((await post("/echo", large)).text === `POST ${large}`);
    assert.deepEqual(await call("probe/together", { urls: [`${site}/pair`, `${site}/pair`] }), [
      "met",
      "met",
    ]);
  });

  test("sixteen requests overlap, and the others wait for longer than the host would", async () => {
    const [urls, texts] = meetings(48);
    assert.deepEqual(await call("probe/together", { urls }), texts);
    const silent = Array(16).fill(`${site}/silent`);
    const answer = await call("probe/queue", {
      silent,
      patience: 1200,
      last: `${site}/echo`,
      aborted: `${site}/unwanted`,
    });
    assert.deepEqual([answer, unwanted], [["AbortError", "GET "], 0]);
  });

  test("fetch decompresses a reply", async () => {
    // The site gets no secret under this name. The host refuses a packed reply to a request that had one.
    const origin = site.replace("127.0.0.1", "localhost");
    const get = (path) => call("probe/request", { url: `${origin}/packed/${path}` });
    for (const path of ["gzip/gzip", "zlib/deflate", "raw/deflate"]) {
      assert.ok((await get(path)).text === "é".repeat(100_000), path);
    }
    assert.match((await get("damaged/gzip")).error, /is not valid gzip/);
    assert.match((await get("br/br")).error, /Brotli/);
  });

  test("fetch fails in words, and keeps no handles", () =>
    onOneInstance(async () => {
      const request = (path, more) => call("probe/request", { url: site + path, body: "a", ...more });
      assert.equal((await request("/echo", { times: 300 })).status, "200 OK");
      assert.match((await request("/loop")).error, /redirects more than 10 times/);
      for (let round = 0; round < 70; round++) {
        assert.match((await request("/cut")).error, /^the request to .* failed/);
        assert.match((await request("/silent", { patience: 1 })).error, /TimeoutError/);
      }
    }));

  test("the store keeps values, loses no update and keeps no handles", () =>
    onOneInstance(async () => {
      assert.deepEqual(await call("probe/shelve"), { keys: ["a", "b"], a: { key: "a" }, hasC: false });
      assert.equal(await call("probe/contend", { rounds: 70 }), 140);
    }));

  test("what was not granted is denied", async () => {
    assert.equal((await call("ungranted/request", { url: `${site}/echo`, body: "a" })).kind, "denied");
    assert.equal((await call("ungranted/shelve")).kind, "denied");
  });

  test("an instance outlives a collection of its garbage", async () => {
    for (let calls = 1; calls <= 250; calls++) {
      assert.equal(await call("probe/count", { litter: 50_000 }, "default/envs/untidy"), calls);
    }
  });
});
