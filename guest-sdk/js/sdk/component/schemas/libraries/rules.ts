// What the libraries' converters share. A library's own validation enforces every rule, so a JSON Schema may leave
// one out. It must not refuse a value that the library accepts.

import { BYTES, DATE, READ_AS, referenceTo, type Schema } from "../schema.js";

/** The host compiles a pattern to at most 1 MiB, which a class that is repeated this often can exceed. */
const MAX_REPEATS = 256;

/** Whether the host reads a pattern as JavaScript does. It has no back-references, and nests classes. */
export function isPortable(pattern: string): boolean {
  try {
    new RegExp(pattern, "u");
  } catch {
    return false;
  }
  const bare = pattern.replace(/\\[^1-9kpPu]/g, "_");
  const counts = Array.from(bare.matchAll(/(\d+),?\}/g), ([, count]) => Number(count));
  const differs = /\\[1-9kpP]|\\u(?:\{|[dD][89a-fA-F])|\[\^?\]|\[[^\]]*(?:\[|&&|--|~~)/;
  return !differs.test(bare) && counts.every((count) => count <= MAX_REPEATS);
}

/** Whether the pattern's text alone, which is all that JSON Schema takes, means the same. */
export function hasNoFlags(pattern: RegExp): boolean {
  return !/[imsv]/.test(pattern.flags);
}

/** Adds a bound, such as `minimum`, unless the schema has a narrower one or a number cannot hold it. */
export function addBound(schema: Schema, keyword: string, bound: unknown): void {
  const number = typeof bound === "bigint" && Number.isSafeInteger(Number(bound)) ? Number(bound) : bound;
  if (typeof number !== "number" || !Number.isFinite(number)) return;
  const narrower = /^min|Min/.test(keyword) ? Math.max : Math.min;
  schema[keyword] = narrower(number, Number(schema[keyword] ?? number));
}

export function addPattern(schema: Schema, pattern: RegExp): void {
  if (!hasNoFlags(pattern)) return;
  if (schema.pattern === undefined) schema.pattern = pattern.source;
  else schema.allOf = [...(schema.allOf ?? []), { pattern: pattern.source }];
}

export function enumOf(values: unknown[]): Schema {
  const types = new Set(values.map((value) => (value === null ? "null" : typeof value)));
  if (types.has("bigint") || types.has("undefined")) throw notJson("a literal that is a bigint or undefined");
  return { ...(types.size === 1 && { type: [...types].join() }), enum: values };
}

export function objectOf(members: [name: string, schema: Schema, isOptional: boolean][]): Schema {
  const required = members.filter(([, , isOptional]) => !isOptional).map(([name]) => name);
  return {
    type: "object",
    properties: Object.fromEntries(members),
    ...(required.length > 0 && { required }),
  };
}

/** Shows a model the usual form of a value, for a schema that also makes something of any other. */
export function orAnything(usual: Schema): Schema {
  const { description, default: preset, ...form } = usual;
  const notes = Object.entries({ description, default: preset }).filter(([, note]) => note !== undefined);
  return { ...Object.fromEntries(notes), anyOf: [form, {}] };
}

/** Lets a schema of `z.coerce` take a text for a number, and a number for a text or a date. */
export function coercing(schema: Schema): Schema {
  if (schema.type === "string") return { ...schema, type: ["string", "number"] };
  const isNumber = !schema[READ_AS] && (schema.type === "number" || schema.type === "integer");
  return isNumber ? { ...schema, type: [String(schema.type), "string"] } : schema;
}

export function notJson(what: string): Error {
  return new Error(`JSON cannot express ${what}. Take an array, an object or a string, and transform it`);
}

/** The definitions of one whole schema's lazy parts, which may be recursive. */
export class Definitions {
  readonly #names = new Map<unknown, string>();
  readonly #schemas: Record<string, Schema> = {};

  /** Returns a reference to the part. A getter stands for its part, since it may make a new one each time. */
  refer(getter: () => unknown, convert: () => Schema): Schema {
    let name = this.#names.get(getter);
    if (name === undefined) {
      name = `Type${this.#names.size}`;
      this.#names.set(getter, name);
      this.#schemas[name] = convert();
    }
    return { $ref: referenceTo(name) };
  }

  addTo(schema: Schema): Schema {
    return { ...schema, $defs: this.#schemas };
  }
}

/** The schema of the JSON from which an instance of this class is read. */
export function instanceOf({ name }: { name: string }): Schema {
  if (name === "Uint8Array") return { ...BYTES };
  if (name === "Date") return { ...DATE };
  throw notJson(`an instance of ${name}`);
}
