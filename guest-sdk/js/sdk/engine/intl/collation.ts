// `Intl.Collator` and `localeCompare`, from the order of characters that the build has recorded.

import {
  Catalog,
  defineMethod,
  firstOf,
  keyOf,
  type Locales,
  type Options,
  offer,
  type Recorded,
  unsupported,
} from "./locale.js";

export const COLLATION_OPTIONS = ["usage", "collation", "caseFirst", "ignorePunctuation"];
/** How many levels each sensitivity compares: letters, then accents, then case. */
const LEVELS: Record<string, number> = { base: 1, accent: 2, variant: 3 };
/** The length of all texts whose sort keys are kept. */
const MAX_REMEMBERED = 1 << 20;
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

/** A text's ranks at each level, as code units above 0, so that the engine can compare them. */
type Ranks = [letters: string, accents: string, variants: string];

const unitOf = (rank: number) => String.fromCharCode(rank + 1);

class Ranker {
  readonly #known = new Map<string, Ranks>();

  constructor(private readonly alphabet: Alphabet) {}

  rank(text: string, isNumeric: boolean): Ranks {
    const composed = ACCENTS.test(text) ? text.normalize() : text;
    let [letters, accents, variants] = ["", "", ""];
    for (const piece of isNumeric ? (composed.match(/\d+|./gsu) ?? []) : composed) {
      const ranks = isNumeric && /^\d/.test(piece) ? this.#ofNumber(piece) : this.#ofCharacter(piece);
      letters += ranks[0];
      accents += ranks[1];
      variants += ranks[2];
    }
    return [letters, accents, variants];
  }

  /** A longer number is a greater one. */
  #ofNumber(digits: string): Ranks {
    const number = digits.replace(/^0+/, "");
    return [this.#ofCharacter("0")[0] + unitOf(number.length) + number, unitOf(0), unitOf(0)];
  }

  #ofCharacter(character: string): Ranks {
    let ranks = this.#known.get(character);
    if (!ranks) {
      ranks = this.#find(character);
      this.#known.set(character, ranks);
    }
    return ranks;
  }

  #find(character: string): Ranks {
    const { order, steps, ignored, expansions } = this.alphabet;
    if (character.isWellFormed() && ignored.includes(character)) return ["", "", ""];
    const [expansion, level] = expansions[character] ?? [];
    if (expansion !== undefined) {
      const [letters, accents, variants] = this.rank(expansion, false);
      const later = variants.replace(/./gs, (it) => unitOf(it.charCodeAt(0)));
      return [letters, level === 2 ? `\uffff${accents.slice(1)}` : accents, level === 3 ? later : variants];
    }
    const index = character.isWellFormed() ? order.indexOf(character) : -1;
    if (index < 0) throw unsupported(`sorting the character "${character}"`);
    const letter = steps.lastIndexOf("1", index);
    const accents = steps.slice(letter, index + 1).split("2");
    const variant = String(accents.at(-1)).split("3").length - 1;
    // The odd ranks of variants are left for expansions.
    return [unitOf(letter), unitOf(accents.length - 1), unitOf(2 * variant)];
  }
}

let catalog: Catalog<number>;
let rankers: Ranker[];

class Collator {
  readonly compare: (left: unknown, right: unknown) => number;
  readonly resolvedOptions: () => Options;

  constructor(locales?: Locales, options: Options = {}) {
    const { locale, entry } = catalog.find(locales, keyOf(options, COLLATION_OPTIONS));
    const { sensitivity = "variant", numeric = false } = options;
    const [ranker, levels] = [rankers[entry] as Ranker, LEVELS[String(sensitivity)]];
    if (!levels) throw unsupported(`the sensitivity "${sensitivity}"`);
    this.resolvedOptions = () => ({ usage: "sort", ...options, locale, sensitivity, numeric });
    const sortKeyOf = remembered((text) => ranker.rank(text, Boolean(numeric)).slice(0, levels).join("\0"));
    this.compare = (left, right) => {
      if (left === right) return 0;
      const first = sortKeyOf(String(left));
      const second = sortKeyOf(String(right));
      return first < second ? -1 : Number(first > second);
    };
  }
}

/** A sort asks for the same texts and options many times. */
function remembered<T>(make: (text: string) => T): (text: string) => T {
  const known = new Map<string, T>();
  let length = 0;
  return (text) => {
    let value = known.get(text);
    if (value !== undefined) return value;
    length += text.length;
    if (length > MAX_REMEMBERED) {
      known.clear();
      length = text.length;
    }
    value = make(text);
    known.set(text, value);
    return value;
  };
}

export function installCollation(recorded: { locales: Recorded; alphabets: Alphabet[] }): void {
  catalog = new Catalog(recorded.locales);
  rankers = recorded.alphabets.map((alphabet) => new Ranker(alphabet));
  offer("Collator", catalog, Collator);
  const collatorFor = remembered((json) => new Collator(...JSON.parse(json)));
  function localeCompare(this: string, other: string, locales: Locales, options?: Options): number {
    const json = locales === undefined && !options ? "[]" : JSON.stringify([firstOf(locales), options ?? {}]);
    return collatorFor(json).compare(String(this), other);
  }
  defineMethod(String.prototype, "localeCompare", localeCompare);
}
