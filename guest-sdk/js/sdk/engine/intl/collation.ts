// `Intl.Collator` and `localeCompare`, from the order of characters that the build has recorded.

import { Catalog, defineMethod, keyOf, type Locales, type Options, offer, unsupported } from "./locale.js";

export const COLLATION_OPTIONS = ["usage", "collation", "caseFirst", "ignorePunctuation"];
/** How many levels each sensitivity compares: letters, then accents, then case. */
const LEVELS: Record<string, number> = { base: 1, accent: 2, variant: 3 };
export const ACCENTS = /[\u0300-\u036f]/;

export interface Alphabet {
  /** The characters, in order. */
  order: string;
  /** For each code unit of `order`, the level at which it differs from the one before, or 0. */
  steps: string;
  ignored: string;
  /** A character that sorts as several, as "ß" does: those, and the level at which it differs from them. */
  expansions: Record<string, [string, number]>;
}

/** A character's rank at each level. */
type Weights = [number, number, number];

class Weigher {
  readonly #known = new Map<string, Weights[]>();

  constructor(private readonly alphabet: Alphabet) {}

  weigh(text: string, isNumeric: boolean): Weights[] {
    const composed = ACCENTS.test(text) ? text.normalize() : text;
    const weights: Weights[] = [];
    for (const piece of isNumeric ? (composed.match(/\d+|./gsu) ?? []) : composed) {
      const number = isNumeric && /^\d/.test(piece) ? piece.replace(/^0+(?=.)/, "") : undefined;
      // A longer number is a greater one.
      if (number) weights.push(...this.#of("0"), [number.length, 0, 0], ...this.weigh(number, false));
      else weights.push(...this.#of(piece));
    }
    return weights;
  }

  #of(character: string): Weights[] {
    let weights = this.#known.get(character);
    if (!weights) {
      weights = this.#find(character);
      this.#known.set(character, weights);
    }
    return weights;
  }

  #find(character: string): Weights[] {
    const { order, steps, ignored, expansions } = this.alphabet;
    if (character.isWellFormed() && ignored.includes(character)) return [];
    const [letters, level] = expansions[character] ?? [];
    if (letters !== undefined) {
      return this.weigh(letters, false).map(([letter, accent, variant], index) => [
        letter,
        accent + (level === 2 && index === 0 ? 1000 : 0),
        variant + (level === 3 ? 0.5 : 0),
      ]);
    }
    const index = character.isWellFormed() ? order.indexOf(character) : -1;
    if (index < 0) throw unsupported(`sorting the character "${character}"`);
    const letter = steps.lastIndexOf("1", index);
    const accents = steps.slice(letter, index + 1).split("2");
    return [[letter, accents.length - 1, String(accents.at(-1)).split("3").length - 1]];
  }
}

let catalog: Catalog<number>;
let weighers: Weigher[];

class Collator {
  readonly compare: (left: string, right: string) => number;
  readonly resolvedOptions: () => Options;

  constructor(locales?: Locales, options: Options = {}) {
    const { locale, entry } = catalog.find(locales, keyOf(options, COLLATION_OPTIONS));
    const { sensitivity = "variant", numeric = false } = options;
    const [weigher, levels] = [weighers[entry] as Weigher, LEVELS[String(sensitivity)]];
    if (!levels) throw unsupported(`the sensitivity "${sensitivity}"`);
    this.resolvedOptions = () => ({ usage: "sort", ...options, locale, sensitivity, numeric });
    this.compare = (left, right) => {
      if (left === right) return 0;
      const weigh = (text: string) => weigher.weigh(String(text), Boolean(numeric));
      return compareWeights(weigh(left), weigh(right), levels);
    };
  }
}

function compareWeights(left: Weights[], right: Weights[], levels: number): number {
  for (let level = 0; level < levels; level++) {
    for (let index = 0; index < left.length || index < right.length; index++) {
      const difference = (left[index]?.[level] ?? -1) - (right[index]?.[level] ?? -1);
      if (difference !== 0) return Math.sign(difference);
    }
  }
  return 0;
}

export function installCollation(recorded: { locales: Record<string, string>; alphabets: Alphabet[] }): void {
  catalog = new Catalog(recorded.locales);
  weighers = recorded.alphabets.map((alphabet) => new Weigher(alphabet));
  offer("Collator", catalog, Collator);
  let usual: Collator | undefined;
  defineMethod(
    String.prototype,
    "localeCompare",
    function (this: string, other: string, locales: Locales, options?: Options) {
      usual ??= new Collator();
      return (locales === undefined && !options ? usual : new Collator(locales, options)).compare(
        String(this),
        other,
      );
    },
  );
}
