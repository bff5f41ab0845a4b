// Runs a script in the JavaScript engine, and keeps the engine's state as a component.

import { cpSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { componentize } from "@bytecodealliance/componentize-js";
import { Mistake } from "./mistake.js";
import { inSdk } from "./sdk.js";

const TOO_EARLY =
  "Top-level code runs once, during the build, where there are no random numbers, timers or requests. " +
  "Move that code into a tool, or load the package that has it there with `await import(...)`.";

export async function toComponent(script: string): Promise<Uint8Array> {
  // The engine splits its command line, which has temporary paths in it, at spaces.
  if (/\s/.test(realpathSync(tmpdir()))) process.env.TMPDIR = "/tmp";
  const [home, scratch] = [process.cwd(), mkdtempSync(join(realpathSync(tmpdir()), "toolcell-"))];
  try {
    const [sourcePath, witPath] = [join(scratch, "plugin.js"), join(scratch, "wit")];
    writeFileSync(sourcePath, script);
    for (const part of ["wit", "world"]) cpSync(realpathSync(inSdk(part)), witPath, { recursive: true });
    // The engine is shown the current folder if the script is anywhere below it.
    process.chdir(scratch);
    const options = { sourcePath, witPath, worldName: "script", env: false };
    return (await componentize({ ...options, disableFeatures: ["fetch-event"] })).component;
  } catch (error) {
    throw explain(error);
  } finally {
    process.chdir(home);
    rmSync(scratch, { recursive: true });
  }
}

function explain(error: unknown): unknown {
  const [, report] = String(error).match(/Failed to initialize component.*?\n(.*)/s) ?? [];
  if (report === undefined) return error;
  if (/during Wizer initialization/.test(report)) return new Mistake(TOO_EARLY);
  return new Mistake(`the plugin's top-level code failed:\n${report}`);
}
