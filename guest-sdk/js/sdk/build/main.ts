// Builds the project in the current folder into the file that the first argument names.

import { resolve } from "node:path";
import { bundle } from "./bundle.js";
import { writeAtomically } from "./cache.js";
import { toComponent } from "./componentize.js";
import { Mistake } from "./mistake.js";
import { loadProject } from "./program.js";
import { findTools } from "./tools.js";

async function build(out: string): Promise<void> {
  const project = loadProject(".");
  const script = await bundle(project.entry.fileName, findTools(project));
  writeAtomically(out, await toComponent(script));
}

build(resolve(String(process.argv[2]))).catch((error) => {
  if (!(error instanceof Mistake)) throw error;
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
});
