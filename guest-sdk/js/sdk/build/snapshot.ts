// Runs a script's top-level code in the engine, with Wizer.

import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Engine } from "./engine.js";

/** The script did not run to its end. The message is what the engine and Wizer printed. */
export class ScriptFailure extends Error {}

/** Returns the engine's core module, with the memory that the script left. */
export async function snapshot(engine: Engine, script: string, scratch: string): Promise<Uint8Array> {
  mkdirSync(join(scratch, "sources"), { recursive: true });
  writeFileSync(join(scratch, "sources/plugin.js"), script);
  writeFileSync(join(scratch, "sources/bindings.js"), engine.bindings);
  writeFileSync(join(scratch, "engine.wasm"), engine.module);
  // @ts-expect-error: the package has no types.
  const { default: wizer } = await import("@bytecodealliance/wizer");
  const options = ["--allow-wasi", "--inherit-env=true", "--wasm-bulk-memory=true", "--mapdir=/::sources"];
  // The engine remembers its paths and variables, so it is given none of this machine's.
  const { status, stderr, error, signal } = spawnSync(
    wizer,
    [...options, "--init-func=componentize.wizer", "-o=snapshot.wasm", "engine.wasm"],
    {
      cwd: scratch,
      env: engine.variables,
      input: "--initializer-script-path bindings.js plugin.js",
      stdio: ["pipe", process.stderr, "pipe"],
      encoding: "utf8",
    },
  );
  if (status === null) throw error ?? new Error(`Wizer was ended by ${signal}`);
  if (status !== 0) throw new ScriptFailure(stderr);
  process.stderr.write(stderr);
  return readFileSync(join(scratch, "snapshot.wasm"));
}
