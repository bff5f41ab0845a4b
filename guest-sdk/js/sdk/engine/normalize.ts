// `String.prototype.normalize`, which the engine lacks.

// The package adds the method.
import "unorm";
import { defineMethod } from "./intl/locale.js";

/** `newer` has the characters that Node's version of Unicode treats otherwise than the polyfill's. */
export function installNormalize(newer: string): void {
  const { normalize } = String.prototype;
  const isNewer = new RegExp(`[${newer}]`, "u");
  defineMethod(String.prototype, "normalize", function (this: string, form?: string) {
    const text = String(this);
    const [character] = text.match(isNewer) ?? [];
    if (character) throw new RangeError(`a plugin cannot normalize "${character}"; leave it out first`);
    // The polyfill is slow, and most of a text is often ASCII. An accent may join the character before it.
    return normalize.call("", form) + text.replace(/[ -~]?[^ -~]+/g, (piece) => normalize.call(piece, form));
  });
}
