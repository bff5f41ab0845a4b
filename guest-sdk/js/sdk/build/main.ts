// Builds the project in the current folder into the file that the first argument names.

import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { bundle } from "./bundle.js";
import { toComponent } from "./componentize.js";
import { Mistake } from "./mistake.js";
import { loadProject } from "./program.js";
import { findTools } from "./tools.js";

/** Writes by renaming, so that a host that watches the folder never sees half of the file. */
function writeAtomically(path: string, content: Uint8Array): void {
  const draft = join(dirname(path), `.${basename(path)}.draft`);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(draft, content);
  renameSync(draft, path);
}

try {
  const project = loadProject(".");
  const script = await bundle(project.entry.fileName, findTools(project));
  writeAtomically(resolve(String(process.argv[2])), await toComponent(script));
} catch (error) {
  if (!(error instanceof Mistake)) throw error;
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
}
