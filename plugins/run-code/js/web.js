// Other globals that scripts expect, and errors for those that QuickJS would get wrong.

import { Attachment } from "./attachments.js";

const { decodeUtf8, encodeUtf8, random } = globalThis.native;

class TextEncoder {
  encoding = "utf-8";

  encode(text = "") {
    return encodeUtf8(String(text).toWellFormed());
  }
}

class TextDecoder {
  encoding = "utf-8";

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!/^utf-?8$/i.test(label)) {
      throw new RangeError(`a script can decode only UTF-8, and not ${label}`);
    }
    Object.assign(this, { fatal: Boolean(fatal), ignoreBOM });
  }

  decode(input = new Uint8Array(), { stream = false } = {}) {
    if (stream) {
      throw new TypeError("a script cannot decode in pieces. Join the bytes first.");
    }
    const isView = ArrayBuffer.isView(input);
    const bytes = isView
      ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength)
      : new Uint8Array(input);
    const text = decodeUtf8(bytes, this.fatal);
    if (text === undefined) {
      throw new TypeError("the bytes are not UTF-8");
    }
    return text.startsWith("\ufeff") && !this.ignoreBOM ? text.slice(1) : text;
  }
}

function clone(value, copies) {
  if (typeof value === "function" || typeof value === "symbol" || value instanceof Promise) {
    throw new DOMException(
      `a ${typeof value === "object" ? "promise" : typeof value} cannot be cloned`,
      "DataCloneError",
    );
  }
  if (typeof value !== "object" || value === null || value instanceof Attachment || copies.has(value)) {
    return copies.get(value) ?? value;
  }
  if (value instanceof Date || value instanceof RegExp) {
    return new value.constructor(value);
  }
  if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) {
    return value.slice();
  }
  const kind = [Array, Map, Set, Error].find((known) => value instanceof known) ?? Object;
  const copy = kind === Error ? new value.constructor(value.message) : new kind();
  copies.set(value, copy);
  for (const [key, member] of kind === Map || kind === Set ? value.entries() : Object.entries(value)) {
    const cloned = clone(member, copies);
    if (kind === Map) {
      copy.set(clone(key, copies), cloned);
    } else if (kind === Set) {
      copy.add(cloned);
    } else {
      Object.defineProperty(copy, key, {
        value: cloned,
        enumerable: true,
        configurable: true,
        writable: true,
      });
    }
  }
  return copy;
}

Object.assign(globalThis, { TextDecoder, TextEncoder, structuredClone: (value) => clone(value, new Map()) });

// QuickJS's own generator was seeded before the snapshot, so every script would get the same numbers.
Math.random = random;

// QuickJS has no Intl. It would ignore a locale, a time zone or a currency, and give a wrong text.
for (const [{ prototype }, name] of [
  [Number, "toLocaleString"],
  [BigInt, "toLocaleString"],
  [Date, "toLocaleString"],
  [Date, "toLocaleDateString"],
  [Date, "toLocaleTimeString"],
]) {
  const plain = prototype[name];
  prototype[name] = function (...values) {
    const [locale = "en-US", options] = values;
    const isInteger = prototype === BigInt.prototype || Number.isSafeInteger(this.valueOf());
    if (prototype !== Date.prototype && isInteger && /^en(-US)?$/.test(locale) && options === undefined) {
      return String(this).replace(/\B(?=(\d{3})+$)/g, ",");
    }
    if (values.some((value) => value !== undefined)) {
      throw new RangeError(`${name} takes no locale or options here. Use toFixed or toISOString.`);
    }
    return plain.apply(this, values);
  };
}

const compare = (one, other) => Number(one > other) - Number(one < other);
const unaccented = (text) => text.normalize("NFD").replace(/\p{M}/gu, "");

// QuickJS compares by code point, which puts "Zoe" before "adam". As in Unicode's default order, letters count first,
// then accents, then case.
String.prototype.localeCompare = function (other, locale, options) {
  if (options !== undefined || !/^(en\b.*|undefined)$/.test(locale)) {
    throw new RangeError("localeCompare takes no locale or options here. Compare with < and > instead.");
  }
  const [left, right] = [String(this).normalize(), String(other).normalize()];
  const [lowerLeft, lowerRight] = [left.toLowerCase(), right.toLowerCase()];
  return (
    compare(unaccented(lowerLeft), unaccented(lowerRight)) ||
    compare(lowerLeft, lowerRight) ||
    compare(right, left)
  );
};
