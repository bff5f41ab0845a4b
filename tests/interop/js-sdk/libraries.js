// The uses of a schema library that fail a build, so that no rule is lost. Nothing here makes a component.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { fromPackage, fromSdk, newProject } from "./project.js";

const { loadProject } = await fromSdk("build/program.ts");
const { findTools } = await fromSdk("build/tools.ts");
const { link } = await fromSdk("component/schemas/link.ts");
const { PLACEHOLDER } = await fromSdk("component/schemas/schema.ts");

const DECLARATIONS = `
  import { z } from "zod";
  const Count = z.number().min(1);
  const Args = z.object({ n: Count, m: Count });
  type Count = z.infer<typeof Count>;
  type Args = z.infer<typeof Args>;
  interface Holder { n: Count; name: string }
  type Handler<T> = (value: T) => void;
  type Tree = { children: Tree[] };
  const Tree: z.ZodType<Tree> = z.object({ children: z.lazy(() => z.array(Tree)) });
  const UNITS = { km: Count, mi: Count };`;
const LOST = /would lose the schema's rules/;

/** A module that exports `f`, and what the build says of it. */
const MISTAKES = [
  ["export function f(a: Partial<Args>) {}", LOST],
  ["export function f({ n }: Pick<Args, 'n'>) {}", LOST],
  ["export function f(a: Args['n']) {}", LOST],
  ["export function f(a: Holder['n']) {}", LOST],
  ["export function f(a: Args & { more: 1 }) {}", LOST],
  ["interface More extends Args { more: 1 } export function f(a: { b: More[] }) {}", LOST],
  ["export function f(a: { [K in keyof Holder]: Holder[K][] }) {}", LOST],
  ["type Values<T> = T[keyof T]; export function f(a: Values<Holder>) {}", LOST],
  ["export function f(a: [Count, ...Count[]]) {}", LOST],
  ["export function f(a: Record<'a', Count>) {}", LOST],
  ["export function f(a = Args.parse({})) {}", LOST],
  ["const preset: Args = { n: 1, m: 1 }; export function f(a: typeof preset) {}", LOST],
  ["function g(a: Count) {} export function f(a: Parameters<typeof g>[0]) {}", LOST],
  ["function g() { return Args.parse({}); } export function f(a: ReturnType<typeof g>) {}", LOST],
  ["const make = () => z.number().min(1); export function f(a: z.infer<ReturnType<typeof make>>) {}", LOST],
  ["export const f: Handler<Args> = (a) => {};", LOST],
  ["export const f = ((a) => {}) satisfies Handler<Count>;", LOST],
  ["const wrap = <T>(run: Handler<T>) => (a: T) => run(a); export const f = wrap((a: Count) => {});", LOST],
  [
    "namespace N { const S = Count; export type S = z.infer<typeof S> } export function f(a: N.S) {}",
    /cannot reach/,
  ],
  ["export function f(/** @maximum 9 */ a: Count) {}", /@maximum belongs in that/],
];

/** A parameter that names a schema, and whose type owes nothing to one. */
const PLAIN = ["a: keyof typeof UNITS", "a: Pick<Holder, 'name'>", "a: Tree", "a = 2"];

describe("types that are inferred from a schema", () => {
  // One program serves all cases, since loading Zod's types takes most of the time.
  const sources = [
    ...MISTAKES.map(([source]) => source),
    ...PLAIN.map((it) => `export function f(${it}) {}`),
  ];
  const files = sources.map((source, at) => [`src/case${at}.ts`, `${DECLARATIONS}\n${source}`]);
  const index = sources.map((_, at) => `import "./case${at}.js";`).join("\n");
  const { program, entry } = loadProject(
    newProject({
      ...Object.fromEntries(files),
      "src/index.ts": `${index}\nimport "./script.js";`,
      "src/script.js": `
        import { z } from "zod";
        const Count = z.number().min(1);
        /** @typedef {z.infer<typeof Count>} Count */
        /**
         * @param {z.infer<typeof Count>} a
         * @param {Count[]} [b]
         */
        export function f(a, b) {}
        /**
         * @param {object} options
         * @param {Count} options.a
         */
        export function g({ a }) {}`,
    }),
  );
  const read = (name) =>
    findTools({ program, entry: program.getSourceFile(entry.fileName.replace("index.ts", name)) });

  for (const [at, [source, message]] of MISTAKES.entries()) {
    test(source, () => assert.throws(() => read(`case${at}.ts`), { message }));
  }
  for (const [at, parameter] of PLAIN.entries()) {
    test(parameter, () => assert.deepEqual(read(`case${MISTAKES.length + at}.ts`).sources, []));
  }

  test("are found in JSDoc", () => {
    const [f, g] = read("script.js").tools.map((tool) => tool.operation.parameters.properties);
    for (const schema of [f.a, f.b.items, g.a]) assert.ok(schema[PLACEHOLDER]);
  });
});

describe("schemas that JSON cannot express", async () => {
  const [{ z }, { z: z3 }, v, { type }] = await Promise.all(
    ["zod", "zod3", "valibot", "arktype"].map(fromPackage),
  );
  for (const [what, schema] of [
    ["z.set()", z.object({ a: z.set(z.string()) })],
    ["an instance of URL", z.instanceof(URL)],
    ["a ZodMap", z3.map(z3.string(), z3.string())],
    ["v.set()", v.set(v.string())],
    ["a Map", type("Map")],
  ]) {
    test(what, () => {
      const root = { properties: { a: { [PLACEHOLDER]: { index: 0, subject: "'a'" } } } };
      const start = `'a' cannot have this schema: JSON cannot express ${what}.`;
      assert.throws(
        () => link(root, [schema]),
        ({ message }) => message.startsWith(start),
      );
    });
  }
});
