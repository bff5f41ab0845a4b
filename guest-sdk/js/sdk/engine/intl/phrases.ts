// `Intl.RelativeTimeFormat` and `Intl.ListFormat`, from patterns that the build has recorded.

import { decimalOf, plainTextOf, round } from "./decimal.js";
import {
  Catalog,
  keyOf,
  type Locales,
  type Options,
  offer,
  type Part,
  type Recorded,
  textOf,
  unsupported,
} from "./locale.js";
import { NumberFormat } from "./numbers.js";
import { type ByPlural, forPlural } from "./plurals.js";

export const RELATIVE_OPTIONS = ["style", "numeric"];
export const LIST_OPTIONS = ["style", "type"];
const PRECISION = { maximumFractionDigits: 3 };

/** For each unit: the texts with a part of the type `number`, and the words such as "tomorrow" by their number. */
export type RelativePatterns = Record<
  string,
  { past: ByPlural<Part[]>; future: ByPlural<Part[]>; words: Record<string, string> }
>;

/** What stands between two elements: in a list of two, and at the start, middle and end of a longer one. */
export type ListPatterns = Record<"pair" | "start" | "middle" | "end", string>;

export function installRelativeTimes(recorded: Recorded): void {
  const catalog = new Catalog<RelativePatterns>(recorded);
  class RelativeTimeFormat {
    readonly #locale: string;
    readonly #units: RelativePatterns;

    constructor(locales?: Locales, options: Options = {}) {
      ({ locale: this.#locale, entry: this.#units } = catalog.find(
        locales,
        keyOf(options, RELATIVE_OPTIONS),
      ));
    }

    format(value: number, unit: string): string {
      return textOf(this.formatToParts(value, unit));
    }

    formatToParts(given: number, units: string): Part[] {
      const [value, unit] = [Number(given), units.replace(/s$/, "")];
      const patterns = Object.hasOwn(this.#units, unit) ? this.#units[unit] : undefined;
      if (!patterns || !Number.isFinite(value))
        throw new RangeError(`cannot format ${given} in the unit '${units}'`);
      // ICU takes a value within a hundredth of a whole number for that number.
      const word = patterns.words[Math.round(value * 100) / 100];
      if (word) return [{ type: "literal", value: word }];
      const plain = plainTextOf(
        round(decimalOf(String(value)), PRECISION, { roundingMode: "halfEven" }),
        PRECISION,
      );
      const forms = value < 0 || Object.is(value, -0) ? patterns.past : patterns.future;
      const digits = new NumberFormat(this.#locale).formatToParts(plain).map((part) => ({ ...part, unit }));
      return forPlural(forms, this.#locale, plain).flatMap((part) =>
        part.type === "number" ? digits : { ...part },
      );
    }
  }
  offer("RelativeTimeFormat", catalog, RelativeTimeFormat);
}

export function installLists(recorded: Recorded): void {
  const catalog = new Catalog<ListPatterns>(recorded);
  class ListFormat {
    readonly #locale: string;
    readonly #between: ListPatterns;

    constructor(locales?: Locales, options: Options = {}) {
      ({ locale: this.#locale, entry: this.#between } = catalog.find(locales, keyOf(options, LIST_OPTIONS)));
    }

    format(list: Iterable<string>): string {
      return textOf(this.formatToParts(list));
    }

    formatToParts(list: Iterable<string>): Part[] {
      const [elements, { pair, start, middle, end }] = [[...list], this.#between];
      if (/^he\b/.test(this.#locale)) throw unsupported("lists in Hebrew");
      return elements.flatMap((value, index) => {
        if (typeof value !== "string") throw new TypeError(`Iterable yielded ${value} which is not a string`);
        const isLast = index === elements.length - 1;
        const before = isLast ? this.#joining(index === 1 ? pair : end, value) : index === 1 ? start : middle;
        return [
          ...(index > 0 && before ? [{ type: "literal", value: before }] : []),
          { type: "element", value },
        ];
      });
    }

    /** Spanish changes "and" and "or" before a word that starts with their sound. */
    #joining(word: string, next: string): string {
      if (!/^es\b/.test(this.#locale)) return word;
      if (/^(i|hi(?![ae]))/i.test(next)) return word.replace(" y ", " e ");
      return /^(h?o|8|11( |$))/i.test(next) ? word.replace(" o ", " u ") : word;
    }
  }
  offer("ListFormat", catalog, ListFormat);
}
