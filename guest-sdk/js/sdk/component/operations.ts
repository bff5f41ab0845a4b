// Joins a plugin's module to the `tool` world.

import type { Failure, Context as HostContext, Output } from "toolcell:plugin/host@0.1.0";
import type { Input, Tool } from "../build/tools.js";
import type { Context } from "../src/context.js";
import { openContext } from "./context.js";
import { toFailure } from "./failure.js";
import { guarded } from "./uncaught.js";

type Outcome = { tag: "ok"; val: Output } | { tag: "err"; val: Failure };

interface Operations {
  describe(): string;
  invoke(borrowed: HostContext, name: string, json: string): Promise<Outcome>;
}

export function operationsOf(plugin: Record<string, unknown>, tools: Tool[]): Operations {
  const descriptor = JSON.stringify({
    operations: tools.map((tool) => tool.operation),
    requests: plugin.requests ?? {},
  });
  const inputsByName = new Map(tools.map((tool) => [tool.operation.name, tool.inputs]));

  return {
    describe: () => descriptor,
    async invoke(borrowed, name, json) {
      const { context, close } = openContext(borrowed);
      try {
        const inputs = inputsByName.get(name);
        if (!inputs) throw new Error(`this plugin has no operation '${name}'`);
        const args = JSON.parse(json);
        const run = plugin[name] as (...values: unknown[]) => unknown;
        const result = await guarded(() => run(...inputs.map((input) => valueFor(input, args, context))));
        return { tag: "ok", val: { value: toJson(result), attachments: close() } };
      } catch (thrown) {
        close();
        return { tag: "err", val: toFailure(thrown) };
      }
    },
  };
}

/** A bigint, as a database's row may have, becomes a string. Only a result that fails without that pays for it. */
function toJson(result: unknown): string {
  try {
    return JSON.stringify(result) ?? "null";
  } catch {
    return JSON.stringify(result, (_, value) => (typeof value === "bigint" ? String(value) : value));
  }
}

function valueFor(input: Input, args: Record<string, unknown>, context: Context): unknown {
  if (input === "context") return context;
  if (input === "arguments") return args;
  return Object.hasOwn(args, input.argument) ? args[input.argument] : undefined;
}
