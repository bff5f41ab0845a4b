// The part of the bundle's entry module that joins a plugin's code to the world's exports.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import type { Loader, Plugin } from "esbuild";
import { inSdk } from "./sdk.js";
import type { Source } from "./sources.js";
import type { Tools } from "./tools.js";

export interface Entry {
  /** A module's text that imports the plugin, and exports `operations` and `providers`. */
  contents: string;
  /** What esbuild needs to bundle that text. */
  plugins: Plugin[];
}

const quote = JSON.stringify;
const fromSdk = (path: string) => `from ${quote(inSdk(path))};`;

export function entryOf(path: string, found: Tools): Entry {
  const contents = `
    import { operationsOf, providersOf } ${fromSdk("component/operations.ts")}
    import * as plugin from ${quote(path)};
    ${found.hasServer ? offerOfServer(path) : offerOfFunctions(path, found)}
    export const operations = operationsOf(offer, plugin);
    export const providers = providersOf(offer);`;
  return { contents, plugins: found.sources.length > 0 ? [exporting(found.sources)] : [] };
}

function offerOfServer(path: string): string {
  return `
    import { offerOfServer } ${fromSdk("component/mcp/offer.ts")}
    ${importOfZod4(path)}
    const offer = await offerOfServer(zod4);`;
}

function offerOfFunctions(path: string, { tools, providers, sources }: Tools): string {
  const start = `
    import { offerOfFunctions } ${fromSdk("component/functions.ts")}
    const found = JSON.parse(${quote(quote({ tools, providers }))});`;
  if (sources.length === 0) return `${start} const offer = offerOfFunctions(plugin, found);`;
  return `${start}
    import { link } ${fromSdk("component/schemas/link.ts")}
    ${importOfZod4(path)}
    ${sources.map(({ file }, index) => `import { ${getterOf(index)} } from ${quote(file)};`).join("\n")}
    const sources = [${sources.map((_, index) => `${getterOf(index)}()`)}];
    const offer = offerOfFunctions(plugin, found, (schema) => link(schema, sources, zod4));`;
}

/** Defines `zod4` as the converter in the project's Zod, if that has one. */
function importOfZod4(path: string): string {
  try {
    createRequire(path).resolve("zod/v4/core");
    return 'import { toJSONSchema as zod4 } from "zod/v4/core";';
  } catch {
    return "const zod4 = undefined;";
  }
}

function getterOf(index: number): string {
  return `toolcell$schema${index}`;
}

/** Makes each schema's module export a getter for it. The lines go at the end, so that no other line moves. */
function exporting(sources: Source[]): Plugin {
  const additions = new Map<string, string>();
  for (const [index, { file, module, names }] of sources.entries()) {
    const [variable, ...members] = module === undefined ? names : [`toolcell$module${index}`, ...names];
    const imported = module === undefined ? "" : `import * as ${variable} from ${quote(module)};`;
    const value = variable + members.map((name) => `[${quote(name)}]`).join("");
    const addition = `\n${imported} export function ${getterOf(index)}() { return ${value}; }`;
    additions.set(resolve(file), (additions.get(resolve(file)) ?? "") + addition);
  }
  const paths = [...additions.keys()].map((path) => path.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return {
    name: "schemas",
    setup(build) {
      build.onLoad({ filter: new RegExp(`^(${paths.join("|")})$`) }, ({ path }) => ({
        contents: readFileSync(path, "utf8") + additions.get(path),
        loader: path.replace(/.*\.[cm]?/, "") as Loader,
      }));
    },
  };
}
