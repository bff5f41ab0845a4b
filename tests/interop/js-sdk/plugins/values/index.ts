// A plugin with each way to take a library's schema, a bigint or bytes, and with context providers.

import { type } from "arktype";
import type { Context } from "toolcell";
import * as v from "valibot";
import { z } from "zod";
import * as mini from "zod/mini";
import { z as z3 } from "zod3";
import type * as shared from "./shared.js";
import type { Page, Slug } from "./shared.js";

/** Shows a value with the JavaScript types that JSON would hide. */
function shown(value: unknown): unknown {
  if (typeof value === "bigint") return `${value}n`;
  if (value instanceof Uint8Array) return `bytes ${value.join(" ")}`;
  if (value instanceof Date) return `date ${value.getTime()}`;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(shown);
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, shown(member)]));
}

const Count = z.number().int().min(1).max(99).describe("How many.");
type Count = z.infer<typeof Count>;
const Size = z.number().default(3);

export const Order = z
  .object({
    n: Count,
    code: z
      .string()
      .trim()
      .toUpperCase()
      .regex(/^[A-Z]+$/)
      .default("NONE"),
    tags: z
      .string()
      .transform((text) => text.split(","))
      .optional(),
    id: z.string().default(() => crypto.randomUUID()),
  })
  .refine(async ({ n }) => n !== 13, { message: "is unlucky", path: ["n"] });
type Order = z.infer<typeof Order>;

/** @param order.code The product. */
export function spread({ id, ...order }: Order) {
  return { ...order, idLength: id.length };
}

export const named = (order: z.infer<typeof Order>) => order.n;
export const single = (n: Count, size: z.output<typeof Size>, more?: Count) => [n, size, more ?? null];
export const ownDefault = (size: z.infer<typeof Size> = 4) => size;
export const member = (n: z.infer<typeof Order.shape.n>) => n;
export const unparsed = (order: z.input<typeof Order>) => order;
export const elsewhere = (page: Page, a: z.infer<typeof Slug>, b?: z.infer<typeof shared.Slug>) => [
  page,
  a,
  b,
];

const Trimmed = z.string().trim();
type InputSchema = typeof Trimmed;
type ToolInput<S> = z.infer<S>;
export const aliased = (
  a: z.infer<InputSchema>,
  b: ToolInput<typeof Trimmed>,
  c: (typeof Trimmed)["_input"],
) => [a, b, c];

interface Tree {
  n: Count;
  children?: Tree[];
}
type Box<T> = { item: T };
interface Nested {
  list?: readonly Page[];
  either?: Count | Page | null;
  byName?: Record<string, Count>;
  indexed?: { [name: string]: Count };
  pair?: [string, Count];
  tree?: Partial<Tree>;
  box?: Box<Box<Page>>;
}
export const nested = (value: Nested) => shown(value);

const Stamp = z.object({
  at: z.number().default(() => Date.now()),
  day: z.string().default(() => new Date().toISOString().slice(0, 10)),
  tags: z.array(z.string()).default(() => []),
});
export const stamped = ({ at }: z.infer<typeof Stamp>) => Math.abs(Date.now() - at) < 60_000;

const Category = z.object({
  name: z.string().min(1),
  get children() {
    return z.array(Category).optional();
  },
});
export const recursive = ({ name, children }: z.infer<typeof Category>) => `${name} ${children?.length}`;

const Zod4 = z
  .object({
    word: z.string().regex(/^[a-z]+$/i),
    twice: z.string().regex(/^(.)\1$/),
    loose: z.string().regex(/^[\w-.]+$/),
    long: z.string().regex(/^.{1,2000}$/),
    csv: z.preprocess((it) => String(it).split(","), z.array(z.string())),
    coerced: z.tuple([z.coerce.number().int().min(1), z.coerce.string(), z.coerce.date()]),
    level: z.enum(["low", "high"]).catch("low"),
    big: z.bigint().min(0n),
    data: z
      .instanceof(Uint8Array)
      .refine((bytes) => bytes.length > 0)
      .describe("Not empty."),
    when: z.date(),
    shape: z.discriminatedUnion("kind", [
      z.object({ kind: z.literal("a"), n: z.number() }),
      z.object({ kind: z.literal("b"), n: z.bigint() }),
    ]),
    formats: z.tuple([
      z.email(),
      z.url(),
      z.uuid(),
      z.iso.datetime(),
      z.iso.duration(),
      z.ipv6(),
      z.base64(),
    ]),
    others: z.tuple([
      z.hostname(),
      z.cidrv6(),
      z.e164(),
      z.ulid(),
      z.string().includes("a.b").startsWith("-"),
    ]),
  })
  .partial();
export const zod4 = (value: z.infer<typeof Zod4>) => shown(value);

type Chain = { next?: Chain | undefined };
const Chain: z3.ZodType<Chain> = z3.lazy(() => z3.object({ next: Chain.optional() }).strict());
const Zod3 = z3.object({
  n: z3.number().int().min(1).describe("How many."),
  unit: z3.enum(["km", "mi"]).default("km"),
  names: z3.array(z3.string().min(1).email()).max(2).nullish(),
  even: z3
    .number()
    .refine((n) => n % 2 === 0, "is odd")
    .optional(),
  coerced: z3.coerce.number().min(1).optional(),
  big: z3.bigint().optional(),
  data: z3.instanceof(Uint8Array).optional(),
  chain: Chain.optional(),
});
export const zod3 = ({ ...value }: z3.infer<typeof Zod3>) => shown(value);

const Valibot = v.object({
  n: v.pipe(v.number(), v.integer(), v.minValue(1), v.description("How many.")),
  unit: v.optional(v.picklist(["km", "mi"]), "km"),
  even: v.optional(
    v.pipe(
      v.number(),
      v.check((n) => n % 2 === 0, "is odd"),
    ),
  ),
  length: v.optional(
    v.pipe(
      v.string(),
      v.transform((text) => text.length),
      v.minValue(2),
    ),
  ),
  big: v.optional(v.bigint()),
});
export const valibot = ({ ...value }: v.InferOutput<typeof Valibot>) => shown(value);

export const Ark = type({
  n: "number.integer >= 1",
  unit: "'km' | 'mi' = 'km'",
  "even?": type("number").narrow((n) => n % 2 === 0),
  "big?": "bigint",
  "parsed?": "string.numeric.parse",
});
export const arktype = ({ ...value }: typeof Ark.infer) => shown(value);

const Mini = mini.object({ n: mini.int().check(mini.gte(1)) });
export const zodMini = ({ n }: mini.infer<typeof Mini>) => n;

/** A Standard Schema that gives no JSON Schema. */
const Even = {
  "~standard": {
    version: 1,
    vendor: "own",
    types: undefined as { input: number; output: string } | undefined,
    validate: (n: unknown) => (Number(n) % 2 ? { issues: [{ message: "is odd" }] } : { value: `even ${n}` }),
  },
};
type Infer<S extends typeof Even> = NonNullable<S["~standard"]["types"]>["output"];
export const own = (even: Infer<typeof Even>) => even;

type Exact = { id: bigint; data?: Uint8Array | null; parts?: Record<string, [bigint, Uint8Array][]> };
export const exact = (value: Exact) => shown(value);
export const exactAgain = (value: Exact): Exact & { note: string } => ({ ...value, note: '"bigint1"' });
export const either = (n: number | bigint) => shown(n);
export const plain = (n: number, other?: unknown) => [n, other];
export const undeclared = (): unknown => ({ id: 2n ** 64n, data: new Uint8Array([1, 2]) });
export const buffer = (text: string) => ({ data: Buffer.from(text) });
export const relay = (id: bigint, context: Context) =>
  shown(context.call("callee__exactAgain", { value: { id, data: new Uint8Array([1]) } }));

/**
 * The house rules.
 * @provider
 * @global
 */
export function rules(context: Context): string {
  return `Be kind, ${context.tenant}.`;
}

/**
 * One note.
 * @provider
 * @uri notes:///{slug}
 * @mediaType text/markdown
 */
export async function note(slug: z.infer<typeof Slug>) {
  return `# ${slug}`;
}

/** @provider */
export function greeting(
  /** @maxLength 3 */
  name: string,
  mark = "!",
) {
  return `Hello, ${name}${mark}`;
}

/**
 * @provider
 * @uri logo:///small
 * @mediaType image/png
 */
export function logo() {
  return new Uint8Array([137, 80]);
}
