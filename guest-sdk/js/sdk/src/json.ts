// JSON with long integers and bytes. A value that has neither costs little more than it does with `JSON` alone.

import { toBase64 } from "./base64.js";

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const LONG_INTEGER = /^(-?\d{16,})(?:\.0+)?$/;
/** As many digits as 2^53 has. */
const MANY_DIGITS = 16;
const [ZERO, NINE] = [0x30, 0x39];

type LongIntegerReader = (integer: bigint, pointer: string) => unknown;

/** Parses JSON. `read` gives the value of each integer beyond 2^53: by default a bigint, if a number would round it. */
export function parseJson<T>(json: string, read: LongIntegerReader = numberOrBigint): T {
  const value = JSON.parse(json);
  // A walk is the quickest way to tell for a few long strings, and a scan for many small values.
  const isNested = Array.isArray(value) || (isContainer(value) && Object.values(value).some(isContainer));
  if ((isNested && !hasManyDigits(json)) || !hasLongNumber(value)) return value;
  const quoted = json.replace(STRING_OR_NUMBER, (token) => token.replace(LONG_INTEGER, '"$1"'));
  return withLongIntegers(value, JSON.parse(quoted), "", read) as T;
}

/** Whether the text has `MANY_DIGITS` in a row. Unlike a pattern, this skips most characters. */
function hasManyDigits(text: string): boolean {
  const { length } = text;
  for (let clear = -1, at = MANY_DIGITS - 1; at < length; ) {
    const code = text.charCodeAt(at);
    if (code < ZERO || code > NINE) {
      clear = at;
      at += MANY_DIGITS;
    } else if (--at === clear) return true;
  }
  return false;
}

function hasLongNumber(value: unknown): boolean {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return isContainer(value) && (Array.isArray(value) ? value : Object.values(value)).some(hasLongNumber);
}

/** `quoted` is the same value, with a string of digits in place of each long integer. */
function withLongIntegers(
  value: unknown,
  quoted: unknown,
  pointer: string,
  read: LongIntegerReader,
): unknown {
  if (typeof quoted === "string" && hasLongNumber(value)) return read(BigInt(quoted), pointer);
  if (isContainer(value) && isContainer(quoted)) {
    for (const key of Object.keys(value)) {
      value[key] = withLongIntegers(value[key], quoted[key], pointerTo(pointer, key), read);
    }
  }
  return value;
}

/** The integer as a number, if a number holds it or is written with the same digits. */
export function numberOrBigint(integer: bigint): number | bigint {
  const number = Number(integer);
  const isSame = Number.isFinite(number) && (BigInt(number) === integer || `${number}` === `${integer}`);
  return isSame ? number : integer;
}

/** Writes a value that is not expected to hold bytes or a bigint, and may all the same. */
export function toJson(value: unknown, bigints: "numbers" | "strings" = "numbers"): string {
  try {
    const json = JSON.stringify(value) ?? "null";
    // These are how a Uint8Array and a Buffer come out.
    if (!json.includes('{"0":') && !json.includes('{"type":"Buffer"')) return json;
  } catch {
    // The value holds a bigint, or it fails again below.
  }
  return toExactJson(value, bigints);
}

/** Writes bytes in base64, and a bigint with all of its digits. */
export function toExactJson(value: unknown, bigints: "numbers" | "strings"): string {
  let hasBigint = false;
  function write(mark: string): string {
    function replace(this: Record<string, unknown>, key: string, member: unknown): unknown {
      const original = this[key];
      if (original instanceof Uint8Array) return toBase64(original);
      if (typeof member !== "bigint") return member;
      hasBigint = true;
      return mark + member;
    }
    return JSON.stringify(value, replace) ?? "null";
  }

  const json = write("");
  if (!hasBigint || bigints === "strings") return json;
  // A replacer cannot write bare digits. They are written after a mark that no other string has, and then unquoted.
  let mark = "bigint";
  while (json.includes(mark)) mark += `_${mark}`;
  return write(mark).replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
}

/** Whether the value is an object or an array. */
export function isContainer(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}

/** The JSON Pointer of a member of the value at `pointer`. */
export function pointerTo(pointer: string, key: PropertyKey): string {
  return `${pointer}/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`;
}
