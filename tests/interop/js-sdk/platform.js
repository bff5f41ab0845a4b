// The standard library and Node's modules in a plugin, its variables, and the places of its failures.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { Host, TOOLCELL } from "../host.js";
import { fromSdk, newProject, node } from "./project.js";
import { build, tryBuild } from "./served.js";

const STANDARD = { "src/index.ts": readFileSync(new URL("standard.ts", import.meta.url)) };

const START = {
  "src/index.ts": `import { explode, read } from "./helper.js";
    const greeting = process.env.GREETING;
    if (greeting === "wrong") throw new Error("no such greeting");
    let calls = 0;
    export const variables = () => ({ greeting, late: process.env.LATE, all: Object.keys(process.env), calls: ++calls });
    export const thrown = () => [1].map(() => explode());
    export async function later() { await new Promise((resolve) => setTimeout(resolve, 1)); return JSON.parse("{"); }
    export const request = () =>
      fetch("ftp://localhost/").then(() => 1);
    export const file = () => read();`,
  "src/helper.ts": `// @ts-expect-error
    import { readNote } from "notes";
    export function explode(): number {
      const nothing = undefined as unknown as number[];
      return nothing.length;
    }
    export const read = (): string => readNote();`,
  "src/node_modules/notes/package.json": "{}",
  "src/node_modules/notes/index.js": `const fs = require("fs");
    exports.readNote = () => fs.readFileSync("note");`,
};

const RANDOM = {
  "src/index.ts": `import { randomBytes } from "node:crypto";
    const { random } = Math;
    const kept = globalThis as { id?: string };
    const drawn = [random(), (kept.id ??= crypto.randomUUID()), (process.env.ID ??= randomBytes(8).toString("hex"))];
    export const draws = () => [...drawn, random()];`,
};

describe("the platform", () => {
  const host = new Host();
  let expected, url;

  /** Calls a tool in a process of its own, with these variables. */
  function call(plugin, tool, variables = {}) {
    const words = ["call", plugin, tool, ...host.serve.slice(1)];
    const options = { encoding: "utf8", env: { ...process.env, ...variables } };
    const { stdout, stderr } = spawnSync(TOOLCELL, words, options);
    return { answer: JSON.parse(stdout), log: stderr };
  }

  async function callStandard(tool, args = {}) {
    const request = { method: "POST", body: JSON.stringify(args) };
    return (await fetch(`${url}/v1/tenants/default/envs/default/tools/standard/${tool}`, request)).json();
  }

  before(async () => {
    host.write("standard.wasm", build(STANDARD));
    host.write("standard.toml", 'limits.timeout = "2m"');
    host.write("start.wasm", build(START));
    host.write("start.toml", 'allow.env = ["GREETING", "LATE"]');
    host.write("random.wasm", build(RANDOM));
    const script = 'console.log(await (await import("./src/index.ts")).results())';
    const words = ["--import=tsx", "--input-type=module", "--eval", script];
    expected = JSON.parse(node(newProject(STANDARD), words, { TZ: "UTC", LC_ALL: "en_US.UTF-8" }).stdout);
    url = await host.listen();
  });

  after(() => host.close());

  test("the standard library and Node's modules give what they give in Node", async (context) => {
    const found = JSON.parse(await callStandard("results"));
    for (const [name, value] of Object.entries(expected)) {
      await context.test(name, () => {
        assert.equal(value.thrown, undefined);
        assert.deepEqual(found[name], value);
      });
    }
    assert.equal(found.dates[0][1][0], "3/10/2024, 3:59:59 PM");
    assert.equal(found.currencies[1][3][8], "1.234,50\u00a0€");
  });

  test("cheerio reads a page of over 151 KB with the default fuel", async () => {
    assert.equal(
      await callStandard("countLinks", { html: "<p><a href=/a>A &amp; B</a>".repeat(6000) }),
      6000,
    );
  });

  const REFUSALS = {
    locale: /"fi-FI".*list it there/,
    options: /\{ month: narrow \}.*one object literal/,
    calendar: /th-TH.*Gregorian/,
    digraphs: /cs-CZ/,
    script: /sorting the character/,
    future: /from the year 2100/,
    segmenter: /no Intl.Segmenter. Import a polyfill/,
    property: /Script=Thai.* is not in this plugin/,
    textsInClass: /cannot match .q\{ok\} with the flag i/,
    newCharacter: /cannot normalize/,
    hash: /no hash 'blake2b512'/,
  };
  for (const [what, message] of Object.entries(REFUSALS)) {
    test(`the unsupported ${what} throws`, async () => {
      const { error } = await callStandard("refused", { what });
      assert.match(error, message);
      assert.match(error, /\(at src\/index.ts:\d+\)$/);
    });
  }

  test("process.env has the granted variables, at the top level too", () => {
    const variables = (given) => call("start", "variables", { OTHER: "no", ...given }).answer;
    assert.deepEqual(variables({}), { all: [], calls: 1 });
    assert.deepEqual(variables({ LATE: "é" }), { late: "é", all: ["LATE"], calls: 1 });
    assert.deepEqual(variables({ GREETING: "hi" }), { greeting: "hi", all: ["GREETING"], calls: 1 });
    assert.match(variables({ GREETING: "wrong" }).error, /no such greeting \(at src\/index.ts:3\)$/);
  });

  test("instances share no random value of top-level code", () => {
    const [first, second] = [1, 2].map(() => call("random", "draws").answer);
    assert.equal(new Set([...first, ...second]).size, 8);
  });

  test("an exception names the author's file and line, and the log has its stack", () => {
    const { answer, log } = call("start", "thrown");
    assert.match(answer.error, /undefined \(at src\/helper.ts:5\)$/);
    assert.match(log, /at explode \(src\/helper.ts:5\).*\n.*src\/index.ts:6/);
    assert.match(call("start", "later").answer.error, /^JSON.parse.* \(at src\/index.ts:7\)$/);
    assert.match(call("start", "request").answer.error, /can be fetched \(at src\/index.ts:9\)$/);
  });

  test("a package may import fs, and fails when it uses it", () => {
    const { answer, log } = call("start", "file");
    assert.match(answer.error, /no fs.readFileSync.*use fetch.* \(at src\/helper.ts:7\)$/);
    assert.match(log, /node_modules\/notes\/index.js:2/);
  });

  const TOP_LEVEL = [
    ["JSON.parse('{');", /^error: src\/index.ts:2: top-level code failed: SyntaxError: JSON.parse/],
    ["setInterval(() => {}, 1);", /^error: src\/index.ts:2: .*no timers. Move that code into a tool/],
    ["await fetch('http://localhost/');", /^error: src\/index.ts:2: .*no requests/],
    [
      "if (!process.env.KEY) { console.error('set KEY'); process.exit(1); }",
      /set KEY\nerror: src\/index.ts:2: .*process.exit.*it read KEY.*move the check into a tool/s,
    ],
  ];
  for (const [statement, message] of TOP_LEVEL) {
    test(`the build fails at the line of ${statement}`, () => {
      assert.match(tryBuild({ "src/index.ts": `export function f() {}\n${statement}` }).stderr, message);
    });
  }
});

test("only code that may have the flags iu gets the cases of letters", async () => {
  const { mayFoldCases } = await fromSdk("build/flags.ts");
  const having = ["/k/iu.test(a)", "a = /k/giv;", 'RegExp(a, "ui")', "new RegExp(f(a, b), flags)"];
  const lacking = [
    "/k/gi.test(a)",
    "/k/u",
    'RegExp(f(a, b), "i")',
    "// ui/vi.js",
    'f(a, "guid")',
    '"</div>"',
  ];
  const found = [...having, ...lacking].filter((it) => mayFoldCases(it, it));
  assert.deepEqual(found, having);
});

test("the build's cache gives nothing for other inputs, or from a damaged entry", async () => {
  const [{ cached }, { inPackage }] = [await fromSdk("build/cache.ts"), await fromSdk("build/sdk.ts")];
  const [name, folder] = [randomUUID(), inPackage("esbuild", "../.cache/toolcell")];
  let makings = 0;
  const get = (input) => cached(name, [input], () => `making ${++makings}`);
  assert.deepEqual([await get("a"), await get("a"), await get("b")], ["making 1", "making 1", "making 2"]);

  const entries = readdirSync(folder).flatMap((it) => (it.startsWith(name) ? join(folder, it) : []));
  for (const path of entries)
    writeFileSync(path, readFileSync(path, "latin1").replace("making", "raking"), "latin1");
  assert.equal(await get("a"), "making 3");
  for (const path of entries) rmSync(path);
});

test("guesses at a package's options leave room for the author's, and are not merged with them", async () => {
  const { literalsIn } = await fromSdk("build/intl/options.ts");
  const { dateVariants } = await fromSdk("build/intl/dates.ts");
  const variants = dateVariants(
    literalsIn(`// node_modules/dates/index.js
format({ weekday, month, day: "numeric" }, { ...given, timeZoneName }, { ...given, hour12 });
// src/index.ts
const MONTH = { era: "long", month: "long" };
format({ ...MONTH, day: "2-digit" });`),
  );
  assert.ok(variants.some((it) => it.era === "long" && it.day === "2-digit"));
  assert.ok(!variants.some((it) => it.era && it.timeZoneName));
});
