// Makes one script of the plugin, its packages and the SDK.
//
// The plugin's bundle becomes the body of a function, which `engine/start.ts` may have to run more than once. A second
// bundle follows it, with that module and with what the engine lacks for this plugin.

import { readFileSync } from "node:fs";
import { STATUS_CODES } from "node:http";
import { type BuildFailure, type BuildOptions, build, type Message, type Plugin } from "esbuild";
import { builtins } from "./builtins.js";
import { type Entry, entryOf } from "./entry.js";
import { type Code, featuresFor, PROPERTY } from "./features.js";
import { mayFoldCases } from "./flags.js";
import { Mistake } from "./mistake.js";
import { isGenerated, originsOf, publicPath } from "./origins.js";
import { inSdk, isInSdk, missingPackage, NO_NODE } from "./sdk.js";
import type { Tools } from "./tools.js";

const INSTANCE = "toolcell:instance";
const EXPORTS = "toolcell:exports";
const CONSTANTS = {
  global: "globalThis",
  "import.meta.url": '"file:///plugin.js"',
  "process.env.NODE_ENV": '"production"',
  TOOLCELL_STATUS_TEXTS: JSON.stringify(STATUS_CODES),
};
const OPTIONS = {
  bundle: true,
  write: false,
  outfile: "plugin.js",
  metafile: true,
  format: "esm",
  target: "es2023",
  // A package's build for web workers needs neither Node nor a page.
  platform: "browser",
  conditions: ["worker", "module"],
  legalComments: "inline",
  logLevel: "silent",
} satisfies BuildOptions;

export async function bundle(entry: string, tools: Tools): Promise<string> {
  const imports = new Set<string>();
  let plugin = await bundlePlugin(entryOf(entry, tools), imports, true);
  // Only a call of `RegExp` can be rewritten. esbuild itself does not notice `\p{...}` inside a class.
  if (PROPERTY.test(plugin.code) || mayFoldCases(plugin.code, plugin.own)) {
    plugin = await bundlePlugin(entryOf(entry, tools), imports, false);
  }
  const origins = JSON.stringify(originsOf(plugin.sourceMap, 1));
  const engine = await bundleEngine(await featuresFor(plugin), origins, imports);
  const head = [...imports].sort().map((name) => `import * as ${variableOf(name)} from "${name}";`);
  return `${head.join("")} async function loadPlugin(${variableOf(INSTANCE)}, $loaded) {\n${plugin.code}}
    ${engine}
    const { operations: $operations, providers: $providers } = await $engine.start(loadPlugin);
    export { $operations as operations, $providers as providers };`;
}

/** Without `keepsPatterns`, a pattern with the flag `u` becomes a call of `RegExp`. */
async function bundlePlugin(
  entry: Entry,
  imports: Set<string>,
  keepsPatterns: boolean,
): Promise<Code & { sourceMap: string }> {
  const contents = `import ${quotedInSdk("component/http/fetch.ts")};
    import { operations, providers } from "${EXPORTS}";
    $loaded({ operations, providers });`;
  const { outputFiles, metafile } = await build({
    ...OPTIONS,
    stdin: { contents, resolveDir: "." },
    sourcemap: "external",
    sourcesContent: false,
    supported: { "regexp-sticky-and-unicode-flags": keepsPatterns, "import-meta": false },
    define: CONSTANTS,
    inject: [inSdk("node/globals.ts")],
    alias: { toolcell: inSdk("src/index.ts"), "toolcell/mcp": inSdk("src/mcp.ts") },
    plugins: [surroundings(entry.contents, imports), ...entry.plugins, builtins],
  }).catch(explainAll);
  const [sourceMap = "", code = ""] = outputFiles.map((file) => file.text);
  const own = Object.keys(metafile.inputs).filter((it) => !isGenerated(it) && !it.includes("node_modules/"));
  return {
    code: withPublicPaths(code, metafile.inputs),
    own: own.map((path) => readFileSync(path, "utf8")).join("\n"),
    sourceMap,
  };
}

async function bundleEngine(features: string, origins: string, imports: Set<string>): Promise<string> {
  const contents = `${features}
    import { setOrigins } from ${quotedInSdk("engine/stack.ts")};
    export { start } from ${quotedInSdk("engine/start.ts")};
    setOrigins(${origins});`;
  const { outputFiles, metafile } = await build({
    ...OPTIONS,
    stdin: { contents, resolveDir: "." },
    format: "iife",
    charset: "utf8",
    globalName: "$engine",
    plugins: [surroundings("", imports)],
  }).catch(explainAll);
  return withPublicPaths(outputFiles.map((file) => file.text).join(""), metafile.inputs);
}

/** Provides the module of the world's exports, and turns the host's modules into variables of the script. */
function surroundings(exports: string, imports: Set<string>): Plugin {
  return {
    name: "surroundings",
    setup(build) {
      build.onResolve({ filter: /^(wasi:|toolcell:(plugin\/|instance$|exports$))/ }, ({ path }) => ({
        path,
        namespace: "script",
      }));
      build.onLoad({ filter: /./, namespace: "script" }, ({ path }) => {
        if (path === EXPORTS) return { contents: exports, resolveDir: "." };
        if (path !== INSTANCE) imports.add(path);
        return { contents: `module.exports = ${variableOf(path)};` };
      });
    },
  };
}

function variableOf(module: string): string {
  return `$${module.replace(/\W/g, "_")}`;
}

function quotedInSdk(path: string): string {
  return JSON.stringify(inSdk(path));
}

/** esbuild names each module, in a comment and in a wrapper, by a path that may lead through this machine's folders. */
function withPublicPaths(code: string, inputs: object): string {
  return code.replace(/(?<=^ *(?:\/\/ |(?:async )?"))[^"\n]+/gm, (it) =>
    it in inputs ? publicPath(it) : it,
  );
}

function explainAll(failure: BuildFailure): never {
  throw failure.errors ? new Mistake(failure.errors.map(explain).join("\n")) : failure;
}

function explain({ location, text, detail }: Message): string {
  if (detail instanceof Mistake) return detail.message;
  const prefix = location ? `${location.file}:${location.line}:${location.column + 1}: ` : "";
  const unresolved = text.match(/^Could not resolve "((?:@[^/]*\/)?[^./"][^/"]*)/)?.[1];
  if (unresolved && location && isInSdk(location.file)) return missingPackage(unresolved);
  const isOfNode = /^No matching export in ".*(\/node\/\w+\.ts|unenv\/.*)"/.test(text);
  return `${prefix}${text}.${isOfNode ? ` A plugin lacks this. ${NO_NODE}.` : ""}`;
}
