// The schemas that signatures give, and the mistakes that fail a build. Nothing here makes a component.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { folderWith, fromSdk } from "./project.js";

const { loadProject } = await fromSdk("build/program.ts");
const { findTools } = await fromSdk("build/tools.ts");
const { bundle } = await fromSdk("build/bundle.ts");

function operationsOf(files) {
  const { tools } = findTools(loadProject(folderWith(files)));
  return Object.fromEntries(tools.map(({ operation }) => [operation.name, operation]));
}

const [string, number, boolean] = ["string", "number", "boolean"].map((type) => ({ type }));
const list = (items) => ({ type: "array", items });
const open = (properties, ...required) => ({ type: "object", properties, ...(required[0] && { required }) });
const closed = (...terms) => ({ ...open(...terms), additionalProperties: false });

const DECLARATIONS = `
  import type { Context } from "toolcell";
  enum Unit { Km = "km", Mi = "mi" }
  enum Rank { Low, High }
  interface Point {
    /** Eastward. */
    x: number; label?: string
  }
  interface Tree { children: Tree[] }
  type Box<T> = { item: T };`;
const point = [{ x: { ...number, description: "Eastward." }, label: string }, "x"];
const tree = { $ref: "#/$defs/Tree" };

/** A type, and its schema as an argument. */
const TYPES = [
  ["string", string],
  ["boolean", boolean],
  ["null", { type: "null" }],
  ["unknown", {}],
  ["object", { type: "object" }],
  ["true", { ...boolean, enum: [true] }],
  ["'up' | 'down'", { ...string, enum: ["up", "down"] }],
  ["Unit", { ...string, enum: ["km", "mi"] }],
  ["Rank", { ...number, enum: [0, 1] }],
  ["string | boolean | null", { type: ["string", "boolean", "null"] }],
  ["Unit | null", { anyOf: [{ ...string, enum: ["km", "mi"] }, { type: "null" }] }],
  ["string | string[]", { anyOf: [string, list(string)] }],
  ["string[] | null", { type: ["array", "null"], items: string }],
  ["string & { brand: 'id' }", string],
  ["readonly number[][]", list(list(number))],
  ["[string, number?]", { type: "array", prefixItems: [string, number], minItems: 1, maxItems: 2 }],
  ["[string, ...number[]]", { type: "array", prefixItems: [string], minItems: 1, items: number }],
  ["Point", closed(...point)],
  ["Box<Box<string>>", closed({ item: closed({ item: string }, "item") }, "item")],
  ["Partial<Box<string>> & { n: number }", closed({ item: string, n: number }, "n")],
  ["Record<string, number>", { type: "object", additionalProperties: number }],
  ["Record<Unit, number>", closed({ km: number, mi: number }, "km", "mi")],
  ["{ /** @integer\n@minimum -1 */ n: number }", closed({ n: { type: "integer", minimum: -1 } }, "n")],
  ["{ /** @pattern ^a+$ */ s?: string }", closed({ s: { ...string, pattern: "^a+$" } })],
];

/** A list of parameters, and the schema of the arguments. */
const PARAMETERS = [
  ["", closed({})],
  ["a: string, context: Context, b?: number", closed({ a: string, b: number }, "a")],
  ["a: string | undefined", closed({ a: string })],
  ["a = -2, b = false", closed({ a: { ...number, default: -2 }, b: { ...boolean, default: false } })],
  ["a: string[] = [], b: string", closed({ a: list(string), b: string }, "b")],
  [
    "/** Few.\n@maxItems 3 */ a: string[]",
    closed({ a: { ...list(string), description: "Few.", maxItems: 3 } }, "a"),
  ],
  ["{ x }: Point, context: Context", closed(...point)],
  ["{ a: b = 'z' }: { a?: string } = {}", closed({ a: { ...string, default: "z" } })],
  ["{ store }: Context", closed({})],
  ["a: Tree", { ...closed({ a: tree }, "a"), $defs: { Tree: closed({ children: list(tree) }, "children") } }],
];

/** A return type, and the schema of the result. */
const RESULTS = [
  ["void", { type: "null" }],
  ["Promise<string | undefined>", { type: ["string", "null"] }],
  ["Point", open(...point)],
  ["{ a: unknown; b: number | undefined }", open({ a: {}, b: number })],
  ["Tree", { ...tree, $defs: { Tree: open({ children: list(tree) }, "children") } }],
];

describe("schemas", () => {
  const rows = [
    ...TYPES.map(([type, schema]) => [`(a: ${type})`, "parameters", closed({ a: schema }, "a")]),
    ...PARAMETERS.map(([parameters, schema]) => [`(${parameters})`, "parameters", schema]),
    ...RESULTS.map(([type, schema]) => [`(): ${type}`, "result", schema]),
  ];
  // A doc comment counts only at the start of a line.
  const functions = rows.map(
    ([signature], at) => `export function f${at}${signature.replaceAll("/**", "\n/**")} { throw 0; }`,
  );
  const operations = operationsOf({ "src/index.ts": [DECLARATIONS, ...functions].join("\n") });
  for (const [at, [signature, part, schema]] of rows.entries()) {
    test(signature.replaceAll("\n", " "), () => assert.deepEqual(operations[`f${at}`][part], schema));
  }
});

test("exported functions are tools, and their comments describe them", () => {
  const operations = operationsOf({
    "src/other.ts": "/** Elsewhere.\n * @destructive */\nexport function inner() {}",
    "src/index.ts": `
      export { inner as renamed } from "./other.js";
      export const LIMIT = 3;
      export interface Shape {}
      function hidden() {}
      /**
       * One sentence
       * on two lines.
       * @param options.a - The first.
       * @returns The same.
       * @readOnly
       * @idempotent
       * @exclusive
       */
      export const arrow = async ({ a }: { a: string }) => a;`,
  });
  assert.deepEqual(operations, {
    renamed: {
      name: "renamed",
      description: "Elsewhere.",
      parameters: closed({}),
      result: { type: "null" },
      destructive: true,
    },
    arrow: {
      name: "arrow",
      description: "One sentence on two lines.",
      parameters: closed({ a: { ...string, description: "The first." } }, "a"),
      result: { ...string, description: "The same." },
      read_only: true,
      idempotent: true,
      exclusive: true,
    },
  });
});

test("JavaScript has its types in JSDoc", () => {
  const { plain, spread } = operationsOf({
    "src/index.js": `
      /**
       * @param {import("toolcell").Context} context
       * @param {string} a The first.
       * @param {number} [b]
       */
      export function plain(context, a, b) { return [a]; }
      /**
       * @param {object} options
       * @param {boolean} options.a The first.
       */
      export function spread({ a }) {}`,
  });
  assert.deepEqual(plain.parameters, closed({ a: { ...string, description: "The first." }, b: number }, "a"));
  assert.deepEqual(plain.result, list(string));
  assert.deepEqual(spread.parameters, closed({ a: { ...boolean, description: "The first." } }, "a"));
});

/** A module, what is said of its first line, and its extension. */
const MISTAKES = [
  ["export const a = 1;", /there are no tools. Export a function/],
  ["export function f( {", /expected/],
  ["export function f(): string { return 1; }", /'number' is not assignable to type 'string'/],
  ["export function f(a) {}", /Give it a type, as in `name: string`/],
  ["export function f(a) {}", /Give it a type, as in `@param {string} name`/, "js"],
  ["export function f(a: { b: Date[] }) {}", /'a'.b\[\] has the type Date, .* Use a string/],
  ["export function f(a: ArrayBuffer) {}", /Use a Uint8Array/],
  ["export function f(a: Uint8Array | string) {}", /may be a string or bytes/],
  ["export function f(/** @maxLength 1 */ a: Uint8Array) {}", /only for a value of type string/],
  ["export function f(/** @maximum 9223372036854775807 */ a: bigint) {}", /would be rounded/],
  ["/** @provider */ export function f() { return 1; }", /must return either a string or a Uint8Array/],
  ["/** @provider @global */ export function f(a: string) { return a; }", /'a' must be optional/],
  [
    "/** @provider @uri a://{b} */ export function f(b: number) { return ''; }",
    /needs a parameter `b: string`/,
  ],
  ["/** @provider @uri notes */ export function f() { return ''; }", /expected a URI/],
  ["export function f(a: () => void) {}", /which JSON cannot express/],
  ["class C { a = 1 } export function f(a: C) {}", /has the type C, which JSON/],
  ["export function f() { return new Map<string, string>(); }", /the result has the type Map.* Use a Record/],
  ["export function f(a: [...string[], number]) {}", /rest element must come last/],
  ["interface G<T> { a: G<T[]> } export function f(a: G<1>) {}", /must repeat unchanged/],
  ["export function f(...a: string[]) {}", /Take an array/],
  ["export function f<T>(a: T) {}", /cannot be generic/],
  ["export function f(a: 1): void; export function f(): void; export function f() {}", /one signature/],
  ["export default function f() {}", /Export it by name/],
  ["export function $f() {}", /cannot name a tool/],
  ["export function f({ a }: { a: 1 }, b: 2) {}", /must be the only one/],
  ["export function f({ a }: { a: 1 } | { a: 2 }) {}", /one object with fixed members/],
  ["export function f(/** @minimum 1 */ a: string) {}", /@minimum is only for a value of type number/],
  ["export function f(/** @minimum few */ a: number) {}", /expected a number after @minimum/],
  ["export const requests = { hosts: [], host: [] };", /Give it the type Requests/],
  [
    "import { spawn } from 'child_process'; export function f() { spawn('ls'); }",
    /no module "child_process"/,
  ],
  [
    "import { createCipheriv } from 'crypto'; export const f = () => String(createCipheriv);",
    /A plugin lacks this/,
  ],
  ["import fs from 'node:fs'; export function f() { fs.rmSync('a'); }", /no module "node:fs".*use fetch/],
  ["const fs = require('fs'); export function f() {}", /no module "fs"/, "js"],
];

describe("mistakes", () => {
  for (const [source, expected, extension = "ts"] of MISTAKES) {
    test(`${source} in ${extension}`, async () => {
      const build = async () => {
        const project = loadProject(folderWith({ [`src/index.${extension}`]: source }));
        await bundle(project.entry.fileName, findTools(project));
      };
      await assert.rejects(build, {
        message: new RegExp(`src/index.${extension}:1:\\d+: .*${expected.source}`),
      });
    });
  }
});
