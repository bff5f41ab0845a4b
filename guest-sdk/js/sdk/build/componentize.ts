// Runs a script in the JavaScript engine, and keeps the engine's state as a component.

import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { MARK } from "../engine/mark.js";
import { loadEngine } from "./engine.js";
import { Mistake } from "./mistake.js";
import { withSnapshot } from "./sections.js";
import { ScriptFailure, snapshot } from "./snapshot.js";

const WASM_FRAME = /^.*<wasm function \d+>\n/gm;

export async function toComponent(script: string): Promise<Uint8Array> {
  const scratch = mkdtempSync(join(realpathSync(tmpdir()), "toolcell-"));
  try {
    const { engine, component } = await loadEngine(scratch);
    return withSnapshot(component, await snapshot(engine, script, scratch));
  } catch (error) {
    throw error instanceof ScriptFailure ? explain(error.message) : error;
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

/** `engine/start.ts` prints its account of an exception between two marks, after what the plugin has printed. */
function explain(report: string): Mistake {
  const [printed = "", account] = report.split(MARK);
  if (account === undefined) return new Mistake(`top-level code failed:\n${report.replace(WASM_FRAME, "")}`);
  process.stderr.write(printed.replace(/(?<=^|\n)[^\n]*$/, ""));
  return new Mistake(account);
}
