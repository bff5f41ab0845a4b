// The part of the bundle's entry module that joins a plugin's code to the world's exports.

import type { Plugin } from "esbuild";
import { inSdk } from "./sdk.js";
import type { Tools } from "./tools.js";

export interface Entry {
  /** A module's text that imports the plugin, and exports `operations` and `providers`. */
  contents: string;
  /** What esbuild needs to bundle that text. */
  plugins: Plugin[];
}

export function entryOf(path: string, tools: Tools): Entry {
  const contents = `
    import { operationsOf } from ${JSON.stringify(inSdk("component/operations.ts"))};
    import * as plugin from ${JSON.stringify(path)};
    export const operations = operationsOf(plugin, JSON.parse(${JSON.stringify(JSON.stringify(tools))}));
    export const providers = { describe: () => '{"providers":[]}', provide() {} };`;
  return { contents, plugins: [] };
}
