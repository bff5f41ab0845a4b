// Writes the JSON Schema of a Zod 3 schema, which that version cannot do itself.

import { BIGINT, BYTES, DATE, type Schema } from "../schema.js";
import { defaultOf } from "./defaults.js";
import type { Description, LibrarySchema } from "./describe.js";
import {
  addBound,
  addPattern,
  coercing,
  Definitions,
  enumOf,
  notJson,
  objectOf,
  orAnything,
} from "./rules.js";

export interface Zod3 extends LibrarySchema {
  _def: Definition;
  safeParse(value: unknown): { success: boolean };
}

/** The members of all kinds of definition. Each kind has only some of them. */
interface Definition
  extends Record<"innerType" | "type" | "schema" | "in" | "left" | "right" | "catchall" | "valueType", Zod3>,
    Record<"minLength" | "maxLength" | "exactLength", { value: number } | null>,
    Record<"items" | "options", Zod3[]> {
  typeName: string;
  description?: string;
  coerce?: boolean;
  checks: { kind: string; value?: unknown; inclusive?: boolean; regex: RegExp }[];
  value: unknown;
  values: Record<string, unknown>;
  rest: Zod3 | null;
  unknownKeys: string;
  effect: { type: string };
  shape(): Record<string, Zod3>;
  getter(): Zod3;
  defaultValue(): unknown;
}

const FORMATS = new Map(
  Object.entries({ email: "email", url: "uri", uuid: "uuid", datetime: "date-time", date: "date" }),
);

export function describeZod3(source: Zod3): Description {
  const definitions = new Definitions();
  return { json: definitions.addTo(convert(source, definitions)), isOptional: isOptional(source) };
}

function convert(source: Zod3, definitions: Definitions): Schema {
  const { coerce, description } = source._def;
  const schema = convertKind(source, definitions);
  return { ...(coerce ? coercing(schema) : schema), ...(description && { description }) };
}

function convertKind(source: Zod3, definitions: Definitions): Schema {
  const def = source._def;
  const part = (it: Zod3) => convert(it, definitions);
  const kinds: Record<string, () => Schema> = {
    ZodString: () => stringOf(def),
    ZodNumber: () => numberOf(def, { type: "number" }),
    ZodBigInt: () => numberOf(def, { ...BIGINT }),
    ZodBoolean: () => ({ type: "boolean" }),
    ZodNull: () => ({ type: "null" }),
    ZodDate: () => (def.coerce ? { type: "string", format: "date-time" } : DATE),
    ZodAny: () => ({}),
    ZodUnknown: () => ({}),
    ZodNever: () => ({ not: {} }),
    ZodUndefined: () => ({ not: {} }),
    ZodLiteral: () => enumOf([def.value]),
    ZodEnum: () => enumOf(Object.values(def.values)),
    // An enum of numbers also maps each number back to its name.
    ZodNativeEnum: () =>
      enumOf(Object.values(def.values).filter((it) => typeof def.values[`${it}`] !== "number")),
    ZodArray: () => arrayOf(def, part(def.type)),
    ZodTuple: () => ({
      type: "array",
      ...(def.items.length > 0 && { prefixItems: def.items.map(part) }),
      minItems: def.items.length,
      ...(def.rest ? { items: part(def.rest) } : { maxItems: def.items.length }),
    }),
    ZodObject: () => ({
      ...objectOf(Object.entries(def.shape()).map(([name, it]) => [name, part(it), isOptional(it)])),
      ...(def.unknownKeys !== "strip" && { additionalProperties: def.unknownKeys === "passthrough" }),
      ...(def.catchall._def.typeName !== "ZodNever" && { additionalProperties: part(def.catchall) }),
    }),
    ZodRecord: () => ({ type: "object", additionalProperties: part(def.valueType) }),
    ZodUnion: () => ({ anyOf: def.options.map(part) }),
    ZodDiscriminatedUnion: () => ({ anyOf: def.options.map(part) }),
    ZodIntersection: () => ({ allOf: [part(def.left), part(def.right)] }),
    ZodNullable: () => ({ anyOf: [part(def.innerType), { type: "null" }] }),
    ZodOptional: () => part(def.innerType),
    ZodReadonly: () => part(def.innerType),
    ZodDefault: () => ({ ...part(def.innerType), ...defaultOf(def.defaultValue) }),
    ZodCatch: () => orAnything(part(def.innerType)),
    ZodBranded: () => part(def.type),
    ZodPipeline: () => part(def.in),
    ZodLazy: () => definitions.refer(def.getter, () => part(def.getter())),
    ZodEffects() {
      if (def.effect.type === "preprocess") return orAnything(part(def.schema));
      return takesOnlyBytes(source) ? BYTES : part(def.schema);
    },
  };
  const convertThis = kinds[def.typeName];
  if (!convertThis) throw notJson(`a ${def.typeName}`);
  return convertThis();
}

/** Zod's own `isOptional` would run the plugin's refinements. */
function isOptional({ _def: def }: Zod3): boolean {
  if (/^Zod(Optional|Default|Catch|Undefined|Any|Unknown)$/.test(def.typeName)) return true;
  if (def.typeName === "ZodUnion") return def.options.some(isOptional);
  const inner = def.typeName === "ZodBranded" ? def.type : (def.innerType ?? def.schema ?? def.in);
  return inner !== undefined && !isCustom(def) && isOptional(inner);
}

function isCustom(def: Definition): boolean {
  return def.effect?.type === "refinement" && def.schema._def.typeName === "ZodAny";
}

/** `z.instanceof` keeps its class in a closure, so only trying it tells which class it is. */
function takesOnlyBytes(source: Zod3): boolean {
  try {
    return (
      isCustom(source._def) && source.safeParse(new Uint8Array()).success && !source.safeParse({}).success
    );
  } catch {
    return false;
  }
}

function stringOf({ checks }: Definition): Schema {
  const schema: Schema = { type: "string" };
  let isChanged = false;
  for (const { kind, value, regex } of checks) {
    isChanged ||= /^(trim|toLowerCase|toUpperCase)$/.test(kind);
    if (kind === "min" || kind === "length") addBound(schema, "minLength", value);
    if (kind === "max" || kind === "length") addBound(schema, "maxLength", value);
    if (kind === "regex" && !isChanged) addPattern(schema, regex);
    if (FORMATS.has(kind)) schema.format = FORMATS.get(kind);
  }
  return schema;
}

function numberOf({ checks }: Definition, schema: Schema): Schema {
  for (const { kind, value, inclusive } of checks) {
    if (kind === "int") schema.type = "integer";
    if (kind === "min") addBound(schema, inclusive ? "minimum" : "exclusiveMinimum", value);
    if (kind === "max") addBound(schema, inclusive ? "maximum" : "exclusiveMaximum", value);
    if (kind === "multipleOf" && typeof value === "number") schema.multipleOf = value;
  }
  return schema;
}

function arrayOf({ minLength, maxLength, exactLength }: Definition, items: Schema): Schema {
  const schema: Schema = { type: "array", items };
  addBound(schema, "minItems", (exactLength ?? minLength)?.value);
  addBound(schema, "maxItems", (exactLength ?? maxLength)?.value);
  return schema;
}
