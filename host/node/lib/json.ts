// JSON in which integers keep their digits. Those that a number cannot hold are BigInts.

import { randomUUID } from "node:crypto";
import { ToolError } from "./errors.js";

/** What a tool or a model wrote. Its schema is known only at run time. */
// biome-ignore lint/suspicious/noExplicitAny: as with `JSON.parse`, the caller knows the shape.
export type Json = any;

/** A call's arguments, or JSON text as a model wrote it. */
export type Arguments = object | string | undefined;

// A long integer passes through `JSON` as a string with this start, which no guest can know.
const MARK = `integer-${randomUUID()}:`;
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");
const LONG_INTEGER_OR_QUOTE = /"|\\.|(?<![\d.eE+-])-?\d{16,}(?![\d.eE])/g;
// Reading a longer integer would hold the event loop. Python has the same limit.
const MAX_DIGITS = 4300;

/** Decodes JSON that the runtime has checked. */
export function parse<T>(text: string): T {
  if (!/\d{16}/.test(text)) {
    return JSON.parse(text);
  }
  // A reviver, or a match for every number, would let a guest's large result hold the event loop for seconds.
  let isInString = false;
  const marked = text.replace(LONG_INTEGER_OR_QUOTE, (token) => {
    if (token === '"') {
      isInString = !isInString;
    } else if (!isInString && !Number.isSafeInteger(Number(token))) {
      return `"${MARK}${token}"`;
    }
    return token;
  });
  const root = [JSON.parse(marked)];
  const containers: Record<string | number, unknown>[] = marked.length > text.length ? [root as Json] : [];
  for (const container of containers) {
    for (const key of Array.isArray(container) ? container.keys() : Object.keys(container)) {
      const member = container[key];
      if (typeof member === "object" && member !== null) {
        containers.push(member as Json);
      } else if (typeof member === "string" && member.startsWith(MARK)) {
        container[key] = integerOf(member.slice(MARK.length));
      }
    }
  }
  return root[0];
}

function integerOf(digits: string): bigint {
  if (digits.length > MAX_DIGITS) {
    throw new ToolError(`an integer has more than ${MAX_DIGITS} digits`, { kind: "output" });
  }
  return BigInt(digits);
}

/** Encodes a value, and refuses what `JSON.stringify` would silently turn into `null` or `{}`. */
export function stringify(value: unknown): string {
  let hasBigInt = false;
  const text: string | undefined = JSON.stringify(value, function (this: Json, key, it: unknown) {
    if (typeof it === "bigint") {
      hasBigInt = true;
      return MARK + it;
    }
    if (isLost(it === null ? this[key] : it)) {
      throw new TypeError(
        `${key ? `'${key}'` : "the value"} is ${lossOf(this[key])}, which JSON cannot hold`,
      );
    }
    return it;
  });
  return hasBigInt ? text.replace(MARKED, "$1") : (text ?? "null");
}

/** Whether a value is NaN or infinite, or one of the language's own objects, such as a `Map` or an invalid `Date`. */
function isLost(value: unknown): boolean {
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    return typeof value === "number" && !Number.isFinite(value);
  }
  return Object.prototype.toString.call(value) !== "[object Object]";
}

function lossOf(value: unknown): string {
  return typeof value === "object" ? `of the class ${value?.constructor?.name}` : String(value);
}

export function argumentsText(args: unknown): string {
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
