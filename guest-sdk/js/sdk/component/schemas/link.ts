// Puts the schemas of Zod and other libraries into the places that were left for them.

import { isContainer, pointerTo } from "../../src/json.js";
import { describe, type LibrarySchema, type Zod4Converter } from "./libraries/describe.js";
import { isPortable } from "./libraries/rules.js";
import {
  type Issues,
  mapSubschemas,
  mapValues,
  PLACEHOLDER,
  type Placeholder,
  referenceTo,
  type Schema,
  targetOf,
  VALIDATOR,
} from "./schema.js";
import { Validation } from "./validate.js";

/** The schema of an object, such as a tool's arguments, with the validation that its libraries add. */
export interface Linked {
  schema: Schema;
  validate(value: unknown, issues: Issues): Promise<unknown>;
}

/** Each placeholder in `root` names one of `sources`. Throws if a schema cannot describe JSON. */
export function link(root: Schema, sources: unknown[], zod4: Zod4Converter | undefined): Linked {
  const definitions: Record<string, Schema> = {};
  let count = 0;

  function fill(schema: Schema): Schema {
    const { [PLACEHOLDER]: placeholder, ...keywords } = schema;
    if (!placeholder) return withoutDefaulted(mapSubschemas(schema, fill));
    const source = sources[placeholder.index] as LibrarySchema;
    const { json, isOptional } = describe(source, placeholder, zod4);
    const embedded = embed(json, `_${++count}`, definitions);
    const described = schema === root ? asObject(embedded, definitions, placeholder) : embedded;
    const validator = {
      takesAbsent: isOptional && !placeholder.hasDefault,
      async run(value: unknown, pointer: string, issues: Issues) {
        const output = await validate(source, value, pointer, issues);
        return placeholder.keepsInput ? value : output;
      },
    };
    return { ...overlaid(described, keywords), [VALIDATOR]: validator };
  }

  const schema = fill(root);
  if (Object.keys(definitions).length > 0) schema.$defs = { ...schema.$defs, ...definitions };
  const validation = new Validation(schema);
  return { schema, validate: (value, issues) => validation.run(schema, value, "", issues) };
}

/** A member that has a default in its library's schema may be left out, whatever its type says. */
function withoutDefaulted(schema: Schema): Schema {
  const { required = [], ...others } = schema;
  const remaining = required.filter((name) => !schema.properties?.[name]?.[VALIDATOR]?.takesAbsent);
  return remaining.length > 0 ? { ...schema, required: remaining } : others;
}

/** Makes a part of a larger schema out of a whole one. Its definitions move out, with `suffix` after their names. */
function embed(whole: Schema, suffix: string, definitions: Record<string, Schema>): Schema {
  const { $schema: _, $defs = {}, ...body } = whole;
  const renamed = (name: string) => name.replace(/~[01]|\W/g, "_") + suffix;
  let isRecursive = false;

  function adapt(schema: Schema): Schema {
    const { $ref, $id: _, oneOf, pattern, ...keywords } = mapSubschemas(schema, adapt);
    isRecursive ||= $ref === "#";
    return {
      ...keywords,
      ...($ref && { $ref: referenceTo($ref === "#" ? suffix : renamed($ref.replace(referenceTo(""), ""))) }),
      // Alternatives that differ only by a rule that is left to validation would both match.
      ...(Array.isArray(oneOf) && { anyOf: oneOf }),
      ...(typeof pattern === "string" && isPortable(pattern) && { pattern }),
    };
  }

  for (const [name, definition] of Object.entries($defs)) definitions[renamed(name)] = adapt(definition);
  const adapted = adapt(body);
  if (isRecursive) definitions[suffix] = adapted;
  return adapted;
}

/** Clients need the schema of all arguments to say `"type": "object"`, and to list the members in place. */
function asObject(schema: Schema, $defs: Record<string, Schema>, placeholder: Placeholder): Schema {
  const { $ref: _, anyOf = [], ...keywords } = schema;
  const objects = anyOf.filter((it) => it.type === "object" || it.$ref || it.anyOf);
  const only = targetOf(schema, { $defs }) ?? (objects.length === 1 ? objects[0] : undefined);
  if (only) return asObject({ ...only, ...keywords }, $defs, placeholder);
  if ([schema.type ?? "object"].flat().includes("object")) return { ...schema, type: "object" };
  throw new Error(`${placeholder.subject} must be an object, and its schema is for the type ${schema.type}.`);
}

/** Adds what doc comments and default values say of the value, and of its members. */
function overlaid(
  schema: Schema,
  { properties: members, additionalProperties, ...keywords }: Schema,
): Schema {
  if (!members || !schema.properties) return { ...schema, ...keywords };
  const isClosable = additionalProperties === false && !schema.allOf && !schema.anyOf;
  return {
    ...schema,
    properties: mapValues(schema.properties, (member, name) => ({
      ...member,
      ...members[name],
      // The function gets the schema's default, so its own never applies.
      ...("default" in member && { default: member.default }),
    })),
    ...(isClosable && { additionalProperties: schema.additionalProperties ?? false }),
    ...keywords,
  };
}

async function validate(source: LibrarySchema, value: unknown, pointer: string, issues: Issues) {
  // Zod's standard `validate` runs an async refinement twice, and Zod before 3.24 has none.
  const parsed = await source.safeParseAsync?.(value);
  const result = parsed
    ? { value: parsed.data, issues: parsed.error?.issues }
    : await source["~standard"]?.validate(value);
  for (const { path = [], message } of result?.issues ?? []) {
    const keys = Array.from(path, (step) => (isContainer(step) ? step.key : step) as PropertyKey);
    issues.push([keys.reduce<string>(pointerTo, pointer), message]);
  }
  return result?.value;
}
