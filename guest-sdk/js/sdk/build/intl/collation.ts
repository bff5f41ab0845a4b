// Records the order in which each locale sorts characters.

import { ACCENTS, type Alphabet, COLLATION_OPTIONS } from "../../engine/intl/collation.js";
import { keyOf, type Options } from "../../engine/intl/locale.js";
import { everyCharacter } from "../unicode.js";
import { type Literal, variantsOf } from "./options.js";
import { Pool, record } from "./record.js";

/** Scripts whose characters sort one by one, with punctuation, symbols and emoji. */
const SORTED =
  /[\0-\u052f\u05d0-\u05ea\u0621-\u064a\u1e00-\u27bf\u3000-\u30ff\ufb00-\ufb06\uff01-\uff5e\u{1f1e6}-\u{1faff}]|\ufe0f/gu;
/** These are many, so only English and the languages that write them have them. */
const IDEOGRAPHS = /[\u4e00-\u9fff\uac00-\ud7a3]/g;
const LETTERS = [..."abcdefghijklmnopqrstuvwxyz"];
const PAIRS = LETTERS.flatMap((first) => LETTERS.map((second) => first + second));
/** It sorts after every character. */
const LAST = "\uffff";

export function collationVariants(literals: Literal[]): Options[] {
  return variantsOf(literals, {
    usage: ["sort", "search"],
    collation: ["phonebk"],
    caseFirst: ["upper", "lower", "false"],
    ignorePunctuation: [true, false],
  });
}

export function recordCollation(locales: string[], variants: Options[]): object {
  const characters =
    everyCharacter()
      .match(SORTED)
      ?.filter((it) => !/\p{Cn}/u.test(it)) ?? [];
  const ideographs = everyCharacter().match(IDEOGRAPHS) ?? [];
  const pool = new Pool<Alphabet>();
  const recorded = record(
    locales,
    variants,
    (it) => keyOf(it, COLLATION_OPTIONS),
    (locale, options) => {
      const alphabet = alphabetOf(
        locale,
        options,
        /^(en|ja|ko|zh)\b/.test(locale) ? [...characters, ...ideographs] : characters,
      );
      return alphabet && pool.add(alphabet);
    },
  );
  return { locales: recorded, alphabets: pool.values };
}

function alphabetOf(locale: string, options: Options, characters: string[]): Alphabet | undefined {
  const at = (sensitivity: "base" | "accent" | "variant") =>
    new Intl.Collator(locale, { ...options, sensitivity }).compare;
  const [base, accent, variant] = [at("base"), at("accent"), at("variant")];
  const levelOf = (left: string, right: string) =>
    [base, accent, variant].findIndex((it) => it(left, right) !== 0) + 1;
  // Czech sorts "ch" as one letter, and Canadian French compares accents from the end.
  if (PAIRS.some((pair) => base(pair, pair[0] + LAST) > 0) || accent("côte", "coté") < 0) return undefined;
  if (new Intl.Collator(locale, options).resolvedOptions().numeric) return undefined;

  const alphabet: Alphabet = { order: "", steps: "", ignored: "", expansions: {} };
  let previous = "";
  for (const character of characters.toSorted(variant)) {
    const level = levelOf(previous, character);
    if (previous === "" && level !== 1) {
      if (level === 0) alphabet.ignored += character;
    } else if (
      level === 1 &&
      previous !== "" &&
      base(character, previous + LAST) < 0 &&
      !/[가-힣]/.test(character)
    ) {
      // It starts with the previous character, and goes on with others.
      const pairs = character === character.toLowerCase() ? PAIRS : PAIRS.map((it) => it.toUpperCase());
      const letters = [character.normalize("NFKC"), ...pairs].find(
        (it) => it !== character && base(it, character) === 0,
      );
      if (letters && !ACCENTS.test(letters))
        alphabet.expansions[character] = [letters, levelOf(letters, character)];
    } else {
      alphabet.order += character;
      alphabet.steps += String(level).padEnd(character.length, "0");
      previous = character;
    }
  }
  return alphabet;
}
