// A project's own commands, up to where they would make a component.

import assert from "node:assert/strict";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { EXAMPLE, folderWith, fromSdk, newProject, node, TEMPLATE } from "./project.js";

const BUILD = ["toolcell/build.mjs", "out.wasm"];
const TEST = ["toolcell/test.mjs", "--test-reporter=tap"];

function assertRefused({ status, stdout, stderr }, expected) {
  assert.deepEqual([status, stdout], [1, ""]);
  assert.match(stderr, expected);
}

test("the tests of a new project and of the example pass", () => {
  for (const project of [newProject(), EXAMPLE]) {
    const { status, stdout } = node(project, TEST);
    assert.equal(status, 0, stdout);
    assert.match(stdout, /^# pass [1-9]/m);
  }
});

test("files may be saved as on Windows", () => {
  const saved = (file) => `\ufeff${readFileSync(join(TEMPLATE, file), "utf8").replaceAll("\n", "\r\n")}`;
  const files = ["package.json", "tsconfig.json", "src/index.ts"].map((file) => [file, saved(file)]);
  const { status, stdout, stderr } = node(newProject(Object.fromEntries(files)), TEST);
  assert.equal(status, 0, stdout + stderr);
});

test("a failing test fails the run", () => {
  const { status, stdout } = node(newProject({ "src/index.ts": "export const greet = () => '';" }), TEST);
  assert.equal(status, 1);
  assert.match(stdout, /^# fail 2/m);
});

test("the template pins the packages that are tested here", () => {
  const pins = (folder) => JSON.parse(readFileSync(join(folder, "package.json"))).devDependencies;
  assert.deepEqual({ ...pins(EXAMPLE), ...pins(TEMPLATE) }, pins(EXAMPLE));
});

test("a mistake is one line, and nothing is written", () => {
  const project = newProject({ "src/index.ts": "\nexport function greet(name) {}" });
  assertRefused(node(project, BUILD), /^error: src\/index.ts:2:23: .*\n$/);
  assert.equal(existsSync(join(project, "out.wasm")), false);
});

test("a missing or failing npm is named", () => {
  const project = newProject({}, { isInstalled: false });
  assertRefused(node(project, BUILD, { PATH: folderWith() }), /npm is needed.*nodejs.org/);

  const programs = folderWith({ npm: '#!/bin/sh\necho "npm was told to $1"\nexit 1\n' });
  chmodSync(join(programs, "npm"), 0o755);
  assertRefused(node(project, BUILD, { PATH: programs }), /npm was told to install\n.*did not install tsx/);
});

test("an old Node is named", () => {
  const project = newProject({
    "old.cjs": "Object.defineProperty(process.versions, 'node', { value: '18.0.0' });",
  });
  assertRefused(node(project, ["--require", "./old.cjs", ...BUILD]), /needs Node.js 20.19.*nodejs.org/);
});

test("a test's context has a user only if it is given one", async () => {
  const { testContext } = await fromSdk("src/testing.ts");
  assert.equal(testContext().user(), undefined);
  assert.equal(testContext({ user: "auth0|123" }).user(), "auth0|123");
});

test("a test's context grants nothing by default, and keeps what it is told", async () => {
  const { testContext } = await fromSdk("src/testing.ts");
  assert.throws(() => testContext().store, { kind: "denied" });
  assert.throws(() => testContext().call("crm__lookup"), { kind: "denied" });

  const context = testContext({ secrets: ["token"], store: { b: 1 }, tools: { twice: ({ n }) => 2 * n } });
  assert.deepEqual([context.hasSecret("token"), context.hasSecret("other")], [true, false]);
  assert.equal(context.call("twice", { n: 2 }), 4);
  context.log("info", "hello");
  context.attach("text/plain", "A");
  assert.deepEqual(context.logs, [{ level: "info", message: "hello" }]);
  assert.deepEqual(context.attachments, [{ mediaType: "text/plain", data: new Uint8Array([65]) }]);

  const { store } = context;
  store.set(
    "a",
    store.update("b", (n) => n + 1),
  );
  assert.deepEqual([[...store.keys()], store.get("a")], [["a", "b"], 2]);
  assert.throws(() => store.get(""), /1 to 512 bytes/);
  assert.throws(() => store.set("a", "x".repeat(1 << 20)), /limit is 1 MiB/);
  assert.throws(() => store.update("a", async () => 1), /not JSON/);
});

test("a test's context has the databases that it is given", async () => {
  const { testContext } = await fromSdk("src/testing.ts");
  const shop = (sql, params) => (sql === "DELETE" ? 3 : [params, { id: 2 }]);
  const context = testContext({ databases: { shop } });
  const { rows, truncated } = context.database("shop").query("SELECT", { id: 1n }, { maxRows: 1 });
  assert.deepEqual([rows, truncated, context.database("shop").execute("DELETE")], [[{ id: 1n }], true, 3]);
  assert.throws(() => context.database("toString").query("SELECT"), { kind: "denied" });
});

test("a test's context starts calls, and awaits a stand-in that is async", async () => {
  const { testContext } = await fromSdk("src/testing.ts");
  const { ToolError } = await fromSdk("src/error.ts");
  let runs = 0;
  const tools = {
    twice: ({ n }) => 2 * n,
    picky: () => Promise.reject(new ToolError("no", { fields: { "/n": "is odd" } })),
    endless: () => new Promise(() => runs++),
  };
  const [context, controller] = [testContext({ tools }), new AbortController()];
  const startEndless = () => context.start("endless", {}, { signal: controller.signal });
  const [endless, refused] = [startEndless(), context.start("other")];
  assert.deepEqual(await Promise.all([1, 2].map((n) => context.start("twice", { n }))), [2, 4]);
  assert.equal(await Promise.race([endless, context.start("twice", { n: 3 })]), 6);
  await assert.rejects(context.start("picky"), { kind: "invalid_arguments", fields: { "/n": "is odd" } });

  await new Promise(setImmediate);
  await assert.rejects(refused, { kind: "denied" });
  controller.abort();
  for (const call of [endless, startEndless()]) await assert.rejects(call, { name: "AbortError" });
  assert.equal(runs, 1);
});
