// JSON in which large integers keep their digits, and in which no value is silently lost.

import { Attachment } from "./attachments.js";

const { hasLongDigits } = globalThis.native;
const { parse: parseRounding, rawJSON, stringify } = JSON;
const INTEGER = /^-?\d+$/;
const LONE_SURROGATE = /\\\\|\\ud[89a-f]../g;

/** Like `JSON.parse`, but an integer that a number cannot hold becomes a BigInt. */
export function parse(text, reviver) {
  const source = `${text}`;
  if (!hasLongDigits(source.toWellFormed())) {
    return parseRounding(source, reviver);
  }
  return parseRounding(source, function (key, value, context) {
    const isLong = typeof value === "number" && !Number.isSafeInteger(value) && INTEGER.test(context.source);
    const exact = isLong ? BigInt(context.source) : value;
    return typeof reviver === "function" ? reviver.call(this, key, exact, context) : exact;
  });
}

/** Writes a value that leaves the script. `attach` says what stands for an attachment. */
export function write(value, attach) {
  const isSimple = typeof value !== "object" && typeof value !== "function";
  const text = (isSimple ? stringify(value) : stringify(value, (_, part) => plain(part, attach))) ?? "null";
  // Half of a surrogate pair, as `slice` leaves it, is no character, and the host would refuse it.
  return text.includes("\\ud")
    ? text.replace(LONE_SURROGATE, (found) => (found.length === 2 ? found : "\ufffd"))
    : text;
}

function plain(value, attach) {
  if (typeof value !== "object" || value === null || value.constructor === Object || Array.isArray(value)) {
    return value;
  }
  if (value instanceof Promise) {
    throw new TypeError("a promise is where a value is needed. Put `await` before it, or use Promise.all.");
  }
  if (value instanceof Attachment) {
    return attach(value);
  }
  if (value instanceof Error) {
    return { name: value.name, message: value.message, ...value };
  }
  if (value instanceof Map) {
    return [...value.keys()].some((key) => typeof key === "object") ? [...value] : Object.fromEntries(value);
  }
  if (value instanceof RegExp || value instanceof URLSearchParams) {
    return String(value);
  }
  if (value instanceof ArrayBuffer) {
    return [...new Uint8Array(value)];
  }
  return value[Symbol.iterator] && !(value instanceof String) ? [...value] : value;
}

JSON.parse = parse;
Object.defineProperty(BigInt.prototype, "toJSON", {
  value() {
    return rawJSON(String(this));
  },
  configurable: true,
  writable: true,
});
