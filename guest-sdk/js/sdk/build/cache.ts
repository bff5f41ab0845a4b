// Keeps what is slow to make, and does not depend on the plugin's code, for later builds.

import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { inPackage } from "./sdk.js";

/** The result of `make`, which must follow from `inputs` alone. An entry that is damaged is made again. */
export async function cached<T>(name: string, inputs: unknown[], make: () => T | Promise<T>): Promise<T> {
  const key = digestOf(JSON.stringify(inputs));
  const path = inPackage("esbuild", `../.cache/toolcell/${name}-${key}`);
  try {
    const entry = readFileSync(path);
    const content = entry.subarray(key.length);
    if (entry.toString("latin1", 0, key.length) === digestOf(content)) return deserialize(content);
  } catch {
    // There is no entry yet.
  }
  const value = await make();
  const content = serialize(value);
  try {
    writeAtomically(path, Buffer.concat([Buffer.from(digestOf(content)), content]));
  } catch (error) {
    console.error(`warning: builds are slow, since nothing can be kept for the next: ${error}`);
  }
  return value;
}

/** Writes by renaming, so that another build, or a host that watches the folder, never sees half of the file. */
export function writeAtomically(path: string, content: Uint8Array): void {
  const draft = join(dirname(path), `.${basename(path)}.${process.pid}.draft`);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(draft, content);
  renameSync(draft, path);
}

function digestOf(content: string | Uint8Array): string {
  return createHash("sha256").update(content).digest("hex");
}
