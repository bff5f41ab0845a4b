// A registered resource, as a context provider.

import { fromBase64, toBase64 } from "../../src/base64.js";
import { ToolError } from "../../src/error.js";
import { pointerTo } from "../../src/json.js";
import type { Registry } from "../../src/mcp/server.js";
import type { ReadResourceResult, ResourceContents } from "../../src/mcp/types.js";
import { type Arguments, invalid } from "../arguments.js";
import type { Handler } from "../operations.js";
import { extraOf } from "./extra.js";

/** A `{name}`, or a `{+name}`, whose value may have slashes. */
const PART = /\{(\+?)(\w+)\}/g;
/** A provider declares whether it is binary before it is read, so its media type decides. */
const BINARY = /^(image\/(?!svg)|audio\/|video\/|font\/|application\/(octet-stream|pdf|g?zip|wasm)$)/;

export function providerOf({ name, config, callback }: Registry["resources"][number]): Handler {
  const { uri, title, description, mimeType } = config;
  const template = typeof uri === "string" ? uri : uri.uriTemplate;
  const [unsupported] =
    Object.entries(typeof uri === "string" ? {} : uri.callbacks).find(([, it]) => it) ?? [];
  if (unsupported)
    throw new Error(
      `toolcell/mcp does not support \`${unsupported}\` in the template of '${name}'. Remove it.`,
    );
  if (template.replace(PART, "").includes("{")) {
    throw new Error(
      `toolcell/mcp supports only {name} and {+name} in a template, and '${name}' has ${template}.`,
    );
  }
  const binary = BINARY.test(mimeType ?? "");
  const read = callback as (...args: unknown[]) => Promise<ReadResourceResult>;
  return {
    descriptor: {
      name: name.replace(/[^\w-]/g, "_"),
      description: description ?? title,
      uri: template.replace(PART, "{$2}"),
      media_type: mimeType,
      binary,
    },
    async run(json, context) {
      const variables = variablesOf(template, JSON.parse(json));
      const url = new URL(template.replace(PART, (_, _plus, part) => variables[part] ?? ""));
      const { contents } = await read(url, ...(typeof uri === "string" ? [] : [variables]), extraOf(context));
      return binary ? bytesOf(contents) : contents.map(textOf).join("\n");
    },
  };
}

/** The host decodes each part, and the MCP SDK gives it to a handler as it is in the URI. */
function variablesOf(template: string, request: Arguments): Record<string, string> {
  const parts = Array.from(template.matchAll(PART), ([, plus, part = ""]) => {
    const value = request[part];
    if (typeof value !== "string") throw invalid([[pointerTo("", part), "must be a string"]]);
    const escaped = plus ? /[^\w\-.~!$&'()*+,;=:@/]+/g : /[^\w\-.~!$&'()*+,;=:@]+/g;
    return [part, value.replace(escaped, (text) => encodeURIComponent(text))];
  });
  return Object.fromEntries(parts);
}

function bytesOf([only, ...others]: ResourceContents[]): string {
  if (!only || others.length > 0) throw new ToolError("a binary resource must have exactly one content");
  return "blob" in only ? only.blob : toBase64(new TextEncoder().encode(only.text));
}

function textOf(content: ResourceContents): string {
  if ("text" in content) return content.text;
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(fromBase64(content.blob));
  } catch {
    throw new ToolError(
      'the resource is not text. Register it with a mimeType such as "application/octet-stream".',
    );
  }
}
