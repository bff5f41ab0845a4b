// ComponentizeJS's engine, bound to our world. Its steps are run one by one here, so that the slow ones are cached.

import { cpSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { cached } from "./cache.js";
import { inPackage, inSdk, versionOf } from "./sdk.js";
import { snapshot } from "./snapshot.js";

const PACKAGE = "@bytecodealliance/componentize-js";
const FEATURES = ["stdio", "random", "clocks", "http"];
const WORLD = "script";
const WIT_FOLDERS = ["wit", "world"];
const EMPTY_SCRIPT = `const empty = { describe() {}, invoke() {}, provide() {} };
  export { empty as operations, empty as providers };`;

/** The engine before it has run a script. */
export interface Engine {
  /** A core module. */
  module: Uint8Array;
  /** The JavaScript that converts the world's values. */
  bindings: string;
  /** The variables from which the engine learns the world's functions. */
  variables: Record<string, string>;
}

interface Signature {
  params: string[];
  paramptr: boolean;
  ret?: string;
  retptr: boolean;
  retsize: number;
}

/** The engine, and a component of it that has run an empty script. */
export function loadEngine(scratch: string): Promise<{ engine: Engine; component: Uint8Array }> {
  const wit = WIT_FOLDERS.flatMap((folder) =>
    readdirSync(inSdk(folder), { recursive: true, encoding: "utf8" }).map((file) => join(folder, file)),
  ).filter((file) => file.endsWith(".wit"));
  const sources = [...wit.sort(), "build/engine.ts", "build/snapshot.ts"];
  const inputs = [
    ...[PACKAGE, "@bytecodealliance/jco", "@bytecodealliance/wizer"].map(versionOf),
    ...sources.map((file) => readFileSync(inSdk(file), "utf8")),
  ];
  return cached("engine", inputs, () => prepare(scratch));
}

async function prepare(scratch: string): Promise<{ engine: Engine; component: Uint8Array }> {
  const wit = join(scratch, "wit");
  for (const folder of WIT_FOLDERS) cpSync(realpathSync(inSdk(folder)), wit, { recursive: true });
  const load = (file: string) => import(pathToFileURL(inPackage(PACKAGE, file)).href);
  const { splicer } = await load("lib/spidermonkey-embedding-splicer.js");
  const { maybeWindowsPath } = await load("src/platform.js");
  const world = [FEATURES, undefined, maybeWindowsPath(wit), WORLD];

  const unbound = readFileSync(inPackage(PACKAGE, "lib/starlingmonkey_embedding.wasm"));
  const { wasm, jsBindings, exports, imports } = splicer.spliceBindings(unbound, ...world, false);
  const engine = { module: wasm, bindings: jsBindings, variables: variablesOf(exports, imports) };

  const { componentNew, metadataAdd, preview1AdapterReactorPath } = await import("@bytecodealliance/jco");
  const module = splicer.stubWasi(await snapshot(engine, EMPTY_SCRIPT, scratch), ...world);
  const adapter = readFileSync(preview1AdapterReactorPath());
  const component = await componentNew(module, [["wasi_snapshot_preview1", adapter]]);
  // The host gives an interpreter more fuel, and knows one by this name.
  const producers: Parameters<typeof metadataAdd>[1] = [
    ["processed-by", [["ComponentizeJS", versionOf(PACKAGE)]]],
  ];
  return { engine, component: await metadataAdd(component, producers) };
}

function variablesOf(
  exports: [string, Signature][],
  imports: [string, string, number][],
): Engine["variables"] {
  return Object.fromEntries([
    ["SOURCE_NAME", "plugin.js"],
    ["DEBUG", ""],
    ["FEATURE_CLOCKS", "1"],
    ["EXPORT_CNT", String(exports.length)],
    ["IMPORT_CNT", String(imports.length)],
    ...exports.flatMap(([name, { params, paramptr, ret, retptr, retsize }], index) => [
      [`EXPORT${index}_NAME`, name],
      [`EXPORT${index}_ARGS`, `${paramptr ? "*" : ""}${params.join(",")}`],
      [`EXPORT${index}_RET`, `${retptr ? "*" : ""}${ret ?? ""}`],
      [`EXPORT${index}_RETSIZE`, String(retsize)],
    ]),
    ...imports.flatMap(([, name, count], index) => [
      [`IMPORT${index}_NAME`, name],
      [`IMPORT${index}_ARGCNT`, String(count)],
    ]),
  ]);
}
