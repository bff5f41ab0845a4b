// Parses arguments, with a bigint, bytes or a date wherever their schema asks for one.

import { fromBase64 } from "../../src/base64.js";
import { isContainer, numberOrBigint, parseJson, pointerTo } from "../../src/json.js";
import { Matcher } from "./fits.js";
import { type Issues, READ_AS, type Schema, schemaOfMember, targetOf } from "./schema.js";

/** Without a schema, nothing is converted. An integer that a number would round is an issue either way. */
export function parseArguments(json: string, root: Schema | undefined, issues: Issues): unknown {
  const longIntegers = new Map<string, bigint>();
  const parsed = parseJson(json, (integer, pointer) => {
    longIntegers.set(pointer, integer);
    return Number(integer);
  });
  const args = root ? new Reviver(root, longIntegers, issues).revive(root, parsed, "") : parsed;
  for (const [pointer, integer] of longIntegers) {
    if (typeof numberOrBigint(integer) === "number") continue;
    issues.push([pointer, `is too long for this tool, which would round it to ${Number(integer)}`]);
  }
  return args;
}

class Reviver {
  readonly #root: Schema;
  readonly #matcher: Matcher;
  /** The integers beyond 2^53 that have not been read as a bigint, by their pointers. */
  readonly #longIntegers: Map<string, bigint>;
  readonly #issues: Issues;

  constructor(root: Schema, longIntegers: Map<string, bigint>, issues: Issues) {
    this.#root = root;
    this.#matcher = new Matcher(root);
    this.#longIntegers = longIntegers;
    this.#issues = issues;
  }

  /** Changes an object or array in place. */
  revive(schema: Schema | boolean | undefined, given: unknown, pointer: string): unknown {
    if (typeof schema !== "object") return given;
    let value = this.#convert(schema, given, pointer);
    if (value !== given) return value;
    const parts = [
      targetOf(schema, this.#root),
      this.#choose(schema, value, pointer),
      ...(schema.allOf ?? []),
    ];
    for (const part of parts) value = this.revive(part, value, pointer);
    if (!isContainer(value) || value instanceof Uint8Array) return value;
    for (const key of Object.keys(value)) {
      value[key] = this.revive(schemaOfMember(schema, value, key), value[key], pointerTo(pointer, key));
    }
    return value;
  }

  /** Of `number | bigint`, a long integer is the bigint. */
  #choose({ anyOf = [] }: Schema, value: unknown, pointer: string): Schema | undefined {
    const exact = this.#longIntegers.has(pointer) && anyOf.find((it) => it[READ_AS] === "bigint");
    return exact || anyOf.find((it) => this.#matcher.fits(it, value));
  }

  #convert({ [READ_AS]: kind }: Schema, value: unknown, pointer: string): unknown {
    if (kind === "bigint" && typeof value === "number") return this.#toBigint(value, pointer);
    if (kind === "date" && typeof value === "string") return new Date(value);
    if (kind !== "bytes" || typeof value !== "string") return value;
    try {
      return fromBase64(value);
    } catch {
      this.#issues.push([pointer, "must be bytes in base64"]);
      return value;
    }
  }

  #toBigint(value: number, pointer: string): unknown {
    const integer = Number.isSafeInteger(value) ? BigInt(value) : this.#longIntegers.get(pointer);
    this.#longIntegers.delete(pointer);
    if (integer === undefined)
      this.#issues.push([pointer, "must be an integer, written with all of its digits"]);
    return integer ?? value;
  }
}
