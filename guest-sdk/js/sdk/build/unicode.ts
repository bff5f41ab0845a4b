// Records the facts of Unicode that the engine lacks, from the Node that builds.

import { createRequire } from "node:module";
import type { Characters, Properties } from "../engine/properties.js";
import { inPackage } from "./sdk.js";

const END = 0x110000;
const SURROGATES = 0xd800;

/** All code points but the surrogates, in order. */
export function everyCharacter(): string {
  const pieces: string[] = [];
  for (let start = 0; start < END; start += 0x800) {
    if (start !== SURROGATES)
      pieces.push(String.fromCodePoint(...Array.from({ length: 0x800 }, (_, it) => start + it)));
  }
  return pieces.join("");
}

/** Leaves out what is no property of single characters. */
export function recordProperties(names: string[]): Properties {
  const pieces = everyCharacter().split(/(?=\ue000)/);
  const rangesOf = (property: string) => {
    const runs = pieces.flatMap((piece) => piece.match(new RegExp(`${property}{1,8192}`, "gu")) ?? []);
    const ranges = runs.map((run) => `${escapeOf(run)}-${escapeOf(String([...run.slice(-2)].at(-1)))}`);
    // A surrogate alone is a character too.
    return ranges.join("") + (new RegExp(property, "u").test("\ud800") ? "\\u{d800}-\\u{dfff}" : "");
  };
  const cased = pieces.flatMap((piece) => piece.match(/\p{Cased}/gu) ?? []).join("");
  const charactersOf = (property: string): Characters => ({
    ranges: rangesOf(property),
    otherCases:
      cased.replace(new RegExp(property, "gu"), "").match(new RegExp(property, "giu"))?.join("") ?? "",
  });
  const known = names.filter(isProperty);
  return Object.fromEntries(
    known.map((it) => [it, [charactersOf(`\\p{${it}}`), charactersOf(`\\P{${it}}`)]]),
  );
}

/** The groups of characters that match one another with the flags `iu`. */
export function recordCases(): string[] {
  const letters = everyCharacter().match(/[\p{Cased}\p{CWCM}]/gu) ?? [];
  const all = letters.join("");
  const groups = letters.map((it) => all.match(new RegExp(it, "giu")) ?? []);
  return [...new Set(groups.filter((it) => it.length > 1).map((it) => it.join("")))];
}

/** Escapes the first character of a text. */
function escapeOf(character: string): string {
  return `\\u{${character.codePointAt(0)?.toString(16)}}`;
}

function isProperty(name: string): boolean {
  try {
    return Boolean(new RegExp(`\\p{${name}}`, "u"));
  } catch {
    return false;
  }
}

/** The characters that the polyfill of `normalize` gets wrong, as the inside of a class. */
export function recordNewerCharacters(): string {
  const { nfkd, nfc } = createRequire(import.meta.url)(inPackage("unorm", "."));
  const candidates = everyCharacter().match(/[\p{M}\p{CWKCF}\p{Lm}]|(?![\p{Ideo}\p{sc=Hang}])\p{Lo}/gu) ?? [];
  // The two marks show where a character is put among marks.
  const differs = (it: string) =>
    nfkd(`\u0345${it}\u0334`) !== `\u0345${it}\u0334`.normalize("NFKD") || nfc(it) !== it.normalize();
  return candidates.filter(differs).map(escapeOf).join("");
}
