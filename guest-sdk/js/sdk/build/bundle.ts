// Makes one script of the plugin, its packages and the SDK.

import { isBuiltin } from "node:module";
import { type BuildFailure, build, type Message } from "esbuild";
import { entryOf } from "./entry.js";
import { Mistake } from "./mistake.js";
import { inSdk, NO_NODE } from "./sdk.js";
import type { Tools } from "./tools.js";

export async function bundle(entry: string, tools: Tools): Promise<string> {
  const joined = entryOf(entry, tools);
  const contents = `
    import ${JSON.stringify(inSdk("component/http/fetch.ts"))};
    ${joined.contents}`;
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: "." },
    bundle: true,
    write: false,
    format: "esm",
    target: "es2023",
    // A package's build for web workers needs neither Node nor a page.
    platform: "browser",
    conditions: ["worker", "module"],
    define: { "process.env.NODE_ENV": '"production"' },
    alias: { toolcell: inSdk("src/index.ts"), "toolcell/mcp": inSdk("src/mcp.ts") },
    plugins: joined.plugins,
    external: ["wasi:*", "toolcell:plugin/*"],
    logLevel: "silent",
  }).catch((failure: BuildFailure) => {
    throw failure.errors ? new Mistake(failure.errors.map(explain).join("\n")) : failure;
  });
  return outputFiles.map((file) => file.text).join("");
}

function explain({ location, text }: Message): string {
  const prefix = location ? `${location.file}:${location.line}:${location.column + 1}: ` : "";
  const unresolved = text.match(/^Could not resolve "(.*)"/)?.[1];
  return `${prefix}${text}.${unresolved && isBuiltin(unresolved) ? ` ${NO_NODE}` : ""}`;
}
