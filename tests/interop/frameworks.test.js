// `toolcell-host/ai`, in the real AI SDK with a scripted model.

import assert from "node:assert/strict";
import { once } from "node:events";
import { after, test } from "node:test";
import { generateText, simulateReadableStream, stepCountIs, streamText } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { Runtime } from "toolcell-host";
import { tools } from "toolcell-host/ai";
import { eventually, Host } from "./host.js";

const NOTE = ["unruly__note", { text: "first" }];
const SECOND = ["unruly__note", { text: "second" }];
const SUM = ["jq__query", { filter: "add", input: [1, 2] }];

const host = new Host("jq", "unruly");
host.write("unruly.toml", 'approve = ["note"]');

const hooked = [];
let onLinger;
const runtime = await Runtime.open({
  plugins: host.serve[host.serve.indexOf("--plugins") + 1],
  cache: process.env.COMPILE_CACHE,
  tools: [
    {
      name: "mirror",
      parameters: { type: "object", properties: { id: { type: "integer" } } },
      run: (args) => args,
    },
    { name: "linger", run: (_, { signal }) => onLinger(signal) },
  ],
  hook: (call) => hooked.push(call) > 0,
  approver: (call) => (call.user === "trusted" ? true : undefined),
});
after(() => runtime.close().then(() => host.close()));

let scopes = 0;

/** A scope that has no notes yet. */
function newScope() {
  scopes += 1;
  return runtime.scope("acme", `env${scopes}`);
}

/** The notes that calls have left. */
async function notes(acme) {
  return (await acme.call("unruly", "note", { text: "last" }, { approvedBy: "test" })).slice(0, -1);
}

/** A model that makes these calls at once, and then stops. */
function scripted(calls) {
  const made = calls.map(([toolName, input], number) => ({
    type: "tool-call",
    toolCallId: `c${number}`,
    toolName,
    input: typeof input === "string" ? input : JSON.stringify(input),
  }));
  const step = ({ abortSignal }) => {
    abortSignal?.throwIfAborted();
    const content = made.splice(0);
    const finishReason = { unified: content.length > 0 ? "tool-calls" : "stop" };
    return { content, finishReason, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] };
  };
  return new MockLanguageModelV3({
    doGenerate: async (request) => step(request),
    doStream: async (request) => {
      const { content, finishReason, usage } = step(request);
      return {
        stream: simulateReadableStream({ chunks: [...content, { type: "finish", finishReason, usage }] }),
      };
    },
  });
}

/** Runs to the end, and approves the calls in `approve`. Gives what the model was shown and what a person was asked. */
async function converse(toolSet, calls, { approve = [], run = generateText, abortSignal } = {}) {
  const [model, asked] = [scripted(calls), []];
  const messages = [{ role: "user", content: "go" }];
  for (;;) {
    const result = await run({ model, tools: toolSet, messages, abortSignal, stopWhen: stepCountIs(5) });
    const requests = (await result.content).filter((it) => it.type === "tool-approval-request");
    if (requests.length === 0) break;
    const content = requests.map(({ approvalId, toolCall }) => {
      const call = calls[toolCall.toolCallId.slice(1)];
      asked.push(call);
      return { type: "tool-approval-response", approvalId, approved: approve.includes(call) };
    });
    messages.push(...JSON.parse(JSON.stringify((await result.response).messages)), { role: "tool", content });
  }
  const request = [...model.doGenerateCalls, ...model.doStreamCalls].at(-1);
  const results = request.prompt.filter((it) => it.role === "tool").flatMap((it) => it.content);
  const outputs = calls.map((_, number) => results.find((it) => it.toolCallId === `c${number}`).output);
  return { asked, outputs, offered: request.tools };
}

function kindOf({ type, value }) {
  assert.equal(type, "error-text");
  return JSON.parse(value).kind;
}

test("a call has the options and the SDK's id", async () => {
  const acme = newScope();
  const { outputs } = await converse(await tools(acme, { user: "u1" }), [SUM]);
  assert.deepEqual([hooked.at(-1).user, hooked.at(-1).callId], ["u1", "c0"]);
  assert.deepEqual(outputs, [{ type: "text", value: await acme.dispatchText(...SUM) }]);
});

test("the model sees the catalog's schemas", async () => {
  const catalog = (await newScope().catalog()).narrowed("jq", "unruly__note");
  const { offered } = await converse(await tools(catalog), [SUM]);
  assert.deepEqual(
    offered.map((it) => [it.name, it.inputSchema, it.strict]),
    catalog.openaiTools().map((it) => [it.function.name, it.function.parameters, false]),
  );
});

test("the model reads a failure, and only that is marked as an error", async () => {
  const acme = newScope();
  const calls = [
    ["unruly__refuse", {}],
    ["jq__query", {}],
    ["unruly__echo", { value: { error: "no", kind: "tool" } }],
  ];
  const { outputs } = await converse(await tools(acme), calls);
  assert.equal(outputs[0].value, await acme.dispatchText(...calls[0], { callId: "c0" }));
  assert.deepEqual(
    [kindOf(outputs[0]), kindOf(outputs[1]), outputs[2].type],
    ["tool", "invalid_arguments", "text"],
  );
});

test("a long integer keeps its digits or is refused", async () => {
  const acme = newScope();
  const { outputs } = await converse(await tools(acme), [
    ["host__mirror", '{"id": "9007199254740993"}'],
    ["host__mirror", '{"id": 9007199254740993}'],
    ["host__mirror", '{"ids": [1208925819614629174706177]}'],
    ["host__mirror", '{"config": 6.02e23, "self": 9007199254740991, "args": null}'],
  ]);
  assert.equal(outputs[0].value, '{"id":9007199254740993}');
  assert.deepEqual(outputs.slice(1, 3).map(kindOf), ["invalid_arguments", "invalid_arguments"]);
  assert.deepEqual(JSON.parse(outputs[3].value), { config: 6.02e23, self: 9007199254740991, args: null });
});

test("an image reaches the model", async () => {
  const acme = newScope();
  const { outputs } = await converse(await tools(acme), [["unruly__draw", {}]]);
  assert.deepEqual(outputs[0].value, [
    { type: "text", text: await acme.dispatchText("unruly__draw") },
    { type: "image-data", data: btoa("\x89PNG"), mediaType: "image/png" },
  ]);
});

for (const run of [generateText, streamText]) {
  test(`in ${run.name}, an approved call runs once and a denied one does not`, async () => {
    const acme = newScope();
    const { asked, outputs } = await converse(await tools(acme), [NOTE, SUM, SECOND], {
      approve: [SECOND],
      run,
    });
    assert.deepEqual(asked, [NOTE, SECOND]);
    assert.deepEqual(
      outputs.map((it) => it.type),
      ["execution-denied", "text", "text"],
    );
    assert.deepEqual(await notes(acme), ["second"]);
  });
}

test("an approver decides in place of the SDK", async () => {
  const toolSet = await tools(newScope(), { approver: (call) => call.callId === "c0" });
  const { asked, outputs } = await converse(toolSet, [NOTE, SECOND]);
  assert.deepEqual([asked, outputs[0].value, kindOf(outputs[1])], [[], '["first"]', "denied"]);
});

test("a direct invocation runs only if the messages approve that very call", async () => {
  const acme = newScope();
  const { execute } = (await tools(acme)).unruly__note;
  const call = { type: "tool-call", toolCallId: "c0", toolName: NOTE[0], input: NOTE[1] };
  const request = { type: "tool-approval-request", approvalId: "a0", toolCallId: "c0" };
  const response = { type: "tool-approval-response", approvalId: "a0", approved: true };
  const history = (asked, answered) => [
    { role: "assistant", content: asked },
    { role: "tool", content: answered },
  ];
  for (const messages of [
    undefined,
    [],
    history([call, request], [{ ...response, approved: false }]),
    history([call, request], [{ ...response, approvalId: "a1" }]),
    history([call, request], [response, { type: "tool-result", toolCallId: "c0" }]),
    history([call, { ...request, toolCallId: "c1" }], [response]),
    history([{ ...call, input: SECOND[1] }, request], [response]),
    history([{ ...call, input: SECOND[1] }, request, call], [response]),
    history([{ ...call, toolName: "outer" }, request], [response]),
  ]) {
    await assert.rejects(execute(NOTE[1], { toolCallId: "c0", messages }), /"kind":"approval_required"/);
  }
  const messages = history([call, request], [response]);
  assert.equal(await execute(NOTE[1], { toolCallId: "c0", messages }), '["first"]');
});

test("a direct invocation goes to the runtime's approver", async () => {
  const { execute } = (await tools(newScope(), { user: "trusted" })).unruly__note;
  assert.equal(await execute(NOTE[1], { toolCallId: "c0", messages: [] }), '["first"]');
});

test("call_tool pauses for the tool behind it", async () => {
  const catalog = (await newScope().catalog()).offering("search");
  const calls = [NOTE, SUM].map(([name, args]) => ["call_tool", { name, arguments: args }]);
  const { asked, outputs } = await converse(await tools(catalog), calls, { approve: calls });
  assert.deepEqual([asked, outputs[0].value, outputs[1].type], [[calls[0]], '["first"]', "text"]);
});

test("aborting the run stops the call", async () => {
  const controller = new AbortController();
  let toolSignal;
  onLinger = (signal) => {
    toolSignal = signal;
    controller.abort();
    return once(signal, "abort");
  };
  const acme = newScope();
  const running = converse(await tools(acme), [["host__linger", {}]], { abortSignal: controller.signal });
  await assert.rejects(running, { name: "AbortError" });
  await eventually(() => toolSignal.aborted, "the tool's signal");
});

test("options that cannot hold for every call are refused", async () => {
  const acme = newScope();
  for (const name of ["approvedBy", "callId", "usr"]) {
    await assert.rejects(tools(acme, { [name]: "x" }), TypeError);
  }
});
