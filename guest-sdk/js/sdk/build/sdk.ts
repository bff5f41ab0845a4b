import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Mistake } from "./mistake.js";

/** A path in the SDK's own folder. */
export function inSdk(path: string): string {
  return join(fileURLToPath(new URL("..", import.meta.url)), path);
}

/** A path in a package that the build needs, whether or not the package exports it. */
export function inPackage(name: string, path: string): string {
  const folders = createRequire(inSdk("package.json")).resolve.paths(name) ?? [];
  const folder = folders.map((it) => join(it, name)).find(existsSync);
  if (!folder) throw new Mistake(missingPackage(name));
  return join(realpathSync(folder), path);
}

export function versionOf(name: string): string {
  return JSON.parse(readFileSync(inPackage(name, "package.json"), "utf8")).version;
}

export function missingPackage(name: string): string {
  return `the SDK needs the package ${name}. Copy the devDependencies of a project that \`toolcell new\` makes.`;
}

export const NO_NODE = "A plugin has the web's APIs, such as fetch and TextEncoder, and none of Node's.";
