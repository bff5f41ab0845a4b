// Runs a script in the JavaScript engine, and keeps the engine's state as a component.

import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { loadEngine } from "./engine.js";
import { Mistake } from "./mistake.js";
import { withSnapshot } from "./sections.js";
import { ScriptFailure, snapshot } from "./snapshot.js";

const TOO_EARLY =
  "Top-level code runs once, during the build, where there are no random numbers, timers or requests. " +
  "Move that code into a tool, or load the package that has it there with `await import(...)`.";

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

function explain(report: string): Mistake {
  if (/during Wizer initialization/.test(report)) return new Mistake(TOO_EARLY);
  return new Mistake(`the plugin's top-level code failed:\n${report}`);
}
