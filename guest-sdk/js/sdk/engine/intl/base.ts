// Replaces the engine's methods that ignore their locale, or are absent. Those that need data throw, until their module is added.

import { defineMethod, firstOf, type Locales, type Options, unsupported } from "./locale.js";

const NEED_DATA = [
  [Number, "toLocaleString"],
  [BigInt, "toLocaleString"],
  [Date, "toLocaleString"],
  [Date, "toLocaleDateString"],
  [Date, "toLocaleTimeString"],
  [String, "localeCompare"],
  [String, "normalize"],
] as const;
const TURKIC = /^(tr|az)\b/i;

for (const [{ prototype }, name] of NEED_DATA) {
  defineMethod(prototype, name, () => {
    throw new Error(`${name} is in a plugin only if its own files call it by that name`);
  });
}

for (const prototype of [Array.prototype, Object.getPrototypeOf(Uint8Array.prototype)]) {
  defineMethod(prototype, "toLocaleString", function (this: unknown[], locales: Locales, options: Options) {
    return Array.from(this, (it) => (it as number | undefined)?.toLocaleString(locales, options) ?? "").join(
      ",",
    );
  });
}

const { toLowerCase } = String.prototype;
const isCased = (letter = "") => letter.toUpperCase() !== toLowerCase.call(letter);
const SKIPPED = /['.:^`\u00ad\u00b7\u02b0-\u036f\u2018\u2019]/g;

// The engine lacks the rule that a sigma at the end of a word becomes "ς".
defineMethod(String.prototype, "toLowerCase", function (this: string) {
  const lower = toLowerCase.call(this);
  if (lower === this || !lower.includes("σ")) return lower;
  const finals = String(this).replace(/Σ/g, (sigma, index: number, text: string) => {
    const before = text.slice(Math.max(index - 16, 0), index).replace(SKIPPED, "");
    const after = text.slice(index + 1, index + 17).replace(SKIPPED, "");
    return isCased(before.at(-1)) && !isCased(after[0]) ? "ς" : sigma;
  });
  return toLowerCase.call(finals);
});

defineMethod(String.prototype, "toLocaleLowerCase", function (this: string, locales: Locales) {
  const [text, locale] = [String(this), firstOf(locales)];
  if (/^lt\b/i.test(locale) && /[ÌÍĨ]|[\u0300-\u036f]/.test(text)) throw unsupported("Lithuanian accents");
  return (TURKIC.test(locale) ? text.replace(/İ|I\u0307/g, "i").replaceAll("I", "ı") : text).toLowerCase();
});

defineMethod(String.prototype, "toLocaleUpperCase", function (this: string, locales: Locales) {
  const [text, locale] = [String(this), firstOf(locales)];
  if (/^lt\b/i.test(locale) && text.includes("\u0307")) throw unsupported("Lithuanian accents");
  if (/^el\b/i.test(locale) && /[\u0300-\u0390ά-ΰϊ-ώ\u1f00-\u1fff]/.test(text)) {
    throw unsupported("the capitals of accented Greek");
  }
  return (TURKIC.test(locale) ? text.replaceAll("i", "İ") : text).toUpperCase();
});

/** Creates `Intl`, with members that throw for these names. */
export function createIntl(absent: string[]): void {
  const members = absent.map((name) => [
    name,
    // An arrow function could not be called with `new`.
    function refuse() {
      throw new Error(`a plugin has no Intl.${name}. Import a polyfill for it, such as one of FormatJS`);
    },
  ]);
  Object.assign(globalThis, { Intl: Object.fromEntries(members) });
}

export function installValues(values: Record<string, string[]>): void {
  defineMethod(Intl, "supportedValuesOf", (key: string) => {
    if (!Object.hasOwn(values, key)) throw new RangeError(`Invalid key : ${key}`);
    return values[key]?.slice();
  });
}
