// JSON in which integers keep their digits. Those that a number cannot hold are BigInts.

import { randomUUID } from "node:crypto";
import { ToolError } from "./errors.js";

/** A call's arguments, or JSON text as a model wrote it. */
export type Arguments = object | string | undefined;

// A long integer passes through `JSON` as a string with this start, which no guest can know.
const MARK = `integer-${randomUUID()}:`;
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const LONG_INTEGER = /^-?\d{16,}$/;
// Reading a longer integer would hold the event loop. Python has the same limit.
const MAX_DIGITS = 4300;

/** Decodes JSON that the runtime has checked. */
export function parse<T>(text: string): T {
  if (!/\d{16}/.test(text)) {
    return JSON.parse(text);
  }
  const marked = text.replace(STRING_OR_NUMBER, (token) => {
    if (!LONG_INTEGER.test(token) || Number.isSafeInteger(Number(token))) {
      return token;
    }
    if (token.length > MAX_DIGITS) {
      throw new ToolError(`an integer has more than ${MAX_DIGITS} digits`, { kind: "output" });
    }
    return `"${MARK}${token}"`;
  });
  const revive = (_: string, it: unknown) =>
    typeof it === "string" && it.startsWith(MARK) ? BigInt(it.slice(MARK.length)) : it;
  return JSON.parse(marked, marked.length > text.length ? revive : undefined);
}

/** Encodes a value, and refuses what `JSON.stringify` would silently turn into `null` or `{}`. */
export function stringify(value: unknown): string {
  let hasBigInt = false;
  const text: string | undefined = JSON.stringify(value, (key, it: unknown) => {
    if (typeof it === "bigint") {
      hasBigInt = true;
      return MARK + it;
    }
    const isLost =
      typeof it === "number"
        ? !Number.isFinite(it)
        : it instanceof Map || it instanceof Set || it instanceof Promise;
    if (isLost) {
      throw new TypeError(`${key ? `'${key}'` : "the value"} is ${it}, which JSON cannot hold`);
    }
    return it;
  });
  return hasBigInt ? text.replace(MARKED, "$1") : (text ?? "null");
}

export function argumentsText(args: Arguments): string {
  if (typeof args === "string") {
    // UTF-8 cannot hold a lone surrogate, and it would be replaced.
    return args.replace(/\p{Surrogate}/gu, (unit) => `\\u${unit.charCodeAt(0).toString(16)}`);
  }
  try {
    return args === undefined || args === null ? "" : stringify(args);
  } catch (cause) {
    const why = cause instanceof Error ? cause.message : cause;
    throw new ToolError(`the arguments are not JSON: ${why}`, { kind: "invalid_arguments", cause });
  }
}
