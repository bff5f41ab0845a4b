// Makes tools and providers of the functions that a plugin exports.

import type { Input } from "../build/parameters.js";
import type { Provider } from "../build/providers.js";
import type { Tool } from "../build/tools.js";
import { toBase64 } from "../src/base64.js";
import type { Context } from "../src/context.js";
import { pointerTo, toExactJson, toJson } from "../src/json.js";
import { type Arguments, invalid, readerOf } from "./arguments.js";
import type { Handler, Offer } from "./operations.js";
import { Matcher } from "./schemas/fits.js";
import type { Linked } from "./schemas/link.js";
import { contains, type Issues, published, READ_AS, type Schema, VALIDATOR } from "./schemas/schema.js";

type Module = Record<string, unknown>;

/** `link` is given only to a plugin that uses a schema library, so that no other carries the code for those. */
export function offerOfFunctions(
  plugin: Module,
  { tools, providers }: { tools: Tool[]; providers: Provider[] },
  link = (schema: Schema): Linked => ({ schema, validate: async (value) => value }),
): Offer {
  return {
    tools: tools.map((tool) => toolOf(plugin, tool, link(tool.operation.parameters))),
    providers: providers.map((provider) => providerOf(plugin, provider, link(provider.parameters))),
  };
}

function toolOf(plugin: Module, { operation, inputs }: Tool, parameters: Linked): Handler {
  const read = readerOf(parameters);
  const declares = (kind: string) => contains(operation.result, (it) => it[READ_AS] === kind);
  // A bigint that the result's type does not declare, as in a database's row, is a string.
  const bigints = declares("bigint") ? "numbers" : "strings";
  const write = declares("bigint") || declares("bytes") ? toExactJson : toJson;
  return {
    descriptor: {
      ...operation,
      parameters: published(parameters.schema),
      result: published(operation.result),
    },
    run: async (json, context) =>
      write(await call(plugin[operation.name], inputs, await read(json), context), bigints),
  };
}

function providerOf(plugin: Module, { descriptor, inputs }: Provider, parameters: Linked): Handler {
  const read = readerOf(parameters);
  return {
    descriptor,
    async run(json, context) {
      checkRequest(JSON.parse(json), parameters.schema);
      const content = await call(plugin[descriptor.name], inputs, await read(json), context);
      return content instanceof Uint8Array ? toBase64(content) : String(content);
    },
  };
}

/** The host checks no request. Members that the provider does not name are ignored. */
function checkRequest(request: Arguments, schema: Schema): void {
  if (schema[VALIDATOR]) return;
  const matcher = new Matcher(schema, true);
  const issues: Issues = [];
  for (const [name, member] of Object.entries(schema.properties ?? {})) {
    if (!Object.hasOwn(request, name)) {
      if (schema.required?.includes(name)) issues.push([pointerTo("", name), "is required"]);
    } else if (!matcher.fits(member, request[name])) {
      issues.push([pointerTo("", name), `must fit ${JSON.stringify(published(member))}`]);
    }
  }
  if (issues.length > 0) throw invalid(issues);
}

function call(run: unknown, inputs: Input[], args: Arguments, context: Context): unknown {
  const values = inputs.map((input) => {
    if (input === "context") return context;
    if (input === "arguments") return args;
    return Object.hasOwn(args, input.argument) ? args[input.argument] : undefined;
  });
  return (run as (...values: unknown[]) => unknown)(...values);
}
