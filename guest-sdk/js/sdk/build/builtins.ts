// Resolves Node's built-in modules: to a polyfill, or to a stand-in whose functions throw.

import { createRequire, isBuiltin } from "node:module";
import { sep } from "node:path";
import type { OnResolveArgs, Plugin, PluginBuild } from "esbuild";
import { inPackage, inSdk, NO_NODE } from "./sdk.js";

const own = (name: string) => () => inSdk(`node/${name}.ts`);
const from = (name: string, path: string) => () => inPackage(name, path);

/** The file of each polyfill. Those that end in `.js` are CommonJS. */
const POLYFILLS = new Map([
  ["assert", from("assert", "build/assert.js")],
  ["buffer", own("buffer")],
  ["crypto", own("crypto")],
  ["events", from("events", "events.js")],
  ["path", own("path")],
  ["process", own("process")],
  ["punycode", from("unenv", "dist/runtime/node/punycode.mjs")],
  ["querystring", from("unenv", "dist/runtime/node/querystring.mjs")],
  ["stream", from("readable-stream", "lib/ours/browser.js")],
  ["string_decoder", from("string_decoder", "lib/string_decoder.js")],
  ["timers", own("timers")],
  ["timers/promises", own("timers-promises")],
  ["url", from("unenv", "dist/runtime/node/url.mjs")],
  ["util", own("util")],
  ["zlib", from("browserify-zlib", "lib/index.js")],
]);

/** Modules that are a part of another, or of the web's globals. */
const PARTS = new Map([
  ["assert/strict", 'require("assert").strict'],
  ["path/posix", 'require("path")'],
  ["perf_hooks", "{ performance }"],
  ["stream/promises", 'require("stream").promises'],
  ["stream/web", "globalThis"],
  ["util/types", 'require("util").types'],
]);

export const builtins: Plugin = {
  name: "node",
  setup(build) {
    build.onResolve({ filter: /^(node:)?[a-z_][a-z0-9_/]*$/ }, (args) => resolve(build, args));
    build.onLoad({ filter: /./, namespace: "node" }, ({ path }) => ({
      contents: `module.exports = ${exportsOf(path)};`,
      resolveDir: inSdk("."),
    }));
  },
};

async function resolve(build: PluginBuild, { path, importer, kind, resolveDir, pluginData }: OnResolveArgs) {
  // `require("process/")` is how a polyfill asks for another.
  const name = path.replace(/^node:|(?<=^process)\/$/, "");
  if (pluginData === builtins || !isBuiltin(`node:${name}`) || !(isBuiltin(path) || name === "process"))
    return;
  const isOfPackage = importer.includes(`${sep}node_modules${sep}`);
  if (isOfPackage) {
    // A package's `browser` field may name its own replacement.
    const found = await build.resolve(path, { importer, kind, resolveDir, pluginData: builtins });
    if (found.path && !found.path.includes(`${sep}node_modules${sep}${name}${sep}`)) return;
  }
  const file = POLYFILLS.get(name)?.();
  if (file && (kind !== "require-call" || file.endsWith(".js"))) return { path: file, sideEffects: false };
  if (file || PARTS.has(name) || isOfPackage) return { path: name, namespace: "node" };
  return { errors: [{ text: `A plugin has no module "${path}". ${NO_NODE}` }] };
}

function exportsOf(name: string): string {
  const file = POLYFILLS.get(name)?.();
  if (file) return `require(${JSON.stringify(file)}).default`;
  // Many packages import `fs` for a feature that a plugin never uses.
  return PARTS.get(name) ?? standIn(createRequire(import.meta.url)(`node:${name}`), name);
}

/** The source of an object with the functions that `module` has, each of which throws. */
function standIn(module: object, name: string): string {
  const members = Object.entries(Object.getOwnPropertyDescriptors(module)).flatMap(
    ([key, { value, get }]) => {
      if (key === "promises" && get) return `promises: ${standIn(get.call(module), `${name}.promises`)}`;
      if (key === "constants") return "constants: {}";
      return typeof value === "function" ? `${JSON.stringify(key)}: absent(${JSON.stringify(key)})` : [];
    },
  );
  const message = `${JSON.stringify(`a plugin has no ${name}.`)} + key + ${JSON.stringify(`. ${NO_NODE}`)}`;
  return `((absent) => ({ ${members.join(", ")} }))((key) => function () { throw new Error(${message}); })`;
}
