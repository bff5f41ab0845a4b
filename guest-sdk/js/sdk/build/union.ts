import type { Schema } from "../component/schemas/schema.js";

/** The plainest schema that allows what any of these does. Models follow `enum` and `type` best. */
export function unionOf(schemas: Schema[]): Schema {
  const distinct = [...new Map(schemas.map((schema) => [JSON.stringify(schema), schema])).values()];
  const choices = distinct.filter((schema) => !schema.enum);
  for (const type of ["string", "number", "boolean"]) {
    const values = distinct.flatMap((schema) => (schema.type === type && schema.enum) || []);
    const isEveryBoolean = type === "boolean" && values.length === 2;
    if (values.length > 0) choices.push(isEveryBoolean ? { type } : { type, enum: values });
  }
  choices.sort((left, right) => Number(left.type === "null") - Number(right.type === "null"));
  const [first, second] = choices;
  if (!first) return { not: {} };
  if (!second) return first;
  const types = choices.map((schema) => schema.type);
  const isPlain = (schema: Schema) => schema.type && Object.keys(schema).length === 1;
  if (choices.every(isPlain) || (first.type && !first.enum && second.type === "null")) {
    return { ...first, type: types.flatMap((type) => type ?? []) };
  }
  return { anyOf: choices };
}
