// JSON Schema, with the SDK's own keywords. The host is given a schema without those.

/** The keyword that says which JavaScript value a JSON value is read as. */
export const READ_AS = "toolcell:readAs";
/** The keyword by which the build leaves a place for a library's schema, which exists only once the plugin runs. */
export const PLACEHOLDER = "toolcell:placeholder";
/** The keyword that holds a library's validation, in a schema that took a placeholder's place. */
export const VALIDATOR = Symbol("validator");

export interface Schema {
  type?: string | string[];
  enum?: unknown[];
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  prefixItems?: Schema[];
  items?: Schema | boolean;
  anyOf?: Schema[];
  allOf?: Schema[];
  $ref?: string;
  $defs?: Record<string, Schema>;
  [READ_AS]?: "bigint" | "bytes" | "date";
  [PLACEHOLDER]?: Placeholder;
  [VALIDATOR]?: Validator;
  [keyword: string]: unknown;
}

export interface Placeholder {
  /** The position of the library's schema in the list of them. */
  index: number;
  /** What a failure calls the value, with its place in the source. */
  subject: string;
  /** Whether the function takes the value as it came, and not as the schema transforms it. */
  keepsInput?: boolean;
  /** Whether the parameter has a default of its own, which comes before the schema's. */
  hasDefault?: boolean;
  /** The schema of the input's type, for a library that cannot describe its own. */
  fallback?: Schema;
}

export interface Validator {
  /** Whether validation also runs for a member that is left out, to give it its default. */
  takesAbsent: boolean;
  /** Resolves to the value for the function. What is wrong is added to `issues`. */
  run(value: unknown, pointer: string, issues: Issues): Promise<unknown>;
}

/** What is wrong with the arguments: a JSON Pointer and a message for each issue. */
export type Issues = [pointer: string, message: string][];

export const BIGINT: Schema = { type: "integer", [READ_AS]: "bigint" };
export const BYTES: Schema = { type: "string", contentEncoding: "base64", [READ_AS]: "bytes" };
export const DATE: Schema = { type: "string", format: "date-time", [READ_AS]: "date" };

const DEFINITIONS = "#/$defs/";
const HOLD_ONE = ["items", "additionalProperties", "propertyNames", "contains", "not"];
const HOLD_LIST = ["prefixItems", "anyOf", "oneOf", "allOf"];
const HOLD_NAMED = ["properties", "patternProperties", "$defs"];

export function referenceTo(definition: string): string {
  return DEFINITIONS + definition;
}

/** The definition in `root` that a schema refers to, if it has a `$ref`. */
export function targetOf({ $ref }: Schema, root: Schema): Schema | undefined {
  return $ref === undefined ? undefined : root.$defs?.[$ref.slice(DEFINITIONS.length)];
}

/** Returns a copy in which `change` has replaced each direct subschema. */
export function mapSubschemas(schema: Schema, change: (subschema: Schema) => Schema): Schema {
  const one = (it: unknown) => (typeof it === "object" ? change(it as Schema) : it);
  const copy = { ...schema };
  for (const [keyword, held] of Object.entries(schema)) {
    if (held === undefined) continue;
    if (HOLD_ONE.includes(keyword)) copy[keyword] = one(held);
    if (HOLD_LIST.includes(keyword)) copy[keyword] = (held as unknown[]).map(one);
    if (HOLD_NAMED.includes(keyword)) copy[keyword] = mapValues(held as Record<string, unknown>, one);
  }
  return copy;
}

export function mapValues<T, U>(object: Record<string, T>, change: (value: T, key: string) => U) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}

/** Whether `test` holds for the schema, or for one at any depth in it. */
export function contains(schema: Schema, test: (schema: Schema) => unknown): boolean {
  let isFound = Boolean(test(schema));
  mapSubschemas(schema, (subschema) => {
    isFound ||= contains(subschema, test);
    return subschema;
  });
  return isFound;
}

/** The schema that applies to one member or item of a value. */
export function schemaOfMember(schema: Schema, container: object, key: string): Schema | boolean {
  if (Array.isArray(container)) return schema.prefixItems?.[Number(key)] ?? schema.items ?? true;
  const declared = Object.hasOwn(schema.properties ?? {}, key) ? schema.properties?.[key] : undefined;
  return declared ?? schema.additionalProperties ?? true;
}

/** The schema as the host is given it. */
export function published(schema: Schema): Schema {
  const { [READ_AS]: _, ...standard } = mapSubschemas(schema, published);
  return standard;
}
