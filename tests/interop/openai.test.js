// The official Node SDK's stream helper reads the proxy. It throws at any chunk that lacks what it needs.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { after, before, test } from "node:test";
import OpenAI from "openai";
import { Host } from "./host.js";

const parameters = { type: "object", properties: { days: { type: "integer" } } };
const call = (args) => `<tool_call>{"name": "tide", "arguments": ${args}}</tool_call>`;
let host, model, client;

function saying(content, more = {}) {
  const tools = [{ type: "function", function: { name: "tide", parameters } }];
  return { model: "parrot", messages: [{ role: "user", content }], tools, ...more };
}

before(async () => {
  [host, model] = [new Host(), spawn("python3", ["model.py"])];
  const [url] = await once(model.stdout, "data");
  host.serve.push("--upstream", String(url).trim(), "--format", "hermes");
  client = new OpenAI({ baseURL: `${await host.listen()}/v1`, apiKey: "unused" });
});

after(async () => {
  model.stdin.end();
  await host.close();
});

for (const mode of ["hold", "stream"]) {
  test(`each choice is gathered in ${mode} mode`, async () => {
    const more = { n: 2, stream_options: { include_usage: true }, toolcell: { mode } };
    const stream = client.chat.completions.stream(
      saying(`Looking.${call('{"days": "2"}')}${call("{}")}`, more),
    );
    const { choices, usage } = await stream.finalChatCompletion();
    const gists = choices.map(({ message, finish_reason }) => [
      message.content,
      message.tool_calls.map((it) => it.function.name + it.function.arguments),
      finish_reason,
    ]);
    assert.deepEqual(gists, Array(2).fill(["Looking.", ['tide{"days":2}', "tide{}"], "tool_calls"]));
    assert.equal(usage.total_tokens, 3);
  });
}

test("a call that is rejected in stream mode never becomes JSON", async () => {
  const request = saying(call('{"days": "many"}'), { toolcell: { mode: "stream" } });
  const [{ message, finish_reason }] = (await client.chat.completions.stream(request).finalChatCompletion())
    .choices;
  assert.match(message.content, /^Tool call rejected: .*`days`/);
  assert.equal(finish_reason, "stop");
  assert.throws(() => JSON.parse(message.tool_calls[0].function.arguments));
});

test("a server that dies is an error", async () => {
  await assert.rejects(
    client.chat.completions.stream(saying("Hello<dies>")).finalChatCompletion(),
    /broke off/,
  );
});
