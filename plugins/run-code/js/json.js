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

/** A value in a tool's arguments that JSON would turn into another. */
class Unwritable extends Error {}

const exactReplacer = replacer(
  (attachment) => attachment.data,
  (what) => {
    throw new Unwritable(what);
  },
);

/** Writes a result or a log line, with a stand-in for what JSON lacks. `attach` gives that for an attachment. */
export function write(value, attach) {
  if (typeof value === "string" || Number.isFinite(value)) {
    return wellFormed(stringify(value));
  }
  const lenientReplacer = replacer(attach, (what, standIn) => standIn ?? what);
  return wellFormed(stringify(value, lenientReplacer));
}

/** Writes a tool's arguments. What JSON lacks is an error here, since a tool would act on a stand-in. */
export function writeArguments(tool, value) {
  try {
    return wellFormed(stringify(value, exactReplacer));
  } catch (error) {
    if (error instanceof Unwritable) {
      throw new TypeError(`${tool} was not called: ${locate(value, error)}, which JSON cannot hold.`);
    }
    throw error;
  }
}

/** Says where the arguments have an unwritable value. Only a failed call pays for this second pass. */
function locate(value, firstError) {
  const paths = new Map();
  let path;
  try {
    stringify(value, function (key, part) {
      path = paths.has(this) ? paths.get(this) + (Array.isArray(this) ? `[${key}]` : `.${key}`) : "args";
      const written = exactReplacer.call(this, key, part);
      paths.set(written, path);
      return written;
    });
  } catch (error) {
    return `${path} is ${error.message}`;
  }
  // An iterator gives its values only once.
  return `a value in args is ${firstError.message}`;
}

/** Returns a replacer for `stringify`. `unwritable` gets the name of a value that JSON lacks, and any stand-in. */
function replacer(attach, unwritable) {
  return function (key, part) {
    if (typeof part !== "object") {
      return typeof part !== "number" || Number.isFinite(part) ? part : unwritable(String(part));
    }
    if (part === null) {
      return this[key] instanceof Date ? unwritable("Invalid Date") : null;
    }
    return part.constructor === Object || Array.isArray(part) ? part : plain(part, attach, unwritable);
  };
}

function wellFormed(text = "null") {
  // Half of a surrogate pair, as `slice` leaves it, is no character, and the host would refuse it.
  return text.includes("\\ud")
    ? text.replace(LONE_SURROGATE, (found) => (found.length === 2 ? found : "\ufffd"))
    : text;
}

function plain(value, attach, unwritable) {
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
    if ([...value.keys()].some((key) => typeof key === "object")) {
      return [...value];
    }
    const object = Object.fromEntries(value);
    return Object.keys(object).length === value.size
      ? object
      : unwritable("a Map whose keys are not distinct as strings", [...value]);
  }
  if (value instanceof Number && !Number.isFinite(value.valueOf())) {
    return unwritable(String(value));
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
