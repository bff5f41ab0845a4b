// `String.prototype.normalize`, which the engine lacks.

import { defineMethod } from "./intl/locale.js";

const FORMS = ["NFC", "NFD", "NFKC", "NFKD"];

/** `newer` has the characters that Node's version of Unicode treats otherwise than the polyfill's. */
export function installNormalize(newer: string): void {
  const isNewer = new RegExp(`[${newer}]`, "u");
  defineMethod(String.prototype, "normalize", function (this: string, form = "NFC") {
    if (!FORMS.includes(form))
      throw new RangeError(`The normalization form should be one of ${FORMS.join(", ")}.`);
    const [character] = this.match(isNewer) ?? [];
    if (character) throw new RangeError(`a plugin cannot normalize "${character}"; leave it out first`);
    // The polyfill is large and slow, so it is loaded late, and sees no ASCII but what an accent may join.
    return this.replace(/[ -~]?[\u0080-\uffff]+/g, (piece) => require("unorm")[form.toLowerCase()](piece));
  });
}
