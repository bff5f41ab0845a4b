// `Intl.NumberFormat` and the `toLocaleString` of numbers, from patterns that the build has recorded.

import {
  type Decimal,
  decimalOf,
  integerOption,
  magnitudeOf,
  type Precision,
  plainTextOf,
  precisionOf,
  round,
} from "./decimal.js";
import {
  Catalog,
  defineMethod,
  inDigits,
  keyOf,
  type Locales,
  type Options,
  offer,
  type Part,
  type Recorded,
  textOf,
  unsupported,
} from "./locale.js";
import { type ByPlural, forPlural } from "./plurals.js";

export const NUMBER_OPTIONS = [
  ...["style", "currency", "currencyDisplay", "currencySign", "unit", "unitDisplay"],
  ...["notation", "compactDisplay", "numberingSystem"],
];

/** A text with a part of the type `number` for the digits. */
export type Signed = Record<"never" | "plus" | "minus", Part[]>;

export interface NumberPatterns {
  digits: string;
  decimal: string;
  group: string;
  /** The digits in the last group and in each other, and the least that a number must have to be grouped. */
  grouping: { last: number; other: number; least: number };
  /** The default least and most digits of a fraction. */
  fraction: [number, number];
  /** For each magnitude, or for all if there is one: the power of ten that the pattern stands for. */
  scales: { power: number; forms: ByPlural<Signed> }[];
  nan: Signed;
  infinity: Signed;
}

/** Many currencies differ only in their symbols. Such a symbol is empty in the patterns. */
export type NumberEntry = { symbol: string; patterns: number } | NumberPatterns;

const SIGNS: Record<string, (isNegative: boolean, isZero: boolean) => keyof Signed> = {
  auto: (isNegative) => (isNegative ? "minus" : "never"),
  never: () => "never",
  always: (isNegative) => (isNegative ? "minus" : "plus"),
  exceptZero: (isNegative, isZero) => (isZero ? "never" : isNegative ? "minus" : "plus"),
  negative: (isNegative, isZero) => (isNegative && !isZero ? "minus" : "never"),
};

let catalog: Catalog<NumberEntry>;

export function numberKeyOf(options: Options): string {
  const currency = options.style === "currency" ? options.currency?.toString().toUpperCase() : undefined;
  return keyOf({ ...options, currency }, NUMBER_OPTIONS);
}

export class NumberFormat {
  readonly #options: Options;
  readonly #locale: string;
  readonly #patterns: NumberPatterns;
  readonly #symbol: string;
  /** Absent for the compact notation's default, which depends on the number. */
  readonly #precision: Precision | undefined;

  constructor(locales?: Locales, options: Options = {}) {
    if (options.style === "currency" && options.currency === undefined) {
      throw new TypeError("Currency code is required with currency style.");
    }
    const { locale, entry } = catalog.find(locales, numberKeyOf(options));
    const { symbol, patterns } = entry as Exclude<NumberEntry, NumberPatterns>;
    [this.#options, this.#locale, this.#symbol] = [{ ...options }, locale, symbol];
    this.#patterns = catalog.find(locales, `#${patterns}`).entry as NumberPatterns;
    const precision = precisionOf(options, ...this.#patterns.fraction);
    const isSet = Object.keys(precision).some((name) => options[name] !== undefined);
    this.#precision = isSet || options.notation !== "compact" ? precision : undefined;
  }

  readonly format = (value: unknown): string => textOf(this.formatToParts(value));

  formatToParts(value: unknown): Part[] {
    const text = exactTextOf(value);
    const isNegative = text.startsWith("-");
    const signOf = SIGNS[String(this.#options.signDisplay ?? "auto")];
    if (!signOf) throw new RangeError(`Value ${this.#options.signDisplay} out of range for signDisplay`);
    const fill = (pattern: Part[], digits: Part[] = []) =>
      pattern.flatMap(({ type, value }) =>
        type === "number" ? digits : { type, value: value || this.#symbol },
      );
    if (text === "NaN") return fill(this.#patterns.nan[signOf(false, true)]);
    if (text.endsWith("Infinity")) return fill(this.#patterns.infinity[signOf(isNegative, false)]);

    const { plain, forms } = this.#scaled(decimalOf(text), isNegative);
    const pattern = forPlural(forms, this.#locale, plain)[signOf(isNegative, !/[1-9]/.test(plain))];
    return fill(pattern, this.#partsOf(plain));
  }

  resolvedOptions(): Options {
    const defaults = { style: "decimal", notation: "standard", signDisplay: "auto", minimumIntegerDigits: 1 };
    return { ...defaults, ...this.#options, ...this.#precision, locale: this.#locale };
  }

  /** The digits that are shown, and the patterns around them. */
  #scaled({ digits, exponent }: Decimal, isNegative: boolean): { plain: string; forms: ByPlural<Signed> } {
    const { scales } = this.#patterns;
    const value = { digits, exponent: exponent + (this.#options.style === "percent" ? 2 : 0) };
    for (let magnitude = Math.max(magnitudeOf(value), 0); ; magnitude++) {
      if (scales.length > 1 && magnitude >= scales.length) throw unsupported("so large a compact number");
      const { power = 0, forms = {} } = scales[magnitude] ?? scales[0] ?? {};
      const scaled = { digits, exponent: value.exponent - power };
      const precision = this.#precision ?? (magnitudeOf(scaled) < 1 ? { maximumSignificantDigits: 2 } : {});
      const rounded = round(scaled, precision, this.#options, isNegative);
      // Rounding may reach the next magnitude, as 999,999 does.
      if (magnitudeOf(rounded) + power > magnitude && scales.length > 1) continue;
      const plain = plainTextOf(rounded, precision);
      const strips = this.#options.trailingZeroDisplay === "stripIfInteger";
      return { plain: strips ? plain.replace(/\.0+$/, "") : plain, forms };
    }
  }

  #partsOf(plain: string): Part[] {
    const { digits, decimal, group, grouping } = this.#patterns;
    const [unpadded = "", fraction] = plain.split(".");
    let whole = unpadded.padStart(integerOption(this.#options, "minimumIntegerDigits", 1, 21) ?? 1, "0");
    const parts: Part[] = [];
    const isGrouped = whole.length >= this.#leastGrouped();
    for (let size = grouping.last; isGrouped && whole.length > size; size = grouping.other) {
      parts.unshift(
        { type: "group", value: group },
        { type: "integer", value: inDigits(whole.slice(-size), digits) },
      );
      whole = whole.slice(0, -size);
    }
    parts.unshift({ type: "integer", value: inDigits(whole, digits) });
    if (fraction)
      parts.push(
        { type: "decimal", value: decimal },
        { type: "fraction", value: inDigits(fraction, digits) },
      );
    return parts;
  }

  #leastGrouped(): number {
    const { last, least } = this.#patterns.grouping;
    const { notation, useGrouping = notation === "compact" ? "min2" : "auto" } = this.#options;
    if (!useGrouping) return Number.POSITIVE_INFINITY;
    if (useGrouping === "min2") return last + 2;
    return useGrouping === true || useGrouping === "always" ? 0 : least;
  }
}

/** A string of digits keeps them all. */
function exactTextOf(value: unknown): string {
  if (typeof value === "bigint" || (typeof value === "string" && /^-?\d+(\.\d+)?$/.test(value)))
    return String(value);
  return Object.is(Number(value), -0) ? "-0" : String(Number(value));
}

export function installNumbers(recorded: Recorded): void {
  catalog = new Catalog(recorded);
  offer("NumberFormat", catalog, NumberFormat);
  for (const { prototype } of [Number, BigInt]) {
    defineMethod(prototype, "toLocaleString", function (this: number, locales: Locales, options: Options) {
      return new NumberFormat(locales, options).format(this.valueOf());
    });
  }
}
