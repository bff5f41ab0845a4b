// Records the patterns of numbers, plural forms, relative times and lists.

import { keyOf, type Options, type Part, type Recorded } from "../../engine/intl/locale.js";
import {
  type NumberEntry,
  type NumberPatterns,
  numberKeyOf,
  type Signed,
} from "../../engine/intl/numbers.js";
import {
  LIST_OPTIONS,
  type ListPatterns,
  RELATIVE_OPTIONS,
  type RelativePatterns,
} from "../../engine/intl/phrases.js";
import { PLURAL_OPTIONS, pluralOf } from "../../engine/intl/plurals.js";
import { type Literal, variantsOf } from "./options.js";
import { byPlural, digitsOf, patternOf, record } from "./record.js";

const WIDTHS = ["long", "short", "narrow"];
const UNITS = ["second", "minute", "hour", "day", "week", "month", "quarter", "year"];
/** Numbers of each plural form. 1 and 2 come last, since some languages have words of their own for them. */
const SAMPLES = [21, 22, 23, 25, 11, 10, 10.5, 100, 101, 102, 103, 111, 100.5, 1000, 1001, 1002, 1000.5, 1e6];
const SMALL_SAMPLES = [5, 3, 4, 6, 7, 8, 9, 2.5, 1.5, 1.1, 0.5, 0.1, 0, 2, 1];
const COMPACT_MAGNITUDES = 15;

export function numberVariants(literals: Literal[]): Options[] {
  return variantsOf(literals, {
    style: ["decimal", "percent", "currency", "unit"],
    currency: Intl.supportedValuesOf("currency"),
    currencyDisplay: ["symbol", "narrowSymbol", "code", "name"],
    currencySign: ["standard", "accounting"],
    unit: Intl.supportedValuesOf("unit"),
    unitDisplay: WIDTHS,
    notation: ["standard", "compact"],
    compactDisplay: ["short", "long"],
    numberingSystem: ["latn"],
  });
}

export function recordNumbers(locales: string[], variants: Options[]): Recorded {
  return record<NumberEntry>(locales, variants, numberKeyOf, (locale, options, share) => {
    if (options.notation === "scientific" || options.notation === "engineering") return undefined;
    const parts = new Intl.NumberFormat(locale, options).formatToParts(1);
    const symbol = parts.find(({ type }) => type === "currency")?.value ?? "";
    return { symbol, patterns: share(patternsOf(locale, options, symbol)) };
  });
}

function patternsOf(locale: string, options: Options, symbol: string): NumberPatterns {
  const create = (more: Options) => new Intl.NumberFormat(locale, { ...options, ...more });
  const exact = { minimumFractionDigits: 0, maximumFractionDigits: 1 };
  const [unsigned, signed] = [
    create({ ...exact, signDisplay: "never" }),
    create({ ...exact, signDisplay: "always" }),
  ];
  const blank = (parts: Part[]) =>
    patternOf(parts).map((it) => (it.type === "currency" && it.value === symbol ? { ...it, value: "" } : it));
  const signedOf = (value: number): Signed => ({
    never: blank(unsigned.formatToParts(value)),
    plus: blank(signed.formatToParts(value)),
    minus: blank(signed.formatToParts(-value)),
  });

  const isCompact = options.notation === "compact";
  const hasWords = isCompact || options.style === "unit" || options.currencyDisplay === "name";
  const factor = options.style === "percent" ? 0.01 : 1;
  const scales = Array.from({ length: isCompact ? COMPACT_MAGNITUDES : 1 }, (_, magnitude) => {
    const width = integersOf(unsigned.formatToParts(2 * 10 ** magnitude * factor)).join("").length;
    const power = isCompact ? magnitude + 1 - width : 0;
    const fits = (it: number) =>
      !isCompact || (String(Math.floor(it)).length === width && (it >= 1 || power === 0));
    const samples = hasWords ? [...SAMPLES, 10_000, 100_000, ...SMALL_SAMPLES].filter(fits) : [1];
    return { power, forms: byPlural(locale, samples, (it) => signedOf(it * 10 ** power * factor)) };
  });

  const standard = create({ ...exact, notation: "standard" });
  const parts = standard.formatToParts(1234567890.5 * factor);
  const textOf = (type: string) => parts.find((it) => it.type === type)?.value ?? "";
  const [other = 0, last = 0] = integersOf(parts)
    .slice(-2)
    .map((it) => [...it].length);
  const isGrouped = (length: number) =>
    integersOf(standard.formatToParts(10 ** (length - 1) * factor)).length > 1;
  const resolved = create({ notation: "standard" }).resolvedOptions();
  // Versions of Node differ in the digits of a compact currency.
  const most = create({ minimumFractionDigits: 0 }).resolvedOptions().maximumFractionDigits ?? 0;
  const least = create({ maximumFractionDigits: 20 }).resolvedOptions().minimumFractionDigits ?? 0;
  return {
    digits: digitsOf(locale, resolved.numberingSystem),
    decimal: textOf("decimal"),
    group: textOf("group"),
    grouping: { last, other, least: [4, 5, 6].find(isGrouped) ?? 7 },
    fraction: [least, most],
    scales,
    nan: signedOf(Number.NaN),
    infinity: signedOf(Number.POSITIVE_INFINITY),
  };
}

function integersOf(parts: Part[]): string[] {
  return parts.filter(({ type }) => type === "integer").map(({ value }) => value);
}

export function recordPlurals(locales: string[]): Recorded {
  const variants = [{}, { type: "cardinal" }, { type: "ordinal" }];
  const probe = (locale: string, options: Options) => {
    const rules = new Intl.PluralRules(locale, options);
    // The package with the rules may follow another version of CLDR than Node does.
    const agrees = (it: number) => rules.select(it) === pluralOf(locale, String(it), options.type);
    return [...SAMPLES, ...SMALL_SAMPLES].filter(Number.isInteger).every(agrees)
      ? rules.resolvedOptions()
      : undefined;
  };
  return record(locales, variants, (it) => keyOf(it, PLURAL_OPTIONS), probe);
}

export function relativeVariants(literals: Literal[]): Options[] {
  return variantsOf(literals, { style: WIDTHS, numeric: ["always", "auto"] });
}

export function recordRelativeTimes(locales: string[], variants: Options[]): Recorded {
  return record<RelativePatterns>(
    locales,
    variants,
    (it) => keyOf(it, RELATIVE_OPTIONS),
    (locale, options) => {
      const [given, numeric] = [options, { ...options, numeric: "always" as const }].map(
        (it) => new Intl.RelativeTimeFormat(locale, it),
      ) as [Intl.RelativeTimeFormat, Intl.RelativeTimeFormat];
      const units = (UNITS as Intl.RelativeTimeFormatUnit[]).map((unit) => {
        const formsOf = (sign: number) =>
          byPlural(locale, [...SAMPLES, ...SMALL_SAMPLES], (it) =>
            patternOf(numeric.formatToParts(sign * it, unit)),
          );
        const words = [-2, -1, 0, 1, 2]
          .filter((it) => given.format(it, unit) !== numeric.format(it, unit))
          .map((it) => [it, given.format(it, unit)]);
        return [unit, { past: formsOf(-1), future: formsOf(1), words: Object.fromEntries(words) }];
      });
      return Object.fromEntries(units);
    },
  );
}

export function listVariants(literals: Literal[]): Options[] {
  return variantsOf(literals, { style: WIDTHS, type: ["conjunction", "disjunction", "unit"] });
}

export function recordLists(locales: string[], variants: Options[]): Recorded {
  return record<ListPatterns>(
    locales,
    variants,
    (it) => keyOf(it, LIST_OPTIONS),
    (locale, options) => {
      const list = new Intl.ListFormat(locale, options);
      const between = (length: number) => list.format(Array(length).fill("#")).split("#");
      const [[before, pair = "", after], [first, start = "", middle = "", end = "", last]] = [
        between(2),
        between(4),
      ];
      return before || after || first || last ? undefined : { pair, start, middle, end };
    },
  );
}
