// Converts between exceptions and the WIT's errors.

import { traceOf } from "toolcell:instance";
import type { CallFailure, Failure } from "toolcell:plugin/host@0.1.0";
import { CallError, ToolError } from "../src/error.js";

/** Returns the `err` value that an import threw. Any other exception is thrown again. */
export function payloadOf<T>(thrown: unknown): T {
  // `instanceof Error` would fail, since the bindings have globals of their own.
  if (typeof thrown === "object" && thrown !== null && "payload" in thrown) return thrown.payload as T;
  throw thrown;
}

export function callErrorOf({ kind, failure }: CallFailure): CallError {
  return new CallError(kind, failure.message, {
    fields: Object.fromEntries(failure.fields.map(({ pointer, message }) => [pointer, message])),
    retryAfterMs: failure.retryAfterMs === undefined ? undefined : Number(failure.retryAfterMs),
  });
}

/** The bindings trap on a value of the wrong type, so nothing that was thrown is taken on trust. */
export function toFailure(thrown: unknown): Failure {
  const message = messageOf(thrown);
  if (!(thrown instanceof ToolError)) {
    const { place, stack } = traceOf(thrown);
    if (stack) console.error(`${message}${stack}`);
    return { message: place ? `${message} (at ${place})` : message, fields: [], retryAfterMs: undefined };
  }
  // The fields of a nested call's error point into that call's arguments, not this one's.
  const fields = thrown instanceof CallError ? [] : Object.entries(thrown.fields);
  const wait = Math.min(Math.ceil(thrown.retryAfterMs ?? Number.NaN), Number.MAX_SAFE_INTEGER);
  return {
    message,
    fields: fields.map(([pointer, problem]) => ({ pointer, message: messageOf(problem) })),
    retryAfterMs: wait >= 0 ? BigInt(wait) : undefined,
  };
}

function messageOf(thrown: unknown): string {
  try {
    if (typeof thrown !== "object" || thrown === null) return String(thrown);
    if ("message" in thrown && thrown.message) return String(thrown.message);
    return thrown instanceof Error ? String(thrown) : String(JSON.stringify(thrown));
  } catch {
    return "the tool threw a value that cannot be shown";
  }
}
