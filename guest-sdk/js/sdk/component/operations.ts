// Joins what a plugin offers to the world's exports.

import type { Failure, Context as HostContext, Output } from "toolcell:plugin/host@0.1.0";
import type { Context } from "../src/context.js";
import { openContext } from "./context.js";
import { toFailure } from "./failure.js";
import { guarded } from "./uncaught.js";

/** A tool or a context provider. */
export interface Handler {
  /** Its entry in the plugin's descriptor. */
  descriptor: { name: string; [member: string]: unknown };
  /** Resolves to a tool's result in JSON, or to a provider's text. */
  run(json: string, context: Context): Promise<string>;
}

export interface Offer {
  tools: Handler[];
  providers: Handler[];
}

type Outcome<T> = { tag: "ok"; val: T } | { tag: "err"; val: Failure };

export function operationsOf({ tools }: Offer, plugin: { requests?: unknown }) {
  const run = runnerOf(tools, "tool");
  const operations = tools.map((tool) => tool.descriptor);
  const descriptor = JSON.stringify({ operations, requests: plugin.requests ?? {} });
  return { describe: () => descriptor, invoke: run };
}

export function providersOf({ providers }: Offer) {
  const run = runnerOf(providers, "provider");
  const descriptor = JSON.stringify({ providers: providers.map((provider) => provider.descriptor) });
  return {
    describe: () => descriptor,
    async provide(borrowed: HostContext, name: string, json: string): Promise<Outcome<string>> {
      const outcome = await run(borrowed, name, json);
      return outcome.tag === "ok" ? { tag: "ok", val: outcome.val.value } : outcome;
    },
  };
}

function runnerOf(handlers: Handler[], kind: string) {
  const byName = new Map<string, Handler>();
  for (const handler of handlers) {
    const { name } = handler.descriptor;
    if (byName.has(name)) throw new Error(`two ${kind}s are named '${name}'. Rename one.`);
    byName.set(name, handler);
  }

  return async (borrowed: HostContext, name: string, json: string): Promise<Outcome<Output>> => {
    const { context, close } = openContext(borrowed);
    try {
      const handler = byName.get(name);
      if (!handler) throw new Error(`this plugin has no ${kind} '${name}'`);
      const value = (await guarded(() => handler.run(json, context))) as string;
      return { tag: "ok", val: { value, attachments: close() } };
    } catch (thrown) {
      close();
      return { tag: "err", val: toFailure(thrown) };
    }
  };
}
