// Checks a value against the keywords that the build writes. The host checks a tool's arguments itself, so this
// serves to choose among a union's alternatives, and to check a provider's request.

import { isContainer } from "../../src/json.js";
import { type Schema, schemaOfMember, targetOf, VALIDATOR } from "./schema.js";

export class Matcher {
  readonly #root: Schema;
  readonly #skipsValidated: boolean;

  /** With `skipsValidated`, a value always fits a library's schema, whose validation gives a better message. */
  constructor(root: Schema, skipsValidated = false) {
    this.#root = root;
    this.#skipsValidated = skipsValidated;
  }

  fits(schema: Schema | boolean, value: unknown): boolean {
    if (typeof schema === "boolean") return schema;
    if (this.#skipsValidated && schema[VALIDATOR]) return true;
    const types = typesOf(value);
    return (
      [schema.type ?? types].flat().some((type) => types.includes(type)) &&
      // A bigint is equal to the number that a schema has in its place.
      (choicesOf(schema)?.includes(typeof value === "bigint" ? Number(value) : value) ?? true) &&
      keepsRules(schema, value) &&
      this.fits(targetOf(schema, this.#root) ?? true, value) &&
      (schema.anyOf?.some((it) => this.fits(it, value)) ?? true) &&
      (schema.allOf?.every((it) => this.fits(it, value)) ?? true) &&
      (types.includes("string") || !isContainer(value) || this.#membersFit(schema, value))
    );
  }

  #membersFit(schema: Schema, value: Record<string, unknown>): boolean {
    return (
      (Array.isArray(value) || (schema.required ?? []).every((key) => Object.hasOwn(value, key))) &&
      Object.keys(value).every((key) => this.fits(schemaOfMember(schema, value, key), value[key]))
    );
  }
}

/** The JSON types of a value, which may have been read as a bigint, bytes or a date already. */
function typesOf(value: unknown): string[] {
  if (value === null) return ["null"];
  if (typeof value === "bigint" || Number.isInteger(value)) return ["integer", "number"];
  if (value instanceof Uint8Array || value instanceof Date) return ["string"];
  return [Array.isArray(value) ? "array" : typeof value];
}

function choicesOf(schema: Schema): unknown[] | undefined {
  return "const" in schema ? [schema.const] : schema.enum;
}

function keepsRules(schema: Schema, value: unknown): boolean {
  const isWithin = (size: number | bigint, least: unknown, most: unknown) =>
    !(size < Number(least) || size > Number(most));
  if (typeof value === "number" || typeof value === "bigint")
    return isWithin(value, schema.minimum, schema.maximum);
  if (Array.isArray(value)) return isWithin(value.length, schema.minItems, schema.maxItems);
  if (typeof value !== "string") return true;
  const hasLength = "minLength" in schema || "maxLength" in schema;
  return (
    (!hasLength || isWithin([...value].length, schema.minLength, schema.maxLength)) &&
    (schema.pattern === undefined || compile(String(schema.pattern)).test(value))
  );
}

/** The host also takes patterns that are invalid with the flag `u`, such as `\-`. */
function compile(pattern: string): RegExp {
  try {
    return new RegExp(pattern, "u");
  } catch {
    return new RegExp(pattern);
  }
}
