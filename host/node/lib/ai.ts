// A scope's tools for Vercel's AI SDK.

import { isDeepStrictEqual } from "node:util";
import { jsonSchema, type ModelMessage, type Tool, type ToolSet } from "ai";
import { byName, type CallOptions } from "./calls.js";
import { Catalog } from "./catalog.js";
import { refuseOthers, ToolError } from "./errors.js";
import { argumentsText, type Json } from "./json.js";
import type { Scope } from "./runtime.js";

/** The options of every call. The SDK gives each its id and its approval. */
export type ToolsOptions = Omit<CallOptions, "approvedBy" | "callId">;

type Part = { type: "text"; text: string } | { type: "image-data"; data: string; mediaType: string };

// A model's API refuses the whole request for an image of another type.
const IMAGE_TYPES = new Set(["image/gif", "image/jpeg", "image/png", "image/webp"]);

/** The tools that a scope or a catalog has now. A call that needs approval ends the run with a request for it. */
export async function tools(source: Scope | Catalog, options: ToolsOptions = {}): Promise<ToolSet> {
  const { user, session, traceparent, timeoutMs, fuel, memory, approver, signal, ...others } = options;
  refuseOthers(others);
  const catalog = async () => (source instanceof Catalog ? source : source.catalog({ signal }));

  const tool = ({ name, description, parameters }: Json): Tool<Json, string | Part[]> => ({
    type: "dynamic",
    description,
    inputSchema: jsonSchema(parameters),
    strict: false,
    async needsApproval(input) {
      try {
        return !approver && (await catalog()).needsApproval(name, exactText(input));
      } catch (error) {
        if (error instanceof ToolError) {
          // The call will fail in the same way, and the model reads that.
          return false;
        }
        throw error;
      }
    },
    async execute(input, { toolCallId, messages, abortSignal }) {
      try {
        const own = {
          ...options,
          callId: toolCallId,
          approvedBy: !approver && isApproved(messages, toolCallId, name, input) ? "ai-sdk" : undefined,
          signal: signal && abortSignal ? AbortSignal.any([signal, abortSignal]) : (signal ?? abortSignal),
        };
        return withImages(await source.send(byName(name), exactText(input), own, true));
      } catch (cause) {
        // The SDK shows the model an error's message, marked as an error.
        throw cause instanceof ToolError ? new Error(JSON.stringify(cause), { cause }) : cause;
      }
    },
    toModelOutput: ({ output }) =>
      typeof output === "string" ? { type: "text", value: output } : { type: "content", value: output },
  });

  return Object.fromEntries(
    (await catalog()).openaiTools().map((it) => [it.function.name, tool(it.function)]),
  );
}

/** A detailed result as its text, with its images if it has any. */
function withImages(output: string): string | Part[] {
  const { json, attachments } = JSON.parse(output);
  const images: Part[] = attachments
    .filter((it: Json) => IMAGE_TYPES.has(it.media_type))
    .map((it: Json) => ({ type: "image-data", data: it.data, mediaType: it.media_type }));
  return images.length > 0 ? [{ type: "text", text: json }, ...images] : json;
}

/** The arguments as JSON. The SDK has read them with `JSON.parse`, so a long integer may be another by now. */
function exactText(input: Json): string {
  const pending: unknown[] = [input];
  for (const value of pending) {
    if (typeof value === "object" && value !== null) {
      for (const member of Object.values(value)) {
        pending.push(member);
      }
    } else if (Number.isInteger(value) && !Number.isSafeInteger(value) && /\d{15}/.test(String(value))) {
      const message = `an integer near ${value} is too long to arrive exactly. Write it as a string.`;
      throw new ToolError(message, { kind: "invalid_arguments" });
    }
  }
  return argumentsText(input);
}

/** Whether the last message approves this very call, and does not yet have its result. */
function isApproved(
  messages: ModelMessage[] | undefined,
  callId: string,
  name: string,
  input: unknown,
): boolean {
  const last = messages?.at(-1);
  if (!messages || last?.role !== "tool") {
    return false;
  }
  const parts = messages.flatMap((it) =>
    it.role === "assistant" && Array.isArray(it.content) ? it.content : [],
  );
  const own = parts.filter((it) => "toolCallId" in it && it.toolCallId === callId);
  // A model may use an id again, and a request is about the call that came before it.
  const [call, ...after] = own.slice(own.findLastIndex((it) => it.type === "tool-call"));
  const response = last.content
    .filter((it) => it.type === "tool-approval-response")
    .find(({ approvalId }) => after.some((it) => "approvalId" in it && it.approvalId === approvalId));
  return (
    response?.approved === true &&
    call?.type === "tool-call" &&
    call.toolName === name &&
    isDeepStrictEqual(call.input, input) &&
    !last.content.some((it) => it.type === "tool-result" && it.toolCallId === callId)
  );
}
