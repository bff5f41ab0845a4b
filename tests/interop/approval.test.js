// The official TypeScript client is asked for approval, on both transports and in both kinds of revision.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Host, TOOLCELL } from "./host.js";

const MODES = { "2026-07-28": "auto", "2025-11-25": "legacy" };
// `increment` adds to a stored counter, which so shows how often it ran.
const SIDECAR = 'approve = ["increment"]\nallow = { keyvalue = true, calls = ["granted__increment"] }';

const call = (client, name, args) => client.callTool({ name: `granted__${name}`, arguments: args });
const counter = async (client, key) => (await call(client, "get", { key })).structuredContent.result;
const forward = (client, args) => call(client, "forward", { tool: "granted__increment", arguments: args });

function failure({ isError, content }) {
  assert.ok(isError, content[0].text);
  return JSON.parse(content[0].text);
}

function scenarios(isHttp, revision) {
  const clients = [];
  let host, url, client, action, questions;

  async function connect(capabilities) {
    const versionNegotiation = { mode: MODES[revision] };
    const client = new Client({ name: "interop", version: "1" }, { versionNegotiation, capabilities });
    clients.push(client);
    if (capabilities.elicitation) {
      client.setRequestHandler("elicitation/create", ({ params }) => {
        questions.push(params.message);
        return action === "accept" ? { action, content: {} } : { action };
      });
    }
    await client.connect(
      isHttp
        ? new StreamableHTTPClientTransport(url)
        : new StdioClientTransport({ command: TOOLCELL, args: [...host.serve, "--stdio", "--log", "off"] }),
    );
    assert.equal(client.getNegotiatedProtocolVersion(), revision);
    return client;
  }

  function answerWith(chosen) {
    [action, questions] = [chosen, []];
  }

  function assertAskedOnce(args, heading = /^Allow the tool 'granted__increment' to run/) {
    assert.equal(questions.length, 1);
    const [first, shown] = questions[0].split("\n");
    assert.match(first, heading);
    assert.deepEqual(JSON.parse(shown), args);
  }

  before(async () => {
    host = new Host("granted");
    host.write("granted.toml", SIDECAR);
    if (isHttp) url = new URL("/mcp", await host.listen());
    client = await connect({ elicitation: { form: {} } });
  });

  after(async () => {
    await Promise.all(clients.map((client) => client.close()));
    await host.close();
  });

  test("each acceptance runs the call once", async () => {
    const args = { key: 'Zoë\'s "key"', delta: 7 };
    for (const total of [7, 14]) {
      answerWith("accept");
      assert.deepEqual((await call(client, "increment", args)).structuredContent, { result: total });
      assert.equal(await counter(client, args.key), String(total));
      assertAskedOnce(args);
    }
  });

  for (const refusal of ["decline", "cancel"]) {
    test(`after ${refusal} the call has not run`, async () => {
      const args = { key: refusal, delta: 1 };
      answerWith(refusal);
      assert.equal(failure(await call(client, "increment", args)).kind, "denied");
      assertAskedOnce(args);
      assert.equal(await counter(client, args.key), null);
    });
  }

  test("calls at the same time each get their own answer", async () => {
    answerWith("accept");
    const keys = ["first", "second", "third"];
    const answers = await Promise.all(keys.map((key, delta) => call(client, "increment", { key, delta })));
    assert.deepEqual(
      answers.map((it) => it.structuredContent?.result),
      [0, 1, 2],
    );
    assert.equal(questions.length, keys.length);
  });

  test("a nested call is asked about", async () => {
    const args = { key: "nested", delta: 3 };
    const heading = /'granted__increment', which 'granted__forward' is calling/;
    answerWith("decline");
    failure(await forward(client, args));
    assertAskedOnce(args, heading);
    assert.equal(await counter(client, args.key), null);

    answerWith("accept");
    assert.deepEqual((await forward(client, args)).structuredContent, { result: 3 });
    assertAskedOnce(args, heading);
    assert.equal(await counter(client, args.key), "3");
  });

  test("a client that cannot elicit gets an approval's id", async () => {
    const [plain, args] = [await connect({}), { key: "unasked", delta: 1 }];
    for (const answer of [await call(plain, "increment", args), await forward(plain, args)]) {
      const { kind, approval_id } = failure(answer);
      assert.equal(kind, "approval_required");
      assert.match(approval_id, /\w/);
    }
    assert.equal(await counter(plain, args.key), null);
  });
}

for (const revision of Object.keys(MODES)) {
  describe(`approval over stdio, ${revision}`, () => scenarios(false, revision));
  describe(`approval over HTTP, ${revision}`, () => scenarios(true, revision));
}
