// Zod 4 writes JSON Schema itself. This amends what it cannot write, and what it writes more strictly than it checks.

import { BIGINT, DATE, type Schema } from "../schema.js";
import { defaultOf } from "./defaults.js";
import type { Description, LibrarySchema } from "./describe.js";
import { addBound, coercing, hasNoFlags, instanceOf, notJson, orAnything } from "./rules.js";

/** Zod's `toJSONSchema`, for the versions and variants whose schemas do not carry it. */
export type Zod4Converter = (schema: never, options: never) => unknown;

export interface Zod4 extends LibrarySchema {
  _zod: { def: Definition; optin?: string; parent?: Zod4; bag: { Class?: { name: string } } };
}

interface Definition {
  type: string;
  coerce?: boolean;
  pattern?: RegExp;
  checks?: { _zod: { def: Check } }[];
  defaultValue?: unknown;
  values?: unknown[];
  in?: Zod4;
  out?: Zod4;
}

type Check = { check: string; pattern?: RegExp; value?: unknown; inclusive?: boolean };

const NOT_JSON = ["map", "set", "symbol", "function", "promise", "file", "nan"];

export function describeZod4(source: Zod4, converter: Zod4Converter | undefined): Description {
  const target = "draft-2020-12";
  const libraryOptions = { unrepresentable: "any", override };
  const json =
    source["~standard"]?.jsonSchema?.input({ target, libraryOptions }) ??
    converter?.(source as never, { target, io: "input", ...libraryOptions } as never);
  if (!json) throw new Error("the project's package zod is not the one that made it. Install Zod 4");
  return { json: json as Schema, isOptional: isOptional(source) };
}

function isOptional({ _zod: { def, optin } }: Zod4): boolean {
  return isPreprocessed(def) && def.out ? isOptional(def.out) : optin !== undefined;
}

function isPreprocessed(def: Definition): boolean {
  return def.in?._zod.def.type === "transform";
}

function override({ zodSchema, jsonSchema: json }: { zodSchema: Zod4; jsonSchema: Schema }): void {
  const { def } = zodSchema._zod;
  const required = classOf(zodSchema);
  const checks = def.checks?.map((it) => it._zod.def) ?? [];
  if (NOT_JSON.includes(def.type)) throw notJson(`z.${def.type}()`);
  if (def.values?.some((it) => typeof it === "bigint")) throw notJson("a literal that is a bigint");
  if (def.type === "string") removeStricterPatterns(json, def, checks);
  if (def.type === "bigint") addBigint(json, checks);
  if (def.type === "date") Object.assign(json, def.coerce ? { type: "string", format: "date-time" } : DATE);
  if (def.coerce) Object.assign(json, coercing(json));
  if (required && required !== Object) Object.assign(json, instanceOf(required));
  if (def.type === "default" || def.type === "prefault") {
    delete json.default;
    const preset = defaultOf(() => def.defaultValue);
    Object.assign(json, preset);
  }
  if (def.type === "catch" || isPreprocessed(def)) {
    const lenient = orAnything(json);
    for (const keyword of Object.keys(json)) delete json[keyword];
    Object.assign(json, lenient);
  }
}

/** The class of a `z.instanceof`, which the copies that `describe` and `refine` make do not have. */
function classOf({ _zod: { bag, parent } }: Zod4): { name: string } | undefined {
  return bag.Class ?? (parent && classOf(parent));
}

/** Zod writes a pattern without its flags, and also one that applies only after `trim` or `toLowerCase`. */
function removeStricterPatterns(json: Schema, def: Definition, checks: Check[]): void {
  const firstChange = checks.findIndex((it) => it.check === "overwrite");
  const isAfterChange = (at: number) => firstChange >= 0 && at > firstChange;
  const hasStricter = [def, ...checks].some(
    ({ pattern }, at) => pattern && (!hasNoFlags(pattern) || isAfterChange(at - 1)),
  );
  if (!hasStricter) return;
  delete json.pattern;
  delete json.allOf;
}

function addBigint(json: Schema, checks: Check[]): void {
  Object.assign(json, BIGINT);
  for (const { check, value, inclusive } of checks) {
    if (check === "greater_than") addBound(json, inclusive ? "minimum" : "exclusiveMinimum", value);
    if (check === "less_than") addBound(json, inclusive ? "maximum" : "exclusiveMaximum", value);
  }
}
