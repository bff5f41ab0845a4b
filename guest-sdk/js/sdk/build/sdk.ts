import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { Mistake } from "./mistake.js";

/** A path in the SDK's own folder. */
export function inSdk(path: string): string {
  return join(fileURLToPath(new URL("..", import.meta.url)), path);
}

export function isInSdk(path: string): boolean {
  return resolve(path).startsWith(inSdk("./"));
}

/** A path in a package that the build needs, whether or not the package exports it. */
export function inPackage(name: string, path: string): string {
  const folders = createRequire(inSdk("package.json")).resolve.paths("any-package") ?? [];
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

export const NO_NODE =
  "It has the pure parts of Node, such as Buffer and path, and no files, sockets or processes: " +
  "use fetch for requests, and the context's store for data";
