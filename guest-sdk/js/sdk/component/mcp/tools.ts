// A registered tool. Its result is converted as the host converts that of an upstream MCP server.

import { fromBase64 } from "../../src/base64.js";
import type { Context } from "../../src/context.js";
import { ToolError } from "../../src/error.js";
import { toJson } from "../../src/json.js";
import type { Registered } from "../../src/mcp/server.js";
import type { CallToolResult, ContentBlock, ObjectSchema, ToolConfig } from "../../src/mcp/types.js";
import { listOf, readerOf } from "../arguments.js";
import type { Handler } from "../operations.js";
import { isLibrarySchema, type Zod4Converter } from "../schemas/libraries/describe.js";
import { type Linked, link } from "../schemas/link.js";
import { type Issues, PLACEHOLDER, published, type Schema } from "../schemas/schema.js";
import { extraOf } from "./extra.js";

export function toolOf(
  { name, config, callback }: Registered<ToolConfig>,
  zod4: Zod4Converter | undefined,
): Handler {
  if (!/^[\w-]{1,128}$/.test(name)) {
    throw new Error(`'${name}' cannot name a tool. Use up to 128 ASCII letters, digits, _ and -.`);
  }
  const { title, description, inputSchema, outputSchema, annotations: hints = {} } = config;
  const input = linkObject(inputSchema ?? {}, `the input of '${name}'`, zod4);
  // A result is sent as the handler made it, so it is described by what its schema accepts.
  const output = outputSchema && linkObject(outputSchema, `the output of '${name}'`, zod4);
  const read = readerOf(input);
  const handle = callback as (...args: unknown[]) => Promise<CallToolResult>;
  return {
    descriptor: {
      name,
      description: description ?? title ?? hints.title,
      parameters: published(input.schema),
      result: output && published(output.schema),
      read_only: hints.readOnlyHint ?? false,
      destructive: hints.destructiveHint ?? !hints.readOnlyHint,
      idempotent: hints.idempotentHint ?? false,
      open_world: hints.openWorldHint ?? true,
    },
    async run(json, context) {
      const args = inputSchema ? [await read(json)] : [];
      const result = await handle(...args, extraOf(context));
      if (typeof result !== "object" || !(result?.content ?? result?.structuredContent)) {
        throw new ToolError('the handler must return content, as in `{ content: [{ type: "text", text }] }`');
      }
      if (output && !result.isError) await checkOutput(result, output);
      return convert(result, context);
    },
  };
}

function linkObject(given: ObjectSchema, subject: string, zod4: Zod4Converter | undefined): Linked {
  if (isLibrarySchema(given)) return link({ [PLACEHOLDER]: { index: 0, subject } }, [given], zod4);
  const names = Object.keys(given);
  const memberOf = (name: string, index: number): [string, Schema] => [
    name,
    { [PLACEHOLDER]: { index, subject: `'${name}' in ${subject}` } },
  ];
  const root = { type: "object", properties: Object.fromEntries(names.map(memberOf)), required: names };
  const { schema, validate } = link(root, Object.values(given), zod4);
  // Zod drops the members that an object's schema does not name.
  const known = (value: unknown) => Object.entries(value as object).filter(([name]) => names.includes(name));
  return { schema, validate: (value, issues) => validate(Object.fromEntries(known(value)), issues) };
}

async function checkOutput({ structuredContent }: CallToolResult, output: Linked): Promise<void> {
  if (!structuredContent)
    throw new ToolError("the tool has an output schema, and returned no structuredContent");
  const issues: Issues = [];
  await output.validate(structuredContent, issues);
  if (issues.length > 0) throw new ToolError(`the result does not fit the output schema: ${listOf(issues)}`);
}

/** The result is the structured content, or else the text. Bytes are attached, and so is a text that says more. */
function convert({ content = [], structuredContent, isError }: CallToolResult, context: Context): string {
  const text = content.flatMap((block) => textOrAttach(block, context) ?? []).join("\n");
  const structured = structuredContent && toJson(structuredContent);
  const isRepeated = structured !== undefined && isSameJson(text, structured);
  if (isError)
    throw new ToolError([text, !isRepeated && structured].filter(Boolean).join("\n") || "the tool failed");
  if (structured === undefined) return JSON.stringify(text);
  if (text && !isRepeated) context.attach("text/plain", text);
  return structured;
}

function textOrAttach(block: ContentBlock, context: Context): string | undefined {
  const part = block.type === "resource" ? block.resource : block;
  if ("text" in part) return part.text;
  if (!("data" in part || "blob" in part)) return JSON.stringify(part);
  context.attach(
    part.mimeType ?? "application/octet-stream",
    fromBase64("data" in part ? part.data : part.blob),
  );
  return undefined;
}

function isSameJson(text: string, json: string): boolean {
  try {
    return text === json || JSON.stringify(JSON.parse(text)) === json;
  } catch {
    return false;
  }
}
