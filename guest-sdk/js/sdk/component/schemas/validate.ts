// Runs the validation of each library's schema on the part of the arguments that it describes.

import { isContainer, pointerTo } from "../../src/json.js";
import { Matcher } from "./fits.js";
import { contains, type Issues, type Schema, schemaOfMember, targetOf, VALIDATOR } from "./schema.js";

export class Validation {
  readonly #root: Schema;
  readonly #matcher: Matcher;
  readonly #isRelevant = new Map<Schema, boolean>();

  constructor(root: Schema) {
    this.#root = root;
    this.#matcher = new Matcher(root, true);
  }

  /** Resolves to the value as the schemas transform it. The given value stays as it is. */
  async run(schema: Schema, value: unknown, pointer: string, issues: Issues): Promise<unknown> {
    if (schema[VALIDATOR]) return schema[VALIDATOR].run(value, pointer, issues);
    if (!this.#mayHaveValidator(schema)) return value;
    const target = targetOf(schema, this.#root);
    if (target) return this.run(target, value, pointer, issues);
    if (schema.anyOf) return this.#union(schema.anyOf, value, pointer, issues);
    return isContainer(value) ? this.#members(schema, value, pointer, issues) : value;
  }

  #mayHaveValidator(schema: Schema): boolean {
    const answer = this.#isRelevant.get(schema) ?? contains(schema, (it) => it[VALIDATOR] ?? it.$ref);
    this.#isRelevant.set(schema, answer);
    return answer;
  }

  /** The first alternative that accepts the value counts. If none does, the issues are the likeliest one's. */
  async #union(alternatives: Schema[], value: unknown, pointer: string, issues: Issues): Promise<unknown> {
    const strict = new Matcher(this.#root);
    let likeliest: Issues | undefined;
    for (const alternative of alternatives.filter((it) => this.#matcher.fits(it, value))) {
      const found: Issues = [];
      const result = await this.run(alternative, value, pointer, found);
      if (found.length === 0) return result;
      if (strict.fits(alternative, value)) likeliest ??= found;
    }
    issues.push(...(likeliest ?? [[pointer, "fits none of its alternatives"]]));
    return value;
  }

  async #members(schema: Schema, value: Record<string, unknown>, pointer: string, issues: Issues) {
    const members = new Map(Object.entries(value));
    const declared = Array.isArray(value) ? [] : Object.entries(schema.properties ?? {});
    const defaulted = declared.filter(([, it]) => it[VALIDATOR]?.takesAbsent).map(([key]) => key);
    for (const key of new Set([...members.keys(), ...defaulted])) {
      const member = schemaOfMember(schema, value, key);
      if (typeof member !== "object" || !this.#mayHaveValidator(member)) continue;
      const result = await this.run(member, members.get(key), pointerTo(pointer, key), issues);
      if (result !== undefined || members.has(key)) members.set(key, result);
    }
    return Array.isArray(value) ? [...members.values()] : Object.fromEntries(members);
  }
}
