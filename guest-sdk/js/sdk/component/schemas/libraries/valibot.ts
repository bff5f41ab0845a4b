// Writes the JSON Schema of a Valibot schema. Valibot's converter is a package that a project need not have.

import { BIGINT, DATE, type Schema } from "../schema.js";
import { defaultOf } from "./defaults.js";
import type { Description, LibrarySchema } from "./describe.js";
import {
  addBound,
  addPattern,
  Definitions,
  enumOf,
  instanceOf,
  notJson,
  objectOf,
  orAnything,
} from "./rules.js";

/** The members of all kinds of schema and action. Each kind has only some of them. */
export interface Valibot
  extends LibrarySchema,
    Record<"wrapped" | "item" | "rest" | "value", Valibot>,
    Record<"items" | "options", Valibot[]> {
  kind: string;
  type: string;
  pipe?: Valibot[];
  entries: Record<string, Valibot>;
  literal: unknown;
  default?: unknown;
  requirement: unknown;
  description?: string;
  class: { name: string };
  getter(): Valibot;
}

const FORMATS = new Map(
  Object.entries({ email: "email", url: "uri", uuid: "uuid", iso_timestamp: "date-time", iso_date: "date" }),
);
const BOUNDS = new Map(
  Object.entries({
    min_value: "minimum",
    max_value: "maximum",
    gt_value: "exclusiveMinimum",
    lt_value: "exclusiveMaximum",
  }),
);

export function describeValibot(source: Valibot): Description {
  const definitions = new Definitions();
  return { json: definitions.addTo(convert(source, definitions)), isOptional: isOptional(source) };
}

function isOptional(source: Valibot): boolean {
  if (source.type === "exact_optional") return source.default !== undefined;
  return source.type === "optional" || source.type === "nullish" || "fallback" in source;
}

function convert(source: Valibot, definitions: Definitions): Schema {
  const schema = { ...convertKind(source, definitions) };
  let isChanged = false;
  for (const action of actionsOf(source)) {
    // A rule after a transformation is about another value than the one that is sent.
    isChanged ||= action.kind === "transformation" && !/^(brand|flavor|readonly)$/.test(action.type);
    if (action.type === "description") schema.description = action.description;
    if (action.kind === "validation" && !isChanged) addRule(schema, action);
  }
  return "fallback" in source ? orAnything(schema) : schema;
}

function actionsOf({ pipe = [] }: Valibot): Valibot[] {
  return pipe.flatMap((step) => (step.kind === "schema" ? actionsOf(step) : step));
}

function convertKind(source: Valibot, definitions: Definitions): Schema {
  const part = (it: Valibot) => convert(it, definitions);
  const preset = () =>
    defaultOf(() => (typeof source.default === "function" ? source.default() : source.default));
  const optional = () => ({ ...part(source.wrapped), ...preset() });
  const nullable = () => ({ anyOf: [part(source.wrapped), { type: "null" }], ...preset() });
  const object = (others?: Schema | boolean) => ({
    ...objectOf(
      Object.entries(source.entries).map(([name, it]) => [
        name,
        part(it),
        isOptional(it) || it.type === "exact_optional",
      ]),
    ),
    ...(others !== undefined && { additionalProperties: others }),
  });
  const tuple = (items: Schema | boolean) => ({
    type: "array",
    ...(source.items.length > 0 && { prefixItems: source.items.map(part) }),
    items,
  });
  const kinds: Record<string, () => Schema> = {
    string: () => ({ type: "string" }),
    number: () => ({ type: "number" }),
    boolean: () => ({ type: "boolean" }),
    null: () => ({ type: "null" }),
    bigint: () => BIGINT,
    date: () => DATE,
    instance: () => instanceOf(source.class),
    any: () => ({}),
    unknown: () => ({}),
    custom: () => ({}),
    never: () => ({ not: {} }),
    undefined: () => ({ not: {} }),
    literal: () => enumOf([source.literal]),
    picklist: () => enumOf(source.options),
    enum: () => enumOf(source.options),
    array: () => ({ type: "array", items: part(source.item) }),
    tuple: () => tuple(true),
    loose_tuple: () => tuple(true),
    strict_tuple: () => tuple(false),
    tuple_with_rest: () => tuple(part(source.rest)),
    object: () => object(),
    loose_object: () => object(true),
    strict_object: () => object(false),
    object_with_rest: () => object(part(source.rest)),
    record: () => ({ type: "object", additionalProperties: part(source.value) }),
    union: () => ({ anyOf: source.options.map(part) }),
    variant: () => ({ anyOf: source.options.map(part) }),
    intersect: () => ({ allOf: source.options.map(part) }),
    optional,
    exact_optional: optional,
    undefinedable: optional,
    non_optional: optional,
    non_nullable: optional,
    non_nullish: optional,
    nullable,
    nullish: nullable,
    lazy: () => definitions.refer(source.getter, () => part(source.getter())),
  };
  const convertThis = kinds[source.type];
  if (!convertThis) throw notJson(`v.${source.type}()`);
  return convertThis();
}

function addRule(schema: Schema, { type, requirement }: Valibot): void {
  const size = schema.type === "array" ? "Items" : "Length";
  const bound = BOUNDS.get(type);
  if (bound) addBound(schema, bound, requirement);
  if (type === "integer" || type === "safe_integer") schema.type = "integer";
  if (type === "multiple_of" && typeof requirement === "number") schema.multipleOf = requirement;
  if (type === "regex") addPattern(schema, requirement as RegExp);
  if (FORMATS.has(type)) schema.format = FORMATS.get(type);
  // The length of bytes is not that of their base64.
  if (schema.contentEncoding) return;
  if (type === "non_empty") addBound(schema, `min${size}`, 1);
  if (type === "min_length" || type === "length") addBound(schema, `min${size}`, requirement);
  if (type === "max_length" || type === "length") addBound(schema, `max${size}`, requirement);
}
