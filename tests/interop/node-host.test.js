// `toolcell-host` for Node, from the tarball that `cargo xtask test --interop` has unpacked.

import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { execFile } from "node:child_process";
import { getEventListeners, once } from "node:events";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { Runtime, ToolError } from "toolcell-host";
import { z } from "zod";
import { eventually, Host } from "./host.js";

const LONG = 89014103211118510720123456789n;
const ADD = { filter: "add", input: [1, 2] };
const SPIN = { text: "", then: "loop" };
// With these, only a cancellation ends a guest that spins.
const UNLIMITED = { timeoutMs: 3_600_000, fuel: 2n ** 62n };
const refund = { plugin: "shop", name: "refund", needsApproval: true, run: ({ cents }) => `paid ${cents}` };

const hosts = [];
after(() => Promise.all(hosts.map((it) => it.close())));

function folders(toml = "") {
  const host = new Host("jq", "unruly", "granted");
  hosts.push(host);
  host.write("unruly.toml", "[allow]\ncalls = ['*']");
  host.write("granted.toml", "[allow]\nkeyvalue = true");
  host.configure(toml);
  const [plugins, cache, data, config] = ["plugins", "cache", "data", "config"].map(
    (it) => host.serve[host.serve.indexOf(`--${it}`) + 1],
  );
  return { host, home: dirname(data), options: { plugins, cache, config } };
}

async function open(t, more = {}, { options } = folders()) {
  const runtime = await Runtime.open({ ...options, ...more });
  t.after(() => runtime.close());
  return Object.assign(runtime.scope("acme", "prod"), { runtime });
}

/** Runs a program in a process of its own, which must end by itself. */
async function output(program) {
  const prelude = `import { Runtime } from "toolcell-host"; const options = ${JSON.stringify(folders().options)};`;
  const args = ["--expose-gc", "--input-type=module", "-e", prelude + program];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { timeout: 120_000 });
  assert.equal(stderr, "");
  return stdout.trim();
}

test("a call gives its result, or an error with its kind", async (t) => {
  const acme = await open(t);
  assert.deepEqual(await acme.call("jq", "query", ADD, { user: "u1" }), { results: [3] });
  for (const [kind, ...call] of [
    ["unknown_tool", "jq", "qeury"],
    ["invalid_arguments", "unruly", "echo", { value: Number.NaN }],
    ["invalid_arguments", "unruly", "echo", { value: new Map([[1, 2]]) }],
    ["invalid_arguments", "unruly", "echo", '{"value": "\ud800"}'],
    ["invalid_arguments", "unruly", "echo", { value: [new Date("never")] }],
    ["invalid_arguments", "unruly", "echo", { value: new Uint8Array(1) }],
    ["timeout", "unruly", "note", SPIN, { timeoutMs: 50 }],
    ["fuel", "unruly", "note", SPIN, { fuel: 100_000 }],
    ["trap", "unruly", "note", { text: "", then: "recurse" }],
  ]) {
    await assert.rejects(acme.call(...call), { name: "ToolError", kind });
  }
  const error = await acme.call("jq", "query", { filter: 7, input: 1 }, { callId: "mine" }).catch((it) => it);
  assert.deepEqual(
    [Object.keys(error.fields), error.callId, error instanceof ToolError],
    [["/filter"], "mine", true],
  );
  const { attachments, usage } = await acme.callDetailed("unruly", "flood", { text: 2, attached: 3 });
  assert.deepEqual([attachments[0].data.length, usage.fuel > 0], [3, true]);
});

test("a mistake in the program is not a tool's error", async (t) => {
  const acme = await open(t);
  for (const options of [{ usr: "u1" }, { user: 7 }, { timeout: 5 }, { approvedBy: "" }]) {
    await assert.rejects(acme.dispatch("jq__query", ADD, options), TypeError);
  }
  await assert.rejects(Runtime.open({ plugin: "x" }), /unknown field `plugin`/);
  await assert.rejects(Runtime.open({ tools: [{ ...refund, needs_approval: true }] }), TypeError);
  await assert.rejects(Runtime.open({ plugins: "/no/such" }), /no plugin folder/);
});

test("integers keep their digits", async (t) => {
  const acme = await open(t, { tools: [{ name: "next", run: ({ n }) => n + 1n }] });
  const input = [
    LONG,
    -LONG,
    2n ** 53n + 1n,
    Number.MAX_SAFE_INTEGER,
    0.1234567890123456,
    `"${LONG}\\`,
    "é😀",
  ];
  assert.deepEqual(await acme.dispatch("jq__query", { filter: ".", input }), { results: [input] });
  assert.equal(await acme.dispatchText("host__next", `{"n": ${LONG}}`), `${LONG + 1n}`);
});

test("tenants and users do not share an instance", async (t) => {
  const acme = await open(t);
  for (const [scope, user] of [[acme, "u1"], [acme, "u2"], [acme], [acme.runtime.scope("b", "prod"), "u1"]]) {
    assert.deepEqual(await scope.call("unruly", "note", { text: "a" }, { user }), ["a"]);
  }
  assert.deepEqual(await acme.call("unruly", "note", { text: "b" }, { user: "u1" }), ["a", "b"]);
});

test("a catalog has each shape, and dispatches", async (t) => {
  const catalog = (await (await open(t)).catalog()).narrowed("jq");
  assert.deepEqual(
    catalog.tools.map((it) => [it.name, it.needsApproval]),
    [["jq__query", false]],
  );
  const [{ function: shown }] = catalog.openaiTools();
  assert.deepEqual(catalog.openaiResponsesTools(), [{ type: "function", ...shown, strict: false }]);
  assert.deepEqual(catalog.anthropicTools()[0].input_schema, shown.parameters);
  assert.ok("strict" in catalog.openaiStrictTools()[0].function);
  assert.equal((await catalog.dispatch("jq__query", "{oops")).kind, "invalid_arguments");
  assert.equal(JSON.parse(await catalog.dispatchText("unruly__echo", { value: 1 })).kind, "unknown_tool");
  assert.deepEqual(
    catalog.offering("code").tools.map((it) => it.name),
    ["run_code", "search_tools"],
  );
});

test("guests and scripts call the program's functions, in their caller's context", async (t) => {
  const request = new AsyncLocalStorage();
  const parameters = z.object({ id: z.number(), unit: z.string().default("kg") });
  const acme = await open(t, {
    tools: [
      {
        name: "order",
        parameters,
        readOnly: true,
        run: async (given, call) => [given, call.user, request.getStore()],
      },
    ],
  });
  const relayed = request.run("r1", () =>
    acme.call("unruly", "relay", { tool: "host__order", arguments: { id: 1 } }, { user: "ada" }),
  );
  assert.deepEqual(await relayed, [{ id: 1, unit: "kg" }, "ada", "r1"]);
  assert.equal((await acme.dispatch("host__order", { id: "x" })).kind, "invalid_arguments");
  assert.equal((await acme.runCode("return (await tools.host.order({id: 2}))[0].id")).result, 2);
});

test("an exception stays in the host unless it is a ToolError", async (t) => {
  const logged = t.mock.method(console, "error", () => {});
  const errors = [new Error("hunter2"), undefined, new ToolError("out of stock")];
  const acme = await open(t, {
    tools: [{ name: "fail", run: ({ index }) => Promise.reject(errors[index]) }],
  });
  await assert.rejects(acme.call("host", "fail", { index: 0 }), { kind: "internal", cause: errors[0] });
  assert.doesNotMatch(
    await acme.dispatchText("unruly__relay", { tool: "host__fail", arguments: { index: 0 } }),
    /hunter2/,
  );
  await assert.rejects(acme.call("host", "fail", { index: 1 }), { kind: "internal" });
  await assert.rejects(acme.call("host", "fail", { index: 2 }), { kind: "tool", message: "out of stock" });
  assert.equal(logged.mock.callCount(), 3);
});

test("only true from the hook allows a call, and approvers are asked in turn", async (t) => {
  const hook = async ({ user = "yes" }) => ({ yes: true, no: false, why: "sign in first", one: 1 })[user];
  const approver = async (call) => ({ 1: true, 2: { granted: false, by: "ada" } })[call.arguments.cents];
  const acme = await open(t, { tools: [refund], hook, approver });
  for (const user of ["no", "one", "none"]) {
    await assert.rejects(acme.call("jq", "query", ADD, { user }), { kind: "denied" });
  }
  await assert.rejects(acme.call("jq", "query", ADD, { user: "why" }), { message: "sign in first" });
  assert.equal(await acme.call("shop", "refund", { cents: 1 }), "paid 1");
  await assert.rejects(acme.call("shop", "refund", { cents: 2 }), { kind: "denied" });
  await assert.rejects(acme.call("shop", "refund", { cents: 3 }), { kind: "approval_required" });
  assert.equal(await acme.call("shop", "refund", { cents: 2 }, { approver: () => true }), "paid 2");
  assert.equal(await acme.call("shop", "refund", { cents: 3 }, { approvedBy: "ada" }), "paid 3");
});

test("a stream is guarded, wherever its text is cut", async (t) => {
  const acme = await open(t);
  const stream = await acme.guard({ format: "pythonic" });
  const events = [];
  for (const unit of "[unruly__echo(value='😀')]".split("")) {
    events.push(...(await stream.feedText(unit)));
  }
  for (const wrong of [true, { cut_off: true }]) {
    await assert.rejects(stream.finish(wrong), TypeError);
  }
  events.push(...(await stream.finish()));
  assert.deepEqual(
    events.map((it) => it.type),
    ["call-start", "call-args", "call-end"],
  );
  assert.equal(await acme.dispatch(events[0].name, events[1].fragment), "😀");
});

test("an aborted stream gives up its place, and no signal keeps a listener", async (t) => {
  const acme = await open(t, {}, folders("[streams]\ntenant_open = 1"));
  const stop = new AbortController();
  await acme.call("jq", "query", ADD, { signal: stop.signal, timeoutMs: null });
  assert.deepEqual(getEventListeners(stop.signal, "abort"), []);
  const first = await acme.guard({ signal: stop.signal });
  await assert.rejects(acme.guard(), { kind: "busy" });
  stop.abort();
  await eventually(() => acme.guard().catch(() => false), "a place for another stream");
  await assert.rejects(first.feedText("a"), { name: "AbortError" });
});

test("a worker's last audit records are written when it ends", async () => {
  const program = `
    import { Worker } from "node:worker_threads";
    import { once } from "node:events";
    import { execFileSync } from "node:child_process";
    const data = options.plugins + "-data";
    const work = async ({ Runtime }, options) => (await Runtime.open(options)).scope("a", "b").call("unruly", "echo", { value: 1 });
    const code = \`import("\${import.meta.resolve("toolcell-host")}").then((it) => (\${work})(it, \${JSON.stringify({ ...options, data })}))\`;
    await once(new Worker(code, { eval: true, execArgv: [] }), "exit");
    console.log(execFileSync(process.env.TOOLCELL, ["tenants", "export", "a", "--data", data], { encoding: "utf8" }).includes("unruly"));`;
  assert.equal(await output(program), "true");
});

test("a watched folder reloads, and a database keeps values", async (t) => {
  const made = folders();
  const more = { watch: true, database: `sqlite:${join(made.home, "a.db")}` };
  const acme = await open(t, more, made);
  await acme.call("granted", "put", { key: "k", text: "kept" });
  let catalog = await acme.catalog();
  made.host.add("text");
  while (!catalog.tools.some((it) => it.plugin === "text")) {
    catalog = await acme.catalogAfter(catalog);
  }
  await acme.runtime.close();
  await assert.rejects(acme.call("jq", "query", ADD), { kind: "unavailable" });
  assert.equal(await (await open(t, more, made)).call("granted", "get", { key: "k" }), "kept");
});

test("a closed runtime gives its address space back, though the program still holds it", async (t) => {
  const reserved = () => Math.round(Number(readFileSync("/proc/self/statm", "utf8").split(" ")[0]) / 2 ** 28);
  const [before, acme] = [reserved(), await open(t)];
  const catalog = await acme.catalog();
  await acme.runtime.close();
  await eventually(() => reserved() <= before, "the tebibytes of the instance pool");
  assert.throws(() => catalog.tools, { kind: "unavailable" });
});

test("plugins are compiled in a limited child", async (t) => {
  const made = folders("[compiler]\nmemory = '1MiB'");
  const limited = await open(t, { cache: join(made.home, "cache") }, made);
  await assert.rejects(limited.call("jq", "query", ADD), /needed more than its 1 MiB/);
  const acme = await open(t, { cache: join(made.home, "other"), config: undefined }, made);
  assert.equal(await acme.call("unruly", "echo", { value: 1 }), 1);
});

test("a signal stops a guest, and the function that it waits for", async (t) => {
  const [started, stopped] = [Promise.withResolvers(), Promise.withResolvers()];
  const hang = {
    name: "hang",
    run: (_, { signal }) => started.resolve() ?? once(signal, "abort").then(stopped.resolve),
  };
  const acme = await open(t, { tools: [hang] }, folders("[capacity]\ntenant_calls = 1\nwait = '100s'"));
  await acme.call("unruly", "echo", { value: 1 });
  // The signal's timer fires only if the guest leaves the loop free.
  await assert.rejects(
    acme.dispatch("unruly__note", SPIN, { ...UNLIMITED, signal: AbortSignal.timeout(200) }),
    { name: "TimeoutError" },
  );
  // This call gets the one slot only if the guest has stopped.
  const stop = new AbortController();
  const call = acme.call(
    "unruly",
    "relay",
    { tool: "host__hang", arguments: {} },
    { ...UNLIMITED, signal: stop.signal },
  );
  await started.promise;
  stop.abort("enough");
  assert.equal(await call.catch((reason) => reason), "enough");
  await stopped.promise;
  await assert.rejects(acme.call("jq", "query", ADD, { signal: AbortSignal.abort() }), {
    name: "AbortError",
  });
});

test("10,000 calls at once each get their own answer, or busy", async (t) => {
  const acme = await open(t, { tools: [{ name: "echo", run: ({ value }) => setTimeout(0, value) }] });
  await acme.catalog();
  const { signal } = new AbortController();
  const answers = await Promise.all(
    Array.from({ length: 10_000 }, (_, value) =>
      acme.dispatch(value % 2 ? "unruly__echo" : "host__echo", { value }, { signal }),
    ),
  );
  assert.deepEqual(
    new Set(["busy", ...answers.map((it, n) => (it === n ? "right" : it.kind))]),
    new Set(["busy", "right"]),
  );
});

test("a call in flight keeps the process and a dropped runtime alive, and nothing else does", async () => {
  const program = `
    const slow = (await Runtime.open({ ...options, watch: true })).scope("a", "b").call("unruly", "note", { text: "a", wait_ms: 300 });
    setTimeout(gc, 50).unref();
    slow.then(console.log);`;
  assert.equal(await output(program), "[ 'a' ]");
});

test("a worker may be terminated, and the process exit, while guests run", async () => {
  const program = `
    import { Worker } from "node:worker_threads";
    import { once } from "node:events";
    const spin = async (Runtime, options) => {
      const acme = (await Runtime.open({ ...options, hook: () => true })).scope("a", "b");
      await acme.call("unruly", "echo", { value: 1 });
      acme.dispatch("unruly__note", { text: "", then: "loop" });
      (async () => { for (;;) await acme.dispatch("unruly__echo", { value: 1 }); })();
      return acme;
    };
    const acme = await spin(Runtime, options);
    const code = \`import("\${import.meta.resolve("toolcell-host")}").then((it) => (\${spin})(it.Runtime, \${JSON.stringify(options)}))
      .then(() => require("node:worker_threads").parentPort.postMessage(1))\`;
    for (let round = 0; round < 3; round++) {
      const worker = new Worker(code, { eval: true, execArgv: [] });
      await once(worker, "message");
      await worker.terminate();
    }
    console.log(await acme.call("unruly", "echo", { value: "bye" }));
    process.exit();`;
  assert.equal(await output(program), "bye");
});
