// Runs a plugin's top-level code during the build, and again in an instance for which that result would be wrong.

import type { Context, Failure } from "toolcell:plugin/host@0.1.0";
import { MARK } from "./mark.js";
import { watchRandomness } from "./random.js";
import { traceOf } from "./stack.js";
import { asked, openVariables, resetVariables, variables } from "./variables.js";

type Run = (context: Context, name: string, json: string) => Promise<unknown>;

interface Exports {
  operations: { describe(): string; invoke: Run };
  providers: { describe(): string; provide: Run };
}

/** The bundle of the plugin and the SDK, as a function. */
type Load = (instance: object, loaded: (exports: Exports) => void) => Promise<void>;

let isBuilding = true;

export function checkRunning(what: string): void {
  if (!isBuilding) return;
  throw new Error(
    `top-level code runs during the build, where there are no ${what}. ` +
      "Move that code into a tool, or load the package that has it there with `await import(...)`",
  );
}

export async function start(load: Load): Promise<Exports> {
  const evaluate = () =>
    new Promise<Exports>((resolve, reject) =>
      load({ checkRunning, traceOf, variables }, resolve).catch(reject),
    );
  const globals = new Set(Reflect.ownKeys(globalThis));
  const restoreRandomness = watchRandomness();
  const built = await evaluate().catch(failBuild);
  const usedRandomness = restoreRandomness();

  let current: Promise<Exports> | undefined;
  async function prepare(): Promise<Exports> {
    isBuilding = false;
    if (!openVariables() && !usedRandomness) return built;
    for (const name of Reflect.ownKeys(globalThis)) {
      if (!globals.has(name)) Reflect.deleteProperty(globalThis, name);
    }
    resetVariables();
    return evaluate();
  }

  function forward(run: (exports: Exports) => Run): Run {
    return (context, name, json) => {
      current ??= prepare();
      return current.then(
        (exports) => run(exports)(context, name, json),
        (thrown) => failCall(context, thrown),
      );
    };
  }

  return {
    operations: { describe: built.operations.describe, invoke: forward((it) => it.operations.invoke) },
    providers: { describe: built.providers.describe, provide: forward((it) => it.providers.provide) },
  };
}

function failBuild(thrown: unknown): never {
  const { place, stack } = traceOf(thrown);
  // Many packages ask for a variable such as NODE_DEBUG, and do without.
  const names = [...asked]
    .filter((it) => !it.includes("DEBUG"))
    .slice(-3)
    .join(", ");
  const hint = `\nTop-level code also runs during the build, where process.env is empty, and it read ${names}. If it cannot do without, move the check into a tool.`;
  console.error(
    `${MARK}${place ? `${place}: ` : ""}top-level code failed: ${thrown}${stack}${names && hint}${MARK}`,
  );
  throw thrown;
}

function failCall(context: Context, thrown: unknown): { tag: "err"; val: Failure } {
  // Unless a method of the handle is called, the bindings drop it again when it is collected.
  context.tenant();
  const { place, stack } = traceOf(thrown);
  console.error(`${thrown}${stack}`);
  const message = `the plugin's top-level code failed: ${thrown}${place ? ` (at ${place})` : ""}`;
  return { tag: "err", val: { message, fields: [], retryAfterMs: undefined } };
}
