// Reads as much of a JSON Schema as a form needs. The server does the checking.

import { isObject, member } from "./json.js";

// The most references that are followed, since they may form a cycle.
const MOST_HOPS = 16;

export const pointerTo = (parent, name) => `${parent}/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`;

function target(reference, root) {
  if (!/^#(\/|$)/.test(reference)) return undefined;
  try {
    const names = decodeURIComponent(reference).split("/").slice(1);
    return names.map((name) => name.replaceAll("~1", "/").replaceAll("~0", "~")).reduce(member, root);
  } catch {
    return undefined;
  }
}

/** Follows references, and unwraps a choice between one schema and null. */
function flatten(schema, root, hops = 0) {
  if (!isObject(schema) || hops > MOST_HOPS) return {};
  const { $ref, anyOf, oneOf, allOf, ...own } = schema;
  const over = (inner) => {
    const base = flatten(inner, root, hops + 1);
    return base.properties && own.properties ? { ...own, isMixed: true } : { ...base, ...own };
  };
  if (typeof $ref === "string") return over(target($ref, root));
  if (allOf) return allOf.length === 1 ? over(allOf[0]) : { ...own, isMixed: true };
  const options = anyOf ?? oneOf;
  if (!Array.isArray(options)) return own;
  const others = options.filter((option) => option.type !== "null");
  const nullOption = others.length < options.length && { hasNullOption: true };
  if (others.length === 1) return { ...over(others[0]), ...nullOption };
  const lists = others.map(valuesOf);
  return lists.every(Boolean) ? { ...own, enum: lists.flat(), ...nullOption } : { ...own, isMixed: true };
}

const valuesOf = (schema) => (schema.const === undefined ? schema.enum : [schema.const]);

/** Returns a schema's shape. Its `kind` is `choice`, `string`, `number`, `object`, or else `json`. */
export function shapeOf(schema, root) {
  const flat = flatten(schema, root);
  const allTypes = [flat.type ?? []].flat();
  const types = allTypes.filter((type) => type !== "null");
  const type = types.length === 1 && !flat.isMixed ? types[0] : undefined;
  const values = valuesOf(flat) ?? (type === "boolean" ? [true, false] : undefined);
  const hasFields = Object.keys(flat.properties ?? {}).length > 0 || flat.additionalProperties === false;

  let kind = "json";
  if (values) kind = "choice";
  else if (type === "string") kind = "string";
  else if (type === "integer" || type === "number") kind = "number";
  else if (type === "object" && hasFields) kind = "object";
  return {
    kind,
    values,
    typeName: types.join(" or "),
    isNullable: Boolean(flat.hasNullOption) || allTypes.includes("null"),
    description: flat.description ?? flat.title,
    default: flat.default,
    properties: flat.properties ?? {},
    required: Array.isArray(flat.required) ? flat.required : [],
  };
}
