// Records what the `Intl` of the Node that builds gives, so that a plugin gives the same.

import type { Entries, Options, Part, Recorded } from "../../engine/intl/locale.js";
import { type ByPlural, pluralOf } from "../../engine/intl/plurals.js";
import { attempt } from "./options.js";

const NUMERALS = ["integer", "group", "decimal", "fraction"];

/** Gives equal values one index. */
export class Pool<T> {
  readonly values: T[] = [];
  readonly #indexes = new Map<string, number>();

  add(value: T): number {
    const json = JSON.stringify(value);
    const index = this.#indexes.get(json) ?? this.values.push(value) - 1;
    this.#indexes.set(json, index);
    return index;
  }
}

/** Runs `probe` for each locale and variant. One that Node refuses, or that gives nothing, is left out. */
export function record<T>(
  locales: string[],
  variants: Options[],
  keyOf: (options: Options) => string,
  probe: (locale: string, options: Options, share: (entry: T) => number) => T | undefined,
): Recorded {
  const byKey = new Map(variants.map((options) => [keyOf(options), options]));
  const recorded = locales.map((given) => {
    const [locale = given] = Intl.getCanonicalLocales(given);
    const [pool, indexes] = [new Pool<T>(), {} as Record<string, number>];
    const share = (entry: T) => {
      const index = pool.add(entry);
      indexes[`#${index}`] = index;
      return index;
    };
    for (const [key, options] of byKey) {
      const entry = attempt(() => probe(locale, options, share));
      if (entry !== undefined) indexes[key] = pool.add(entry);
    }
    return [
      given.toLowerCase(),
      JSON.stringify({ locale, indexes, entries: pool.values } satisfies Entries<T>),
    ];
  });
  return Object.fromEntries(recorded);
}

export function digitsOf(locale: string, numberingSystem: string): string {
  const { format } = new Intl.NumberFormat(locale, { numberingSystem, useGrouping: false });
  return [...format(9876543210)].reverse().join("");
}

/** Puts one part of the type `number` in the place of the digits. */
export function patternOf(parts: Part[]): Part[] {
  const first = parts.findIndex(({ type }) => NUMERALS.includes(type));
  return parts.flatMap(({ type, value }, index) => {
    if (index === first) return { type: "number", value: "" };
    return NUMERALS.includes(type) ? [] : { type, value };
  });
}

/** Probes each sample. The first of a plural form stands for that form, and another is kept only if it differs. */
export function byPlural<T>(locale: string, samples: number[], probe: (sample: number) => T): ByPlural<T> {
  const forms: ByPlural<T> = {};
  for (const sample of samples) {
    const [form, value] = [pluralOf(locale, String(sample)), probe(sample)];
    forms[form] ??= value;
    if (JSON.stringify(forms[form]) !== JSON.stringify(value)) forms[sample] = value;
  }
  const [first, ...others] = new Set(Object.values(forms).map((it) => JSON.stringify(it)));
  return others.length === 0 ? { any: JSON.parse(String(first)) } : forms;
}
