// Gets the JSON Schema of what a library's schema accepts.

import { BIGINT, BYTES, DATE, type Placeholder, type Schema } from "../schema.js";
import { notJson } from "./rules.js";
import { describeValibot, type Valibot } from "./valibot.js";
import { describeZod3, type Zod3 } from "./zod3.js";
import { describeZod4, type Zod4, type Zod4Converter } from "./zod4.js";

export type { Zod4Converter };

type Issue = { message: string; path?: readonly unknown[] };
type Result = { value?: unknown; issues?: readonly Issue[] };

/** A schema of any library that follows https://standardschema.dev, or of an older Zod. */
export interface LibrarySchema {
  "~standard"?: {
    vendor: string;
    validate(value: unknown): Result | Promise<Result>;
    jsonSchema?: { input(options: { target: string; libraryOptions?: object }): Schema };
  };
  /** ArkType's converter, which is older than the standard's. */
  toJsonSchema?(options: object): Schema;
  safeParseAsync?(value: unknown): Promise<{ data?: unknown; error?: { issues: Issue[] } }>;
}

export interface Description {
  json: Schema;
  /** Whether the schema accepts a member that is left out. */
  isOptional: boolean;
}

export function isLibrarySchema(value: unknown): value is LibrarySchema {
  const { "~standard": standard, safeParseAsync } = (value ?? {}) as LibrarySchema;
  return typeof (standard?.validate ?? safeParseAsync) === "function";
}

export function describe(
  source: LibrarySchema,
  { subject, fallback }: Placeholder,
  zod4: Zod4Converter | undefined,
): Description {
  try {
    if (!isLibrarySchema(source)) throw new Error("it is not a Standard Schema, such as one of Zod's");
    if ("_zod" in source) return describeZod4(source as Zod4, zod4);
    if ("_def" in source) return describeZod3(source as Zod3);
    if (source["~standard"]?.vendor === "valibot") return describeValibot(source as Valibot);
    const json = describeStandard(source) ?? fallback;
    if (!json) throw new Error("its library gives no JSON Schema");
    return { json, isOptional: "default" in json };
  } catch (error) {
    throw new Error(`${subject} cannot have this schema: ${(error as Error).message}.`);
  }
}

function describeStandard(source: LibrarySchema): Schema | undefined {
  const standard = source["~standard"];
  if (standard?.vendor === "arktype") return source.toJsonSchema?.({ fallback: arkTypeFallback });
  return standard?.jsonSchema?.input({ target: "draft-2020-12" });
}

/** ArkType asks what to write for each part that JSON Schema lacks. `base` is the schema without that part. */
function arkTypeFallback(part: { code: string; base: Schema; domain?: string; proto?: { name: string } }) {
  const kind = part.domain ?? part.proto?.name ?? part.code;
  if (kind === "bigint") return BIGINT;
  if (kind === "Uint8Array") return BYTES;
  if (kind === "date" || kind === "Date") return DATE;
  if (part.code === "domain" || part.code === "proto") throw notJson(`a ${kind}`);
  return part.base;
}
