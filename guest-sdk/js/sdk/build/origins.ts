// Reduces a source map to what a stack needs, with no path of the machine that builds.

import { basename } from "node:path";
import { decode } from "@jridgewell/sourcemap-codec";
import type { Origins } from "../engine/stack.js";
import { isInSdk } from "./sdk.js";

/** `linesBefore` is the number of the script's lines that come before the mapped code. */
export function originsOf(sourceMap: string, linesBefore: number): Origins {
  const { sources, mappings }: { sources: string[]; mappings: string } = JSON.parse(sourceMap);
  const lines = decode(mappings).map((segments) =>
    segments
      .filter(
        ([, file, line], index) => file !== segments[index - 1]?.[1] || line !== segments[index - 1]?.[2],
      )
      .map(([column, file, line = 0]) => `${column},${file},${line + 1}`)
      .join(" "),
  );
  return {
    files: sources.map(decodeURIComponent).map((path) => (isGenerated(path) ? null : publicPath(path))),
    lines: "\n".repeat(linesBefore) + lines.join("\n"),
  };
}

/** Whether one of esbuild's inputs is the SDK's, or no file. */
export function isGenerated(path: string): boolean {
  return /^(<|[\w-]{2,}:|\(disabled\))/.test(path) || isInSdk(path);
}

/** A path from the project's folder, without the folders that lead to a file outside it. */
export function publicPath(path: string): string {
  const start = path.lastIndexOf("node_modules/");
  if (start >= 0) return path.slice(start);
  return /^(\.\.|\w:)?\//.test(path) ? `../${basename(path)}` : path;
}
